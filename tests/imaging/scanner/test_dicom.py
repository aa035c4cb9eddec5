import shutil
import warnings

import dcm2niix
import nibabel as nib
import numpy as np
import pandas as pd
import pydicom
import pytest
from nibabel.affines import from_matvec
from pydicom import Dataset, uid
from scipy.spatial.transform import Rotation

from fdnn_neuro import load_cohort, register_to_mni
from fdnn_neuro.imaging.scans import open_scans

TILTED = Rotation.from_euler("xz", [12, 7], degrees=True).as_matrix()
AFFINE = from_matvec(TILTED * [-2, 3, 4], [30, -40, 100])
VALUES = np.random.default_rng(0).uniform(1, 9, (12, 14, 7)).astype(np.float32) * np.arange(1, 8)
IMAGE = nib.Nifti1Image(VALUES, AFFINE)


def read(path, **options):
    (scan,) = open_scans(path, **options)
    return nib.as_closest_canonical(nib.Nifti1Image(scan.read(), scan.grid.affine))


def assert_same(one, other, rtol=1e-3):
    other = nib.as_closest_canonical(other)
    np.testing.assert_allclose(one.affine, other.affine, atol=2e-3)
    np.testing.assert_allclose(one.get_fdata(), other.get_fdata(), rtol=rtol, atol=1e-3)


def converted(folder, out):
    out.mkdir()
    dcm2niix.main(["-b", "n", "-o", str(out), str(folder)], capture_output=True)
    (file,) = out.glob("*.nii")
    return nib.squeeze_image(nib.load(file))


@pytest.mark.parametrize("suffix", [".dcm", ".IMA", "", ".17", ".img"])
def test_a_series_gives_its_values_and_place_as_dcm2niix_does(tmp_path, write_dicom, suffix):
    files = write_dicom(IMAGE, tmp_path / "series", suffix=suffix)
    (tmp_path / "series" / "notes.txt").write_text("not DICOM")
    assert_same(read(tmp_path / "series"), IMAGE)
    assert_same(read(files[2]), converted(tmp_path / "series", tmp_path / "nifti"))


@pytest.mark.parametrize("name", ["plain", "slope_per_slice", "philips_counts"])
def test_the_reference_objects_give_their_known_values(outside_data, name):
    levels = np.unique(read(outside_data / "dicom" / name).get_fdata())[1:]
    np.testing.assert_allclose(levels / levels[1], [0.2, 1, 4], rtol=1e-5)
    assert name == "philips_counts" or levels[1] == 3600


def test_a_real_cylinder_of_three_bed_positions_is_read_and_not_registered(outside_data, tmp_path):
    folder = outside_data / "dicom" / "ge_cylinder"
    with pytest.warns(UserWarning, match="79 of the 95 slices"):
        assert_same(read(folder), converted(folder, tmp_path / "nifti"))
        with pytest.raises(ValueError, match="ge_cylinder: registration found no brain"):
            register_to_mni(folder)


def test_a_ct_a_screenshot_and_a_copy_beside_the_pet_are_passed_over(tmp_path, write_dicom):
    files = write_dicom(IMAGE, tmp_path / "a")
    write_dicom(IMAGE.slicer[:5], tmp_path / "a", Modality="CT")
    write_dicom(IMAGE.slicer[..., :1], tmp_path / "b", ImagePositionPatient=None)
    shutil.copy(files[0], tmp_path / "a" / "copy.dcm")
    assert_same(read(tmp_path), IMAGE)


def test_compressed_and_implicit_files_give_the_same(tmp_path, write_dicom):
    for number, file in enumerate(write_dicom(IMAGE, tmp_path)):
        header = pydicom.dcmread(file)
        if number % 2:
            header.compress(uid.RLELossless, generate_instance_uid=False)
        else:
            header.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        header.save_as(file, enforce_file_format=True)
    assert_same(read(tmp_path), IMAGE)


def test_an_enhanced_file_holds_every_slice(tmp_path, write_dicom):
    headers = [pydicom.dcmread(file) for file in write_dicom(IMAGE, tmp_path / "slices")][::-1]

    def group(header, **sequences):
        holder = Dataset()
        for name, keywords in sequences.items():
            item = Dataset()
            for keyword in keywords.split():
                item.add(header[keyword])
                del header[keyword]
            setattr(holder, f"{name}Sequence", [item])
        return holder

    whole, stored = headers[0], np.array([header.pixel_array for header in headers])
    own = {"PlanePosition": "ImagePositionPatient", "PixelValueTransformation": "RescaleSlope"}
    shared = {"PlaneOrientation": "ImageOrientationPatient", "PixelMeasures": "PixelSpacing"}
    whole.PerFrameFunctionalGroupsSequence = [group(header, **own) for header in headers]
    whole.SharedFunctionalGroupsSequence = [group(whole, **shared)]
    whole.set_pixel_data(stored, "MONOCHROME2", 16)
    whole.save_as(tmp_path / "enhanced.dcm")
    assert_same(read(tmp_path / "enhanced.dcm"), IMAGE)


def test_late_frames_are_averaged_by_duration_and_early_ones_only_on_request(tmp_path, write_dicom):
    dynamic = nib.Nifti1Image(np.stack([VALUES, 5 * VALUES], -1), AFFINE)
    write_dicom(dynamic, tmp_path / "late", (30, 45), (900_000, 300_000))
    write_dicom(dynamic, tmp_path / "early", (0, 15), (900_000, 300_000))
    expected = nib.Nifti1Image(2 * VALUES, AFFINE)
    assert_same(read(tmp_path / "late"), expected)
    with pytest.raises(ValueError, match=r"early: has 2 frames.*--average-frames"):
        read(tmp_path / "early")
    assert_same(read(tmp_path / "early", average_frames=True), expected)


def cut_short(length):
    return lambda files: files[3].write_bytes(files[3].read_bytes()[:length])


@pytest.mark.parametrize(
    ("frames", "spoil", "message"),
    [
        (1, lambda files: files[3].unlink(), "a slice is missing"),
        (2, lambda files: files[0].unlink(), "a slice is missing"),
        (1, cut_short(-20), "is damaged"),
        (1, cut_short(700), "is damaged|cut short|is missing"),
        (1, cut_short(140), "is damaged|is missing"),
        (1, cut_short(0), "is damaged"),
    ],
)
def test_a_faulty_series_is_refused_and_names_no_patient(
    tmp_path, write_dicom, frames, spoil, message
):
    image = nib.Nifti1Image(np.stack([VALUES] * frames, -1), AFFINE)
    spoil(write_dicom(image, tmp_path, (30, 35)))
    with pytest.raises(ValueError, match=message) as refusal:
        read(tmp_path)
    assert str(tmp_path) in str(refusal.value) and "Secret" not in str(refusal.value)


def test_random_damage_gives_a_refusal_or_a_scan_and_never_shows_a_name(tmp_path, write_dicom):
    file, rng, outcomes = write_dicom(IMAGE, tmp_path)[0], np.random.default_rng(0), set()
    whole = file.read_bytes()
    for _ in range(150):
        content = bytearray(whole)
        content[rng.integers(132, len(whole) - 2 * 12 * 14)] = rng.integers(256)
        file.write_bytes(content)
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            try:
                said.append(open_scans(tmp_path)[0].acquisition)
                read(tmp_path)
                outcomes.add("read")
            except ValueError as error:
                said.append(error)
                outcomes.add("refused")
        assert "Secret" not in "".join(map(str, said))
    assert outcomes == {"read", "refused"}


def test_two_series_are_listed_and_one_file_chooses(tmp_path, write_dicom):
    files = write_dicom(IMAGE, tmp_path)
    write_dicom(IMAGE.slicer[:5], tmp_path, SeriesNumber=4, CorrectedImage=["DECY"])
    with pytest.raises(ValueError, match="holds 2 PET series") as refusal:
        read(tmp_path)
    assert "series 3 (7 files" in str(refusal.value) and "Secret" not in str(refusal.value)
    assert "series 4, without attenuation correction" in str(refusal.value)
    assert_same(read(files[0]), IMAGE)


def test_a_series_without_a_position_or_without_pet_is_refused(tmp_path, write_dicom):
    write_dicom(IMAGE, tmp_path / "lost", ImageOrientationPatient=None)
    write_dicom(IMAGE, tmp_path / "mri", Modality="MR")
    with pytest.raises(ValueError, match=r"(?s)left and right are unknown.*mri: .*no PET"):
        open_scans([tmp_path / "lost", tmp_path / "mri"])


@pytest.fixture
def export(tmp_path, write_dicom):
    """A scanner's export: a folder for each person, with a CT and files without extensions."""
    for person in "1234":
        write_dicom(IMAGE, tmp_path / f"P{person}" / "1", suffix="", Modality="CT")
        write_dicom(IMAGE, tmp_path / f"P{person}" / "2", suffix="")
    return pd.DataFrame({"subject": ["P1", "P2", "P3", "P4"], "label": ["CN", "CN", "AD", "AD"]})


def test_an_export_joins_by_id_and_its_headers_fill_the_table(export, tmp_path):
    cohort = load_cohort(export, tmp_path)
    assert cohort.imgs == [str(tmp_path / person / "2") for person in export["subject"]]
    stated = cohort.table[["tracer", "scanner", "date"]].drop_duplicates().to_numpy().tolist()
    assert stated == [["FDG", "Maker Model 1", "2012-03-04"]]
    by_path = load_cohort(export.assign(image="./" + export["subject"]), tmp_path)
    assert_same(read(by_path.imgs[0]), IMAGE)


def test_one_series_in_two_folders_is_one_scan_whatever_the_ct_holds(export, tmp_path):
    (tmp_path / "P1" / "3").mkdir()
    for file in sorted((tmp_path / "P1" / "2").iterdir())[:3]:
        file.rename(tmp_path / "P1" / "3" / f"{file.name}.img")
    (tmp_path / "P2" / "1" / "0.dcm").touch()
    cohort = load_cohort(export, tmp_path)
    assert_same(read(cohort.imgs[0]), IMAGE)
    assert cohort.imgs[1] == str(tmp_path / "P2" / "2")


def test_a_tracer_that_the_table_contradicts_is_refused(export, tmp_path):
    with pytest.raises(ValueError, match=r"Row 2: is of tracer AV45, but the headers .* say FDG"):
        load_cohort(export.assign(tracer="florbetapir"), tmp_path)


def test_a_series_without_attenuation_correction_is_refused(tmp_path, write_dicom):
    write_dicom(IMAGE, tmp_path, CorrectedImage=["DECY", "NORM"])
    with pytest.raises(ValueError, match="not corrected for attenuation"):
        read(tmp_path)


def test_a_blanked_injection_time_does_not_make_frames_late(tmp_path, write_dicom):
    dose, dynamic = Dataset(), nib.concat_images([IMAGE, IMAGE])
    dose.RadiopharmaceuticalStartTime = "000000"
    write_dicom(dynamic, tmp_path, (0, 5), RadiopharmaceuticalInformationSequence=[dose])
    with pytest.raises(ValueError, match="has 2 frames"):
        read(tmp_path)


def test_a_converted_image_is_preferred_and_one_that_could_be_an_mri_is_not(export, tmp_path):
    IMAGE.to_filename(tmp_path / "P1" / "2" / "converted.nii")
    assert load_cohort(export, tmp_path).imgs[0].endswith("converted.nii")
    IMAGE.to_filename(tmp_path / "P2" / "wT1_P2.nii")
    with pytest.raises(ValueError, match=r"Row 3: 2 files or folders could be its image"):
        load_cohort(export, tmp_path)


def test_tracers_in_headers_do_not_mix_and_can_be_chosen(export, tmp_path, write_dicom):
    write_dicom(IMAGE, tmp_path / "P1" / "3", Radiopharmaceutical="Florbetapir F^18^")
    with pytest.raises(ValueError, match="2 files or folders could be its image"):
        load_cohort(export, tmp_path)
    assert load_cohort(export, tmp_path, tracer="fdg").imgs[0] == str(tmp_path / "P1" / "2")
    shutil.rmtree(tmp_path / "P1" / "2")
    with pytest.raises(ValueError, match=r"mixes tracers: FDG \(3\); AV45 \(1\)"):
        load_cohort(export, tmp_path)


def test_the_first_scan_is_chosen_by_the_date_in_its_headers(export, tmp_path, write_dicom):
    write_dicom(IMAGE, tmp_path / "P1" / "3", AcquisitionDate="20110101")
    table = pd.concat(
        [export.assign(image=export["subject"] + "/2"), export[:1].assign(image="P1/3")]
    )
    assert str(tmp_path / "P1" / "3") in load_cohort(table, tmp_path, scans="first").imgs

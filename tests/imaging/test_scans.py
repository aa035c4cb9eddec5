import gzip
import json

import nibabel as nib
import numpy as np
import psutil
import pytest
from nibabel.testing import data_path
from PIL import Image

from fdnn_neuro import PETMasker
from fdnn_neuro.imaging.scans import open_scans

AFFINE = np.diag([-3.0, 3, 3, 1])
VALUES = np.random.default_rng(0).uniform(1, 9, (5, 6, 7)).astype(np.float32)


def read(imgs, **options):
    return PETMasker(mask="all", reference="none", **options).fit_transform(imgs)


def save(path, values=VALUES, affine=AFFINE, kind=nib.Nifti1Image):
    kind(values, affine).to_filename(path)
    return path


@pytest.mark.parametrize("name", ["anatomical.nii", "tiny.mnc", "small.mnc", "standard.nii.gz"])
def test_nibabels_samples_are_read_as_nibabel_reads_them(name):
    (scan,) = open_scans(data_path / name)
    np.testing.assert_allclose(scan.read(), nib.load(data_path / name).get_fdata(), rtol=1e-6)


@pytest.mark.parametrize(
    "name", ["con_00810001.hdr", "con_0006.img", "Words_1.nii", "spm_spect.nii"]
)
def test_real_files_match_nibabels_canonical_order(outside_data, name):
    image = nib.squeeze_image(nib.load(outside_data / "formats" / name))
    expected = np.nan_to_num(nib.as_closest_canonical(image).get_fdata())
    np.testing.assert_allclose(read(outside_data / "formats" / name)[0], expected, rtol=1e-6)


def test_the_real_fdg_template_has_a_pons_below_its_global_mean(outside_data):
    masker = PETMasker(reference="pons")
    suvr = masker.fit_transform(outside_data / "fdg_template.nii.gz")[0]
    assert 1 < suvr[np.asarray(masker.mask_img_.dataobj) > 0].mean() < 1.5


def test_a_stack_is_subjects_and_one_frame_is_a_scan(tmp_path):
    stack = np.stack([VALUES, 2 * VALUES], -1)
    np.testing.assert_array_equal(read(nib.Nifti1Image(stack, AFFINE))[1], 2 * VALUES[::-1])
    np.testing.assert_array_equal(read([save(tmp_path / "a.nii", stack[..., :1])])[0], VALUES[::-1])


def test_frames_are_averaged_only_on_request_and_by_duration(tmp_path):
    path = save(tmp_path / "a_pet.nii.gz", np.stack([VALUES, 5 * VALUES], -1))
    with pytest.raises(ValueError, match=r"a_pet\.nii\.gz: has 2 frames"):
        read([path])
    np.testing.assert_allclose(read([path], average_frames=True)[0], 3 * VALUES[::-1], rtol=1e-6)
    (tmp_path / "a_pet.json").write_text(json.dumps({"FrameDuration": [300, 100]}))
    np.testing.assert_allclose(read([path], average_frames=True)[0], 2 * VALUES[::-1], rtol=1e-6)
    (tmp_path / "a_pet.json").write_text(json.dumps({"FrameDuration": [300]}))
    with pytest.raises(ValueError, match="FrameDuration needs 2"):
        read([path], average_frames=True)


def test_an_affine_in_metres_is_read_in_millimetres():
    image = nib.Nifti1Image(VALUES, np.diag([0.003, 0.003, 0.003, 1]))
    image.header.set_xyzt_units("meter")
    np.testing.assert_allclose(open_scans(image)[0].grid.spacing, 3)


def test_every_bad_header_is_named_in_one_refusal(tmp_path):
    (tmp_path / "text.nii").write_text("not an image")
    (tmp_path / "empty.nii.gz").touch()
    (tmp_path / "slice.dcm").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "text.npy").write_text("not an array")
    np.save(tmp_path / "cube.npy", VALUES)
    header = nib.Nifti1Image(VALUES, AFFINE).header
    header.set_data_shape((30000, 30000, 30000))
    (tmp_path / "huge.nii").write_bytes(header.binaryblock + bytes(4))
    causes = {
        tmp_path / "absent.nii": "no such file",
        tmp_path / "text.nii": "cannot be read",
        tmp_path / "empty.nii.gz": "cannot be read",
        tmp_path / "text.npy": "cannot be read",
        tmp_path / "folder": "is a folder without DICOM",
        tmp_path / "slice.dcm": "is damaged",
        data_path / "tinypet.v": "does not say that the patient lay head first",
        tmp_path / "cube.npy": "does not say where",
        tmp_path / "huge.nii": "its header claims 30000×30000×30000",
        save(tmp_path / "no_form.nii", affine=None): "does not say where",
        save(tmp_path / "no_origin.hdr", kind=nib.AnalyzeImage): "does not say where",
        save(tmp_path / "complex.nii", VALUES.astype(np.complex64)): "holds complex64",
    }
    with pytest.raises(ValueError, match="12 problems") as refusal:
        read([save(tmp_path / "good.nii"), *causes])
    for path, cause in causes.items():
        assert f"{path}: {cause}" in str(refusal.value)


def test_every_bad_content_is_named_in_one_refusal(tmp_path):
    content = save(tmp_path / "good.nii").read_bytes()
    stored = bytearray(gzip.compress(content, compresslevel=0))
    (tmp_path / "short.nii").write_bytes(content[:-50])
    (tmp_path / "short_gz.nii.gz").write_bytes(gzip.compress(content[:-50]))
    stored[-50] ^= 1
    (tmp_path / "flipped_bit.nii.gz").write_bytes(stored)
    save(tmp_path / "constant.nii", np.ones_like(VALUES))
    save(tmp_path / "nan.nii", VALUES * np.nan)
    for names in (
        ["constant.nii", "nan.nii", "short.nii"],
        ["short_gz.nii.gz"],
        ["flipped_bit.nii.gz"],
    ):
        with pytest.raises(ValueError, match=r"cannot be read") as refusal:
            read([tmp_path / name for name in ["good.nii", *names]])
        assert all(name in str(refusal.value) for name in names)
        assert "good.nii" not in str(refusal.value)


def test_opened_scans_hold_no_file_open(tmp_path):  # macOS allows 256 at a time
    np.save(tmp_path / "a.npy", VALUES[0])
    Image.fromarray(VALUES[0]).save(tmp_path / "a.tif")
    save(tmp_path / "a.nii", VALUES[0])
    scans = open_scans(sorted(tmp_path.iterdir()))
    assert not [file for file in psutil.Process().open_files() if tmp_path.name in file.path]
    for scan in scans:
        np.testing.assert_array_equal(scan.read().squeeze(), VALUES[0])


def test_a_colour_picture_is_refused(tmp_path):
    Image.fromarray((25 * VALUES[..., :3]).astype(np.uint8)).save(tmp_path / "jet.png")
    with pytest.raises(ValueError, match=r"jet\.png: .*in colour"):
        read([tmp_path / "jet.png"])


def test_a_scan_that_may_be_mirrored_is_refused(tmp_path):
    invented = nib.as_closest_canonical(nib.load(save(tmp_path / "a.hdr", kind=nib.AnalyzeImage)))
    with pytest.raises(ValueError, match="left and right are unknown"):
        read([invented])
    image = nib.Nifti1Image(VALUES, AFFINE)
    image.header.set_qform(AFFINE, code=1)
    assert read([image]).any()
    image.header.set_qform(np.abs(AFFINE), code=1)
    with pytest.raises(ValueError, match="disagree on left and right"):
        read([image])

import nibabel as nib
import numpy as np
import pytest

from fdnn_neuro import load_cohort, run_study
from fdnn_neuro.datasets import make_pet_cohort

PAIR = {"participant_id": ["sub-1", "sub-2"], "diagnosis": ["CN", "AD"]}
CAPS = "subjects/sub-#/ses-M000/pet/preprocessing/group-{}/sub-#_ses-M000_trc-18FFDG_pet_space-Ixi549Space_{}.nii"  # noqa: E501


def both(first, second):
    return [first.replace("#", "1"), second.replace("#", "2")]


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ("sub-#_rec-acdyn_pet.nii", "sub-#_rec-nacdyn_pet.nii", "rec: acdyn"),
        ("sub-#_anynewkey-a_pet.nii", "sub-#_pet.nii", r"anynewkey: a \(1\); none"),
        ("sub-#_label-GM_probseg.nii", "sub-#_label-WM_probseg.nii", "label: GM"),
        ("sub-#_space-MNI_pet.nii", "sub-#_space-MNI_suvr.nii", "suffix: pet"),
        ("wsub-#_pet.nii", "s8wsub-#_pet.nii", "SPM prefix: w"),
        (
            "derivatives/a/sub-#/pet/sub-#_pet.nii",
            "derivatives/b/sub-#/pet/sub-#_pet.nii",
            "pipeline",
        ),
        (CAPS.format("a", "suvr-pons_pet"), CAPS.format("b", "suvr-pons_pet"), "group: a"),
        (CAPS.format("a", "suvr-pons_pet"), CAPS.format("a", "suvr-pons_fwhm-8mm_pet"), "fwhm"),
        (CAPS.format("a", "suvr-pons_pet"), "sub-#_ses-M000_pet.nii", "layout"),
        ("sub-#_trc-FDG_pet.nii", "sub-#_trc-UCBJ_pet.nii", "tracers"),
        ("sub-#_FDG_pet.nii", "sub-#_AV-45_pet.nii", "tracers"),
        ("sub-#_acq-fdg_pet.nii", "sub-#_acq-av45_pet.nii", "tracers"),
    ],
)
def test_any_difference_in_a_layouts_names_is_refused(load, first, second, cause):
    with pytest.raises(ValueError, match=f"mixes .*{cause}"):
        load(PAIR, both(first, second), pattern="*")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("sub-#_ses-a_run-1_pet.nii", "sub-#_ses-b_run-2_pet.nii"),
        ("sub-#_trc-18FFDG_pet.nii", "sub-#_trc-fdg_pet.nii"),
        ("sub-#_2019-03-01_pet.nii", "sub-#_2020-01-01_pet.nii"),
        ("sub-#_pet_mni.nii", "sub-#_pet_mni.nii"),
        ("sub-#_control.nii", "sub-#_patient.nii"),
    ],
)
def test_who_when_and_which_run_are_no_processing(load, first, second):
    assert len(load(PAIR, both(first, second))) == 2


@pytest.mark.parametrize(
    ("subjects", "files", "is_mixed"),
    [
        (["s001", "s002"], ["s001_pet.nii", "s002_pet.nii"], False),
        (["w1", "s2"], ["w1.nii", "s2.nii"], False),
        (["1", "2"], ["sMITH_1.nii", "wEBER_2.nii"], False),
        (["fbb", "pib"], ["fbb.nii", "pib.nii"], False),
        (["a1", "a2"], ["a1_fdg_fbp.nii", "a2_fdg.nii"], False),
        (["s001", "s002"], ["ws001_pet.nii", "sws002_pet.nii"], True),
        (["p1", "p2"], ["p1.nii", "s_p2.nii"], True),
        (["P1", "P2"], ["wP1.nii", "m0wrp1P2.nii"], True),
        (["x1", "x2"], ["mwc1x1.nii", "mwc2x2.nii"], True),
    ],
)
def test_a_plain_name_has_a_prefix_only_before_the_rows_id(load, subjects, files, is_mixed):
    rows = {"subject": subjects, "image": files, "label": ["CN", "AD"]}
    if is_mixed:
        with pytest.raises(ValueError, match="SPM prefix"):
            load(rows, files)
    assert len(load(rows, files, allow_mixed=is_mixed).selection["mixtures"]) == is_mixed


def with_sidecars(first, second):
    images = both(*["sub-#/pet/sub-#_pet.nii"] * 2)
    sidecars = [image.replace(".nii", ".json") for image in images]
    return dict.fromkeys(images, "") | dict(zip(sidecars, (first, second), strict=True))


@pytest.mark.parametrize(
    ("key", "first", "second", "same_as_first", "cause"),
    [
        ("TracerName", "FDG", "Cimbi-36", "2-deoxy-2-[18F]fluoro-D-glucose", "tracers"),
        ("ReconMethodName", "OSEM", "FBP", "osem", "reconstructions"),
        ("ReconFilterSize", 2.5, 25, [2.5], "reconstructions"),
        ("Modality", "PT", "MR", "PET", "modalities"),
        ("SmoothingFWHM", 8, 6, [8.0, 8, 8], "smoothings"),
    ],
)
def test_sidecars_show_a_mixture(load, key, first, second, same_as_first, cause):
    with pytest.raises(ValueError, match=f"mixes {cause}"):
        load(PAIR, with_sidecars({key: first}, {key: second}))
    for other in ({key: same_as_first}, {key: "n/a"}, {}):
        assert len(load(PAIR, with_sidecars({key: first}, other))) == 2


def test_two_models_of_scanner_may_reconstruct_in_their_own_ways(load):
    sidecars = [{"ManufacturersModelName": name, "ReconMethodName": name} for name in "AB"]
    assert load(PAIR, with_sidecars(*sidecars)).table["scanner"].tolist() == ["A", "B"]


def test_a_sidecar_is_inherited_and_overridden(load):
    files = with_sidecars({}, {"TracerName": "PIB"}) | {"pet.json": {"TracerName": "FDG"}}
    with pytest.raises(ValueError, match=r"tracers: FDG \(1\); PIB \(1\)"):
        load(PAIR, files | {"trc-PIB_pet.json": {"TracerName": "PIB"}})
    with pytest.raises(ValueError, match=r"No scan of class AD.*no file of tracer FDG"):
        load(PAIR, tracer="fdg")


def test_a_sidecar_that_contradicts_the_name_or_shows_an_mri_is_refused(load):
    files = dict.fromkeys(both(*["sub-#_trc-FDG_pet.nii"] * 2), "")
    with pytest.raises(ValueError, match=r"^Row 3: is of tracer FDG, but .* say PIB"):
        load(PAIR, files | {"sub-2_trc-FDG_pet.json": {"TracerName": "PIB"}})
    files = {"P1.nii": "", "P2.nii": "", "P2.json": {"Modality": "MR"}}
    with pytest.raises(ValueError, match=r"^Row 3: .*P2.nii, is not PET"):
        load({"subject": ["P1", "P2"], "label": ["CN", "AD"]}, files)


@pytest.mark.parametrize("second", ["Warped - conv(6,6,6)", "Warped"])
def test_spms_note_in_the_header_shows_a_mixture_of_smoothings(load, tmp_path, second):
    for number, note in enumerate(["Warped - conv(8,8,8)", second], start=1):
        image = nib.Nifti1Image(np.ones((2, 2, 2), "f4"), np.eye(4))
        image.header["descrip"] = note
        image.to_filename(tmp_path / f"sub-{number}.nii.gz")
    with pytest.raises(ValueError, match=r"smoothings: 8 mm \(1\); [60] mm \(1\)"):
        load(PAIR)


def test_dicom_headers_show_a_mixture_of_reconstructions(load, write_dicom, tmp_path):
    image = nib.Nifti1Image(np.ones((2, 2, 2)), np.eye(4))
    for person, method in (("sub-1", "OSEM 4i16s"), ("sub-2", "PSF+TOF")):
        write_dicom(image, tmp_path / person / "PET", ReconstructionMethod=method)
    with pytest.raises(ValueError, match=r"reconstructions of the Maker Model 1.*OSEM 4i16s"):
        load(PAIR)


def test_an_allowed_mixture_is_in_the_reports_first_lines(tmp_path):
    phantom = make_pet_cohort(6, 6, voxel_size=10, output_dir=tmp_path, layout="bids")
    first = next(tmp_path.rglob("sub-001*.nii.gz"))
    first.rename(first.with_name(first.name.replace("preproc", "smooth")))
    cohort = load_cohort(phantom.source, allow_mixed=True)
    study = run_study(cohort, "z=30", cv=2, progress=False)
    for text in (study, study.check):
        assert "desc: preproc (11); smooth (1)" in " ".join(str(text).split())

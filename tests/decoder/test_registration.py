from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from fdnn_neuro import FDNNDecoder, load_model
from fdnn_neuro.datasets import make_pet_cohort

DATA = Path(__file__).parents[1] / "data"


@pytest.mark.parametrize("has_template", [False, True])
def test_a_saved_model_registers_a_new_scan_as_its_training_scans_were(
    native, cohort, moved, tmp_path, has_template
):
    cohort.imgs[0].to_filename(tmp_path / "private.nii")
    decoder = FDNNDecoder(template=tmp_path / "private.nii" if has_template else None)
    decoder.fit(native.imgs[:10], native.labels[:10]).save(tmp_path / "model.fdnn")
    (tmp_path / "private.nii").unlink()
    loaded, new = load_model(tmp_path / "model.fdnn"), native.imgs[10:]
    expected = decoder.masker_.transform(new)
    np.testing.assert_array_equal(loaded.masker_.transform(new), expected)
    assert (loaded.template is not None) == has_template
    elsewhere = loaded.masker_.transform(moved(new[0], (25, 0, 10), (300, 0, 0)))[0]
    assert np.corrcoef(elsewhere.ravel(), expected[0].ravel())[0, 1] > 0.999


def test_a_model_of_normalised_scans_brings_a_new_one_to_their_mean(native, moved):
    training = make_pet_cohort(14, 14, effect=2, voxel_size=4)
    offset = [moved(image, shift=(0, 3, 3)) for image in training.imgs]  # as another program's are
    decoder = FDNNDecoder().fit(offset, training.labels)
    same_people = make_pet_cohort(6, 6, effect=2, voxel_size=4, random_state=5).imgs
    same_people = [moved(image, shift=(0, 3, 3)) for image in same_people]
    table = decoder.assess(native.imgs)
    assert (table["flag"] == "").sum() >= 11  # in the template's own space all would be flagged
    np.testing.assert_allclose(
        table["probability"].dropna(),
        decoder.assess(same_people)["probability"][table["flag"] == ""],
        atol=0.15,
    )
    alone = decoder.masker_.transform(same_people[0])[0]
    np.testing.assert_array_equal(
        decoder.masker_.transform([native.imgs[0], same_people[0]])[1], alone
    )


def test_a_scan_of_another_tracer_gets_no_label(native, write_dicom, tmp_path):
    folders = [tmp_path / person for person in native.subjects]
    for folder, image in zip(folders, native.imgs, strict=True):
        write_dicom(image, folder)
    write_dicom(native.imgs[0], tmp_path / "amyloid", Radiopharmaceutical="18F-AV 45")
    FDNNDecoder().fit(folders, native.labels).save(tmp_path / "model.fdnn")
    flags = load_model(tmp_path / "model.fdnn").assess([folders[0], tmp_path / "amyloid"])["flag"]
    assert flags.tolist() == ["", "its tracer is AV45, and the model's is FDG"]


def test_a_model_of_format_1_registers_a_scan_and_refuses_noise(moved, altered):
    model, scan = load_model(DATA / "model_v1.fdnn"), nib.load(DATA / "synthetic_scan.nii.gz")
    one, other = model.masker_.transform([scan, moved(scan, (15, 0, 0), (80, 0, 0))])
    assert np.corrcoef(one.ravel(), other.ravel())[0, 1] > 0.97
    with pytest.raises(ValueError, match="image 1: registration found no brain"):
        model.assess(altered(scan, ..., np.random.default_rng(0).random(scan.shape)))

import pickle
import warnings
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

from fdnn_neuro import FDNNDecoder, load_cohort
from fdnn_neuro.datasets import make_pet_cohort


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "roc_auc"])
def test_cross_val_score_on_a_list_of_images(cohort, scoring):
    decoder = FDNNDecoder(view="z=34")
    assert cross_val_score(decoder, cohort.imgs, cohort.labels, scoring=scoring).mean() > 0.8


def test_a_scan_gets_one_answer_alone_in_a_batch_from_a_file_and_after_pickling(cohort, tmp_path):
    decoder = FDNNDecoder(smoothing_fwhm=6).fit(cohort.imgs[:30], cohort.labels[:30])
    together = decoder.decision_function(cohort.imgs[30:])
    (tmp_path / "new.nii").write_bytes(cohort.imgs[33].to_bytes())
    copy = pickle.loads(pickle.dumps(decoder))
    for alone in (
        decoder.decision_function(cohort.imgs[33]),
        copy.decision_function(tmp_path / "new.nii"),
    ):
        np.testing.assert_allclose(alone, together[[3]], atol=1e-5)
    assert (
        decoder.predict(cohort.imgs[30:]).tolist() == np.where(together >= 0, "EMCI", "AD").tolist()
    )


def test_labels_and_settings_are_checked_before_any_file_is_read():
    with pytest.raises(ValueError, match="one class"):
        FDNNDecoder().fit(["a.nii", "b.nii"], ["AD", "AD"])
    with pytest.raises(ValueError, match="selection"):
        FDNNDecoder(selection="best").fit(["a.nii", "b.nii"], ["AD", "EMCI"])


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_cohorts_images_bring_their_people_with_them(tmp_path, on_disk):
    cohort = make_pet_cohort(6, 6, n_visits=3, voxel_size=10)
    if on_disk:
        for number, image in enumerate(cohort.imgs):
            (tmp_path / f"{number}.nii").write_bytes(image.to_bytes())
        cohort = load_cohort(cohort.table.assign(image=range(36)), tmp_path)
    imgs = pickle.loads(pickle.dumps(cohort.imgs))
    inferred, told, apart = (
        FDNNDecoder().fit(imgs, cohort.labels, groups).predict_proba(imgs)
        for groups in (None, cohort.subjects, np.arange(36))
    )
    np.testing.assert_array_equal(inferred, told)
    assert not np.allclose(inferred, apart)


@pytest.mark.parametrize("strip", [np.array, lambda imgs: list(map(Path, imgs))])
def test_people_who_were_stripped_from_a_cohorts_paths_are_found_again(tmp_path, strip):
    phantom = make_pet_cohort(6, 6, n_visits=3, voxel_size=8)
    for number, image in enumerate(phantom.imgs):
        (tmp_path / f"{number}.nii").write_bytes(image.to_bytes())
    cohort = load_cohort(phantom.table.assign(image=range(36)), tmp_path)
    with pytest.warns(UserWarning, match="36 scans look like those of 12 people"):
        stripped = FDNNDecoder().fit(strip(cohort.imgs), cohort.labels)
    expected = FDNNDecoder().fit(cohort).predict_proba(cohort)
    np.testing.assert_array_equal(stripped.predict_proba(cohort), expected)
    with warnings.catch_warnings(action="error"):
        FDNNDecoder().fit(strip(cohort.imgs[::3]), cohort.labels[::3])


def test_a_model_that_adjusts_needs_covariates_that_it_knows(cohort):
    decoder = FDNNDecoder(view="z=34", adjust=["age", "sex"]).fit(cohort)
    young, old = (
        decoder.decision_function(cohort.imgs[0], {"age": [age], "sex": ["F"]}) for age in (60, 85)
    )
    assert abs(young - old) > 0.01
    with pytest.raises(ValueError, match="adjusts for age, so it needs that"):
        decoder.predict(cohort.imgs[:2])
    with pytest.raises(ValueError, match="adjusts for sex, and has never seen 2"):
        decoder.predict(cohort.imgs[0], {"age": [70], "sex": [2]})


def test_three_classes(three_classes):
    train, test = three_classes[:60], three_classes[60:]
    decoder = FDNNDecoder(view="z=34").fit(train.imgs, train.labels)
    probabilities = decoder.predict_proba(test.imgs)
    assert decoder.predict(test.imgs).tolist() == decoder.classes_[probabilities.argmax(1)].tolist()
    assert probabilities.shape == (60, 3) and decoder.score(test.imgs, test.labels) >= 0.6


def test_people_are_known_from_generators_and_loaded_files(tmp_path):
    cohort = make_pet_cohort(4, 3, n_visits=2, voxel_size=12, output_dir=tmp_path, layout="bids")
    for imgs in (map(str, cohort.imgs), [nib.load(path) for path in cohort.imgs]):
        assert FDNNDecoder().fit(imgs, cohort.labels).training_["people"] == [4, 3]


def test_priors_in_a_series_go_by_name_and_numbers_rank_as_numbers(cohort):
    labels, priors = np.where(cohort.labels == "AD", 10, 2), pd.Series({10: 0.2, 2: 0.8})
    decoder = FDNNDecoder(view="z=34", priors=priors).fit(cohort.imgs, labels)
    assert decoder.classifier_.priors_.tolist() == [0.8, 0.2]
    assert decoder.assess(cohort.imgs[0])["probability_of"][0] == 10

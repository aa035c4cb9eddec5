from dataclasses import replace

import numpy as np
import pytest
from nilearn.image import resample_img

from fdnn_neuro import FDNNDecoder, check_cohort, fit_model, load_study, run_study, run_validation
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.study.folds import permute_labels
from fdnn_neuro.study.metrics import balanced_accuracy, stratum_weights

QUICK = {"cv": 4, "n_permutations": 0, "progress": False}


@pytest.fixture(scope="module")
def null():
    phantom = make_pet_cohort(24, 24, effect=0, voxel_size=5, random_state=7)
    return replace(phantom, table=phantom.table[["subject", "image", "label", "sex"]])


def changed(cohort, where, change):
    imgs = [change(img) if is_so else img for img, is_so in zip(cohort.imgs, where, strict=True)]
    return replace(cohort, imgs=imgs)


def mostly_patients(cohort):
    """Choose three quarters of the patients, and a quarter of the others."""
    ranks = cohort.table.groupby("label").cumcount().to_numpy()
    return (ranks % 4 == 0) != (cohort.labels == "AD")


def test_a_class_with_its_own_blur_is_refused_unless_that_is_allowed(null, blurred, tmp_path):
    cohort = changed(null, null.labels == "AD", lambda image: blurred(image, 9))
    for run in (run_study, fit_model):
        with pytest.raises(ValueError, match=r"by resolution \(EMCI: .* mm.*--allow-confounded"):
            run(cohort, progress=False)
    assert not check_cohort(cohort, allow_confounded=True).problems
    run_study(cohort, "volume", allow_confounded=True, **QUICK).save(tmp_path)
    study = load_study(tmp_path)
    assert str(study).startswith("This cohort is confounded")
    assert 'notice">This cohort is confounded' in str(study.generate_report())
    assert study.scores.set_index("model")["balanced_accuracy"]["acquisition"] > 0.9
    model = fit_model(cohort, allow_confounded=True, progress=False)
    assert "may not have learned the disease" in str(model.generate_report(cohort.imgs[0]))


def test_other_voxels_a_scanner_column_or_a_site_are_named_as_the_cause(null):
    is_ill = null.labels == "AD"
    coarser = changed(
        null, is_ill, lambda image: resample_img(image, 6 * np.eye(3), None, "linear")
    )
    assert "voxel size (EMCI: 5×5×5 mm (24)" in check_cohort(coarser).confounded_by
    for column in ("site", "Scanner"):
        table = null.table.assign(**{column: np.where(is_ill, "North", "South")})
        assert check_cohort(replace(null, table=table)).confounded_by.startswith(column.lower())
    assert not check_cohort(null).confounders


def test_unequal_shares_are_tested_within_each_scanner(null, altered):
    is_new = mostly_patients(null)
    cohort = changed(null, is_new, lambda img: altered(img, np.s_[:16], 1.2 * img.dataobj[:16]))
    cohort.table = cohort.table.assign(scanner=np.where(is_new, "New", "Old"))
    study = run_study(cohort, "volume", cv=4, n_permutations=19, progress=False)
    row = study.scores.iloc[0]
    assert (
        row["balanced_accuracy"] > 0.62 and row["within_accuracy_low"] < 0.5 < row["p_value"] * 10
    )
    assert "within scans of the same scanner" in " ".join(str(study).split())


def test_equalising_hides_a_blur_from_the_linear_model(null, blurred):
    cohort = changed(null, null.labels == "AD", lambda image: blurred(image, 9))
    left, right = (
        run_study(cohort, "volume", equalise=is_on, allow_confounded=True, **QUICK).scores["auc"][1]
        for is_on in (False, True)
    )
    assert left > 0.95 and right < left - 0.15


def test_a_fold_equalises_as_a_decoder_of_its_training_scans_does(null, blurred):
    cohort = changed(null, np.arange(48) % 9 == 0, lambda image: blurred(image, 9))
    study, targets = run_study(cohort, "z=30", **QUICK), set()
    for split, (train, test) in enumerate(study.folds):
        decoder = FDNNDecoder(view="z=30").fit(cohort[train])
        targets.add(decoder.pipeline_.space.equalising.target)
        own = study.predictions.query(f"model == 'fdnn' and split == {split}")["decision"]
        features = decoder.masker_.transform(cohort[test].imgs)
        np.testing.assert_allclose(own, -decoder.classifier_.decision_function(features), atol=0.05)
    assert len(targets) > 1


def test_a_zero_padded_cut_is_no_signal_without_a_mask(null, altered):
    cohort = changed(null, null.labels == "AD", lambda image: altered(image, np.s_[..., 20:], 0))
    scores = run_study(cohort, "volume", mask="all", **QUICK).scores
    assert (scores["balanced_accuracy_low"] < 0.5).all()


def test_shuffles_keep_the_classes_of_each_stratum():
    codes, strata = np.repeat([0, 1, 0, 1], [9, 3, 2, 6]), np.repeat([0, 1], [12, 8])
    labellings = permute_labels(codes, np.arange(20), strata, [], 30, 0)
    assert set(labellings[:, :12].sum(axis=1)) == {3} and len(np.unique(labellings, axis=0)) > 25


def test_accuracy_within_strata_is_mantel_and_haenszels_difference():
    rng = np.random.default_rng(0)
    strata, truth, calls = rng.integers(3, size=90), *rng.integers(2, size=(2, 90))
    truth[strata == 2] = 1
    total = weight = 0
    for rows in (strata == 0, strata == 1):
        ill, well = calls[rows & (truth == 1)], calls[rows & (truth == 0)]
        weight += (share := len(ill) * len(well) / rows.sum())
        total += share * (ill.mean() - well.mean())
    weights = stratum_weights(truth[None], strata, np.ones(90))[0]
    assert balanced_accuracy(calls, truth, weights) == pytest.approx(0.5 + total / weight / 2)
    assert balanced_accuracy(strata % 2, truth, weights) == pytest.approx(0.5)
    np.testing.assert_allclose(stratum_weights(truth[None], 0 * strata, np.ones(90)), 1)


def test_each_site_and_sex_has_its_results(study, cohort):
    calls = study.predictions.query("view == 'volume' and model == 'fdnn'")
    calls = calls.merge(cohort.table[["subject", "site", "sex"]]).query("label == 'AD'")
    for column, table in (("site", study.sites), ("sex", study.sexes)):
        expected = (calls["predicted"] == "AD").groupby(calls[column]).mean()
        np.testing.assert_allclose(table["sensitivity"], expected)
        assert (table["sensitivity_low"] < table["sensitivity"]).all()
    assert "<h2>Each site and sex</h2>" in str(study.generate_report())


def test_a_site_that_training_never_saw_is_never_said_to_be_corrected(cohort):
    for run in (run_study, lambda c, adjust, **k: fit_model(c, FDNNDecoder(adjust=adjust), **k)):
        with pytest.raises(ValueError, match="--cv site or --adjust site"):
            run(cohort, adjust="site", cv="site")
    table = cohort.table.assign(site=["lone", *cohort.table["site"][1:]])
    study = run_study(replace(cohort, table=table), "z=34", adjust="site", **QUICK)
    assert "The site was not corrected in" in str(study.generate_report())
    model = FDNNDecoder(view="z=34", adjust="site").fit(cohort.query("site != '904'"))
    with pytest.raises(ValueError, match=r"never seen 904.*add_site"):
        run_validation(model, cohort.query("site == '904'"))

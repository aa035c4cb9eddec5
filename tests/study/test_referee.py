from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from nilearn.mass_univariate import permuted_ols
from scipy.special import expit, ndtr
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from fdnn_neuro import FDNNDecoder, PETMasker, fit_model, load_model, run_study, run_validation
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.imaging.geometry import Grid
from fdnn_neuro.imaging.masks import make_reference
from fdnn_neuro.imaging.regions import META_ROI, ellipsoid
from fdnn_neuro.study.inference import auc_difference, calibration_slope, predictive_values
from fdnn_neuro.study.metrics import Answers

QUICK = {"cv": 4, "n_permutations": 0, "progress": False}


def answers_of(truth, decisions, weights=None):
    scores = np.column_stack([0 * decisions, decisions])
    probabilities = expit(np.column_stack([-decisions, decisions]))
    weights = np.ones(len(truth)) if weights is None else weights
    return Answers(truth, 1 * (decisions > 0), scores, probabilities, weights)


def with_scores(seed, n=40):
    """A cohort with a test score that says something of its own, which a few people lack."""
    cohort = make_pet_cohort(n, n, effect=0.8, voxel_size=8, random_state=seed)
    rng = np.random.default_rng(seed)
    mmse = 27 - 3 * (cohort.labels == "AD") + rng.normal(0, 1.5, 2 * n)
    table = cohort.table[["subject", "image", "label", "sex"]]
    return replace(cohort, table=table.assign(MMSE=np.where(np.arange(2 * n) % 20, mmse, np.nan)))


def test_the_auc_difference_has_the_jackknifes_error_and_counts_people_once():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], [35, 45])
    one, other = (truth * [[1.5], [1]] + rng.normal(size=80) + rng.normal(size=(2, 80))).round(1)

    def difference(rows):
        return roc_auc_score(truth[rows], one[rows]) - roc_auc_score(truth[rows], other[rows])

    left_out = np.array([difference(np.arange(80) != row) for row in range(80)])
    variance = sum((np.sum(truth == c) - 1) * left_out[truth == c].var() for c in (0, 1))
    expected = difference(np.s_[:]) + 1.959964 * np.sqrt(variance) * np.array([0, -1, 1])
    for people in (np.arange(80), np.arange(240) % 80):
        weights = np.full(len(people), 80 / len(people))
        pair = (answers_of(truth[people], values[people], weights) for values in (one, other))
        np.testing.assert_allclose([*auc_difference(*pair, people).values()], expected, atol=1e-6)


def test_the_auc_differences_interval_covers():
    rng, truth = np.random.default_rng(1), np.repeat([0, 1], 40)
    expected, hits = ndtr(1.5 / 2**0.5) - ndtr(0.7 / 2**0.5), 0
    for _ in range(200):
        pair = (answers_of(truth, gap * truth + rng.normal(size=80)) for gap in (1.5, 0.7))
        _, low, high = auc_difference(*pair, np.arange(80)).values()
        hits += low <= expected <= high
    assert 180 <= hits <= 197


def test_the_calibration_slope_is_a_logistic_regressions():
    rng, truth = np.random.default_rng(0), np.repeat([0, 1], [300, 100])
    decisions = 2 * (2 * truth - 1 + rng.normal(0, 2**0.5, 400))  # twice the true log odds
    slope, low, high = calibration_slope(answers_of(truth, decisions), None).values()
    peer = LogisticRegression(alpha=0, class_weight="balanced").fit(decisions[:, None], truth)
    assert slope == pytest.approx(peer.coef_[0, 0], abs=2e-3) and low < 0.5 < high < 1


def test_predictive_values_follow_bayes_rule():
    truth, decisions = np.repeat([1, 0], 50), np.repeat([1.0, -1, 1, -1], [45, 5, 10, 40])
    values = predictive_values(answers_of(truth, decisions), 0.2)
    assert values["ppv"] == pytest.approx(0.18 / 0.34) and values["npv"] == pytest.approx(
        0.64 / 0.66
    )
    assert 0.35 < values["ppv_low"] < values["ppv"] < values["ppv_high"] < 0.7


def test_the_voxel_test_is_nilearns(study, cohort):
    masker = PETMasker(flatten=True)
    voxels, inside = masker.fit_transform(cohort.imgs), masker.mask_img_.get_fdata() > 0
    peer = permuted_ols(
        1.0 * (cohort.labels == "AD"), voxels, n_perm=500, random_state=0, output_type="dict"
    )
    t, log_p = (study.maps[f"difference_{end}"].get_fdata()[inside] for end in ("t", "logp"))
    np.testing.assert_allclose(t, peer["t"][0], atol=2e-3)
    np.testing.assert_allclose(10**-log_p, 10 ** -peer["logp_max_t"][0], atol=0.07)
    assert log_p.max() == pytest.approx(3)


def test_a_covariate_adds_and_the_saved_model_is_the_studys(tmp_path):
    cohort, new = with_scores(0), with_scores(1, 20)
    study = run_study(cohort, "volume", covariates="mmse", prevalence=0.3, **QUICK)
    added = study.added_value.set_index("added_to")
    assert added["auc_difference"]["fdnn"] > 0.02
    assert "population in which 30% are AD" in str(study.generate_report())
    train, test = study.folds[0]
    own = study.predictions.query("model == 'fdnn+covariates' and split == 0")["decision"]
    decoder = FDNNDecoder(covariates=["MMSE"]).fit(cohort[train])
    np.testing.assert_allclose(own, -decoder.decision_function(cohort[test]), atol=0.05)

    fit_model(cohort, decoder, cv=4, progress=False).save(tmp_path / "model.fdnn")
    model, scores = load_model(tmp_path / "model.fdnn"), study.scores.set_index("model")
    assert model.accuracy_["auc"] == pytest.approx(scores["auc"]["fdnn+covariates"], abs=0.01)
    validation = run_validation(model, new, progress=False)
    own = validation.predictions.query("model == 'fdnn+covariates'")["probability"]
    np.testing.assert_allclose(own, model.assess(new)["probability"])
    assert "adding the scan changed" in str(validation.generate_report())
    with pytest.raises(ValueError, match="This model uses sex"):
        model.predict(new.imgs)


@pytest.mark.parametrize("cells", [["demented", "well"], [1.0, 0.5], [None, 28]])
def test_a_column_that_restates_the_label_is_refused(cohort, cells):
    column = np.where(cohort.labels == "AD", *cells)
    column[np.flatnonzero(cohort.labels == "EMCI")[0]] = 3  # a slip does not hide it
    with pytest.raises(ValueError, match="gives the class away"):
        run_study(replace(cohort, table=cohort.table.assign(CDR=column)), covariates=["CDR"])


def test_the_marker_and_the_regions_are_measured_named_and_tested(study, cohort):
    masker = PETMasker(reference="pons")
    scan, grid = masker.fit_transform(cohort.imgs[:1])[0], masker.space_.grid
    regions = (ellipsoid(grid, c, np.maximum(r, 5.22)) & masker.space_.mask for c, r in META_ROI)
    assert study.uptake["meta_roi"][0] == pytest.approx(np.mean([scan[r].mean() for r in regions]))
    means = study.uptake.drop(columns=["subject", "image", "meta_roi"]).groupby("label").mean()
    assert (means.loc["AD"] / means.loc["EMCI"]).idxmin().startswith(("Angular", "Cingulate_Post"))
    scores = study.scores.query("view == 'volume'").set_index("model")["auc"]
    assert scores[["meta_roi", "regions"]].min() > 0.85
    peaks = study.peaks.query("map == 'volume' and region != '' and abs(x) > 20")
    assert len(peaks) and (peaks["region"].str.endswith("_L") == (peaks["x"] < 0)).all()


def test_the_methods_name_the_pons_only_if_it_was_measured(study, cohort, altered):
    cut = [altered(image, np.s_[..., :5], np.nan) for image in cohort.imgs[:16]]
    without = run_study(replace(cohort[:16], imgs=cut), "volume", atlas="none", **QUICK)
    assert "relative to the pons" in str(study.generate_report())
    assert "the pons was not measured" in str(without.generate_report())


def test_a_users_own_region_and_a_learning_curve(cohort):
    deficit = np.abs(cohort.deficit_img.get_fdata())
    region = nib.Nifti1Image(np.uint8(deficit > deficit.max() / 2), cohort.deficit_img.affine)
    study = run_study(cohort, "volume", meta_roi=region, atlas="none", learning_curve=True, **QUICK)
    scores, curve = study.scores.set_index("model")["auc"], study.learning_curve[:4]
    assert scores["meta_roi"] > 0.95 and "regions" not in scores
    assert (
        curve["people"].tolist()[-1] == 30 and curve["auc"][3] == scores["fdnn"] > curve["auc"][0]
    )
    assert "Would more people help?" in str(study.generate_report())


def test_the_references_hold_most_of_clinicas_eroded_regions(outside_data):
    pons, both = (
        nib.load(outside_data / "regions" / f"{n}.nii.gz") for n in ("pons", "cerebellum_pons")
    )
    for name, image in (("pons", pons), ("cerebellum", both)):
        image = nib.as_closest_canonical(image)
        ours = make_reference(name, None, Grid(image.shape, image.affine))
        theirs = image.get_fdata() > 0
        assert ours[theirs].mean() > 0.7 and ours.sum() < 2.5 * theirs.sum()

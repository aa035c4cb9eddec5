import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import norm
from sklearn import model_selection as ms

import fdnn_neuro
from fdnn_neuro import FDNNClassifier, FDNNDecoder, PETMasker, load_cohort, load_model
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.study.crossvalidation import CrossValidation
from fdnn_neuro.study.folds import make_folds, permute_labels

# Unless a test asks for permutations, they would only slow it down.
run_study = partial(fdnn_neuro.run_study, n_permutations=0)
pytestmark = pytest.mark.filterwarnings("ignore:These scans are flagged")


@pytest.fixture(scope="module")
def repeats():
    return make_pet_cohort(12, 9, n_visits=3, voxel_size=8)


def assert_folds_match_decoders(study, cohort, view, **options):
    ours = study.predictions.query("view == @view and model == 'fdnn'")
    for split, (train, test) in enumerate(study.folds[:2]):
        decoder = FDNNDecoder(view=view, **options)
        decoder.fit([cohort.imgs[i] for i in train], cohort.labels[train], cohort.subjects[train])
        held_out, own = [cohort.imgs[i] for i in test], ours[ours["split"] == split]
        # The decoder's sorted classes end in EMCI; the study's positive class is AD.
        np.testing.assert_allclose(own["decision"], -decoder.decision_function(held_out), atol=1e-3)
        assert own["predicted"].tolist() == decoder.predict(held_out).tolist()


@pytest.mark.parametrize("view", ["z=-32", "z=34", "z=10:40", "volume"])
def test_a_fold_gives_the_decisions_of_a_decoder_fitted_on_it(study, cohort, view):
    assert_folds_match_decoders(study, cohort, view)


@pytest.mark.parametrize("n_cut", [1, 15])
def test_the_same_with_gaps_repeat_visits_and_other_settings(repeats, altered, n_cut):
    imgs = list(repeats.imgs)
    for row in np.flatnonzero(repeats.labels == "AD")[:n_cut]:
        imgs[row] = altered(imgs[row], np.s_[..., 12:], np.nan)
    cohort = replace(repeats, imgs=imgs)
    options = {"smoothing_fwhm": 8, "selection": "holdout", "random_state": 5}
    study = run_study(cohort, ["z=6", "volume"], cv=3, progress=False, **options)
    for view in ("z=6", "volume"):
        assert_folds_match_decoders(study, cohort, view, **options)


@pytest.mark.parametrize("view", ["z=30", "volume"])
def test_the_same_with_three_classes_adjustment_gaps_and_a_configured_classifier(
    three_classes, altered, tmp_path, view
):
    imgs = list(three_classes.imgs)
    for row in [*np.flatnonzero(three_classes.labels == "AD")[:12], 0]:
        imgs[row] = altered(imgs[row], np.s_[..., : 3 + 9 * (row == 0)], np.nan)
    ages = three_classes.table["age"].mask(three_classes.table.index == 5)
    cohort = replace(three_classes, imgs=imgs, table=three_classes.table.assign(age=ages))
    options = {"adjust": ["age", "sex"], "classifier": FDNNClassifier(7, depth=3, n_steps=30)}
    study = run_study(cohort, view, cv=2, progress=False, **options)
    assert [family["depth"] for family in study.run["settings"]["fdnn"]["families"]] == [3, 3]
    for split, (train, test) in enumerate(study.folds):
        FDNNDecoder(view=view, **options).fit(cohort[train]).save(tmp_path / "model.fdnn")
        decoder = load_model(tmp_path / "model.fdnn")
        with warnings.catch_warnings(action="ignore"):  # of the scans that are cut off
            expected = softmax(decoder.decision_function(cohort[test]), axis=1)
        rows = study.predictions.query(f"model == 'fdnn' and split == {split}")
        columns = [f"probability_{name}" for name in decoder.classes_]
        np.testing.assert_allclose(rows[columns], expected, atol=1e-3)


def test_a_configured_classifier_gives_what_it_would_alone(cohort):
    arrays = PETMasker(view="z=34").fit_transform(cohort.imgs)
    for model in (
        FDNNClassifier(12, basis="fourier"),
        FDNNClassifier(4, smoothing=1, random_state=3),
    ):
        study = run_study(cohort, "z=34", cv=2, classifier=model, progress=False)
        train, test = study.folds[0]
        expected = -model.fit(arrays[train], cohort.labels[train]).decision_function(arrays[test])
        rows = study.predictions.query("model == 'fdnn' and split == 0")
        np.testing.assert_allclose(rows["decision"], expected, atol=1e-3)
    with pytest.raises(ValueError, match="no priors"):
        run_study(cohort, classifier=FDNNClassifier(priors=[0.2, 0.8]))
    with pytest.raises(TypeError, match="smoothing_fhwm"):
        run_study(cohort, smoothing_fhwm=8)


def test_a_studys_intervals_are_wilsons_for_two_thirds_of_its_people():
    study = run_study(make_pet_cohort(15, 12, voxel_size=8), "z=30", cv=3, progress=False)
    scores = study.scores.iloc[0]
    share, z = scores["sensitivity"], norm.ppf(0.975)
    # Each end of Wilson's interval lies z of its own standard errors from the share.
    for end in (scores["sensitivity_low"], scores["sensitivity_high"]):
        assert abs(end - share) == pytest.approx(z * np.sqrt(end * (1 - end) / (15 / 1.5)))


def test_a_slice_whose_voxels_are_all_withheld_is_at_chance_and_still_drawn(repeats, altered):
    is_cut = repeats.labels == "AD"
    imgs = [
        altered(i, np.s_[..., 13:], np.nan) if cut else i
        for i, cut in zip(repeats.imgs, is_cut, strict=True)
    ]
    study = run_study(replace(repeats, imgs=imgs), "z=38", cv=2, progress=False)
    assert study.scores["balanced_accuracy"][0] == 0.5
    assert "does not rule out chance" in str(study.generate_report())


def test_a_held_out_scan_changes_no_other_prediction(study, cohort, altered):
    train, test = study.folds[0]
    imgs, labels = list(cohort.imgs), cohort.labels.copy()
    imgs[test[0]] = altered(imgs[test[0]], np.s_[:12], 2 * imgs[test[0]].dataobj[:12])
    labels[test] = labels[test][::-1]
    changed = run_study(replace(cohort, imgs=imgs, labels=labels), "volume", cv=[(train, test)])
    for model in ("fdnn", "linear"):
        before, after = (
            s.predictions.query(f"view == 'volume' and split == 0 and model == '{model}'")[
                "decision"
            ]
            for s in (study, changed)
        )
        np.testing.assert_allclose(after[1:], before[1:], atol=1e-6)
        assert after.iloc[0] != pytest.approx(before.iloc[0], abs=1e-3)


def test_the_default_sweep_peaks_at_the_planted_deficit():
    study = run_study(make_pet_cohort(voxel_size=6), cv=5, progress=False)
    scores = study.scores.query("model == 'fdnn'").set_index("view")
    assert len(scores) > 20 and set(study.scores["model"]) >= {"fdnn", "linear", "covariates"}
    best = scores.dropna(subset="position_mm").nlargest(3, "balanced_accuracy")
    assert best["position_mm"].between(20, 46).all()
    picked = study.best_slice.set_index("model").loc["fdnn"]
    assert (
        20 <= scores["position_mm"][picked["most_picked"]] <= 46
        and picked["balanced_accuracy"] > 0.75
    )
    assert 0.75 < scores.loc["volume", "balanced_accuracy"] < 0.95


def test_repeat_scans_and_cut_off_scans_are_no_signal(altered):
    accuracies = []
    for seed in range(6):
        null = make_pet_cohort(16, 10, effect=0, n_visits=3, voxel_size=8, random_state=seed)
        for row in np.flatnonzero(null.labels == "AD"):
            null.imgs[row] = altered(null.imgs[row], np.s_[..., :4], 0)
        scores = run_study(null, ["z=-34", "z=30", "volume"], cv=5, progress=False).scores
        accuracies.append(scores.query("model != 'acquisition'")["balanced_accuracy"])
    assert np.abs(np.mean(accuracies, axis=0) - 0.5).max() < 0.12


def test_sensitivity_is_that_of_the_second_class(study, cohort):
    swapped = run_study(replace(cohort, classes=("AD", "EMCI")), "z=-32", cv=4).scores
    swapped = swapped.query("model not in ('meta_roi', 'regions')")
    scores = study.scores.query("view == 'z=-32'")
    found = study.predictions.query("view == 'z=-32' and model == 'fdnn' and label == 'AD'")
    assert scores["sensitivity"].iloc[0] == pytest.approx(np.mean(found["predicted"] == "AD"))
    np.testing.assert_allclose(swapped[["specificity", "auc"]], scores[["sensitivity", "auc"]])


def test_threads_and_row_order_do_not_change_the_folds(study, cohort):
    again = run_study(cohort, ["z=-32", "z=34"], cv=4, n_jobs=1, progress=False)
    scores = again.scores.query("model not in ('meta_roi', 'regions')").reset_index(drop=True)
    pd.testing.assert_frame_equal(scores, study.scores.head(8))
    backwards = replace(cohort, labels=cohort.labels[::-1], subjects=cohort.subjects[::-1])
    for one, other in zip(study.folds, make_folds(backwards, 4, 0)[0], strict=True):
        assert set(cohort.subjects[one.test]) == set(backwards.subjects[other.test])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "cv",
    [
        None,
        3,
        ms.KFold(3, shuffle=True, random_state=0),
        ms.StratifiedShuffleSplit(4, test_size=0.3, random_state=0),
        ms.LeaveOneOut(),
        ms.StratifiedGroupKFold(3),
        ms.LeaveOneGroupOut(),
        ms.PredefinedSplit(np.arange(63) // 3 % 3),
    ],
)
def test_any_splitter_keeps_people_whole(repeats, cv):
    folds, _ = make_folds(repeats, cv, 0)
    assert len(folds) >= 3
    for train, test in folds:
        assert not set(repeats.subjects[train]) & set(repeats.subjects[test])
        assert sorted([*train, *test]) == list(range(63))


def test_a_splitter_gives_its_usual_folds_when_each_person_has_one_scan(cohort):
    cv = ms.StratifiedKFold(4, shuffle=True, random_state=3)
    unsorted = replace(cohort, subjects=cohort.subjects[::-1])
    np.testing.assert_equal(
        [tuple(fold) for fold in make_folds(unsorted, cv, 0)[0]],
        list(cv.split(cohort.labels, cohort.labels)),
    )


def test_permutations_move_whole_people_and_find_only_real_signal(cohort, repeats):
    people, signs = np.arange(63) // 3, np.where(repeats.labels == "AD", 1, -1)
    shuffles = permute_labels(signs, people, 0 * people, make_folds(repeats, 3, 0)[0], 20, 0)
    assert len(np.unique(shuffles, axis=0)) == 21 and (shuffles.sum(axis=1) == signs.sum()).all()
    assert not np.ptp(shuffles.reshape(21, -1, 3), axis=2).any()

    scores = run_study(cohort, ["z=34", "z=70"], cv=4, n_permutations=39, progress=False).scores
    p_values = scores.query("model in ('fdnn', 'linear')")["p_value"].tolist()
    assert p_values[:2] == [1 / 40] * 2 and min(p_values[2:]) > 0.05


def test_by_default_only_the_volume_is_tested(cohort):
    scores = fdnn_neuro.run_study(cohort, ["z=34", "volume"], cv=2).scores.query("model == 'fdnn'")
    assert scores["p_value"].fillna(-1).tolist() == [-1, 0.01]


def test_picking_a_slice_within_folds_is_not_inflated():
    highest, corrected = [], []
    for seed in range(8):
        null = make_pet_cohort(14, 12, effect=0, voxel_size=10, random_state=seed)
        study = run_study(null, "z=*", cv=4, progress=False)
        highest.append(study.scores.query("model == 'fdnn'")["balanced_accuracy"].max())
        corrected.append(study.best_slice["balanced_accuracy"][0])
    assert np.mean(highest) > 0.62 and abs(np.mean(corrected) - 0.5) < 0.09


def test_a_2d_cohort_has_one_view_and_claims_no_geometry(cohort, tmp_path):
    for subject, image in zip(
        cohort.subjects, PETMasker(view="z=34").fit_transform(cohort.imgs), strict=True
    ):
        np.save(tmp_path / f"{subject}.npy", image)
    study = run_study(load_cohort(cohort.table[["subject", "label"]], tmp_path), cv=4)
    assert study.scores["view"].tolist() == ["slice"] * 2
    assert study.scores["balanced_accuracy"].min() > 0.8
    assert " mm" not in str(study.generate_report()).partition("<script")[0]


def test_faults_are_refused_before_any_training(cohort, repeats, monkeypatch):
    monkeypatch.setattr(CrossValidation, "run", lambda *_: pytest.fail("training began"))
    few = np.where(np.arange(40) < 4, "EMCI", "AD")
    for given, options, message in [
        (replace(cohort, labels=few), {}, "Too few subjects: 4 EMCI and 36 AD"),
        (replace(cohort, labels=np.full(40, "AD")), {}, "two classes"),
        (replace(cohort, subjects=np.full(40, "p")), {}, "in both classes"),
        (replace(cohort, imgs=cohort.imgs[:1] + cohort.imgs[:-1]), {}, "sub-001 and sub-002 have"),
        (cohort, {"views": ["z=200", "top"]}, "(?s)outside the images.*Unknown view"),
        (cohort, {"n_permutations": -1}, "n_permutations"),
        (repeats, {"cv": [(np.arange(1, 63), [0])]}, "sub-001 on both sides"),
    ]:
        with pytest.raises(ValueError, match=message):
            run_study(given, **options)

"""Studies of more than two classes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from fdnn_neuro import load_cohort, load_study, run_study
from fdnn_neuro.datasets import make_pet_cohort

QUIET = {"n_permutations": 0, "progress": False}


@pytest.fixture(scope="module")
def study(three_classes):
    views, models = ["z=-10", "z=30", "volume"], ["qda", "rho0-nn", "sklearn.svm.SVC"]
    return run_study(three_classes, views, cv=3, n_permutations=4, models=models, progress=False)


def of(table, model="fdnn"):
    return table[(table["view"] == "volume") & (table["model"] == model)]


@pytest.mark.parametrize("model", ["fdnn", "linear", "qda"])
def test_every_table_agrees_with_scikit_learn(study, model):
    rows, scores = of(study.predictions, model), of(study.scores, model).iloc[0]
    judged, classes = (rows["label"], rows["predicted"]), list(study.classes)
    assert scores["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(*judged))
    assert scores["balanced_accuracy"] > 0.4 and scores["p_value"] == 1 / 5
    recalls = metrics.recall_score(*judged, labels=classes, average=None)
    np.testing.assert_allclose(of(study.recalls, model)["recall"], recalls)
    assert scores["sensitivity"] == pytest.approx(recalls[-1])
    scans = metrics.confusion_matrix(*judged, labels=classes)
    np.testing.assert_allclose(of(study.confusion, model)["people"], scans.ravel() / 2)
    for pair in of(study.pairs, model).itertuples():
        both = rows[rows["label"].isin([pair.negative, pair.positive])]
        odds = both[f"probability_{pair.positive}"] / both[f"probability_{pair.negative}"]
        assert pair.auc == pytest.approx(
            metrics.roc_auc_score(both["label"] == pair.positive, odds)
        )
    assert scores["auc"] == pytest.approx(of(study.pairs, model)["auc"].mean())


def test_each_class_has_a_mean_and_a_pattern_of_the_right_sign(study, three_classes):
    planted = np.nan_to_num(study.maps["planted_deficit"].get_fdata())
    inside = planted > planted.max() / 2
    means = [study.maps[f"mean_class{n}"].get_fdata()[inside].mean() for n in (1, 2, 3)]
    healthy, _, ill = (
        study.maps[f"pattern_volume_class{n}"].get_fdata()[inside] for n in (1, 2, 3)
    )
    assert means == sorted(means, reverse=True) and healthy.mean() > 0 > ill.mean()


def test_the_report_and_the_files(study, tmp_path):
    study.save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in ("told CN, MCI and AD apart", "is 0.33", "Recall of MCI", "AUC, AD v MCI"):
        assert text in page
    assert page.count("Called MCI") == 3 and "Each class&#39;s pattern" in page
    for name in ("recalls", "pairs", "confusion"):
        pd.testing.assert_frame_equal(getattr(load_study(tmp_path), name), getattr(study, name))
        assert (tmp_path / f"{name}.tsv").is_file()


def test_renaming_the_classes_changes_no_score(study, three_classes):
    names = {"CN": "a", "MCI": "c", "AD": "b"}
    labels = np.array([names[label] for label in three_classes.labels])
    renamed = replace(three_classes, labels=labels, classes=tuple(names.values()))
    again = run_study(renamed, "volume", cv=study.folds, **QUIET)
    for model in ("fdnn", "linear"):
        np.testing.assert_allclose(
            of(again.predictions, model)["probability_c"],
            of(study.predictions, model)["probability_MCI"],
            atol=1e-3,
        )


def test_three_classes_without_a_difference_are_at_chance():
    accuracies = []
    for seed in range(6):
        null = make_pet_cohort(18, 18, effect=0, n_visits=2, voxel_size=12, random_state=seed)
        null = replace(null, labels=np.repeat([0, 1, 2], [32, 24, 16]), classes=(0, 1, 2))
        accuracies.append(run_study(null, "volume", cv=4, **QUIET).scores["balanced_accuracy"])
    assert np.abs(np.mean(accuracies, axis=0) - 1 / 3).max() < 0.1


def test_fractions_such_as_cdr_can_be_classes(three_classes):
    ratings = three_classes.table["label"].map({"CN": 0, "MCI": 0.5, "AD": 1})
    table = three_classes.table.assign(image=three_classes.imgs, label=ratings)
    study = run_study(load_cohort(table, classes=(0, 0.5, 1)), "z=30", cv=2, **QUIET)
    assert study.classes == ("0", "0.5", "1")


def test_a_rule_for_two_classes_is_refused_early(three_classes):
    with pytest.raises(ValueError, match="'rho0-bf' takes only two classes"):
        run_study(three_classes, models="rho0-bf")


def test_pooled_labels_give_the_study_of_their_pool(three_classes):
    table = three_classes.table.assign(image=three_classes.imgs)
    pooled = load_cohort(table, classes={"CN": "cn", "impaired": ["MCI", "AD"]})
    assert pooled.classes == ("CN", "impaired")
    assert pooled.table["original_label"].tolist() == three_classes.labels.tolist()
    relabelled = load_cohort(table.replace({"label": {"MCI": "impaired", "AD": "impaired"}}))
    one, other = (run_study(cohort, "z=30", cv=2, **QUIET) for cohort in (pooled, relabelled))
    pd.testing.assert_frame_equal(one.scores, other.scores)
    assert "Class impaired pools MCI, AD." in one.check.notes and one.recalls.empty
    for classes in ({"a": ["CN", "MCI"], "b": ["mci", "AD"]}, {"a": "CN", "b": []}, {"a": "CN"}):
        with pytest.raises(ValueError, match="no label in two classes"):
            load_cohort(table, classes=classes)

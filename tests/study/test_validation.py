from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import cross_val_score

from fdnn_neuro import FDNNDecoder, fit_model, load_model, load_study, run_study, run_validation
from fdnn_neuro.cli import main
from fdnn_neuro.datasets import make_pet_cohort


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="module")
def old():
    return make_pet_cohort(20, 16, voxel_size=8)


@pytest.fixture(scope="module")
def new():
    return make_pet_cohort(22, 18, voxel_size=8, random_state=1)


@pytest.fixture(scope="module")
def model(old):
    return fit_model(old, progress=False)


def test_a_model_knows_the_accuracy_that_a_study_finds_and_is_an_ordinary_fit(model, old, tmp_path):
    scores = run_study(old, "volume", cv=5, n_permutations=0, progress=False).scores.iloc[0]
    model.save(tmp_path / "model.fdnn")
    accuracy = dict(load_model(tmp_path / "model.fdnn").accuracy_)
    assert len(accuracy.pop("slices")) > 10
    assert accuracy.pop("cv") == "stratified 5-fold"
    assert not any(map(accuracy.pop, ("confounders", "is_confounded", "uncorrected_share")))
    assert accuracy == pytest.approx(scores[list(accuracy)].to_dict()) and len(accuracy) == 24
    plain = FDNNDecoder().fit(old)
    np.testing.assert_array_equal(plain.predict_proba(old), model.predict_proba(old))
    assert plain.accuracy_ is None
    assert f"was <strong>{accuracy['balanced_accuracy']:.2f}" in str(
        model.generate_report(old.imgs[0])
    )


def test_intervals_are_scipys_wilson_intervals(model, new):
    study = run_validation(model, new, progress=False)
    scores, is_right = study.scores.iloc[0], model.predict(new) == new.labels
    for name, events in {
        "sensitivity": is_right[new.labels == "AD"],
        "specificity": is_right[new.labels == "EMCI"],
        "error": ~is_right,
    }.items():
        expected = binomtest(events.sum(), len(events)).proportion_ci(method="wilson")
        assert (scores[f"{name}_low"], scores[f"{name}_high"]) == pytest.approx(expected)
    assert 0 < is_right.mean() < 1 and scores["p_value"] < 0.01
    for site in study.sites.itertuples():
        here = new[new.table["site"] == site.site]
        expected = balanced_accuracy_score(here.labels, model.predict(here))
        assert site.balanced_accuracy == pytest.approx(expected)
        assert site.people_AD == sum(here.labels == "AD")


def test_the_classes_stand_for_the_models_in_order_or_by_name(model, new):
    expected = run_validation(model, new, progress=False).scores.iloc[0]
    labels = np.where(new.labels == "AD", "pMCI", "b")
    renamed = run_validation(model, replace(new, labels=labels, classes=("b", "pMCI")))
    pd.testing.assert_series_equal(renamed.scores.iloc[0], expected, atol=0.01)
    assert "trained to tell AD from EMCI" in " ".join(str(renamed).split())
    swapped = run_validation(model, replace(new, classes=("AD", "EMCI"))).scores.iloc[0]
    assert swapped["specificity"] == expected["sensitivity"]


def test_what_would_be_no_test_is_refused(model, old, new, three_classes):
    with pytest.raises(ValueError, match=r"trained on 1 of these scans.*sub-003\.$"):
        run_validation(model, replace(new, imgs=[*new.imgs[:2], old.imgs[0], *new.imgs[3:]]))
    with pytest.raises(ValueError, match="the cohort has CN, MCI, AD"):
        run_validation(model, three_classes)
    unordered = FDNNDecoder(view="z=30").fit(old.imgs, np.where(old.labels == "AD", "x", "y"))
    with pytest.raises(ValueError, match="does not know which of x, y is the healthiest"):
        run_validation(unordered, new)


def test_an_unknown_or_absurd_age_gets_no_label(old, new):
    decoder = FDNNDecoder(view="z=30", adjust="age").fit(old)
    ages = np.r_[np.nan, 750, new.table["age"][2:]]
    flagged = run_validation(decoder, replace(new, table=new.table.assign(age=ages))).flagged
    assert flagged["flag"].str[:14].tolist() == ["its age is not", "its age is far"]
    assert decoder.assess(new.imgs[2], new.table.iloc[2]).equals(decoder.assess(new[2]))
    scores = cross_val_score(decoder, old, old.labels, cv=2, error_score="raise")
    assert scores.mean() > 0.6


def test_the_reported_class_does_not_turn_the_order_of_health(old, new):
    renamed = replace(new, labels=np.where(new.labels == "AD", "p", "s"), classes=("s", "p"))
    study = run_validation(FDNNDecoder(positive="EMCI").fit(old), renamed)
    assert study.scores["auc"][0] > 0.7


def test_a_single_split_is_no_cross_validation(old):
    study = run_study(old, "z=30", cv=[(np.arange(24), np.arange(24, 36))], progress=False)
    page, rows = str(study.generate_report()), study.predictions.query("model == 'fdnn'")
    assert "held-out balanced accuracy" in page and "divided by 1.5" not in page
    expected = binomtest(sum(rows["label"] != rows["predicted"]), 12).proportion_ci(method="wilson")
    assert tuple(study.scores.loc[0, ["error_low", "error_high"]]) == pytest.approx(expected)


def test_three_classes_on_one_slice_with_adjustment_and_repeat_scans(three_classes):
    decoder = FDNNDecoder(view="z=30", adjust="age").fit(three_classes[:80])
    new = three_classes[80:]
    study = run_validation(decoder, new, progress=False)
    np.testing.assert_allclose(
        study.predictions[[f"probability_{name}" for name in decoder.classes_]],
        decoder.predict_proba(new),
    )
    assert study.confusion["people"].sum() == pytest.approx(20)
    assert 'alt="Calibration"' in str(study.generate_report())


def test_a_model_of_format_1_is_validated(new):
    study = run_validation(Path(__file__).parents[1] / "data" / "model_v1.fdnn", new)
    assert "None of these scans" not in str(study)
    assert study.scores["auc"][0] > 0.6 and study.run["inputs"][-1]["name"].endswith("v1.fdnn")


def test_validate_agrees_with_predict_and_counts_flagged_scans(tmp_path, altered):
    # A model of so few people looks for no other deficits, so only the cut-off scan is flagged.
    old, new = (
        make_pet_cohort(*sizes, voxel_size=8, random_state=seed, output_dir=tmp_path / str(seed))
        for seed, sizes in enumerate([(7, 6), (12, 10)])
    )
    model, table = tmp_path / "model.fdnn", new.source
    whole = make_pet_cohort(12, 10, voxel_size=8, random_state=1).imgs[3]
    altered(whole, np.s_[..., 10:], np.nan).to_filename(new.imgs[3])
    fitted = invoke("fit", old.source, "--prior", 0.2, "--out", model)
    assert "Cross-validated balanced accuracy: 0." in fitted.stdout
    assert invoke("predict", model, *new.imgs, "--out", tmp_path / "p").exit_code == 0
    result = invoke("validate", model, table, "--out", tmp_path / "v")
    assert "no label to 1 of 22 scans" in " ".join(result.stdout.split())
    predicted, validated = (pd.read_csv(tmp_path / n / "predictions.tsv", sep="\t") for n in "pv")
    columns = ["image", "predicted", "probability"]
    pd.testing.assert_frame_equal(validated[columns], predicted[columns])
    study = load_study(tmp_path / "v")
    assert study.flagged["subject"].tolist() == ["sub-004"] and 3 not in study.folds[0].test
    page = str(study.generate_report())
    assert "Each site" in page and "cross-validated" not in page.lower() and "1 splits" not in page
    assert (
        invoke("study", table, "--view", "z=30", "--cv", 2, "--out", tmp_path / "s").exit_code == 0
    )
    for name in ("scores.tsv", "predictions.tsv"):
        assert len({(tmp_path / n / name).read_text().split("\n")[0] for n in "sv"}) == 1


def test_pools_on_the_command_line_are_remembered_by_the_model(three_classes, tmp_path):
    table = three_classes.table.assign(image=[f"{number}.nii" for number in range(120)])
    table.loc[(table["label"] == "MCI") & (table["sex"] == "F"), "label"] = "LMCI"
    for image, name in zip(three_classes.imgs, table["image"], strict=True):
        (tmp_path / name).write_bytes(image.to_bytes())
    table[:70].to_csv(old := tmp_path / "old.csv")
    table[70:].to_csv(new := tmp_path / "new.csv")
    pools = "--class CN --class mid=MCI,LMCI --class AD --view z=30".split()
    result = invoke("fit", old, *pools, "--adjust", "age", "--out", model := tmp_path / "m.fdnn")
    assert "Positive class: AD. Before it, the healthiest first: CN, mid." in result.stdout
    assert "CN, mid and AD apart" in invoke("validate", model, new, "--out", tmp_path / "v").stdout
    assert (
        "adjusts for age" in invoke("predict", model, tmp_path / "0.nii", "--out", tmp_path).stderr
    )
    table[70:].replace("LMCI", "MCI").to_csv(new)  # one of the pooled labels is absent
    assert "CN, mid and AD apart" in invoke("validate", model, new, "--out", tmp_path / "v").stdout
    table[70:].replace({"LMCI": "EMCI", "MCI": "PD"}).to_csv(new)
    assert "Say which stand for" in invoke("validate", model, new, "--out", tmp_path / "v").stderr
    assert "for two classes" in invoke("fit", old, *pools, "--prior", 0.1, "--out", model).stderr
    assert "not both" in invoke("check", old, *pools[:4], "--classes", "CN", "AD").stderr

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from fdnn_neuro import run_study
from fdnn_neuro.imaging.views import View
from fdnn_neuro.pipeline.adjustment import Adjuster
from fdnn_neuro.pipeline.covariates import design_matrix, fit_codings
from fdnn_neuro.pipeline.data import Features, Training, Volumes
from fdnn_neuro.pipeline.step import Method

QUICK = {"n_permutations": 0, "progress": False}


def test_adjustment_matches_a_regression_on_the_training_rows():
    rng, train = np.random.default_rng(0), np.arange(20)
    table = pd.DataFrame({"age": rng.normal(70, 5, 30), "apoe": np.resize(list("abc"), 30)})
    images, coded = rng.normal(size=(30, 6)).astype(np.float32), pd.get_dummies(table)
    fitted = LinearRegression().fit(coded[:20], images[:20]).predict(coded)
    expected = images - fitted + images[:20].mean(0)
    features = Features(images, View("volume"), Volumes(images, None, table))
    training = Training.of(np.zeros(30), np.arange(30), train)
    _, adjusted = Adjuster.fit_transform(features, training, Method(None, ("age", "apoe")))
    np.testing.assert_allclose(adjusted.values, expected, atol=1e-5)


def test_missing_values_and_new_sites_count_as_the_training_mean():
    table = pd.DataFrame({"age": [60, 70, np.nan, 99], "site": ["a", "b", None, "new"]})
    design = design_matrix(fit_codings(table, np.arange(2)), table)
    assert not design[2].any() and not design[3, 1:].any()
    assert design[3, 0] == pytest.approx(34 / np.std([60, 70], ddof=1))


def test_a_confound_shows_in_the_covariates_model_and_adjustment_removes_it(cohort):
    confounded = replace(cohort, table=cohort.table.assign(age=70 + 30 * cohort.table["severity"]))
    plain, adjusted = (
        run_study(confounded, "z=34", adjust=adjust, **QUICK).scores.set_index("model")
        for adjust in ((), "age")
    )
    assert plain["balanced_accuracy"].min() > 0.85
    assert adjusted["balanced_accuracy"][["fdnn", "linear"]].max() < 0.65
    assert adjusted["auc"]["covariates"] == plain["auc"]["covariates"]


def test_each_site_is_left_out_in_turn(cohort):
    study, sites = run_study(cohort, "z=34", cv="site", **QUICK), cohort.table["site"]
    assert [set(sites[test]) for _, test in study.folds] == [{site} for site in sorted(set(sites))]
    assert all(not set(sites[train]) & set(sites[test]) for train, test in study.folds)


def test_a_table_without_covariates(cohort):
    bare = replace(cohort, table=cohort.table[["subject", "image", "label"]])
    models = run_study(bare, "z=34", cv=3, **QUICK).scores["model"].tolist()
    assert models == ["fdnn", "linear", "meta_roi", "regions"]
    for options, message in [({"adjust": "age"}, "Cannot adjust"), ({"cv": "site"}, "two sites")]:
        with pytest.raises(ValueError, match=message):
            run_study(bare, **options)


def test_a_slope_from_the_healthiest_class_leaves_the_disease_in():
    codes = np.repeat([0, 1], 20)
    table = pd.DataFrame({"age": np.linspace(60, 85, 40)})  # the patients are older
    images = np.float32(-0.1 * table["age"] - 3 * codes)[:, None]
    gaps = []
    for adjust_on in ("healthiest", "all"):
        features = Features(images.copy(), View("volume"), Volumes(images, None, table))
        method, training = Method(None, ("age",), 0, adjust_on), Training.of(codes, np.arange(40))
        adjusted = Adjuster.fit_transform(features, training, method)[1].values
        gaps.append(adjusted[:20].mean() - adjusted[20:].mean())
    assert gaps[0] == pytest.approx(3, abs=1e-3) and gaps[1] < 1

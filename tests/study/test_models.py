import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.svm import SVC

from fdnn_neuro import PETMasker, run_study
from fdnn_neuro.classifiers import DissimilarityClassifier, FunctionalQDA
from fdnn_neuro.pipeline import baselines
from fdnn_neuro.study import models


def test_added_models_give_what_they_would_alone_and_reach_the_report(cohort):
    added = {
        "forest": RandomForestClassifier(10, random_state=1),
        "svm": SVC(class_weight={"AD": 1, "EMCI": 3}),
        "qda": FunctionalQDA(),
        "rho": DissimilarityClassifier("rho0", "bg"),
        "delta": DissimilarityClassifier("delta0", "nn", n_neighbors=3),
    }
    study = run_study(cohort, ["z=34", "z=4"], cv=3, models=added, n_permutations=2)
    masker = PETMasker(view="z=34")
    voxels = masker.fit_transform(cohort.imgs)[:, masker.view_.cut(masker.space_.mask)]
    train, test = study.folds[1]
    for name, model in added.items():
        alone = clone(model).fit(voxels[train], cohort.labels[train])
        own = study.predictions.query("view == 'z=34' and split == 1 and model == @name")
        assert own["predicted"].tolist() == alone.predict(voxels[test]).tolist()
        if name == "forest":
            np.testing.assert_allclose(own["probability"], alone.predict_proba(voxels[test])[:, 0])
        else:
            np.testing.assert_allclose(
                own["decision"], -alone.decision_function(voxels[test]), 1e-3
            )
    scores = study.scores.query("view == 'z=34' and model != 'fdnn+covariates'").set_index("model")
    assert scores["p_value"].notna().all() and np.isnan(scores["brier"]["svm"])
    assert set(study.comparisons["baseline"]) >= {"linear", "covariates", *added}
    assert "<td>delta</td>" in str(study.generate_report())


def test_distances_are_computed_once_for_all_folds_and_rules(cohort, monkeypatch):
    calls = []
    for name in ("centred_gram", "base_distances"):
        original = getattr(baselines, name)
        monkeypatch.setattr(
            baselines, name, lambda *a, f=original: calls.append(f.__name__) or f(*a)
        )
    study = run_study(cohort, "z=34", cv=3, models=[name for name in models.NAMED if "-" in name])
    assert sorted(calls) == ["base_distances", "centred_gram"] and len(study.scores) == 18


def test_names_classes_and_seeds():
    resolved = models.resolve_models(
        ["fdnn", "DLDA", "sklearn.svm.SVC", RandomForestClassifier()], 2, 7
    )
    assert list(resolved) == ["DLDA", "SVC", "RandomForestClassifier"]
    assert resolved["SVC"].random_state == 7
    for given, message in [
        ("svn", "Unknown model"),
        (Ridge(), "not a"),
        ([SVC(), SVC()], "distinct"),
    ]:
        with pytest.raises(ValueError, match=message):
            models.resolve_models(given, 2, 0)

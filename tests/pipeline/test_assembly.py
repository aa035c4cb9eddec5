import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fdnn_neuro import FDNNDecoder, load_model, run_study
from fdnn_neuro.pipeline import assembly
from fdnn_neuro.pipeline.step import Step


def test_the_manuals_new_step_reaches_both_a_study_and_a_saved_model(cohort, monkeypatch, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
    names = {"dataclass": dataclass, "np": np, "Step": Step, "__name__": __name__}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], names)
    plan = {"cv": 2, "n_permutations": 0, "progress": False}
    before = run_study(cohort, "z=34", **plan).predictions.query("model == 'fdnn' and split == 0")

    monkeypatch.setitem(assembly.SCORE_STEPS, "centring", names["Centring"])
    last = {name: assembly.STEPS[name] for name in ("networks", "combination")}
    monkeypatch.setattr(assembly, "STEPS", assembly.IMAGE_STEPS | assembly.SCORE_STEPS | last)
    study = run_study(cohort, "z=34", **plan)
    train, test = study.folds[0]
    FDNNDecoder(view="z=34").fit(cohort[train]).save(tmp_path / "model.fdnn")
    expected = -load_model(tmp_path / "model.fdnn").decision_function(cohort[test])
    after = study.predictions.query("model == 'fdnn' and split == 0")
    np.testing.assert_allclose(after["decision"], expected, atol=1e-3)
    assert not np.allclose(after["decision"], before["decision"], atol=1e-2)

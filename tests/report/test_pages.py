import re
from dataclasses import replace

import numpy as np
import pandas as pd

from fdnn_neuro import run_study


def test_the_page_is_self_contained_and_has_every_part(study):
    page = str(study.generate_report())
    addresses = re.findall(r'(?:src|href)="(.{5})', page)
    assert set(addresses) == {"data:"} and "url(" not in page
    volume = study.scores.query("view == 'volume'")["balanced_accuracy"].tolist()
    assert f"balanced accuracy of {volume[0]:.2f}" in page and f"against {volume[1]:.2f}" in page
    for text in (
        "Synthetic data",
        "z = −32 mm",
        "The slab z = 10:40 mm",
        "The whole volume",
        "Peaks of the pattern, in MNI",
        "24 people labelled AD",
    ):
        assert text in page


def test_the_headline_is_never_the_best_slice(study):
    slices = study.scores[study.scores["position_mm"].notna()]
    first, *rest = str(replace(study, scores=slices)).replace("\n", " ").split(". ")
    assert "on 2 slices" in first and "picked anew" in rest[-1]


def test_users_text_stays_text(cohort, tmp_path):
    classes = ("=1+1", "<script>$\\bad{$")
    hostile = replace(
        cohort,
        labels=np.where(cohort.labels == "AD", classes[1], classes[0]),
        subjects=np.char.add("@<script>", cohort.subjects),
        classes=classes,
    )
    run_study(hostile, "z=34", cv=3).save(tmp_path)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page
    saved = pd.read_csv(tmp_path / "predictions.tsv", sep="\t")
    assert set(saved["label"]) == {"'=1+1", classes[1]}
    assert saved["subject"].str.startswith("'@").all()


def test_a_slice_is_named_by_where_it_lies_and_studied_once(cohort):
    study = run_study(cohort, ["z=33", "z=35"], cv=3)
    assert study.best_slice.empty and "the slice z = 34 mm" in str(study).replace("\n", " ")

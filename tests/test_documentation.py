"""The ``plot_`` tutorials run when ``make test`` builds the manual; the rest runs here."""

import re
import runpy
from functools import partial
from pathlib import Path

import matplotlib
import nilearn.datasets
import pandas as pd
import pytest

import fdnn_neuro
from fdnn_neuro.datasets import make_pet_cohort

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def quickly_in_a_scratch_folder(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fdnn_neuro, "run_study", partial(fdnn_neuro.run_study, cv=3))


def run_examples(page, names):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)
    assert examples
    for example in examples:
        exec(example, names)


def test_the_examples_of_the_readme_and_the_manual_run():
    phantom = make_pet_cohort(7, 6, voxel_size=12, output_dir="PET")
    phantom.table[["subject", "label"]].to_csv("scans.csv", index=False)
    Path("new_scan.nii.gz").write_bytes(Path(phantom.imgs[0]).read_bytes())
    names = {}
    run_examples("README.md", names)
    assert "In synthetic scans of 13 people" in Path("report.html").read_text("utf-8")
    names["study"].save("results")
    run_examples("docs/reading.md", names)
    run_examples("docs/models.md", names)
    assert Path("profile.pdf").is_file() and len(names["scores"]["test_score"]) == 3


def test_the_oasis_tutorial_runs_on_a_stand_in_read_by_nilearns_own_fetcher(tmp_path, monkeypatch):
    phantom, rows = make_pet_cohort(8, 8, voxel_size=12), []
    numbers = [1, 2, 3, 4, 5, 6, 7, *range(9, 18)]  # OASIS has no subject 8
    for number, image, label in zip(numbers, phantom.imgs, phantom.labels, strict=True):
        name = f"OAS1_{number:04d}_MR1"
        (tmp_path / "oasis1" / name).mkdir(parents=True)
        for tissue in (1, 2):
            file = f"mwrc{tissue}{name}_mpr_anon_fslswapdim_bet.nii.gz"
            image.to_filename(tmp_path / "oasis1" / name / file)
        rating = None if number == 2 else 0.5 * (label == "AD")
        rows.append({"ID": name, "M/F": "MF"[number % 2], "Age": 58 + number, "CDR": rating})
    pd.DataFrame(rows[::-1]).to_csv(tmp_path / "oasis1" / "oasis_cross-sectional.csv", index=False)
    (tmp_path / "oasis1" / "data_usage_agreement.txt").touch()
    # The address is a local folder, so that a missing file could never start a download.
    fetch = partial(nilearn.datasets.fetch_oasis_vbm, 16, data_dir=tmp_path, url=tmp_path.as_uri())
    monkeypatch.setattr(nilearn.datasets, "fetch_oasis_vbm", fetch)

    cohort = runpy.run_path(str(ROOT / "tutorials" / "real_data_oasis.py"))["cohort"]
    expected = dict(zip([row["ID"] for row in rows][2:], phantom.labels[2:] == "AD", strict=True))
    assert dict(zip(cohort.subjects, cohort.labels == "dementia", strict=True)) == expected
    assert all(
        subject in image for subject, image in zip(cohort.subjects, cohort.imgs, strict=True)
    )
    assert Path("oasis.html").is_file()

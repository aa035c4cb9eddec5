"""No result is lost when runs overlap, repeat or are killed."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pandas as pd
import pytest
from click.testing import CliRunner

from fdnn_neuro import load_study
from fdnn_neuro.cli import main, predicting
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.storage import exclusive

DATA = Path(__file__).parent / "data"
MODEL = DATA / "model_v1.fdnn"
# Runs the command line, and dies without any clean-up as it moves its nth file into the folder.
DYING = """
import os, pathlib, sys
from fdnn_neuro.cli import main
replace, left = pathlib.Path.replace, [int(sys.argv.pop(1))]
def dying(self, target):
    left[0] -= target.parent == pathlib.Path(sys.argv[-1], "maps")
    return replace(self, target) if left[0] else os._exit(9)
pathlib.Path.replace = dying
main()
"""


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture
def patients(tmp_path):
    for name in "abc":
        (tmp_path / name).mkdir()
        shutil.copy(DATA / "synthetic_scan.nii.gz", tmp_path / name / "pet.nii.gz")
    return [str(tmp_path / name / "pet.nii.gz") for name in "abc"]


def pages(folder):
    table = pd.read_csv(folder / "predictions.tsv", sep="\t")
    assert {path.name for path in folder.iterdir()} == {
        "predictions.tsv",
        "index.html",
        *table["page"],
    }
    return dict(zip(table["image"], table["page"], strict=True))


@pytest.mark.filterwarnings("ignore:.*waiting for another run")
def test_predictions_at_the_same_moment_all_stay(patients, tmp_path, monkeypatch):
    listing, together = predicting.list_sources, Barrier(3, timeout=60)
    monkeypatch.setattr(predicting, "list_sources", lambda *a: (listing(*a), together.wait())[0])
    with ThreadPoolExecutor(3) as threads:
        list(
            threads.map(
                lambda p: predicting.predict_and_save(MODEL, [p], tmp_path / "out", {}), patients
            )
        )
    assert sorted(found := pages(tmp_path / "out")) == patients and len(set(found.values())) == 3


def test_a_patient_keeps_their_page(patients, tmp_path):
    a, b, c = patients
    for folder, order in (("one", [a, b]), ("one", [b, a]), ("two", [b, a])):
        assert invoke("predict", MODEL, *order, "--out", tmp_path / folder).exit_code == 0
        assert pages(tmp_path / folder) == {a: "a_pet.html", b: "b_pet.html"}
    for scans in ([c], [a], [a, c]):
        invoke("predict", MODEL, *scans, "--out", tmp_path / "three")
    assert pages(tmp_path / "three") == {c: "pet.html", a: "a_pet.html"}


def test_earlier_rows_stay_as_a_spreadsheet_saved_them(patients, tmp_path):
    invoke("predict", MODEL, patients[0], "--out", tmp_path / "out")
    table = tmp_path / "out" / "predictions.tsv"
    table.write_text(saved := table.read_text().replace("\t0.", "\t0,"))
    invoke("predict", MODEL, patients[1], "--out", tmp_path / "out")
    assert "\t0," in saved and table.read_text().startswith(saved)


@pytest.fixture
def command(tmp_path):
    table = make_pet_cohort(6, 6, voxel_size=12, output_dir=tmp_path / "scans").source
    return ["study", str(table), "--view", "z=30", "--cv", "2", "--out", str(tmp_path / "out")]


def test_a_study_killed_while_moving_its_files_is_finished_by_the_next(command, tmp_path):
    killed = subprocess.run([sys.executable, "-c", DYING, "3", *command], capture_output=True)
    out = tmp_path / "out"
    assert killed.returncode == 9 and len(list(out.glob("maps/*"))) == 2
    assert invoke(*command).exit_code == 0 and len(load_study(out).scores)
    assert (out / "report.html").is_file() and not list(out.rglob(".*"))


def test_a_second_study_into_a_busy_folder_is_refused(command, tmp_path):
    with exclusive(tmp_path / "out"), ThreadPoolExecutor(1) as other:
        result = other.submit(invoke, *command).result()
    assert result.exit_code == 1 and "another run is writing here" in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["check", "study", "fit"])
def test_every_command_states_the_positive_class_and_the_rows_left_out(command, name, tmp_path):
    table = Path(command[1])
    table.write_text(table.read_text().replace("\tAD\t", "\tLMCI\t", 1))
    extra = {"check": [], "study": command[2:], "fit": ["--out", tmp_path / "model.fdnn"]}
    said = invoke(name, table, *extra[name]).stdout
    assert "Positive class: AD." in said and "Rows left out: 1, for label LMCI (1)." in said

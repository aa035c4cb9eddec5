import hashlib
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import nibabel as nib
import pandas as pd
import pytest
from click.testing import CliRunner

from fdnn_neuro import datasets, load_model
from fdnn_neuro.cli import main

SMALL = partial(datasets.make_pet_cohort, 8, 6, voxel_size=8)


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return SMALL(output_dir=tmp_path_factory.mktemp("phantom")).source


def test_study_writes_its_files(table, tmp_path):
    result = invoke("study", table, "--view", "paper", "--reference", "pons", "--out", tmp_path)
    assert result.exit_code == 0 and "In synthetic scans of 14 people" in result.stdout
    written = {path.name for path in tmp_path.iterdir()}
    assert written >= {"report.html", "scores.tsv", "predictions.tsv", "run.json", "maps"}
    views = pd.read_csv(tmp_path / "scores.tsv", sep="\t")["view"].unique().tolist()
    assert views == ["z=-42", "z=-32", "z=-22", "z=-12", "z=-2", "z=-50:-2"]
    run = json.loads((tmp_path / "run.json").read_text())
    assert run["settings"]["reference"] == "pons" and len(run["inputs"]) == 15
    for entry in run["inputs"]:
        assert entry["sha256"] == hashlib.sha256(Path(entry["name"]).read_bytes()).hexdigest()


def test_demo_runs_twice_into_one_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets, "make_pet_cohort", SMALL)
    for view in ("z=30", "volume"):
        assert invoke("demo", "--cv", 2, "--view", view, "--out", tmp_path).exit_code == 0
        assert set(pd.read_csv(tmp_path / "scores.tsv", sep="\t")["view"]) == {view}


def test_check_and_fit_fail_only_on_what_a_study_would_refuse(tmp_path):
    phantom = SMALL(output_dir=tmp_path / "adni", layout="adni")
    result = invoke("check", phantom.source, "--images", tmp_path / "adni" / "ADNI")
    assert result.exit_code == 0 and "Flagged scans: 0 of 14" in result.stdout
    Path(phantom.imgs[0]).write_bytes(Path(phantom.imgs[1]).read_bytes())
    result = invoke("check", phantom.source, "--out", tmp_path)
    assert result.exit_code == 1 and "have the same image" in result.stderr
    assert "Flagged scans: 2 of 14" in (tmp_path / "check.html").read_text(encoding="utf-8")
    result = invoke("fit", phantom.source, "--out", tmp_path / "model.fdnn")
    assert result.exit_code == 1 and "have the same image" in result.stderr
    assert not (tmp_path / "model.fdnn").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "outcome"], "no column 'outcome'"),
        (["--classes", "CN", "AD"], "No row has the label 'CN'"),
        (["--pattern", "sub-00[1-7]*"], "Too few subjects"),
        (["--view", "z=120"], "outside the images"),
        (["--mask", "absent.nii"], "absent.nii: no such file"),
        (["--cv", "9"], "cv needs from 2 folds to 6"),
        (["--images", "absent"], "no such folder"),
        (["--column", "subject"], "ROLE=NAME"),
    ],
)
def test_a_fault_is_a_message_and_writes_nothing(table, tmp_path, options, message):
    result = invoke("study", table, *options, "--out", tmp_path / "out")
    assert result.exit_code != 0 and message in result.stderr
    assert not (tmp_path / "out").exists()


def test_fit_then_predict(table, tmp_path):
    model, out = tmp_path / "model.fdnn", tmp_path / "out"
    for _ in range(2):  # an earlier model may be replaced
        assert invoke("fit", table, "--classes", "AD", "EMCI", "--out", model).exit_code == 0
    scan = next((table.parent / "images").iterdir())
    image = nib.load(scan)
    nib.Nifti1Image(image.get_fdata()[..., ::-1], image.affine).to_filename(tmp_path / scan.name)
    result = invoke("predict", model, scan, tmp_path / scan.name, "--out", out)
    assert result.exit_code == 0 and "no label; unlike the training scans" in result.stdout
    saved = pd.read_csv(out / "predictions.tsv", sep="\t")
    assert saved["probability"][0] == pytest.approx(
        load_model(model).predict_proba(scan)[0, 1], abs=1e-5
    )
    assert saved["predicted"].isna().tolist() == [False, True]
    assert {page.name for page in out.glob("*.html")} == {"index.html", *saved["page"]}

    other = tmp_path / "other" / scan.name
    other.parent.mkdir()
    other.write_bytes(scan.read_bytes())
    assert invoke("predict", model, other, scan, "--out", out).exit_code == 0
    merged = pd.read_csv(out / "predictions.tsv", sep="\t")
    assert merged["image"].tolist() == list(map(str, [tmp_path / scan.name, other, scan]))
    assert merged["page"].nunique() == len(list(out.glob("*.html"))) - 1 == 3

    (out / "predictions.tsv").write_text("mine")
    assert "predict did not write it" in invoke("predict", model, scan, "--out", out).stderr
    assert "is no model" in invoke("fit", table, "--out", out / "predictions.tsv").stderr
    assert "is damaged" in invoke("predict", table, scan, "--out", out).stderr


def test_predict_tells_models_apart_averages_frames_and_extends_a_shorter_table(table, tmp_path):
    model, results = tmp_path / "model.fdnn", tmp_path / "predictions.tsv"
    results.write_text(
        "image\tpredicted\tprobability\tprobability_of\tflag\tmodel\tpage\n"
        "a.nii\tAD\t0.9\tAD\t\tm.fdnn\ta.html\n"
    )
    scan, dynamic = next((table.parent / "images").iterdir()), tmp_path / "dynamic.nii"
    nib.concat_images([scan, scan]).to_filename(dynamic)
    invoke("fit", table, "--out", model)
    assert "--average-frames" in invoke("predict", model, dynamic, "--out", tmp_path).stderr
    invoke("predict", model, scan, dynamic, "--average-frames", "--out", tmp_path)
    saved = pd.read_csv(results, sep="\t")
    assert saved["probability"][0] == 0.9 and pd.isna(saved["model_sha256"][0])
    assert saved["probability"][2] == pytest.approx(saved["probability"][1], abs=1e-3)
    assert saved["model_sha256"][1] == hashlib.sha256(model.read_bytes()).hexdigest()


def test_the_table_is_never_overwritten(table, tmp_path):
    (tmp_path / "scores.tsv").write_bytes(table.read_bytes())
    result = invoke("study", tmp_path / "scores.tsv", "--images", table.parent, "--out", tmp_path)
    assert result.exit_code == 1 and "is an input" in result.stderr


def test_a_name_that_the_output_cannot_encode_is_no_fault(table, tmp_path):
    renamed = tmp_path / "table.tsv"
    renamed.write_text(table.read_text().replace("\tAD", "\t认知症"), encoding="utf-8")
    arguments = ["check", renamed, "--images", table.parent, "--classes", "EMCI", "认知症"]
    result = CliRunner(charset="cp1252").invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0 and "Flagged scans: 0 of 14" in result.stdout


def test_importing_the_command_line_stays_light():
    code = "import sys, fdnn_neuro.cli; print({'numpy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

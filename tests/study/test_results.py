import json
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from fdnn_neuro import PETMasker, load_study


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_files_hold_the_study(study, cohort, tmp_path):
    study.save(tmp_path)
    for name in ("scores", "predictions"):
        saved = pd.read_csv(tmp_path / f"{name}.tsv", sep="\t")
        pd.testing.assert_frame_equal(saved, getattr(study, name), check_dtype=False)
    run = json.loads((tmp_path / "run.json").read_text())
    assert run["synthetic"] and run["seed"] == 0 and run["settings"]["n_splits"] == 4
    assert len({entry["sha256"] for entry in run["inputs"]}) == 40

    arrays, is_ad = PETMasker().fit_transform(cohort.imgs), cohort.labels == "AD"
    difference = nib.load(tmp_path / "maps" / "difference.nii.gz")
    expected = arrays[is_ad].mean(0) - arrays[~is_ad].mean(0)
    np.testing.assert_allclose(difference.get_fdata(), expected, atol=1e-5)
    assert difference.get_data_dtype() == np.float32


def test_a_saved_study_reloads_whole(study, tmp_path):
    study.save(tmp_path)
    loaded = load_study(tmp_path)
    for name in ("scores", "predictions", "comparisons", "best_slice", "peaks"):
        pd.testing.assert_frame_equal(getattr(loaded, name), getattr(study, name))
    np.testing.assert_equal(loaded.folds, study.folds)
    assert str(loaded.generate_report()) == (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("version", "n_people"), [(1, 12), (2, 16)])
def test_earlier_formats_still_open(version, n_people):
    data = Path(__file__).parents[1] / "data"
    study, expected = (
        load_study(data / f"study_v{version}.fdnn"),
        pd.read_csv(data / f"study_v{version}_scores.tsv", sep="\t"),
    )
    pd.testing.assert_frame_equal(study.scores[expected.columns], expected, check_dtype=False)
    assert f"In synthetic scans of {n_people} people" in str(study.generate_report())


def test_a_failed_save_leaves_the_earlier_study_whole(study, tmp_path):
    study.save(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(AttributeError):
        replace(study, run=study.run | {"seed": 9}, maps=study.maps | {"last": np.ones(1)}).save(
            tmp_path
        )
    assert contents(tmp_path) == before


def test_a_file_that_is_open_elsewhere_stops_a_save_before_any_move(study, tmp_path, monkeypatch):
    def locking(move):  # as Windows does for a table that is open in Excel
        def unless_locked(source, target):
            if target == tmp_path / "scores.tsv":
                raise PermissionError
            return move(source, target)

        return unless_locked

    study.save(tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(Path, "rename", locking(Path.rename))
    monkeypatch.setattr(Path, "replace", locking(Path.replace))
    with pytest.raises(PermissionError, match=r"scores\.tsv: .*has it open"):
        replace(study, run=study.run | {"seed": 9}).save(tmp_path)
    assert contents(tmp_path) == before


def test_a_study_prints_in_any_encoding(study):
    assert repr(study).isascii()


def test_a_new_study_leaves_no_stale_map(study, tmp_path):
    study.save(tmp_path)
    replace(study, maps={k: v for k, v in study.maps.items() if k != "planted_deficit"}).save(
        tmp_path
    )
    assert len(list((tmp_path / "maps").iterdir())) == len(study.maps) - 1
    (tmp_path / "maps" / "planted_deficit.nii.gz").write_text("mine")
    with pytest.raises(FileExistsError, match="no study wrote it"):
        study.save(tmp_path)


def test_others_files_are_never_replaced(study, tmp_path):
    (tmp_path / "scores.tsv").write_text("mine")
    with pytest.raises(FileExistsError, match="no study wrote it"):
        study.save(tmp_path)
    as_input = replace(study, run=study.run | {"inputs": [{"name": str(tmp_path / "scores.tsv")}]})
    with pytest.raises(FileExistsError, match="is an input"):
        as_input.generate_report().save_as_html(tmp_path / "scores.tsv")
    assert contents(tmp_path) == {tmp_path / "scores.tsv": b"mine"}

"""Predict on many scans: folders and tables, unreadable scans, priors and visits."""

import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from fdnn_neuro import FDNNDecoder, load_model
from fdnn_neuro.cli import main
from fdnn_neuro.cohort.visits import order_visits
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.imaging.scans import Scan


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.fdnn"
    FDNNDecoder(view="z=30").fit(make_pet_cohort(10, 10, voxel_size=10)).save(path)
    return path


@pytest.fixture
def new(tmp_path):
    options = {"n_visits": 2, "voxel_size": 10, "random_state": 1}
    return make_pet_cohort(1, 1, output_dir=tmp_path / "new", layout="bids", **options)


@pytest.fixture
def predict(model, tmp_path):
    def run(*arguments, out=tmp_path / "out"):
        result = CliRunner().invoke(
            main, list(map(str, ["predict", model, *arguments, "--out", out]))
        )
        table = out / "predictions.tsv"
        return result, pd.read_csv(table, sep="\t") if table.exists() else None

    return run


def test_a_folder_is_done_around_an_unreadable_scan_and_each_is_read_once(
    predict, new, model, monkeypatch
):
    folder, reads, read = new.source.parent, [], Scan.read_frames
    monkeypatch.setattr(
        Scan, "read_frames", lambda scan, *a: reads.append(scan.name) or read(scan, *a)
    )
    Path(new.imgs[1]).write_bytes(Path(new.imgs[1]).read_bytes()[:900])
    shutil.copy(new.imgs[0], Path(new.imgs[0]).with_name("sub-001_ses-M000_T1w.nii.gz"))
    for _ in range(2):  # the first call's z-maps are no scans
        reads.clear()
        result, table = predict(folder, out=folder / "out")
    assert result.exit_code == 1 and f"{new.imgs[1]}: not read" in result.stderr
    assert sorted(table["image"]) == new.imgs and reads.count(new.imgs[0]) == 1
    done = table.dropna(subset="page")
    assert len(done) == 3 and "Not read: 1" in (folder / "out" / "index.html").read_text("utf-8")
    expected = load_model(model).examine(done["image"].iloc[0])["z_map"]
    saved = nib.load(folder / "out" / done["z_map"].iloc[0])
    np.testing.assert_array_equal(saved.get_fdata(), expected.get_fdata())
    np.testing.assert_array_equal(saved.affine, expected.affine)
    assert set(predict(folder, "--visit", "M000")[1]["visit"]) == {"M000"}


def test_a_table_gives_ages_and_visits_in_order_and_may_lack_a_file(predict, new, tmp_path):
    rows = {
        "Patient": "b a b c".split(),
        "File": [*new.imgs[:3], "absent.nii"],
        "Age": [71, 60, 70, 80],
    }
    rows["File"][:3] = [
        shutil.copy(p, tmp_path / f"{n}x.nii.gz") for n, p in enumerate(new.imgs[:3])
    ]
    rows["Date"] = ["13.01.2021", "01.02.2020", "02.11.2020", "01.01.2020"]
    pd.DataFrame(rows).to_csv(tmp_path / "scans.csv", sep=";", index=False)
    result, table = predict(tmp_path / "scans.csv")
    assert result.exit_code == 1 and "scans.csv, row 5" in result.stderr
    assert table["age"].tolist() == [70, 71, 60, 80] and table["page"].count() == 3
    assert "age of 70" in (tmp_path / "out" / table["page"][0]).read_text("utf-8")


def test_a_series_in_several_folders_is_one_scan(predict, new, write_dicom, tmp_path):
    for name, image in zip("ab", new.imgs[1:3], strict=True):
        for number, file in enumerate(write_dicom(nib.load(image), tmp_path / "cd" / name)):
            (part := file.parent / f"part{number % 2}").mkdir(exist_ok=True)
            file.rename(part / file.name)
    result, table = predict(tmp_path / "cd")
    assert result.exit_code == 0 and table["image"].tolist() == [
        str(tmp_path / "cd" / n) for n in "ab"
    ]
    assert set(table["date"]) == {"2012-03-04"} and len(predict(tmp_path / "cd" / "a")[1]) == 2


def test_a_prior_moves_the_odds_by_bayes_rule(predict, new):
    even, rare = (predict(new.imgs[0], *more)[1].iloc[0] for more in ([], ["--prior", 0.004]))
    odds = [row["probability"] / (1 - row["probability"]) for row in (even, rare)]
    assert odds[1] == pytest.approx(odds[0] * 0.004 / 0.996, rel=1e-3)
    assert rare["priors"] == "AD 0.4%, EMCI 99.6%"
    assert "for one scan" in predict(*new.imgs, "--age", 70)[0].stderr


def test_no_result_and_no_file_of_the_users_is_lost(predict, new, tmp_path):
    first, second = (shutil.copy(new.imgs[0], tmp_path / f"{n}.nii.gz") for n in ("index", "pet"))
    (out := tmp_path / "out").mkdir()
    (out / "pet_z.nii.gz").write_text("mine")
    _, before = predict(first, second)
    assert before["page"].tolist() == ["index_2.html", "pet_2.html"]
    assert (out / "pet_z.nii.gz").read_text() == "mine"
    first.unlink()
    result, after = predict(first, second)
    assert result.exit_code == 1
    pd.testing.assert_frame_equal(after, before)
    (out / "index.html").write_text("mine")
    assert "no page of ours" in predict(second)[0].stderr


@pytest.mark.parametrize(
    ("visits", "dates", "order"),
    [
        (["m12", "bl", "m6"], ["", "", ""], [1, 2, 0]),
        (["", "", ""], ["3/1/2020", "12/25/2019", "2020-02-01"], [1, 2, 0]),
        (["m06", "bl", "m12"], ["1/2/2020", "2/1/2020", "1/1/2021"], [1, 0, 2]),
    ],
)
def test_visits_are_ordered_by_date_or_else_by_code(visits, dates, order):
    rows = pd.DataFrame({"subject": "a", "visit": visits, "date": dates})
    assert order_visits(rows).index.tolist() == order


def test_dates_that_leave_the_order_open_are_named():
    rows = pd.DataFrame({"subject": "a", "visit": "", "date": ["1/2/2020", "2/1/2020"]})
    with pytest.warns(UserWarning, match="Write them as YYYY-MM-DD"):
        assert order_visits(rows).index.tolist() == [0, 1]

from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from fdnn_neuro import FDNNDecoder, load_model, run_validation
from fdnn_neuro.cli import main
from fdnn_neuro.datasets import make_pet_cohort

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="module")
def people():
    return make_pet_cohort(36, 36, effect=2, voxel_size=5, random_state=8)


@pytest.fixture(scope="module")
def model(people):
    return FDNNDecoder().fit(people[:52])


def test_a_blurrier_scan_is_flagged_and_an_ordinary_one_is_not(model, people, blurred):
    assert (model.assess(people[52:])["flag"] == "").all()
    flags = model.assess([blurred(image, 10) for image in people[52:].imgs])["flag"]
    assert flags.str.contains("blurrier than the training scans").all()


def test_a_sharper_scan_is_blurred_to_the_training_scans_resolution(people, blurred, tmp_path):
    smooth = [blurred(image, 10) for image in people.imgs]
    FDNNDecoder().fit(smooth[:52], people.labels[:52]).save(tmp_path / "model.fdnn")
    model = load_model(tmp_path / "model.fdnn")
    sharp, usual = (model.assess(imgs[52:]) for imgs in (people.imgs, smooth))
    assert (sharp["flag"] == "").all()
    assert (sharp["probability"] - usual["probability"]).abs().mean() < 0.03


def test_an_absurd_scale_is_flagged(people):
    suvr = [nib.Nifti1Image(i.get_fdata() / i.get_fdata().mean(), i.affine) for i in people.imgs]
    model = FDNNDecoder(view="z=30", reference="none").fit(suvr[:52], people.labels[:52])
    flags = model.assess([suvr[60], people.imgs[60]])["flag"]
    assert flags[0] == "" and "another scale" in flags[1]


def test_only_a_gap_where_the_model_looks_is_flagged(model, people, altered):
    deficit = np.asarray(people.deficit_img.dataobj)
    region = np.abs(deficit) > 0.3 * np.abs(deficit).max()
    scans = [altered(people.imgs[60], where, np.nan) for where in (region, region[:, ::-1])]
    assert model.assess(scans)["flag"].tolist() == [
        "it lacks a region on which the model relies",
        "",
    ]


def test_a_model_learns_a_new_site_from_its_healthy_scans_alone(people, altered):
    known, new = people.query("site != '904'"), people.query("site == '904'")
    plain = FDNNDecoder(view="z=30").fit(known).decision_function(new)
    new.imgs = [altered(image, np.s_[:, :16], 0.9 * image.dataobj[:, :16]) for image in new.imgs]
    model = FDNNDecoder(view="z=30", adjust="site").fit(known)
    before = model.decision_function(known)
    with pytest.raises(ValueError, match="at least 3 people of the model's healthiest class, EMCI"):
        model.add_site(new[new.labels == "AD"])
    shifted = FDNNDecoder(view="z=30").fit(known).decision_function(new)
    corrected = model.add_site(new).decision_function(new)
    assert abs(np.mean(corrected - plain)) < abs(np.mean(shifted - plain)) / 2
    np.testing.assert_array_equal(model.decision_function(known), before)
    with pytest.raises(ValueError, match=f"trained on {np.sum(new.labels == 'EMCI')} of these"):
        run_validation(model, new)


def test_the_commands_take_covariates_and_new_sites_from_a_table(tmp_path, monkeypatch):
    cohort = make_pet_cohort(20, 20, effect=2, voxel_size=8, output_dir=tmp_path)
    monkeypatch.chdir(tmp_path)
    table = cohort.table[["subject", "image", "label", "age", "site"]]
    table.query("site != '901'").to_csv("known.csv")
    (new := table.query("site == '901'")).to_csv("new.csv")
    new[:2].drop(columns="label").to_csv("two.csv", sep=";", decimal=",")

    def invoke(line):
        return CliRunner().invoke(main, line.split(), catch_exceptions=False).output

    invoke("fit known.csv --adjust site --adjust Age --adjust-on healthiest --out a.fdnn")
    assert "never seen 901" in invoke("predict a.fdnn two.csv --out out")
    assert "is an input" in invoke("add-site a.fdnn new.csv --out a.fdnn")
    assert "New sites: 901" in invoke("add-site a.fdnn new.csv --out b.fdnn")
    assert "Give a table" in invoke(f"predict b.fdnn {Path(new['image'].iloc[0])} --out out")
    invoke("predict b.fdnn two.csv --out out")
    expected = load_model("a.fdnn").add_site(cohort).assess(cohort.query("site == '901'")[:2])
    written = pd.read_csv("out/predictions.tsv", sep="\t")
    np.testing.assert_allclose(written["probability"], expected["probability"], rtol=1e-4)


def test_format_2_gives_its_answers_also_when_saved_again(tmp_path):
    load_model(DATA / "model_v2.fdnn").save(tmp_path / "again.fdnn")
    for path in (DATA / "model_v2.fdnn", tmp_path / "again.fdnn"):
        with pytest.warns(UserWarning, match="unlike"):
            decision = load_model(path).decision_function(
                DATA / "synthetic_padded_scan.nii.gz", {"age": [70], "site": ["902"]}
            )
        assert decision[0] == pytest.approx(float((DATA / "model_v2.txt").read_text()), abs=1e-5)

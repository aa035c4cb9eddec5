import shutil
import zipfile

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from fdnn_neuro import load_study, register_to_mni
from fdnn_neuro.cli import main
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.imaging import keeping


def invoke(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.fixture
def noise(native, altered):
    return altered(native.imgs[0], ..., np.random.default_rng(0).random(native.imgs[0].shape))


def test_an_adni_download_goes_to_a_report_and_a_model_and_is_registered_once(
    tmp_path, monkeypatch
):
    download, fits, fit_scan = tmp_path / "download", [], keeping.fit_scan
    options = {"space": "scanner", "layout": "adni", "file_format": "dicom"}
    phantom = make_pet_cohort(8, 8, effect=2.5, voxel_size=6, output_dir=download, **options)
    monkeypatch.setattr(keeping, "fit_scan", lambda *given: fits.append(1) or fit_scan(*given))
    before, inputs = listing(download), (phantom.source, "--images", download / "ADNI")
    result = invoke("check", *inputs)
    assert result.exit_code == 0 and str(keeping.cache_folder()) in result.stdout
    views = ["--view", "z=-30", "--view", "z=34"]
    assert invoke("study", *inputs, *views, "--cv", 4, "--out", tmp_path / "study").exit_code == 0
    assert invoke("fit", *inputs, "--out", tmp_path / "model.fdnn").exit_code == 0
    result = invoke("predict", tmp_path / "model.fdnn", phantom.imgs[0], "--out", tmp_path / "new")
    assert f": {phantom.labels[0]}; probability" in result.stdout
    assert len(fits) == 16 and listing(download) == before

    study = load_study(tmp_path / "study")
    far, planted = study.scores.query("model == 'fdnn'")["auc"]
    assert planted > 0.9 and planted > far and study.run["synthetic"]
    page = str(study.generate_report())
    assert "registered to MNI space on its own" in page and page.count("Cuts through scan ") == 16


def test_no_output_holds_a_patients_tags(native, write_dicom, tmp_path):
    for person, image in zip(native.subjects, native.imgs, strict=True):
        write_dicom(image, tmp_path / "export" / person)
    native.table[["subject", "label"]].to_csv(table := tmp_path / "export" / "t.csv", index=False)
    out, first = tmp_path / "out", tmp_path / "export" / native.subjects[0]
    results = [
        invoke("check", table, "--out", out),
        invoke("study", table, "--view", "z=34", "--cv", 2, "--out", out / "study"),
        invoke("fit", table, "--out", out / "model.fdnn"),
        invoke("predict", out / "model.fdnn", first, "--out", out / "new"),
        invoke("register", first, "--out", out / "mni"),
    ]
    assert [result.exit_code for result in results] == [0] * 5
    contents = [result.output.encode() for result in results]
    for file in filter(lambda path: path.is_file(), out.rglob("*")):
        if file.suffix == ".fdnn":
            with zipfile.ZipFile(file) as archive:
                contents.append(archive.read("manifest.json"))
        else:
            with nib.openers.Opener(file) as stream:
                contents.append(stream.read())
    assert any(b"Maker Model 1" in content for content in contents)
    for secret in (b"Secret", b"19370912", b"1937-09-12"):
        assert not any(secret in content for content in contents)


def test_register_writes_what_passes_and_shows_what_fails(native, noise, write_dicom, tmp_path):
    scans, out = tmp_path / "scans", tmp_path / "scans" / "mni"
    write_dicom(native.imgs[0], scans / "a" / "pet")
    write_dicom(native.imgs[0], scans / "a" / "ct", Modality="CT")
    (scans / "b").mkdir()
    native.imgs[1].to_filename(scans / "b" / "pet.nii.gz")
    noise.to_filename(scans / "noise.nii")
    (scans / "text.nii").write_text("not an image")
    for _ in range(2):  # the second run takes no output for an input
        result = invoke("register", scans, "--out", out)
        assert result.exit_code == 1 and "Registered scans: 2" in result.stdout
    assert "noise.nii: registration found no brain" in result.stderr and "text.nii" in result.stderr
    assert {path.name for path in out.glob("*.gz")} == {"a_pet.nii.gz", "pet.nii.gz"}
    expected = register_to_mni(scans / "b" / "pet.nii.gz")
    written = nib.load(out / "pet.nii.gz").get_fdata()
    # Rounding can decide whether a voxel at the edge of the field of view is inside it.
    assert np.isclose(written, expected.img.get_fdata(), rtol=1e-3, equal_nan=True).mean() > 0.9999
    table = pd.read_csv(out / "registration.tsv", sep="\t").set_index("output")
    assert table["quality"]["pet.nii.gz"] == pytest.approx(expected.quality, abs=1e-5)
    assert table["tracer"]["a_pet.nii.gz"] == "FDG" and table["flags"].notna().sum() == 2
    page = (out / "registration.html").read_text("utf-8")
    assert page.index("<strong>noise") < page.index("<strong>a_pet") and "2 of 4 scans" in page


def test_register_replaces_neither_an_input_nor_another_scans_result(native, tmp_path):
    for person, image in zip("ab", native.imgs, strict=False):
        (tmp_path / person).mkdir()
        image.to_filename(tmp_path / person / "pet.nii.gz")
    first, second, out = (
        tmp_path / "a" / "pet.nii.gz",
        tmp_path / "b" / "pet.nii.gz",
        tmp_path / "c",
    )
    for given in (first, first.parent):
        assert "is an input" in invoke("register", given, "--out", first.parent).stderr
    assert invoke("register", first, "--out", out).exit_code == 0
    assert "was not made from" in invoke("register", second, "--out", out).stderr
    assert (
        invoke("register", shutil.copy(second, tmp_path / "b.nii.gz"), "--out", out).exit_code == 0
    )
    assert len(pd.read_csv(out / "registration.tsv", sep="\t")) == 2


def test_register_takes_one_person_after_another_and_then_all(native, write_dicom, tmp_path):
    for person, image in zip(("P1", "P2"), native.imgs, strict=False):
        write_dicom(image, tmp_path / "export" / person / "PET")
    for given in ("export/P1", "export/P1/../P2", "export"):
        assert invoke("register", tmp_path / given, "--out", tmp_path / "mni").exit_code == 0
    table = pd.read_csv(tmp_path / "mni" / "registration.tsv", sep="\t")
    written = sorted(path.name for path in (tmp_path / "mni").glob("*.gz"))
    assert table["output"].tolist() == written == ["P1_PET.nii.gz", "P2_PET.nii.gz"]


def test_a_refused_study_leaves_a_page_with_the_failure_first(native, noise, tmp_path):
    for person, image in zip(native.subjects, [*native.imgs[:-1], noise], strict=True):
        image.to_filename(tmp_path / f"{person}.nii")
    native.table[["subject", "label"]].to_csv(tmp_path / "table.csv", index=False)
    result = invoke("study", tmp_path / "table.csv", "--out", tmp_path / "out")
    assert result.exit_code == 1 and "sub-012.nii: registration found no brain" in result.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["check.html"]
    page = (tmp_path / "out" / "check.html").read_text("utf-8")
    assert page.partition('alt="Cuts through scan ')[2].startswith('12"')

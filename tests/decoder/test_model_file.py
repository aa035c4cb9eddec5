import io
import json
import subprocess
import sys
import zipfile
from functools import reduce
from itertools import cycle, islice
from operator import getitem
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from sklearn.base import clone

from fdnn_neuro import FDNNDecoder, load_model
from fdnn_neuro.datasets import make_pet_cohort

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private_folder")
    cohort = make_pet_cohort(12, 10, voxel_size=8, output_dir=folder)
    mask = nib.load(cohort.imgs[0])
    nib.Nifti1Image(np.uint8(mask.get_fdata() > 2000), mask.affine).to_filename(folder / "mask.nii")
    decoder = FDNNDecoder(
        view="z=-2:46", mask=folder / "mask.nii", smoothing_fwhm=8, priors=[0.3, 0.7]
    )
    decoder.fit(cohort.imgs[:18], cohort.labels[:18]).save(folder / "model.fdnn")
    return decoder, cohort, folder / "model.fdnn"


def rewrite(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


def test_one_answer_alone_in_a_batch_and_in_a_new_process(saved):
    decoder, cohort, path = saved
    together = decoder.predict_proba(cohort.imgs[18:])
    assert np.ptp(together[:, 0]) > 0.1
    np.testing.assert_allclose(decoder.predict_proba(cohort.imgs[20]), together[[2]], atol=1e-6)
    code = (
        "import sys, fdnn_neuro\n"
        "print(fdnn_neuro.load_model(sys.argv[1]).predict_proba(sys.argv[2]).tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, path, cohort.imgs[20]])
    np.testing.assert_allclose(json.loads(printed), together[[2]], atol=1e-6)


def test_a_loaded_model_reports_saves_and_refits_like_the_original(saved, tmp_path):
    decoder, cohort, path = saved
    load_model(path).save(tmp_path / "again.fdnn")
    loaded = load_model(tmp_path / "again.fdnn")
    page, original = (str(model.generate_report(cohort.imgs[20])) for model in (loaded, decoder))
    assert page == original.replace("<strong>model.fdnn<", "<strong>again.fdnn<") != original
    refitted = clone(loaded).fit(cohort.imgs[:18], cohort.labels[:18])
    np.testing.assert_allclose(
        *(m.predict_proba(cohort.imgs) for m in (refitted, decoder)), atol=1e-6
    )


def test_the_file_names_nobody_and_holds_nothing_by_subject(saved):
    with zipfile.ZipFile(saved[2]) as archive:
        manifest = archive.read("manifest.json").decode()
        arrays = [
            np.load(io.BytesIO(archive.read(n))) for n in archive.namelist() if n.endswith("npy")
        ]
    assert not any(text in manifest for text in ("sub-0", "private_folder", ".nii"))
    steps = saved[0].pipeline_.steps
    bases = [own["basis"].fpca for own in (steps, *steps["slices"].models.values())]
    n_splines = [len(factor) for basis in bases for factor in basis.factors_]
    assert all(array.dtype.kind in "bif" for array in arrays)
    assert sum(18 in array.shape for array in arrays) == n_splines.count(18)


def test_version_1_still_opens_and_gives_its_answers():
    model = load_model(DATA / "model_v1.fdnn")
    probabilities = model.predict_proba(DATA / "synthetic_scan.nii.gz")
    np.testing.assert_allclose(
        probabilities[0, 0], float((DATA / "model_v1.txt").read_text()), atol=1e-5
    )
    assert "The model calls this scan" in str(model.generate_report(DATA / "synthetic_scan.nii.gz"))


@pytest.mark.filterwarnings("ignore:The model cannot be trusted")
def test_version_3_gives_its_answers_and_a_page_without_norms():
    model, scan = load_model(DATA / "model_v3.fdnn"), DATA / "synthetic_scan.nii.gz"
    expected = float((DATA / "model_v3.txt").read_text())
    assert model.decision_function(scan, {"age": 70})[0] == pytest.approx(expected, abs=1e-4)
    assert model.examine(scan, {"age": 70})["z_map"] is None
    assert "holds no norms" in str(model.generate_report(scan, {"age": 70}))


def test_damaged_foreign_and_newer_files_get_a_clear_error(saved, tmp_path):
    path, content = saved[2], saved[2].read_bytes()
    middle, pickled = len(content) // 2, io.BytesIO()
    np.save(pickled, np.array([{}], object))
    for number, damaged in enumerate(
        [b"", content[:middle], content[:middle] + b"xx" + content[middle + 2 :]]
    ):
        (tmp_path / f"{number}.fdnn").write_bytes(damaged)
    rewrite(
        path, tmp_path / "pickle.fdnn", lambda n, old: pickled.getvalue() if n == "0.npy" else old
    )
    rewrite(
        path, tmp_path / "parts.fdnn", lambda n, old: old.replace(b'"width": 16', b'"width": 15')
    )
    for file in [*tmp_path.iterdir(), DATA / "study_v1.fdnn"]:
        with pytest.raises(ValueError, match="is not a saved model"):
            load_model(file)
    newer = rewrite(
        path, tmp_path / "new.fdnn", lambda n, old: old.replace(b'"version": 4', b'"version": 5')
    )
    with pytest.raises(ValueError, match=r"format 5.*Upgrade"):
        load_model(newer)


def test_saving_never_replaces_a_training_scan(saved):
    with pytest.raises(FileExistsError, match="is an input"):
        saved[0].save(saved[1].imgs[0])


def test_a_model_of_too_few_people_is_not_saved(cohort, tmp_path):
    with pytest.raises(ValueError, match="give their scans away"):
        FDNNDecoder().fit(cohort.imgs[:2], [0, 1]).save(tmp_path / "model.fdnn")


def test_new_priors_move_a_loaded_models_odds_by_bayes_rule_and_are_saved(saved, tmp_path):
    decoder, cohort, path = saved
    moved = load_model(path).set_params(priors={"AD": 0.9, "EMCI": 0.1})
    moved.save(tmp_path / "clinic.fdnn")
    expected = decoder.predict_proba(cohort.imgs[18:]) * [0.9 / 0.3, 0.1 / 0.7]
    expected /= expected.sum(axis=1, keepdims=True)
    for model in (moved, load_model(tmp_path / "clinic.fdnn")):
        np.testing.assert_allclose(model.predict_proba(cohort.imgs[18:]), expected, atol=1e-6)
        assert "AD 90%" in str(model.generate_report(cohort.imgs[20]))


def leaves(value, path=()):
    """Yield the path to each value of a manifest, and to the first item of each list."""
    if path:
        yield path
    if isinstance(value, dict) and "$array" not in value:
        for key, own in value.items():
            yield from leaves(own, (*path, key))
    elif isinstance(value, list) and value:
        yield from leaves(value[0], (*path, 0))


def with_value(path, target, place, value):
    manifest = json.loads(zipfile.ZipFile(path).read("manifest.json"))
    reduce(getitem, place[:-1], manifest["content"])[place[-1]] = value
    return rewrite(
        path, target, lambda name, old: json.dumps(manifest) if name == "manifest.json" else old
    )


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (("preprocessing", "smoothing_fwhm"), 1e9),
        (("parameters", "smoothing_fwhm"), 1e9),
        (("preprocessing", "shape", 0), 10**9),
        (("steps", "networks", "pairs", 0, 0, "depth"), 10**9),
        (("steps", "screen", "most_distance"), float("nan")),
    ],
)
def test_absurd_settings_are_refused_by_name(saved, tmp_path, place, value):
    with pytest.raises(ValueError, match=r"odd\.fdnn: is damaged"):
        load_model(with_value(saved[2], tmp_path / "odd.fdnn", place, value))


def test_any_absurd_value_is_refused_on_opening_or_does_no_harm(tmp_path):
    source, scan = DATA / "model_v1.fdnn", DATA / "synthetic_scan.nii.gz"
    load_model(source).save(path := tmp_path / "model.fdnn")
    content = json.loads(zipfile.ZipFile(path).read("manifest.json"))["content"]
    absurd = cycle([10**9, -1e300, "x", None, float("nan"), [], {"$array": "0.npy"}])
    for place in leaves(content):
        for value in islice(absurd, 7):
            try:
                model = load_model(with_value(path, tmp_path / "odd.fdnn", place, value))
            except ValueError as error:
                assert "odd.fdnn" in str(error)
            else:
                row = model.assess(scan).iloc[0]
                assert row["flag"] or 0 <= row["probability"] <= 1, (place, value)

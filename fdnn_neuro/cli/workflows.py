"""What each command does with files: check the destination, do the work, and write it."""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import click
import pandas as pd
from joblib import parallel_config

from ..decoder import FDNNDecoder, load_model
from ..imaging import Cohort, PETMasker
from ..imaging.filenames import stem
from ..imaging.keeping import cache_folder
from ..imaging.progress import progress_bar
from ..imaging.scans import open_scans
from ..report.document import check_replaceable
from ..storage import check_not_input, staged, write_table
from ..study import CohortCheck, Study, check_cohort, run_study
from ..study.checks import RefusedCohortError, enforce
from ..study.outputs import check_destination

_FIRST_COLUMNS = b"image\tpredicted\tprobability\tprobability_of\tflag\tmodel\tpage"


def check_and_save(cohort: Cohort, folder: Path | None, **preprocessing: Any) -> CohortCheck:
    """Check a cohort, and write ``check.html`` if there is a folder for it."""
    if folder:
        check_replaceable(folder / "check.html")
    check = check_cohort(cohort, **preprocessing)
    _tell_of_registration(check)
    if folder:
        check.generate_report().save_as_html(folder / "check.html")
    return check


def study_and_save(cohort: Cohort, folder: Path, views: Sequence[str], **settings: Any) -> Study:
    """Run a study and write its files. After an interruption, the same call resumes."""
    files = [
        settings.get(name) for name in ("mask", "reference", "template", "atlas", "atlas_names")
    ]
    check_destination(folder, [cohort.source, *cohort.imgs, *files])
    if names := settings.pop("atlas_names"):
        if not settings["atlas"]:
            raise click.UsageError("--atlas-names needs --atlas.")
        settings["atlas"] = (settings["atlas"], names)
    cache = folder / ".unfinished"
    try:
        with _cluster(settings.pop("scheduler")):
            study = run_study(cohort, views or None, cache_dir=cache, **settings)
    except RefusedCohortError as error:
        assert error.check is not None
        check_replaceable(folder / "check.html")
        error.check.generate_report().save_as_html(folder / "check.html")
        raise ValueError(f"{error}\nEvery scan is shown in {folder / 'check.html'}") from None
    _tell_of_registration(study.check)
    click.echo("Writing the report", err=True)
    study.save(folder)
    shutil.rmtree(cache, ignore_errors=True)
    return study


def _tell_of_registration(check: CohortCheck) -> None:
    if count := check.scans["registered"].sum():
        click.echo(f"Registered {count} scans to MNI space. The work is kept in {cache_folder()}")


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work to a Dask scheduler, if there is an address."""
    if address is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise click.UsageError("--scheduler needs Dask. Install the extra named dask.") from None
    with Client(address), parallel_config(backend="dask"):
        yield


def fit_and_save(cohort: Cohort, path: Path, prior: float, **parameters: Any) -> None:
    """Train a decoder on a cohort and save it, replacing nothing but an earlier model."""
    check_not_input([path], [cohort.source, *cohort.imgs, *parameters.values()])
    if path.exists():
        try:
            load_model(path)
        except ValueError:
            raise FileExistsError(f"{path}: exists, and is no model. Use another name.") from None
    scans: list[Any] = open_scans(cohort.imgs, parameters["average_frames"], progress=True)
    shared = parameters.keys() & PETMasker().get_params()
    check = check_cohort(replace(cohort, imgs=scans), **{name: parameters[name] for name in shared})
    enforce(check)
    _tell_of_registration(check)
    priors = dict(zip(cohort.classes, (1 - prior, prior), strict=True))
    decoder = FDNNDecoder(positive=cohort.classes[1], priors=priors, **parameters)
    decoder.fit(scans, cohort.labels, cohort.subjects).save(path)


def predict_and_save(
    model: Path, images: Sequence[str], folder: Path, average_frames: bool
) -> pd.DataFrame:
    """Add scans to ``predictions.tsv`` and write their pages; return their rows.

    Earlier results stay, unless they are of the same image under the same model's file.
    """
    decoder, target = load_model(model), folder / "predictions.tsv"
    decoder.average_frames |= average_frames
    paths = dict.fromkeys(str(Path(image).absolute()) for image in images)
    scans = open_scans(paths, decoder.average_frames, progress=True)
    table = decoder.assess(scans)
    checksum = hashlib.sha256(model.read_bytes()).hexdigest()  # a refit may reuse the file's name
    table = table.assign(model=str(model.absolute()), page="", model_sha256=checksum)
    earlier = _earlier_rows(target, table)
    is_redone = earlier["image"].isin(table["image"]) & earlier["model"].isin(table["model"])
    earlier = earlier[~is_redone]

    taken = set(earlier["page"].str.casefold())
    for row, image in enumerate(table["image"]):
        name = stem(Path(image)).lstrip("-=+@")  # a table would show these as text, with a quote
        pages = chain([f"{name}.html"], (f"{name}_{number}.html" for number in count(2)))
        table.loc[row, "page"] = page = next(p for p in pages if p.casefold() not in taken)
        taken.add(page.casefold())
        check_replaceable(folder / page)
    check_not_input([target, *(folder / page for page in table["page"])], [model, *images])
    with staged(folder) as staging:
        write_table(pd.concat([earlier, table]) if len(earlier) else table, staging / target.name)
        for scan, page in zip(
            progress_bar(scans, "Writing pages", len(scans), True), table["page"], strict=True
        ):
            decoder.generate_report(scan).save_as_html(staging / page)
    return table


def _earlier_rows(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    if not path.exists():
        return table[:0]
    if not path.read_bytes().startswith(_FIRST_COLUMNS):
        raise FileExistsError(f"{path}: exists, and predict did not write it. Use another folder.")
    earlier = pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False)
    return earlier.assign(probability=pd.to_numeric(earlier["probability"], errors="coerce"))

"""What ``check``, ``study`` and ``fit`` do with files: check the destination, work, and write."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from joblib import parallel_config

from ..cohort import Cohort
from ..decoder import FDNNDecoder, load_model
from ..imaging import PETMasker
from ..imaging.keeping import cache_folder
from ..imaging.scans import open_scans
from ..report.document import check_replaceable
from ..storage import check_not_input, exclusive
from ..study import CohortCheck, Study, check_cohort, run_study
from ..study.checks import RefusedCohortError, enforce
from ..study.outputs import check_destination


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
    if names := settings.pop("atlas_names"):
        if not settings["atlas"]:
            raise click.UsageError("--atlas-names needs --atlas.")
        settings["atlas"] = (settings["atlas"], names)
    cache = folder / ".unfinished"
    with exclusive(folder, wait=False):  # of two studies in one folder, one would be lost
        check_destination(folder, [cohort.source, *cohort.imgs, *files])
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

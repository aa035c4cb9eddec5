"""What the commands on a cohort do with files: check the destination, work, and write."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click
from joblib import parallel_config

from ..cohort import Cohort, load_cohort
from ..cohort.columns import label_key
from ..cohort.labels import UnknownLabelError
from ..cohort.loading import list_scans
from ..decoder import FDNNDecoder, load_model
from ..imaging.keeping import cache_folder
from ..imaging.problems import refuse
from ..report.document import check_replaceable
from ..report.wording import estimate, model_caveats
from ..storage import check_not_input, exclusive
from ..study import CohortCheck, Study, check_cohort, fit_model, run_study, run_validation
from ..study.checks import RefusedCohortError
from ..study.outputs import check_destination


def check_and_save(cohort: Cohort, folder: Path | None, **preprocessing: Any) -> CohortCheck:
    """Check a cohort, and write ``check.html`` if there is a folder for it."""
    if folder:
        check_replaceable(folder / "check.html")
    check = check_cohort(cohort, **preprocessing)
    _tell_of_registration(check.scans["registered"].sum())
    if folder:
        check.generate_report().save_as_html(folder / "check.html")
    return check


def study_and_save(cohort: Cohort, folder: Path, views: Sequence[str], **settings: Any) -> Study:
    """Run a study and write its files. After an interruption, the same call resumes."""
    cache, scheduler = folder / ".unfinished", settings.pop("scheduler")

    def run(**options: Any) -> Study:
        with _cluster(scheduler):
            return run_study(cohort, views or None, cache_dir=cache, **options)

    with exclusive(folder, wait=False):
        study = _run_and_save(run, cohort, folder, settings)
        shutil.rmtree(cache, ignore_errors=True)
    return study


def load_for_model(model: Path, options: dict[str, Any]) -> Cohort:
    """Load a cohort to test a model on. Unless classes are given, they are the model's own.

    A class is found by the labels that it pooled, or else by its name. A table of other labels
    stands for the model's classes only if it has exactly as many.
    """
    decoder = load_model(model)
    load = partial(load_cohort, **options)
    if options["classes"]:
        return load()
    pooled = decoder.training_["pools"] or {}
    names = decoder.ordered_classes_ or decoder.classes_.tolist()
    pools = {name: pooled.get(str(name), [name]) for name in names}
    try:
        return load(classes=pools if pooled else names)
    except UnknownLabelError as error:
        found = {
            name: [label for label in labels if label_key(label) in error.present]
            or [name] * (label_key(name) in error.present)
            for name, labels in pools.items()
        }
        if all(found.values()):
            return load(classes=found)
        if len(error.present) == len(pools):
            return load()
        raise ValueError(
            f"{error} Say which stand for the model's {', '.join(map(str, pools))} with --class."
        ) from None


def validate_and_save(model: Path, cohort: Cohort, folder: Path, **settings: Any) -> Study:
    """Test a saved model on a cohort, and write a study's files."""
    return _run_and_save(
        partial(run_validation, cohort=cohort), cohort, folder, settings | {"model": model}
    )


def _run_and_save(
    run: Callable[..., Study], cohort: Cohort, folder: Path, settings: dict[str, Any]
) -> Study:
    """Guard the folder, call ``run`` with the settings, and write the result or the refusal."""
    files = list(
        map(
            settings.get,
            ("model", "mask", "reference", "template", "atlas", "atlas_names", "meta_roi"),
        )
    )
    if names := settings.pop("atlas_names"):
        if not settings["atlas"]:
            raise click.UsageError("--atlas-names needs --atlas.")
        settings["atlas"] = (settings["atlas"], names)
    with exclusive(folder, wait=False):  # of two studies in one folder, one would be lost
        check_destination(folder, [cohort.source, *cohort.imgs, *files])
        try:
            study = run(**settings)
        except RefusedCohortError as error:
            assert error.check is not None
            check_replaceable(folder / "check.html")
            error.check.generate_report().save_as_html(folder / "check.html")
            raise ValueError(f"{error}\nEvery scan is shown in {folder / 'check.html'}") from None
        _tell_of_registration(study.check.scans["registered"].sum())
        click.echo("Writing the report", err=True)
        study.save(folder)
    return study


def _tell_of_registration(count: int) -> None:
    if count:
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


def fit_and_save(
    cohort: Cohort,
    path: Path,
    prior: float | None,
    cv: Any,
    allow_confounded: bool,
    **parameters: Any,
) -> str:
    """Train a decoder and save it, replacing nothing but an earlier model; say how good it is."""
    *others, positive = cohort.classes
    if prior is not None and len(others) > 1:
        raise click.UsageError("--prior is for two classes. For more, set priors in Python.")
    _check_model_path(path, [cohort.source, *cohort.imgs, *parameters.values()])
    priors = None if prior is None else {others[0]: 1 - prior, positive: prior}
    decoder = fit_model(
        cohort,
        FDNNDecoder(priors=priors, positive=None if others[1:] else positive, **parameters),
        cv=cv,
        allow_confounded=allow_confounded,
    )
    _tell_of_registration(len(cohort) * (decoder.pipeline_.space.register == "always"))
    decoder.save(path)
    accuracy = decoder.training_["accuracy"]
    lines = [
        f"Cross-validated balanced accuracy: {estimate(accuracy, 'balanced_accuracy')}; AUC: "
        f"{estimate(accuracy, 'auc')}. Splits: {accuracy['cv']}."
        f"{' The scans are synthetic.' * decoder.training_['synthetic']}",
        *model_caveats(accuracy),
        f"Prior probability of {positive}: {prior or 1 / len(cohort.classes):.3g}.",
    ]
    return "\n".join(lines).replace("–", "-")  # Windows cannot print a dash into a file


def add_sites_and_save(
    model: Path, table: Path, path: Path, label: str | None, average_frames: bool, **search: Any
) -> list[str]:
    """Save a copy of a model that knows a table's new sites, and return their names."""
    decoder = load_model(model)
    search["columns"] |= {"label": label} if label else {}
    scans = list_scans(table, labels=decoder.classes_.tolist(), **search)
    refuse([f"{row.image}: {row.problem}" for row in scans.itertuples() if row.problem])
    _check_model_path(path, [model, table, *scans["image"]])
    known, usual = decoder.pipeline_.steps["sites"].sites, decoder.average_frames
    decoder.set_params(average_frames=usual or average_frames).add_site(list(scans["image"]), scans)
    decoder.set_params(average_frames=usual).save(path)
    return decoder.pipeline_.steps["sites"].sites[len(known) :]


def _check_model_path(path: Path, inputs: list[Any]) -> None:
    """Refuse to replace an input, or anything but an earlier model."""
    check_not_input([path], inputs)
    if path.exists():
        try:
            load_model(path)
        except ValueError:
            raise FileExistsError(f"{path}: exists, and is no model. Use another name.") from None

"""The commands. Heavy imports wait inside them, so ``--help`` is instant."""

import io
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .options import (
    covariate_options,
    cv_option,
    folder_option,
    frames_option,
    input_options,
    model_option,
    prior_option,
    result_options,
    search_options,
    study_options,
    table_options,
    template_option,
    training_options,
)

if TYPE_CHECKING:
    from ..cohort import Cohort

_TABLE_OPTIONS = (
    "table images label classes columns tracer level visit pattern scans drop_changed max_gap "
    "allow_mixed"
)


class _Commands(click.Group):
    """Turns refusals and warnings into messages without a traceback."""

    def main(self, *args: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a name's letters
            sys.stdout.reconfigure(errors="backslashreplace")
        # On Windows click expands wildcards, even quoted ones, which would spoil --pattern.
        expands = sys.argv[1:2] in (["predict"], ["register"])
        return super().main(*args, windows_expand_args=expands, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: click.echo(
                f"Warning: {message}", err=True
            )
            try:
                return super().invoke(ctx)
            except (ValueError, OSError) as error:
                raise click.ClickException(str(error)) from None
            except MemoryError:
                raise click.ClickException("Out of memory. Use fewer or coarser scans.") from None


@click.group(
    cls=_Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "max_content_width": 100,
    },
)
@click.version_option(package_name="fdnn-neuro")
def main() -> None:
    """Classify PET slices and volumes with a functional deep neural network.

    For research use; not a medical device.
    """


@main.command()
@study_options
def demo(**options: Any) -> None:
    """Study a synthetic cohort of 79 AD and 45 EMCI scans."""
    from ..datasets import make_pet_cohort

    _run(_announced(make_pet_cohort(progress=True)), **options)


@main.command()
@click.argument("scans", nargs=-1, required=True, metavar="SCAN_OR_FOLDER...")
@template_option
@frames_option
@folder_option("Folder for the images, registration.tsv and registration.html.")
def register(scans: tuple[str, ...], out: Path, **options: Any) -> None:
    """Bring scans to MNI space. A folder is searched for image files and DICOM series."""
    from .registering import PAGE, register_and_save

    n_done, problems = register_and_save(scans, out, **options)
    click.echo(f"Registered scans: {n_done}.\nPage: {out / PAGE}")
    if problems:
        raise click.ClickException("\n".join(problems))


@main.command()
@input_options
@folder_option("Folder for check.html, which shows every scan.", required=False)
def check(out: Path | None, **options: Any) -> None:
    """Describe the cohort in TABLE, and flag faulty scans."""
    from .workflows import check_and_save

    result = check_and_save(_load(options), out, **options)
    click.echo(result)
    if out:
        click.echo(f"Report: {out / 'check.html'}")
    if result.problems:
        raise click.ClickException("\n".join(result.problems))


@main.command()
@input_options
@study_options
def study(**options: Any) -> None:
    """Cross-validate the cohort in TABLE, and write the report."""
    _run(_load(options), **options)


@main.command()
@input_options
@click.option("--view", metavar="VIEW", help="One slice or slab, in mm.  [default: the volume]")
@prior_option("equal shares")
@covariate_options
@cv_option("5 folds")
@training_options
@model_option
def fit(out: Path, **options: Any) -> None:
    """Train a model on the whole cohort in TABLE, estimate its accuracy, and save it."""
    from .workflows import fit_and_save

    click.echo(f"{fit_and_save(_load(options), out, **options)}\nModel: {out}")


@main.command()
@click.argument("model", type=click.Path(path_type=Path))
@table_options
@frames_option
@result_options
@folder_option("Folder for the report, tables and maps.")
def validate(model: Path, out: Path, **options: Any) -> None:
    """Test MODEL on the labelled cohort in TABLE, which it never saw.

    The cohort's classes stand for the model's, in order. By default they are the model's own, if
    the table has those.
    """
    from .workflows import load_for_model, validate_and_save

    cohort = _announced(load_for_model(model, _table_options(options)))
    click.echo(f"{validate_and_save(model, cohort, out, **options)}\nReport: {out / 'report.html'}")


@main.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("scans", nargs=-1, required=True, metavar="SCAN_FOLDER_OR_TABLE...")
@search_options
@frames_option
@prior_option("the model's")
@click.option("--age", type=click.FloatRange(0, 120), metavar="YEARS", help="Age at a single scan.")
@folder_option("Folder for index.html, predictions.tsv, and each scan's page and z-map.")
def predict(model: Path, scans: tuple[str, ...], out: Path, **options: Any) -> None:
    """Classify scans with MODEL, and compare each with its norms. For research use only.

    Give image files, DICOM series, folders or tables of them. A model that adjusts needs a table
    with those columns. If a scan cannot be read, the others are done and the exit status is 1.
    """
    from .predicting import predict_and_save
    from .predictions_folder import INDEX, UNREAD

    own, problems = {name: options.pop(name) for name in ("average_frames", "prior", "age")}, []
    for row in predict_and_save(model, scans, out, options, **own).itertuples():
        if row.flag.startswith(UNREAD):
            problems.append(f"{row.image}: {row.flag}")
            continue
        result = f"{row.predicted}; probability of {row.probability_of} {row.probability:.2f}"
        click.echo(f"{row.image}: {f'no label; {row.flag}' if row.flag else result}")
    click.echo(f"Table and pages: {out}\nIndex: {out / INDEX}")
    if problems:
        raise click.ClickException("\n".join(problems))


@main.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("table", type=click.Path(path_type=Path))
@search_options
@click.option("--label", metavar="COLUMN", help="Column of labels.")
@frames_option
@model_option
def add_site(model: Path, table: Path, out: Path, **options: Any) -> None:
    """Teach MODEL, which adjusts for site, the new sites in TABLE.

    Only scans of the model's healthiest class are used. If the table has no labels, all its scans
    are taken to be of that class.
    """
    from .workflows import add_sites_and_save

    click.echo(
        f"New sites: {', '.join(add_sites_and_save(model, table, out, **options))}.\nModel: {out}"
    )


def _load(options: dict[str, Any]) -> Cohort:
    from ..cohort import load_cohort

    return _announced(load_cohort(**_table_options(options)))


def _table_options(options: dict[str, Any]) -> dict[str, Any]:
    """Take the parameters of ``load_cohort`` out of a command's options, and return them."""
    if (pools := options.pop("pools")) and options["classes"]:
        raise click.UsageError("Give --class for each class, or --classes for two, and not both.")
    options["classes"] = pools or options["classes"]
    return {name: options.pop(name) for name in _TABLE_OPTIONS.split()}


def _announced(cohort: Cohort) -> Cohort:
    """Print a cohort's classes and the rows left out, before any long work begins."""
    from ..cohort.container import summarise

    click.echo(summarise(cohort))
    return cohort


def _run(cohort: Cohort, out: Path, **options: Any) -> None:
    from .workflows import study_and_save

    click.echo(f"{study_and_save(cohort, out, **options)}\nReport: {out / 'report.html'}")

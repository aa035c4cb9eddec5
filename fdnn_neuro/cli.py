"""The ``fdnn-neuro`` command. Heavy imports wait inside the commands, so ``--help`` is instant."""

import io
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from .imaging import Cohort

_TABLE_OPTIONS = "table images label classes columns tracer level visit pattern scans drop_changed"


class _Commands(click.Group):
    """Turns refusals and warnings into messages without a traceback."""

    def main(self, *args: Any, **options: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a name's letters
            sys.stdout.reconfigure(errors="backslashreplace")
        # On Windows click expands wildcards, even quoted ones, which would spoil --pattern.
        return super().main(*args, windows_expand_args=sys.argv[1:2] == ["predict"], **options)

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


def _options(*decorators: Callable) -> Callable:
    def apply(command: Callable) -> Callable:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _parse_columns(_: click.Context, __: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write it as ROLE=NAME, such as subject=PatientNo.")
    return dict(pair.split("=", 1) for pair in pairs)


def _folder_option(text: str, required: bool = True) -> Callable:
    kind = click.Path(file_okay=False, path_type=Path)
    return click.option("--out", type=kind, required=required, metavar="DIR", help=text)


_input_options = _options(
    click.argument("table", type=click.Path(path_type=Path)),
    click.option("--images", metavar="DIR", help="Folder of images.  [default: the table's]"),
    click.option("--label", metavar="COLUMN", help="Column of labels."),
    click.option("--classes", nargs=2, metavar="NEGATIVE POSITIVE", help="Labels to compare."),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=NAME",
        callback=_parse_columns,
        help="Column for subject, image, image_id, visit, date, tracer, age, sex or site.",
    ),
    click.option("--tracer", help="Keep this tracer, such as FDG."),
    click.option("--level", help="Keep the ADNI processing level that holds this text."),
    click.option("--visit", help="Keep this visit or session."),
    click.option("--pattern", help='Keep files that match this wildcard, such as "sw*".'),
    click.option(
        "--scans",
        type=click.Choice(["all", "first", "last"]),
        default="all",
        help="Which of each person's scans to keep.",
    ),
    click.option("--drop-changed", is_flag=True, help="Leave out people whose label changes."),
    click.option("--mask", default="mni", metavar="mni|all|FILE", help="Voxels to analyse."),
    click.option(
        "--reference",
        default="global",
        metavar="global|pons|none|FILE",
        help="Region whose mean divides each scan.",
    ),
    click.option("--smoothing-fwhm", type=float, metavar="MM", help="Gaussian smoothing."),
    click.option("--average-frames", is_flag=True, help="Average the frames of dynamic scans."),
)
_training_options = _options(
    click.option(
        "--device", type=click.Choice(["cpu", "cuda", "auto"]), default="cpu", help="For training."
    ),
    click.option(
        "--seed",
        "random_state",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        metavar="N",
        help="Random seed.",
    ),
)
_study_options = _options(
    click.option(
        "--view",
        "views",
        multiple=True,
        metavar="VIEW",
        help='z=-12, z=-50:-2, "z=*", volume or paper, in mm; repeatable.  '
        "[default: each axial slice, and the volume]",
    ),
    click.option(
        "--permutations",
        "n_permutations",
        type=click.IntRange(0),
        metavar="N",
        help="Test every view with N label shuffles.  [default: 99, on the volume alone]",
    ),
    click.option(
        "--cv",
        metavar="FOLDS|site",
        callback=lambda _, __, text: int(text) if text and text.isdigit() else text,
        help="Number of folds, or leave one site out.  [default: 5 folds, 3 times]",
    ),
    click.option(
        "--model",
        "models",
        multiple=True,
        metavar="NAME",
        help="Add qda, bayes, centroid, dlda, INDEX-RULE such as rho0-bf, or a class such as "
        "sklearn.svm.SVC; repeatable.",
    ),
    click.option(
        "--adjust",
        multiple=True,
        type=click.Choice(["age", "sex", "site"]),
        help="Regress this out of the images within each fold; repeatable.",
    ),
    click.option("--atlas", metavar="FILE", help="Label image, for a table of regions."),
    click.option(
        "--atlas-names",
        metavar="FILE",
        help="Table with index and name.  [default: a .csv or .tsv named like the atlas]",
    ),
    click.option("--memory-budget", type=float, metavar="GB", help="Beyond this, work from disk."),
    click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster."),
    _training_options,
    _folder_option("Folder for the report, tables and maps."),
)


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
@_study_options
def demo(**options: Any) -> None:
    """Run the study on a synthetic cohort of 79 AD and 45 EMCI scans."""
    from .datasets import make_pet_cohort

    _run(make_pet_cohort(progress=True), **options)


@main.command()
@_input_options
@_folder_option("Also write check.html there, with thumbnails.", required=False)
def check(out: Path | None, **options: Any) -> None:
    """Describe the cohort in TABLE and flag faulty scans, without training."""
    from .report.document import check_replaceable
    from .study.checks import check_cohort

    if out:
        check_replaceable(out / "check.html")
    result = check_cohort(_load(options), **options)
    click.echo(result)
    if out:
        result.generate_report().save_as_html(out / "check.html")
        click.echo(f"Report: {out / 'check.html'}")
    if result.problems:
        raise click.ClickException("\n".join(result.problems))


@main.command()
@_input_options
@_study_options
def study(**options: Any) -> None:
    """Cross-validate each view of the cohort in TABLE, and write the report."""
    cohort = _load(options)
    click.echo(f"{str(cohort).strip('<>')}. Positive class: {cohort.classes[1]}.")
    _run(cohort, **options)


@main.command()
@_input_options
@click.option("--view", metavar="VIEW", help="One slice or slab, in mm.  [default: the volume]")
@click.option(
    "--prior",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.5,
    metavar="SHARE",
    help="Share of the positive class among the people to be tested.",
)
@_training_options
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    metavar="MODEL",
    help="File for the model.",
)
def fit(out: Path, **options: Any) -> None:
    """Train a model on the whole cohort in TABLE, and save it."""
    from .decoder.workflows import fit_and_save

    cohort = _load(options)
    fit_and_save(cohort, out, **options)
    click.echo(f"{str(cohort).strip('<>')}.\nModel: {out}")


@main.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("images", nargs=-1, required=True, metavar="IMAGE...")
@_folder_option("Folder for predictions.tsv and a page for each scan.")
def predict(model: Path, images: tuple[str, ...], out: Path) -> None:
    """Classify each IMAGE with MODEL. For research use only."""
    from .decoder.workflows import predict_and_save

    for row in predict_and_save(model, images, out).itertuples():
        result = f"{row.predicted}; probability of {row.probability_of} {row.probability:.2f}"
        click.echo(f"{row.image}: {f'no label; {row.flag}' if row.flag else result}")
    click.echo(f"Table and pages: {out}")


def _load(options: dict[str, Any]) -> "Cohort":
    """Load the cohort, taking the options that concern the table out of ``options``."""
    from .imaging import load_cohort

    return load_cohort(**{name: options.pop(name) for name in _TABLE_OPTIONS.split()})


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    """Send joblib's work to a Dask scheduler, if there is an address."""
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise click.UsageError("--scheduler needs Dask. Install the extra named dask.") from None
    with Client(address), parallel_config(backend="dask"):
        yield


def _run(cohort: "Cohort", out: Path, views: tuple[str, ...], **settings: Any) -> None:
    from .study import run_study
    from .study.results import check_destination

    files = [settings.get(name) for name in ("mask", "reference", "atlas", "atlas_names")]
    check_destination(out, [cohort.source, *cohort.imgs, *files])
    if names := settings.pop("atlas_names"):
        if not settings["atlas"]:
            raise click.UsageError("--atlas-names needs --atlas.")
        settings["atlas"] = (settings["atlas"], names)
    cache = out / ".unfinished"  # lets the same command resume
    with _cluster(settings.pop("scheduler")):
        result = run_study(cohort, views or None, cache_dir=cache, **settings)
    click.echo("Writing the report", err=True)
    result.save(out)
    shutil.rmtree(cache, ignore_errors=True)
    click.echo(f"{result}\nReport: {out / 'report.html'}")

"""Options that several commands share. Their names in Python are those of the API's parameters."""

from collections.abc import Callable
from pathlib import Path

import click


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


def _parse_pools(
    _: click.Context, __: click.Parameter, texts: tuple[str, ...]
) -> dict[str, list[str]]:
    parts = (text.partition("=") for text in texts)
    pools = {name.strip(): labels.split(",") if labels else [name] for name, _, labels in parts}
    if len(pools) < len(texts) or "" in pools:
        raise click.BadParameter("give each class a name of its own.")
    return {name: [label.strip() for label in labels] for name, labels in pools.items()}


def folder_option(text: str, required: bool = True) -> Callable:
    """Return ``--out DIR`` with this help."""
    kind = click.Path(file_okay=False, path_type=Path)
    return click.option("--out", type=kind, required=required, metavar="DIR", help=text)


def cv_option(default: str) -> Callable:
    """Return ``--cv``, with these words for its default."""
    return click.option(
        "--cv",
        metavar="FOLDS|site",
        callback=lambda _, __, text: int(text) if text and text.isdecimal() else text,
        help=f"Number of folds, or leave one site out.  [default: {default}]",
    )


def prior_option(default: str) -> Callable:
    """Return ``--prior``, with these words for its default."""
    return click.option(
        "--prior",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        metavar="SHARE",
        help=f"Share of the positive class among the people to be tested.  [default: {default}]",
    )


frames_option = click.option(
    "--average-frames", is_flag=True, help="Average frames even if they are not known to be late."
)
template_option = click.option(
    "--template", metavar="FILE", help="Image in MNI space to register to.  [default: built in]"
)
search_options = _options(
    click.option("--images", metavar="DIR", help="Folder of images.  [default: the table's]"),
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
)
table_options = _options(
    click.argument("table", type=click.Path(path_type=Path)),
    search_options,
    click.option("--label", metavar="COLUMN", help="Column of labels."),
    click.option(
        "--classes",
        nargs=2,
        metavar="NEGATIVE POSITIVE",
        help="Labels to compare, healthier first.",
    ),
    click.option(
        "--class",
        "pools",
        multiple=True,
        metavar="NAME[=LABEL,LABEL]",
        callback=_parse_pools,
        help="A class, and the labels that it pools; repeat it, the healthiest first.",
    ),
    click.option(
        "--scans",
        type=click.Choice(["all", "first", "last"]),
        default="all",
        help="Which of each person's scans to keep.",
    ),
    click.option("--drop-changed", is_flag=True, help="Leave out people whose label changes."),
    click.option(
        "--max-gap",
        type=float,
        default=180,
        metavar="DAYS",
        help="Most days between a scan and its diagnosis.",
    ),
    click.option("--allow-mixed", is_flag=True, help="Accept differently processed scans."),
)
input_options = _options(
    table_options,
    click.option("--mask", default="mni", metavar="mni|all|FILE", help="Voxels to analyse."),
    click.option(
        "--reference",
        default="global",
        metavar="global|pons|cerebellum|none|FILE",
        help="Region whose mean divides each scan.",
    ),
    click.option("--smoothing-fwhm", type=float, metavar="MM", help="Gaussian smoothing."),
    click.option(
        "--register",
        type=click.Choice(["auto", "always", "never"]),
        default="auto",
        help="Bring scans to MNI space; auto does so for all if any lies elsewhere.",
    ),
    template_option,
    frames_option,
    click.option(
        "--equalise/--no-equalise", default=True, help="Blur scans to a common resolution."
    ),
    click.option(
        "--allow-confounded",
        is_flag=True,
        help="Go on although acquisition or site alone tells the classes apart.",
    ),
)
training_options = _options(
    click.option("--device", default="cpu", metavar="cpu|cuda|cuda:N|auto", help="For training."),
    click.option(
        "--seed",
        "random_state",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        metavar="N",
        help="Random seed.",
    ),
)
covariate_options = _options(
    click.option(
        "--covariate",
        "covariates",
        multiple=True,
        metavar="COLUMN",
        help="A column to combine with the scan, beside age, sex and site; repeatable.",
    ),
    click.option(
        "--adjust",
        multiple=True,
        metavar="COLUMN",
        help="Take site (by ComBat), age, sex or another column out of the images; repeatable.",
    ),
    click.option(
        "--adjust-on",
        type=click.Choice(["all", "healthiest"]),
        default="all",
        help="Classes in which the effects of columns other than site are estimated.",
    ),
)
model_option = click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    metavar="MODEL",
    help="File for the model.",
)
result_options = _options(
    click.option(
        "--prevalence",
        type=click.FloatRange(0, 1, min_open=True, max_open=True),
        metavar="SHARE",
        help="Give predictive values where the last class is this common.",
    ),
    click.option(
        "--atlas",
        metavar="NAME|FILE",
        help="A label image, none, or nilearn's, such as harvard_oxford.  [default: AAL3]",
    ),
    click.option(
        "--atlas-names",
        metavar="FILE",
        help="Table with index and name.  [default: a .csv or .tsv named like the atlas]",
    ),
)
study_options = _options(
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
    cv_option("5 folds, 3 times"),
    click.option(
        "--model",
        "models",
        multiple=True,
        metavar="NAME",
        help="Add qda, bayes, centroid, dlda, INDEX-RULE such as rho0-bf, or a class such as "
        "sklearn.svm.SVC; repeatable.",
    ),
    covariate_options,
    result_options,
    click.option(
        "--meta-roi", metavar="FILE", help="Your own region, in place of the usual FDG marker."
    ),
    click.option("--learning-curve", is_flag=True, help="Also train on fewer people."),
    click.option("--memory-budget", type=float, metavar="GB", help="Beyond this, work from disk."),
    click.option("--scheduler", metavar="ADDRESS", help="Train on this Dask cluster."),
    training_options,
    folder_option("Folder for the report, tables and maps."),
)

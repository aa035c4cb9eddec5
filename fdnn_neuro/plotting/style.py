"""Colours, names and settings that all figures share."""

from collections.abc import Iterable, Iterator
from itertools import cycle

import matplotlib as mpl
from matplotlib.figure import Figure

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = {
    "fdnn": "#0072B2",
    "linear": "#D55E00",
    "covariates": "#CC79A7",
    "acquisition": "#8c8c8c",
}
_SPARE_COLOURS = ("#009E73", "#E69F00", "#56B4E9", "#000000")
_NAMES = {
    "fdnn": "FDNN",
    "linear": "Linear (ridge)",
    "covariates": "Covariates only",
    "acquisition": "Acquisition only",
}
FDNN_COLOUR = _COLOURS["fdnn"]
GREY = "#6b7280"

styled = mpl.rc_context(
    {
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 10,
        "font.size": 9,
        "legend.frameon": False,
        "text.parse_math": False,  # a label with dollar signs is text
    }
)


def model_name(model: str) -> str:
    """Return what pages and legends call a model."""
    return _NAMES.get(model, model)


def model_colours(models: Iterable[str]) -> dict[str, str]:
    """Return the colour of each model that figures draw: ours, and the first four added."""
    names = list(dict.fromkeys(models))
    added = [name for name in names if name not in _COLOURS]
    colours = _COLOURS | dict(zip(added, _SPARE_COLOURS, strict=False))
    return {name: colours[name] for name in names if name in colours}


def class_colours() -> Iterator[str]:
    """Yield colours for classes or their pairs, beginning with FDNN's."""
    return cycle((FDNN_COLOUR, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"))


def prepare(figure: Figure | None, width: float, height: float, *, synthetic: bool) -> Figure:
    """Size a figure in inches, and stamp it if it shows a phantom."""
    if figure is None:
        from matplotlib import pyplot  # starts a window system, which a report does not need

        figure = pyplot.figure()
    elif not isinstance(figure, Figure):
        raise TypeError(
            f"figure must be a whole Figure, which the plot sizes and fills; got {figure!r}. "
            "To make panels, save each as SVG or PDF and arrange those."
        )
    figure.set_size_inches(width, height)
    if synthetic:
        figure.text(0.995, 0.005, "Synthetic data", ha="right", va="bottom", color=GREY, size=8)
    return figure


def margins(figure: Figure, left: float, right: float, bottom: float, top: float) -> dict:
    """Turn margins in inches into grid settings; automatic layout would draw everything twice."""
    width, height = figure.get_size_inches()
    return {
        "left": left / width,
        "right": 1 - right / width,
        "bottom": bottom / height,
        "top": 1 - top / height,
    }


def with_minus(text: str) -> str:
    """Spell a view's name or a position with a true minus sign."""
    return text.replace("-", "−")

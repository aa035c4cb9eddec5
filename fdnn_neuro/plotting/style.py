"""Colours, names and settings that all figures share."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import Any
from unicodedata import east_asian_width

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.font_manager import fontManager

type Canvas = Figure | SubFigure

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
_COLOURS = {
    "fdnn": "#0072B2",
    "linear": "#D55E00",
    "covariates": "#CC79A7",
    "acquisition": "#8c8c8c",
    "meta_roi": "#7a5c00",
}
_SPARE_COLOURS = ("#009E73", "#E69F00", "#56B4E9", "#000000")
_NAMES = {
    "fdnn": "FDNN",
    "linear": "Linear (ridge)",
    "covariates": "Covariates only",
    "acquisition": "Acquisition only",
    "meta_roi": "Meta-ROI",
    "regions": "Regional means",
    "fdnn+covariates": "FDNN + covariates",
}
FDNN_COLOUR = _COLOURS["fdnn"]
GREY = "#6b7280"
# Matplotlib's own font has no Chinese, Japanese or Korean. Any of these that is installed fills in.
_WIDER_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "PingFang SC",
    "Hiragino Sans",
    "Arial Unicode MS",
    "WenQuanYi Zen Hei",
)
_INSTALLED = set(fontManager.get_font_names())

styled = mpl.rc_context(
    {
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 10,
        "font.family": ["sans-serif", *(name for name in _WIDER_FONTS if name in _INSTALLED)],
        "font.size": 9,
        "legend.frameon": False,
        "text.parse_math": False,  # a label with dollar signs is text
    }
)


class PaperFigure(Figure):
    """A figure whose PDF and EPS files hold TrueType fonts, since journals refuse Type 3."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """Save the figure, as Matplotlib's own does."""
        with mpl.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            super().savefig(*arguments, **options)


def model_name(model: str) -> str:
    """Return what pages and legends call a model."""
    return _NAMES.get(model, model)


def model_colours(models: Iterable[str]) -> dict[str, str]:
    """Return the colour of each model that figures draw: the main ones, and four added ones."""
    names = list(dict.fromkeys(models))
    added = [name for name in names if name not in _NAMES]
    colours = _COLOURS | dict(zip(added, _SPARE_COLOURS, strict=False))
    return {name: colours[name] for name in names if name in colours}


def class_colours() -> Iterator[str]:
    """Yield colours for classes or their pairs, beginning with FDNN's."""
    return cycle((FDNN_COLOUR, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000"))


def prepare(
    figure: Canvas | None, axes: Axes | None, width: float, height: float, *, synthetic: bool
) -> Canvas:
    """Return where to draw, stamped if it shows a phantom. A whole figure is sized, in inches.

    A subfigure takes the place of any ``axes``.
    """
    if axes is not None:
        if (place := axes.get_subplotspec()) is None:
            raise ValueError("This plot has several panels, so its axes must be a subplot.")
        figure = axes.figure.add_subfigure(place)
        axes.remove()
    elif figure is None:
        from matplotlib import pyplot  # starts a window system, which a report does not need

        figure = pyplot.figure(FigureClass=PaperFigure)
    elif not isinstance(figure, Figure | SubFigure):
        raise TypeError(f"figure must be a Figure or a SubFigure, not {figure!r}. Give axes=.")
    if isinstance(figure, Figure):
        figure.set_size_inches(width, height)
    if synthetic:
        figure.text(0.995, 0.005, "Synthetic data", ha="right", va="bottom", color=GREY, size=8)
    return figure


def prepare_panel(
    figure: Canvas | None,
    axes: Axes | None,
    size: tuple[float, float],
    space: tuple[float, ...],
    *,
    synthetic: bool,
) -> Axes:
    """Return the axes for a plot of one panel: the user's, or new ones within these margins."""
    if axes is None:
        canvas = prepare(figure, None, *size, synthetic=synthetic)
        return canvas.subplots(gridspec_kw=margins(canvas, *space))
    if synthetic:
        axes.set_title("Synthetic data", loc="right", color=GREY, size=8)
    return axes


def whole(part: Axes | Canvas) -> Figure:
    """Return the figure that holds some axes or a subfigure."""
    figure = part.get_figure(root=True)
    assert isinstance(figure, Figure)
    return figure


def inches(figure: Canvas) -> np.ndarray:
    """Return the width and the height of a figure or a subfigure."""
    return np.divide(figure.bbox.size, figure.dpi)


def margins(figure: Canvas, left: float, right: float, bottom: float, top: float) -> dict:
    """Turn margins in inches into grid settings; automatic layout would draw everything twice."""
    width, height = np.maximum(inches(figure), [1.5 * (left + right), 1.5 * (bottom + top)])
    return {
        "left": left / width,
        "right": 1 - right / width,
        "bottom": bottom / height,
        "top": 1 - top / height,
    }


def wrap(text: object, width: int) -> str:
    """Break a name into lines that are as wide as this many Latin letters."""
    has_wide_letters = any(east_asian_width(letter) == "W" for letter in str(text))
    return textwrap.fill(str(text), width * 3 // 5 if has_wide_letters else width)


def n_lines(texts: Iterable[str]) -> int:
    """Return the lines of the longest of some wrapped texts."""
    return 1 + max(text.count("\n") for text in texts)


def with_minus(text: str) -> str:
    """Spell a view's name or a position with a true minus sign."""
    return text.replace("-", "−")

"""One slice's maps and ROC curves as a figure.

A sweep has sixty of these. Matplotlib would take longer to draw them than training takes, so they
are filled into an SVG template.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import Normalize

from ..imaging.cuts import encode
from ..imaging.geometry import Grid
from ..imaging.views import View
from ..plotting.accuracy import roc_curves
from ..plotting.slices import ENDS, Layer
from ..plotting.style import n_lines, wrap
from .rendering import address, render

_PANEL = 160  # pixels across each map


def draw_slice_figure(
    view: View,
    layers: Sequence[Layer],
    mask: np.ndarray,
    grid: Grid,
    predictions: pd.DataFrame,
    classes: Sequence[Any],
    synthetic: bool,
) -> dict[str, Any]:
    """Return the figure's address and its width on the page, as ``embed`` does."""
    across, up = (axis for axis in range(3) if axis != view.axis)
    inside = view.cut(mask)
    pictures = [
        _picture(np.where(inside, view.cut(layer.values), np.nan).T[::-1], layer)
        for layer in layers
    ]
    bars = []
    for _, sharing in groupby(enumerate(layers), lambda entry: entry[1].unit):
        (first, layer), *others = sharing
        ramp = _picture(np.linspace(*layer.limits, 64)[None], layer)
        bars.append({"layer": layer, "first": first, "count": 1 + len(others), "source": ramp})
    curves = [
        {
            "name": name,
            "colour": colour,
            "points": " ".join(map("{:.3f},{:.3f}".format, x, y, strict=True)),
        }
        for name, colour, x, y in roc_curves(predictions, classes)
    ]
    lengths, width = np.array(grid.shape) * grid.spacing, _PANEL * len(layers) + 340
    source = render(
        "slice.svg",
        width=width,
        above=13 * (n_lines(wrap(layer.title, 23) for layer in layers) - 1),
        n_legend_lines=sum(n_lines([wrap(curve["name"], 26)]) for curve in curves),
        panel=_PANEL,
        size=(_PANEL - 6) * lengths[[across, up]] / max(lengths[across], lengths[up] / 1.15),
        ends=ENDS[across],
        panels=list(zip(layers, pictures, strict=True)),
        bars=bars,
        curves=curves,
        synthetic=synthetic,
    )
    return {"source": address(source.encode(), "svg+xml"), "width": width}


def _picture(plane: np.ndarray, layer: Layer) -> str:
    colours = colormaps[layer.colours](Normalize(*layer.limits)(plane), bytes=True)
    return address(encode(colours, "png", compress_level=1), "png")

"""Put figures, volumes and text into a template."""

import base64
import io
import warnings
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from ..imaging.cuts import draw, encode
from ..imaging.geometry import Grid
from ..plotting.slices import Layer
from ..plotting.style import model_name, with_minus, wrap
from . import wording

_DPI = 300
_LEVELS = 65_534  # even, so that zero is one of them


def embed(plot: Callable[..., Figure], *arguments: Any, **options: Any) -> dict[str, Any]:
    """Draw a figure as SVG, and return it with an address and its width on the page.

    Its text stays text, which a browser can draw in any script and a journal can edit.
    """
    figure, buffer = plot(*arguments, **options, figure=Figure()), io.BytesIO()
    with warnings.catch_warnings(), rc_context({"svg.fonttype": "none", "svg.hashsalt": "fdnn"}):
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(buffer, format="svg", dpi=_DPI, metadata={"Date": None, "Creator": None})
    return {
        "source": address(buffer.getvalue(), "svg+xml"),
        "width": round(figure.get_figwidth() * 100),
        "panel": figure.axes[0].get_position().intervaly,
        "limits": figure.axes[0].get_ylim(),
    }


def embed_cuts(picture: np.ndarray, outline: np.ndarray) -> str:
    """Return an address that holds a scan's cuts under the outline."""
    return address(encode(draw(picture, outline), "webp", quality=75, method=0), "webp")


def address(content: bytes, kind: str) -> str:
    """Return an address that holds an image of some kind, such as "png"."""
    return f"data:image/{kind};base64,{_text(content)}"


def viewer_data(layers: Sequence[Layer], mask: np.ndarray, grid: Grid) -> dict[str, Any]:
    """Return what the page's viewer draws: the first layer, under any of the others.

    Every voxel of the mask is there, as a 16-bit integer that runs across the layer's limits.
    """
    packed = []
    for layer in layers:
        low, high = map(float, layer.limits)
        shares = (np.nan_to_num(layer.values[mask]) - low) / (high - low or 1)
        levels = (shares.clip(0, 1) * _LEVELS).round().astype("<u2")
        colours = colormaps[layer.colours](np.linspace(0, 1, 256), bytes=True)
        packed.append(
            {"title": layer.title, "unit": layer.unit, "low": low, "high": high}
            | {"voxels": _compressed(levels), "colours": _compressed(colours)}
        )
    place = {"origin": grid.affine[:3, 3].tolist(), "spacing": grid.spacing.tolist()}
    return place | {
        "shape": mask.shape,
        "mask": _compressed(mask),
        "levels": _LEVELS,
        "layers": packed,
    }


def _compressed(values: np.ndarray) -> str:
    return _text(zlib.compress(values.tobytes(), 1))


def render(template: str, **context: Any) -> str:
    """Fill a template; every value is escaped."""
    return _environment().get_template(template).render(context)


def _text(content: bytes) -> str:
    return base64.b64encode(content).decode()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "estimate": wording.estimate,
        "gain": wording.gain,
        "percent": wording.percent,
        "chance": wording.chance,
        "in_lines": lambda text, width: wrap(text, width).split("\n"),
        "describe_view": wording.describe_view,
        "describe_classifier": wording.describe_classifier,
        "in_words": wording.join,
        "model_name": model_name,
        "file_name": lambda path: Path(path).name,
        "number": lambda value, spec: "–" if pd.isna(value) else with_minus(format(value, spec)),
    }
    return environment

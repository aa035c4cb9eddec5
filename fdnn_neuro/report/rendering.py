"""Put figures, volumes and text into a template."""

import base64
import io
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from ..imaging.cuts import draw, encode
from ..imaging.geometry import Grid
from ..plotting.slices import Layer
from ..plotting.style import model_name, with_minus
from . import wording

_DPI = 110
_MOST_VIEWER_VOXELS = 600_000


def embed(plot: Callable[..., Figure], *arguments: Any, **options: Any) -> dict[str, Any]:
    """Draw a figure, and return it with an address and its width on the page."""
    figure, buffer = plot(*arguments, **options, figure=Figure()), io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI)
    return {
        "source": address(buffer.getvalue(), "png"),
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

    A voxel is one byte, with zero for outside the mask and 1 to 255 across the layer's limits.
    """
    step = int(np.ceil((mask.size / _MOST_VIEWER_VOXELS) ** (1 / 3)))
    thin = (slice(None, None, step),) * 3
    packed = []
    for layer in layers:
        low, high = map(float, layer.limits)
        levels = 1 + 254 * (np.nan_to_num(layer.values[thin]) - low) / (high - low or 1)
        colours = colormaps[layer.colours](np.arange(-1, 255) / 254, bytes=True)
        voxels = (levels.clip(1, 255).round() * mask[thin]).astype(np.uint8)
        packed.append(
            {"title": layer.title, "unit": layer.unit, "low": low, "high": high}
            | {"voxels": _text(voxels.tobytes()), "colours": _text(colours.tobytes())}
        )
    return {
        "shape": mask[thin].shape,
        "origin": grid.affine[:3, 3].tolist(),
        "spacing": (step * grid.spacing).tolist(),
        "layers": packed,
    }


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
        "describe_view": wording.describe_view,
        "in_words": wording.join,
        "model_name": model_name,
        "file_name": lambda path: Path(path).name,
        "number": lambda value, spec: "–" if pd.isna(value) else with_minus(format(value, spec)),
    }
    return environment

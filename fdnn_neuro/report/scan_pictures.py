"""The pictures on a scan's page: slices and surfaces, of uptake and of z-scores.

A page has some forty of them, so their pixels are coloured here and not drawn by Matplotlib.
"""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, LinearSegmentedColormap
from PIL import Image

from ..imaging.cortex import aspects
from ..imaging.cuts import encode
from ..imaging.space import Space
from ..imaging.views import View
from .rendering import address

_PIXELS = 220  # along the longer side of a slice
_STRIPES = np.array([[150, 110, 190], [235, 225, 245]])


class Scale(NamedTuple):
    """The colours that run from one value to another."""

    colours: Colormap
    low: float
    high: float

    def paint(self, values: np.ndarray) -> np.ndarray:
        """Return each value's red, green and blue."""
        return self.colours((values - self.low) / (self.high - self.low), bytes=True)[..., :3]

    def bar(self) -> dict[str, Any]:
        """Return the legend's picture, and the values at its ends."""
        ramp = self.paint(np.linspace(self.low, self.high, 240)[None])
        return {"source": address(encode(ramp, "png"), "png"), "low": self.low, "high": self.high}


# Scores within two deviations of the norm are left grey.
_Z_COLOURS = {
    -6: "#08124a",
    -4: "#1d5fd0",
    -2: "#7fd4f5",
    -1.99: "#e2e2e2",
    1.99: "#e2e2e2",
    2: "#fbd9a5",
    6: "#b3400a",
}
Z_SCALE = Scale(
    LinearSegmentedColormap.from_list(
        "z", [((z + 6) / 12, c) for z, c in _Z_COLOURS.items()], 1200
    ),
    -6,
    6,
)


def uptake_scale(values: np.ndarray, colours: str) -> Scale:
    """Return a scale from zero to just over nearly all of some values."""
    observed = values[np.isfinite(values)]
    low, high = np.percentile(observed, [0.5, 99.5]) if observed.size else (0, 1)
    low, high = (float(f"{1.05 * end:.2g}") for end in (min(low, 0), high))
    return Scale(colormaps[colours], low, high if high > low else low + 1)


def draw_slice(volume: np.ndarray, space: Space, view: View, scale: Scale) -> str:
    """Return the address of a slice's picture, which has the subject's left on the left."""
    grid, inside = space.grid, view.cut(space.mask)
    plane = view.cut(volume)
    normal = grid.shape.index(1) if view.axis is None else view.axis
    lengths = np.delete(grid.spacing * grid.shape, normal)
    if grid.in_mm:
        plane, inside, lengths = plane.T[::-1], inside.T[::-1], lengths[::-1]
    height, width = np.ceil(_PIXELS * lengths / lengths.max()).astype(int).tolist()

    def enlarge(values: np.ndarray) -> np.ndarray:
        image = Image.fromarray(np.ascontiguousarray(values, np.float32))
        return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))

    # Dividing by the weight keeps a gap, or the edge of the mask, from dimming its neighbours.
    is_seen = inside & np.isfinite(plane)
    weights, covered = enlarge(is_seen), enlarge(inside)
    values = enlarge(np.where(is_seen, plane, 0)) / np.where(weights > covered / 2, weights, np.nan)
    return _picture(covered > 0.5, values[covered > 0.5], scale)


def draw_surfaces(values: np.ndarray, scale: Scale) -> list[str]:
    """Return the address of a picture of each of the cortex's ``aspects``."""
    return [_picture(own.covered, own.weights @ values, scale, own.light) for own in aspects()]


def _picture(covered: np.ndarray, values: np.ndarray, scale: Scale, light: Any = 1) -> str:
    """Colour the covered pixels by their values, and stripe those that have none."""
    colours, is_missing = scale.paint(values), np.isnan(values)
    colours[is_missing] = _STRIPES[np.argwhere(covered)[is_missing].sum(axis=1) // 4 % 2]
    pixels = np.full((*covered.shape, 3), 255, np.uint8)
    pixels[covered] = colours * np.reshape(light, (-1, 1))
    return address(encode(pixels, "webp", quality=88, method=0), "webp")

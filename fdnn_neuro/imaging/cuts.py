"""Three cuts through a scan as one small picture, and the outline that is drawn over it."""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image
from scipy import ndimage

from .geometry import Grid
from .mni import HEAD_GRID, brain_fraction, compartments

# The outline has this many pixels for each of the picture's, so that its lines are thin.
_ZOOM = 2
_PIXELS = 96  # along the longest side of a cut
_MNI_CENTRE = (-8, -18, 8)
_GREYS = np.array([[60, 30, 75], *([level] * 3 for level in range(1, 256))], np.uint8)
_LINE_COLOURS = np.array([[255, 40, 20], [0, 150, 255]], np.uint8)


@dataclass(frozen=True, eq=False)
class Cuts:
    """A sagittal, a coronal and an axial cut side by side, with the subject's left on the left.

    Attributes
    ----------
    grid : Grid
        Aligned, in RAS order and in millimetres. A flat one has a single cut.
    mask : ndarray of bool, optional
        A mask on that grid to outline. By default the MNI brain and its white matter are outlined.
    """

    grid: Grid
    mask: np.ndarray | None = None

    def picture(self, values: np.ndarray) -> np.ndarray:
        """Return grey levels from 1 to 255, with 0 where ``values`` on the grid are missing."""
        shown = _look_up(values, *self._own_voxels)
        sizes = np.abs(shown[np.isfinite(shown) & (shown != 0)])
        top = np.sort(sizes)[int(0.99 * len(sizes))] if sizes.size else 1
        return np.nan_to_num(1 + 254 * (shown / top).clip(0, 1)).astype(np.uint8)

    def outline(self) -> np.ndarray:
        """Return 1 on the edge of the brain or mask, 2 on that of white matter, and 0 elsewhere."""
        if self.mask is None:
            layers = [(brain_fraction(), HEAD_GRID), (compartments().white, HEAD_GRID)]
        else:
            layers = [(self.mask.astype(np.float32), self.grid)]
        lines = np.zeros(np.multiply(self._positions.shape[1:], _ZOOM), np.uint8)
        for number, (values, grid) in enumerate(layers, start=1):
            plane = _look_up(values, *self._nearest_voxels(grid))
            inside = ndimage.zoom(plane, _ZOOM, order=1, mode="nearest", grid_mode=True) > 0.5
            lines[inside & ~ndimage.binary_erosion(inside, np.ones((3, 3)), border_value=1)] = (
                number
            )
        return lines

    @cached_property
    def _positions(self) -> np.ndarray:
        """Where each pixel lies, shape (3, height, width); NaN between the cuts."""
        low, high = self.grid.bounds
        centre = np.clip(_MNI_CENTRE, low, high)
        if self.mask is not None:
            centre = low + self.grid.spacing * np.median(np.argwhere(self.mask), axis=0)
        step = (high - low).max() / (_PIXELS - 1)
        axes = [
            np.arange(start, end + step / 2, step) for start, end in zip(low, high, strict=True)
        ]
        normals = [self.grid.shape.index(1)] if self.grid.is_flat else [0, 1, 2]
        planes = [[axis for axis in range(3) if axis != normal] for normal in normals]
        height, panels = max(len(axes[up]) for _, up in planes), []
        for across, up in planes:
            panel = np.full((3, height, len(axes[across]) + 2), np.nan)
            top = (height - len(axes[up])) // 2
            used = panel[:, top : top + len(axes[up]), 1:-1]
            used[:] = centre[:, None, None]
            used[across], used[up] = np.meshgrid(axes[across], axes[up][::-1])
            panels.append(panel)
        return np.concatenate(panels, axis=2)

    @cached_property
    def _own_voxels(self) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        return self._nearest_voxels(self.grid)

    def _nearest_voxels(self, grid: Grid) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        """Return which pixels lie on a grid, and the indices of their nearest voxels."""
        indices = np.round(
            (np.moveaxis(self._positions, 0, -1) - grid.affine[:3, 3]) / grid.spacing
        )
        is_inside = np.all((indices >= 0) & (indices < grid.shape), axis=-1)
        return is_inside, tuple(indices[is_inside].T.astype(int, order="C"))


def _look_up(
    values: np.ndarray, is_inside: np.ndarray, indices: tuple[np.ndarray, ...]
) -> np.ndarray:
    """Return each pixel's nearest voxel, or zero if it has none."""
    shown = np.zeros(is_inside.shape, np.float32)
    shown[is_inside] = values[indices]
    return shown


def draw(picture: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """Return RGB pixels: the picture in grey, violet where it is missing, under the outline."""
    enlarged = Image.fromarray(_GREYS[picture]).resize(
        outline.shape[::-1], Image.Resampling.BILINEAR
    )
    pixels = np.array(enlarged)
    pixels[outline > 0] = _LINE_COLOURS[outline[outline > 0] - 1]
    return pixels


def encode(pixels: np.ndarray, kind: str, **settings: int) -> bytes:
    """Return the content of a picture's file."""
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **settings)
    return buffer.getvalue()

"""Voxel grids, and the choice of one grid for a cohort."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import nibabel as nib
import numpy as np
from nibabel import affines, orientations
from numpy.typing import ArrayLike

FINEST_MM = 2.0
# Positions closer than this many voxels are one position, stored with different rounding.
TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Grid:
    """Three axes of voxels; a 2D image has one axis of length one.

    Attributes
    ----------
    shape : tuple of int
        Length of each axis.
    affine : ndarray of shape (4, 4)
        From voxel indices to positions.
    in_mm : bool
        False for a picture without geometry, which is taken to cover the unit square.
    """

    shape: tuple[int, ...]
    affine: np.ndarray
    in_mm: bool = True

    @classmethod
    def of_picture(cls, shape: Sequence[int]) -> Grid:
        """Return the grid of a 2D image without geometry."""
        size = 1 / np.array([*shape[:2], 1])
        return cls((*shape[:2], 1), affines.from_matvec(np.diag(size), size / 2), in_mm=False)

    @property
    def spacing(self) -> np.ndarray:
        """Voxel size on each axis: millimetres, or one pixel."""
        return affines.voxel_sizes(self.affine) if self.in_mm else np.ones(3)

    @property
    def is_flat(self) -> bool:
        """Whether this is the grid of a 2D image."""
        return 1 in self.shape

    @property
    def bounds(self) -> np.ndarray:
        """The lowest and the highest voxel centre on each world axis, shape (2, 3)."""
        corners = affines.apply_affine(
            self.affine, list(product(*((0, n - 1) for n in self.shape)))
        )
        return np.array([corners.min(axis=0), corners.max(axis=0)])

    @property
    def orientation(self) -> np.ndarray:
        """The world axis and the direction that lie nearest to each axis, as nibabel gives them."""
        return _orientation(np.asarray(self.affine, float).tobytes())

    def positions(self, axis: int) -> np.ndarray:
        """Return the coordinate of each slice along an axis of an aligned grid."""
        return self.affine[axis, 3] + self.affine[axis, axis] * np.arange(self.shape[axis])

    def to_ras(self) -> Grid:
        """Return the same voxels with their axes ordered right, anterior, superior."""
        turn = self.orientation
        shape = tuple(self.shape[axis] for axis in np.argsort(turn[:, 0]))
        return Grid(shape, self.affine @ orientations.inv_ornt_aff(turn, self.shape), self.in_mm)

    def to_image(self, values: np.ndarray, description: str = "") -> nib.Nifti1Image:
        """Return float32 ``values`` as an image with a fresh header."""
        values = np.asarray(values, dtype=np.float32)
        image = nib.Nifti1Image(values, self.affine if self.in_mm else None)
        image.header["descrip"] = description
        if self.in_mm:
            image.header.set_xyzt_units("mm")
        return image


@lru_cache(maxsize=256)  # most cohorts have one affine, and ask about it many times for each scan
def _orientation(affine: bytes) -> np.ndarray:
    return orientations.io_orientation(np.frombuffer(affine).reshape(4, 4))


def is_diagonal(affine: np.ndarray, shape: Sequence[int]) -> bool:
    """Whether ``affine`` keeps the axes apart, to within rounding across the whole grid."""
    scales = np.diag(affine)[:3]
    drift = np.abs(affine[:3, :3] - np.diag(scales)) @ shape
    return bool(np.all(drift <= TOLERANCE * np.abs(scales)))


def choose_grid(
    grids: Sequence[Grid], target_affine: ArrayLike | None, target_shape: Sequence[int] | None
) -> Grid:
    """Return the aligned RAS grid to which a cohort is brought.

    By default it is the most common grid, no finer than 2 mm. The order of ``grids``
    plays no part.
    """
    distinct = {(grid.shape, grid.affine.tobytes()): grid for grid in grids}
    counts: Counter[tuple] = Counter()
    for key, count in Counter((grid.shape, grid.affine.tobytes()) for grid in grids).items():
        working = _working_grid(distinct[key].to_ras())
        # Ties go to the coarser grid, then to the larger.
        exact = (working.spacing.prod().round(3), working.shape, *working.affine.round(4).flat)
        counts[exact] += count
    _, shape, *affine = max(counts, key=lambda key: (counts[key], key))
    grid = Grid(shape, np.reshape(affine, (4, 4))) if grids[0].in_mm else Grid.of_picture(shape)

    if target_shape is not None:
        target_shape = _check_shape(target_shape, grid)
    if target_affine is not None:
        return _stated_grid(grid, np.asarray(target_affine, dtype=float), target_shape)
    if target_shape is not None:  # the same field of view, cut into other voxels
        ratio = np.divide(grid.shape, target_shape)
        rescale = affines.from_matvec(np.diag(ratio), (ratio - 1) / 2)
        return Grid(target_shape, grid.affine @ rescale, grid.in_mm)
    return grid


def _working_grid(grid: Grid) -> Grid:
    if not grid.in_mm:
        return grid
    too_fine = (grid.spacing < FINEST_MM * (1 - TOLERANCE)) & (np.array(grid.shape) > 1)
    spacing = np.where(too_fine, FINEST_MM, grid.spacing)
    # A coarsened axis lands on even millimetres, whatever the file's origin.
    return _cover(grid, spacing, np.where(too_fine, 0, grid.affine[:3, 3]))


def _cover(grid: Grid, spacing: np.ndarray, anchor: np.ndarray) -> Grid:
    """Return the points ``anchor + k * spacing`` that lie within the bounds of ``grid``."""
    low, high = (grid.bounds - anchor) / spacing
    first, last = np.ceil(low - TOLERANCE), np.floor(high + TOLERANCE)
    shape = tuple(np.maximum(last - first + 1, 1).astype(int).tolist())
    return Grid(shape, affines.from_matvec(np.diag(spacing), anchor + first * spacing))


def _check_shape(wanted: Sequence[int], grid: Grid) -> tuple[int, ...]:
    shape = list(wanted)
    if grid.is_flat and len(shape) == 2:
        shape.insert(grid.shape.index(1), 1)
    if len(shape) != 3 or np.asarray(shape).dtype.kind not in "iu" or min(shape) < 1:
        raise ValueError(f"target_shape needs a positive integer for each axis, not {wanted!r}.")
    return tuple(shape)


def _stated_grid(grid: Grid, affine: np.ndarray, shape: tuple[int, ...] | None) -> Grid:
    if not grid.in_mm:
        raise ValueError("These images have no geometry, so give target_shape, not target_affine.")
    if affine.shape not in ([(4, 4)] if shape else [(3, 3), (4, 4)]):
        raise ValueError("target_affine must be 4×4, or 3×3 if there is no target_shape.")
    full = affine if affine.shape == (4, 4) else affines.from_matvec(affine, grid.affine[:3, 3])
    if np.isfinite(full).all() and np.linalg.matrix_rank(full) == 4:
        stated = Grid(shape or grid.shape, full).to_ras()
        if is_diagonal(stated.affine, stated.shape):
            return stated if shape else _cover(grid, stated.spacing, full[:3, 3])
    raise ValueError("target_affine must run along x, y and z, since views are slices on them.")

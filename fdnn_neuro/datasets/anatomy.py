"""The phantom's brain: FDG uptake from MNI tissue maps, and where the disease lowers it."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from nibabel import affines

from ..imaging.geometry import Grid, choose_grid
from ..imaging.mni import load_tissues
from ..registration.filters import FWHM_PER_SIGMA, filter_axes, gaussian_kernel

SPM8_GRID = Grid((79, 95, 68), affines.from_matvec(np.diag([-2.0, 2, 2]), [78, -112, -50]))
WHITE_MATTER_UPTAKE = 0.25  # of grey matter's

# Gaussian blobs in MNI space: centre and width in millimetres, and depth. Each is mirrored.
_DEFICITS = {
    "posterior cingulate and precuneus": ((4, -54, 32), (9, 13, 13), 1.0),
    "angular gyrus": ((46, -60, 34), (12, 14, 13), 0.9),
    "lateral temporal cortex": ((58, -44, -6), (10, 15, 11), 0.5),
}


@dataclass(frozen=True, eq=False)
class Anatomy:
    """The average brain on one grid.

    Attributes
    ----------
    grid : Grid
        SPM8's box, stored left-right flipped as SPM does.
    grey, white : ndarray
        Tissue fractions.
    deficit : ndarray
        Where grey matter loses uptake, from zero to one.
    side : ndarray
        From -1 in the left hemisphere to +1 in the right.
    """

    grid: Grid
    grey: np.ndarray
    white: np.ndarray
    deficit: np.ndarray
    side: np.ndarray


def blur(values: np.ndarray, grid: Grid, fwhm: float) -> np.ndarray:
    """Apply a scanner's point spread, ``fwhm`` millimetres wide."""
    return filter_axes(values, _kernels(grid, fwhm))


def smooth_noise(rng: np.random.Generator, grid: Grid, fwhm: float) -> np.ndarray:
    """Draw a Gaussian field of unit variance that is smooth over ``fwhm`` millimetres."""
    step = max(1, int(fwhm / 2 / grid.spacing[0]))  # finer draws would be blurred away
    kernels = [kernel[:, ::step] for kernel in _kernels(grid, fwhm)]
    kernels = [kernel / np.linalg.norm(kernel, axis=1, keepdims=True) for kernel in kernels]
    return filter_axes(rng.standard_normal([k.shape[1] for k in kernels], np.float32), kernels)


def _kernels(grid: Grid, fwhm: float) -> list[np.ndarray]:
    sigma = fwhm / FWHM_PER_SIGMA / grid.spacing[0]
    return [gaussian_kernel(length, sigma) for length in grid.shape]


@cache
def load_anatomy(voxel_size: float) -> Anatomy:
    """Bring nilearn's bundled tissue maps to SPM8's box, and draw the deficit on them."""
    ras = choose_grid([SPM8_GRID], voxel_size * np.eye(3), None)
    grey, white = load_tissues(ras)
    flip = affines.from_matvec(np.diag([-1, 1, 1]), [ras.shape[0] - 1, 0, 0])
    grid = Grid(ras.shape, ras.affine @ flip)

    x, y, z = np.ix_(*(grid.positions(axis).astype(np.float32) for axis in range(3)))
    deficit = np.zeros(grid.shape, np.float32)
    for centre, widths, depth in _DEFICITS.values():
        offsets = zip((np.abs(x), y, z), centre, widths, strict=True)
        blob = depth * np.exp(-sum(((at - mid) / width) ** 2 for at, mid, width in offsets) / 2)
        np.maximum(deficit, blob, out=deficit)
    return Anatomy(grid, grey[::-1].copy(), white[::-1].copy(), deficit, np.tanh(x / 10))

"""The grid, mask and reference region that a cohort's scans share."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from statistics import median_low

import numpy as np
from numpy.typing import ArrayLike

from .geometry import Grid, choose_grid
from .masks import keyword_of, make_mask, make_reference
from .problems import refuse
from .scans import MAX_VOXELS, ImageLike, Scan


@dataclass(frozen=True, eq=False)
class Space:
    """Where and how a cohort is analysed. It comes from settings and headers, never from values.

    Attributes
    ----------
    grid : Grid
        Aligned, in RAS order.
    mask : ndarray of bool
        Voxels to analyse.
    reference : ndarray of bool or None
        Voxels whose mean divides each scan.
    smoothing_fwhm : float
        Zero for no smoothing.
    is_mni : bool
        Whether the mask assumes that scans are in MNI space.
    aspect : float
        Rows per column of the usual image, which a picture without geometry must match.
    """

    grid: Grid
    mask: np.ndarray
    reference: np.ndarray | None
    smoothing_fwhm: float
    is_mni: bool
    aspect: float

    @property
    def support(self) -> np.ndarray:
        """Voxels that are read: the mask and the reference region."""
        return self.mask if self.reference is None else self.mask | self.reference

    def check_compatible(self, scans: Sequence[Scan]) -> None:
        """Refuse scans of another kind, and pictures that cannot show this field of view."""
        _check_kind(scans, _kind(self.grid))
        refuse(
            [
                f"{scan.name}: has other proportions than the cohort's images, and no geometry to "
                "place it by. Crop or turn it to match."
                for scan in scans
                if not scan.grid.in_mm and abs(np.log(_aspect(scan.grid) / self.aspect)) > 0.05
            ]
        )


def make_space(
    scans: Sequence[Scan],
    mask: ImageLike | None = "mni",
    reference: ImageLike | None = "global",
    smoothing_fwhm: float | None = None,
    target_affine: ArrayLike | None = None,
    target_shape: Sequence[int] | None = None,
) -> Space:
    """Choose the grid for ``scans`` and put the mask and reference on it; see ``PETMasker``."""
    fwhm = smoothing_fwhm or 0
    if not 0 <= fwhm <= 100:
        raise ValueError(f"smoothing_fwhm must lie between 0 and 100, not {fwhm}.")
    kinds = [_kind(scan.grid) for scan in scans]
    usual = max(sorted(set(kinds)), key=kinds.count)
    _check_kind(scans, usual)
    grid = choose_grid([scan.grid for scan in scans], target_affine, target_shape)
    if prod(grid.shape) > MAX_VOXELS:
        raise ValueError(f"A grid of {grid.shape} is over the limit of {MAX_VOXELS:,} voxels.")
    voxels = make_mask(mask, grid)
    if not voxels.any():
        raise ValueError(
            "The images lie outside the MNI brain mask. Normalise them to MNI space, or give "
            "your own mask, or mask 'all'."
        )
    is_mni = keyword_of(mask, "mask") == "mni" and grid.in_mm
    aspect = median_low(_aspect(scan.grid) for scan in scans)
    return Space(grid, voxels, make_reference(reference, voxels, grid), fwhm, is_mni, aspect)


def _kind(grid: Grid) -> str:
    if grid.in_mm:
        return "a 2D image in millimetres" if grid.is_flat else "a volume"
    return "a 2D image without geometry"


def _check_kind(scans: Sequence[Scan], usual: str) -> None:
    refuse(
        [
            f"{scan.name}: is {_kind(scan.grid)} where {usual} is expected. Do not mix the two."
            for scan in scans
            if _kind(scan.grid) != usual
        ]
    )


def _aspect(grid: Grid) -> float:
    return grid.shape[0] / grid.shape[1]

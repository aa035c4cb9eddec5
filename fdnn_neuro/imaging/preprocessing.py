"""Bring each scan, on its own, to the cohort's grid, mask and intensity scale."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from statistics import median_low
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from .geometry import Grid, choose_grid
from .masks import keyword_of, make_mask, make_reference
from .memory import Store
from .padding import find_padding
from .problems import attempt, refuse, settle
from .progress import track
from .resampling import resample, smooth
from .scans import MAX_VOXELS, ImageLike, Scan

# The field of view of MNI templates and of the boxes cut from them, in millimetres.
_MNI_CENTRE = np.array([0, -17])
_MNI_EXTENTS = np.array([[130, 160], [205, 245]])
_MNI_Z = (-82, 120)
# In any other field of view, a scan's bright voxels must have this Dice overlap with the mask.
_LEAST_OVERLAP = 0.85
_NOT_MNI = (
    "does not look normalised to MNI space: its field of view is no template's, and its brain "
    "does not fit the MNI mask. Resampling is not registration, so normalise it first (SPM, "
    "ANTs, Clinica), or give a mask in its own space."
)
# A reference mean must be this share of the region's mean absolute value, which rules out
# z-scores and contrasts.
_CLEARLY_POSITIVE = 0.5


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


class Reading(NamedTuple):
    """A cohort in memory.

    Attributes
    ----------
    volumes : float32 ndarray of shape (n, x, y, z)
        Zero outside ``space.support``, and NaN where a scan lacks a voxel inside it.
    references : ndarray of shape (n,)
        The value by which each scan was divided.
    misplaced : dict
        A message for each row that is not in MNI space. Only a cohort check may go on with these.
    """

    volumes: np.ndarray
    references: np.ndarray
    misplaced: dict[int, str]


def read_volumes(
    scans: Sequence[Scan],
    space: Space,
    n_jobs: int | None = -1,
    progress: bool = False,
    store: Store | None = None,
) -> Reading:
    """Read scans in parallel, and refuse all that cannot be used."""
    _check_kind(scans, _kind(space.grid))
    _check_proportions(scans, space.aspect)
    store, shape = store or Store(), (len(scans), *space.grid.shape)
    store.check_room(shape)
    volumes = store.zeros(shape)
    support = space.support
    with threadpool_limits(1, "blas"):
        outcomes = Parallel(n_jobs, backend="threading", return_as="generator")(
            delayed(attempt)(_preprocess, scan, space, support, out)
            for scan, out in zip(scans, volumes, strict=True)
        )
        references, fits = zip(
            *settle(track(outcomes, "Reading scans", len(scans), progress)), strict=True
        )
    misplaced = {row: f"{scans[row].name}: {_NOT_MNI}" for row, fit in enumerate(fits) if not fit}
    return Reading(volumes, np.array(references), misplaced)


def _preprocess(
    scan: Scan, space: Space, support: np.ndarray, out: np.ndarray
) -> tuple[float, bool]:
    """Fill ``out``, and return the reference value and whether the scan fits the mask's space."""
    values = scan.read()
    lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if np.isinf([lowest, highest]).any():
        values = np.where(np.isinf(values), np.nan, values)
    if not lowest < highest:
        raise ValueError(f"{scan.name}: is empty or constant. Export it again, or leave it out.")
    if _zero_is_missing(values, space):
        values = np.where(find_padding(values), np.nan, values)

    values = resample(values, scan.grid, space.grid)
    fits = not space.is_mni or _has_mni_box(scan.grid) or _overlaps(values, space.mask)
    if space.smoothing_fwhm:
        values = smooth(values, space.smoothing_fwhm, space.grid.spacing)
    np.copyto(out, values, where=support)
    if np.count_nonzero(np.isnan(out)) == np.count_nonzero(support):
        raise ValueError(f"{scan.name}: has no data inside the mask. Check that it is normalised.")
    if space.reference is None:
        return 1.0, fits
    divisor = reference_mean(out[space.reference])
    if np.isnan(divisor):
        raise ValueError(
            f"{scan.name}: its reference region is empty or not clearly positive, so it cannot "
            "scale the scan. Choose another reference, or 'none' for images that are not uptake."
        )
    out /= np.float32(divisor)
    return divisor, fits


def reference_mean(region: np.ndarray) -> float:
    """Return the mean of the observed values, or NaN unless it is clearly positive."""
    observed = region[~np.isnan(region)]
    total = observed.sum(dtype=float)
    is_clear = total > _CLEARLY_POSITIVE * np.abs(observed).sum(dtype=float)
    return float(total / len(observed)) if is_clear else np.nan


def _zero_is_missing(values: np.ndarray, space: Space) -> bool:
    """Whether outer zeros are padding: no brain has zero uptake, but most of a lesion map is."""
    if space.mask.all() or values.all():
        return False
    return space.reference is not None or int(np.count_nonzero(values)) > 0.1 * values.size


def _has_mni_box(grid: Grid) -> bool:
    low, high = grid.bounds[:, :2]
    lowest, highest = grid.bounds[:, 2]
    extents = high - low
    is_usual = (_MNI_EXTENTS[0] <= extents) & (extents <= _MNI_EXTENTS[1])
    is_usual &= np.abs((low + high) / 2 - _MNI_CENTRE) <= 12
    return bool(np.all(is_usual | (extents == 0)) and _MNI_Z[0] <= lowest <= highest <= _MNI_Z[1])


def _overlaps(values: np.ndarray, mask: np.ndarray) -> bool:
    values = np.nan_to_num(values)
    bright = values > values[mask].mean() / 2
    return bool(2 * np.sum(bright & mask) >= _LEAST_OVERLAP * (bright.sum() + mask.sum()))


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


def _check_proportions(scans: Sequence[Scan], aspect: float) -> None:
    """Refuse pictures that cannot all show the same field of view."""
    refuse(
        [
            f"{scan.name}: has other proportions than the cohort's images, and no geometry to "
            "place it by. Crop or turn it to match."
            for scan in scans
            if not scan.grid.in_mm and abs(np.log(_aspect(scan.grid) / aspect)) > 0.05
        ]
    )

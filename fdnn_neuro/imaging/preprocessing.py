"""Bring each scan, on its own, to the cohort's grid, mask and intensity scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from .memory import Allocator
from .mni import NOT_MNI, looks_normalised
from .padding import find_padding
from .problems import attempt, settle
from .progress import progress_bar
from .resampling import resample, smooth
from .scans import Scan
from .space import Space

# A reference mean must be this share of the region's mean absolute value, which rules out
# z-scores and contrasts.
_CLEARLY_POSITIVE = 0.5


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
    allocator: Allocator | None = None,
) -> Reading:
    """Read scans in parallel, and refuse all that cannot be used."""
    space.check_compatible(scans)
    allocator, shape = allocator or Allocator(), (len(scans), *space.grid.shape)
    allocator.check_room(shape)
    volumes = allocator.zeros(shape)
    support = space.support
    with threadpool_limits(1, "blas"):
        outcomes = Parallel(n_jobs, backend="threading", return_as="generator")(
            delayed(attempt)(_preprocess, scan, space, support, out)
            for scan, out in zip(scans, volumes, strict=True)
        )
        results = settle(progress_bar(outcomes, "Reading scans", len(scans), progress))
    references, fits = zip(*results, strict=True)
    misplaced = {row: f"{scans[row].name}: {NOT_MNI}" for row, fit in enumerate(fits) if not fit}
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
    fits = not space.is_mni or looks_normalised(scan.grid, values, space.mask)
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

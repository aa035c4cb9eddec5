"""Fill the voxels that a scan lacks, so that a gap cannot stand in for its class."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from .preprocessing import reference_mean
from .space import Space
from .views import View

# A voxel is withheld when the classes differ by more than this in the share of scans that
# lack it, and at least this many scans do.
_UNEVEN_SHARE = 0.1
_FEWEST_LACKING = 3
# A gap deeper in the mask than this rim is a cut, and no ragged edge. Its trace may reach as far
# as smoothing that was done before we saw the scan.
_RIM_MM = 4
_EARLIER_SMOOTHING_MM = 20


@dataclass(frozen=True, eq=False)
class Repair:
    """What one training set says about gaps.

    Attributes
    ----------
    withheld : ndarray of bool
        Voxels whose absence goes with the class. No scan's reference mean includes them.
    unused : ndarray of bool
        Voxels set to zero in every scan: those withheld, and any reference outside the mask.
    fill : float32 ndarray
        The training mean of each voxel, which stands in where a scan lacks it.
    """

    withheld: np.ndarray
    unused: np.ndarray
    fill: np.ndarray

    def apply(self, part: np.ndarray, scales: np.ndarray, view: View) -> np.ndarray:
        """Complete ``part``, an ``(n, *grid)`` cut of ``view``, in place, and return it."""
        fill, unused = view.cut(self.fill), view.cut(self.unused)
        for image, scale in zip(part, scales, strict=True):
            image *= scale
            np.copyto(image, fill, where=np.isnan(image))
            image[unused] = 0
        return part


def find_gaps(volumes: np.ndarray) -> dict[int, np.ndarray]:
    """Return the flat indices of the missing voxels of each scan that has any."""
    missing = (np.flatnonzero(np.isnan(volume)) for volume in volumes)
    return {row: voxels for row, voxels in enumerate(missing) if len(voxels)}


def uneven_gaps(
    gaps: dict[int, np.ndarray], rows: np.ndarray, labels: np.ndarray, space: Space
) -> np.ndarray:
    """Return the voxels that one class of ``rows`` lacks more often than another."""
    if not gaps:
        return np.zeros_like(space.mask)
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    lacking = np.zeros((len(sizes), space.mask.size), np.float32)
    for row, code in zip(rows, codes, strict=True):
        if row in gaps:
            lacking[code, gaps[row]] += 1
    uneven = np.ptp(lacking / sizes[:, None], axis=0) > _UNEVEN_SHARE
    uneven &= lacking.sum(axis=0) >= _FEWEST_LACKING
    uneven = uneven.reshape(space.grid.shape)

    def widen(voxels: np.ndarray, distance: float) -> np.ndarray:
        reach = np.ceil(distance / space.grid.spacing).astype(int).clip(1)
        return ndimage.maximum_filter(voxels, 2 * reach + 1)

    # Interpolation and smoothing carry a trace of a gap into its neighbours.
    withheld = widen(uneven, space.smoothing_fwhm + space.grid.spacing.min())
    deep = uneven & ~widen(~space.mask, _RIM_MM)
    if space.grid.in_mm and deep.any():
        cut = uneven & widen(deep, _EARLIER_SMOOTHING_MM)
        withheld |= widen(cut, space.smoothing_fwhm + _EARLIER_SMOOTHING_MM)
    return withheld & space.support


def rescaling(volumes: np.ndarray, withheld: np.ndarray, space: Space) -> np.ndarray:
    """Return the factors that take withheld voxels out of each scan's reference mean."""
    if space.reference is None or not np.any(space.reference & withheld):
        return np.ones(len(volumes), np.float32)
    region = space.reference & ~withheld
    means = np.array([reference_mean(volume[region]) for volume in volumes], np.float32)
    if np.isnan(means).any():
        raise ValueError(
            "The reference region is cut off more often in one class, and too little of it is "
            "left to scale every scan alike. Choose another reference, or leave those scans out."
        )
    return 1 / means


def fit_repair(
    volumes: np.ndarray,
    gaps: dict[int, np.ndarray],
    rows: np.ndarray,
    labels: np.ndarray,
    space: Space,
) -> tuple[Repair, np.ndarray]:
    """Learn from ``rows``, whose classes are ``labels``; also return every scan's rescaling."""
    withheld = uneven_gaps(gaps, rows, labels, space)
    scales = rescaling(volumes, withheld, space)
    total, count = np.zeros(space.mask.size), np.full(space.mask.size, len(rows))
    for row in rows:
        values = volumes[row].ravel() * scales[row]
        if row in gaps:
            values[gaps[row]] = 0
            count[gaps[row]] -= 1
        total += values
    fill = (total / count.clip(1)).astype(np.float32).reshape(space.grid.shape)
    return Repair(withheld, withheld | (space.support & ~space.mask), fill), scales


def complete_in_place(volumes: np.ndarray, labels: np.ndarray, space: Space) -> Repair:
    """Repair a whole set of scans by what they themselves say, and return that."""
    rows = np.arange(len(volumes))
    repair, scales = fit_repair(volumes, find_gaps(volumes), rows, labels, space)
    whole = View("volume")
    repair.apply(whole.cut(volumes), scales, whole)
    return repair

"""Bring each scan, on its own, to the cohort's grid, mask and intensity scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..cores import in_threads
from .alignment import align
from .faults import Alignment, describe_faults
from .memory import Allocator
from .problems import attempt, settle
from .progress import progress_bar
from .resampling import smooth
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
    alignments : list of Alignment
        How each scan lies. Only a cohort check may go on with one that has a fault.
    space : Space
        Where they were read to.
    """

    volumes: np.ndarray
    references: np.ndarray
    alignments: list[Alignment]
    space: Space

    def faults(self, scans: Sequence[Scan], tolerated: str | None = None) -> list[str]:
        """Return a problem for each way in which some of ``scans`` do not lie as they should."""
        judged = [Alignment() if own.fault == tolerated else own for own in self.alignments]
        return describe_faults([scan.name for scan in scans], judged, self.space.cuts)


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
    support, _ = space.support, space.target  # the target is built here, and not by every thread

    def read(row: int) -> tuple[float, Alignment] | ValueError:
        return attempt(_preprocess, scans[row], space, support, volumes[row])

    title = "Registering" if space.register == "always" else "Reading scans"
    outcomes = in_threads(read, range(len(scans)), n_jobs)
    results = settle(progress_bar(outcomes, title, len(scans), progress))
    references, alignments = zip(*results, strict=True)
    return Reading(volumes, np.array(references), list(alignments), space)


def _preprocess(
    scan: Scan, space: Space, support: np.ndarray, out: np.ndarray
) -> tuple[float, Alignment]:
    """Fill ``out``, and return the reference value and how the scan lies."""
    values, alignment = align(scan, space)
    if space.smoothing_fwhm:
        values = smooth(values, space.smoothing_fwhm, space.grid.spacing)
    np.copyto(out, values, where=support)
    divisor = 1.0 if space.reference is None else reference_mean(out[space.reference])
    if alignment.fault and np.isnan(divisor):  # its fault is the cause, and is reported later
        return divisor, alignment
    if not alignment.fault and np.count_nonzero(np.isnan(out)) == np.count_nonzero(support):
        raise ValueError(
            f"{scan.name}: has no data inside the mask. Check that they share a space."
        )
    if np.isnan(divisor):
        raise ValueError(
            f"{scan.name}: its reference region is empty or not clearly positive, so it cannot "
            "scale the scan. Choose another reference, or 'none' for images that are not uptake."
        )
    if space.reference is not None:
        out /= np.float32(divisor)
    return divisor, alignment


def reference_mean(region: np.ndarray) -> float:
    """Return the mean of the observed values, or NaN unless it is clearly positive."""
    observed = region[~np.isnan(region)]
    total = observed.sum(dtype=float)
    is_clear = total > _CLEARLY_POSITIVE * np.abs(observed).sum(dtype=float)
    return float(total / len(observed)) if is_clear else np.nan

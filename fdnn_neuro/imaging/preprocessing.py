"""Bring one scan to the cohort's grid, resolution, mask and intensity scale."""

import numpy as np

from ..registration import Volume
from .alignment import align
from .faults import Alignment
from .padding import is_uptake
from .resampling import smooth
from .scans import Scan
from .sharpness import Sharpness, blur
from .space import Space

# A reference mean must be this share of the region's mean absolute value, which rules out
# z-scores and contrasts.
_CLEARLY_POSITIVE = 0.5


def preprocess(
    scan: Scan, space: Space, support: np.ndarray, out: np.ndarray
) -> tuple[float, Alignment, Sharpness]:
    """Fill ``out`` within ``support``.

    Return the reference value, how the scan lies, and how sharp it was before any smoothing here.
    """
    values, alignment = align(scan, space)
    is_measurable = not alignment.fault and is_uptake(Volume(values, space.grid.affine))
    sharpness = space.gauge.measure(values) if is_measurable else Sharpness()
    if width := float(space.equalising.widths(sharpness.resolution)):
        values = blur(values, width, space.grid.spacing)
    if space.smoothing_fwhm:
        values = smooth(values, space.smoothing_fwhm, space.grid.spacing)
    np.copyto(out, values, where=support)
    divisor = 1.0 if space.reference is None else reference_mean(out[space.reference])
    if alignment.fault and np.isnan(divisor):  # its fault is the cause, and is reported later
        return divisor, alignment, sharpness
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
    return divisor, alignment, sharpness


def reference_mean(region: np.ndarray) -> float:
    """Return the mean of the observed values, or NaN unless it is clearly positive."""
    missing = np.isnan(region)
    observed = region[~missing] if missing.any() else region
    total, negative = observed.sum(dtype=float), observed[observed < 0].sum(dtype=float)
    is_clear = total > _CLEARLY_POSITIVE * (total - 2 * negative)
    return float(total / len(observed)) if is_clear else np.nan

"""Tell a scan that has been normalised to MNI space from one that has not."""

import numpy as np

from .geometry import Grid

# The field of view of MNI templates and of the boxes cut from them, in millimetres.
_MNI_CENTRE = np.array([0, -17])
_MNI_EXTENTS = np.array([[130, 160], [205, 245]])
_MNI_Z = (-82, 120)
# In any other field of view, a scan's bright voxels must have this Dice overlap with the mask.
_LEAST_OVERLAP = 0.85
NOT_MNI = (
    "does not look normalised to MNI space: its field of view is no template's, and its brain "
    "does not fit the MNI mask. Resampling is not registration, so normalise it first (SPM, "
    "ANTs, Clinica), or give a mask in its own space."
)


def looks_normalised(original: Grid, values: np.ndarray, mask: np.ndarray) -> bool:
    """Whether a scan came in a template's box, or its resampled ``values`` fit the MNI mask."""
    return _has_mni_box(original) or _overlaps(values, mask)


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

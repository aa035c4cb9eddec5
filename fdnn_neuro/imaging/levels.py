"""Tell an image of labels from one of probabilities, by its voxels."""

import numpy as np
from scipy import ndimage

from .scans import Scan

_ROUNDING = 0.01
_FEWEST_GRADES = 8


def read_levels(scan: Scan) -> tuple[np.ndarray, bool]:
    """Return a mask's or an atlas's values, and whether they are whole numbers.

    Labels that were saved as scaled integers come back up to half a step off, and are restored.
    """
    values = np.nan_to_num(scan.read(), posinf=0, neginf=0)
    slope = abs(float(getattr(getattr(scan.source, "dataobj", None), "slope", 1)))
    is_scaled = slope < 1 and scan.source.get_data_dtype().kind in "iu"
    whole = values.round()
    if whole.any() and np.abs(values - whole).max() <= _ROUNDING + is_scaled * slope / 2:
        return whole, True
    return values, False


def are_grades(values: np.ndarray, name: str) -> bool:
    """Whether whole numbers are probabilities, as from 0 to 100, and not the labels of regions.

    A label stays the same from one voxel to the next. A probability changes, and fades at the edge.
    """
    inside, top = values > 0, values.max()
    n_levels = len(np.unique(values[inside]))
    between = np.where(inside & (values < top), values, np.nan)
    steps = (np.diff(between, axis=axis) for axis in range(3))
    changes_often = any(np.sum(np.abs(step) > 0) > np.sum(step == 0) for step in steps)
    edge = values[inside & ~ndimage.binary_erosion(inside, border_value=1)]
    fades = not len(edge) or np.median(edge) < np.median(values[inside]) / 2
    if n_levels >= _FEWEST_GRADES and changes_often and (fades or top in (100, 255)):
        return True
    if top != 100 or not 1 < n_levels < 50:  # an atlas of 100 regions uses most of its numbers
        return False
    if len(edge) and edge.max() < top / 2:
        return True
    raise ValueError(
        f"{name}: its values up to 100 could be per cent or the labels of regions. Save the voxels "
        "that you want as ones, as with nilearn.image.binarize_img."
    )

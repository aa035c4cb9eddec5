"""Brain masks and reference regions, brought to a cohort's grid."""

from typing import Any

import numpy as np

from .geometry import Grid
from .levels import are_grades, read_levels
from .mni import load_brain_mask
from .regions import PONS, cerebellum, ellipsoid
from .resampling import resample_nearest
from .scans import ImageLike, open_scan

# The last of each is what None means.
_KEYWORDS = {"mask": ("mni", "all"), "reference": ("global", "pons", "cerebellum", "none")}


def keyword_of(choice: object, role: str) -> str | None:
    """Return a "mask" or "reference" setting as its keyword, or None if it is an image."""
    if choice is None:
        return _KEYWORDS[role][-1]
    return choice.lower() if isinstance(choice, str) and choice.lower() in _KEYWORDS[role] else None


def make_mask(mask: ImageLike | None, grid: Grid) -> np.ndarray:
    """Return the voxels of ``grid`` to analyse: "mni", "all" or None, or those of an image."""
    keyword = keyword_of(mask, "mask")
    if keyword == "all" or (keyword == "mni" and not grid.in_mm):
        return np.ones(grid.shape, dtype=bool)
    if keyword == "mni":
        return resample_nearest(*load_brain_mask(), grid).astype(bool)
    return load_region(mask, grid, "mask")


def make_reference(reference: ImageLike | None, mask: np.ndarray, grid: Grid) -> np.ndarray | None:
    """Return the voxels whose mean divides a scan: those of a keyword, or an image's."""
    keyword = keyword_of(reference, "reference")
    if keyword == "none":
        return None
    if keyword == "global":
        return mask
    if keyword is None:
        return load_region(reference, grid, "reference")
    region = ellipsoid(grid, *PONS) if keyword == "pons" else cerebellum(grid)
    if not region.any():
        raise ValueError(
            f"The images do not reach the {keyword} in MNI space. Choose another reference."
        )
    return region


def load_region(image: Any, grid: Grid, role: str) -> np.ndarray:
    """Return the voxels of ``grid`` that an image marks. Messages call it by its ``role``."""
    try:
        scan = open_scan(image, "the image")
        values, is_whole = read_levels(scan)
    except ValueError as error:
        keywords = f"{', '.join(map(repr, _KEYWORDS[role]))} or " if role in _KEYWORDS else ""
        raise ValueError(f"The {role} must be {keywords}an image. {error}") from error
    if scan.grid.in_mm != grid.in_mm:
        raise ValueError(
            f"Of the {role} ({scan.name}) and the scans, only one has a position in millimetres. "
            "Save both in the same way."
        )
    # Probabilities and interpolated masks are cut at one half; labels all count.
    is_graded = not is_whole or are_grades(values, scan.name)
    inside = (values > 0) & (values >= is_graded * values.max() / 2)
    region = resample_nearest(inside.astype(np.uint8), scan.grid, grid).astype(bool)
    if not region.any():
        raise ValueError(
            f"The {role} ({scan.name}) is empty where the scans lie. Check that they share a space."
        )
    return region

"""A fixed local basis for images: on each axis, B-splines that are made orthonormal."""

from functools import lru_cache

import numpy as np
from scipy.interpolate import BSpline

# The longest axis of a slice or a volume gets this many functions: one for 6 or 8 mm of a brain.
_MOST_FUNCTIONS = {2: 32, 3: 24}
_DEGREE = 2


def spline_factors(support: np.ndarray) -> list[np.ndarray]:
    """Return each axis's unit functions, in rows. They cover the box that holds ``support``.

    Curves get no factors, since they are short enough as they are.
    """
    if support.ndim < 2:
        return []
    support = support | (not support.any())
    axes = set(range(support.ndim))
    used = [
        np.flatnonzero(support.any(axis=tuple(axes - {axis}))).tolist() for axis in sorted(axes)
    ]
    lengths = [places[-1] - places[0] + 1 for places in used]
    step = max(1, max(lengths) / _MOST_FUNCTIONS[support.ndim])
    return [
        np.pad(_splines(length, round(length / step)), [(0, 0), (places[0], size - 1 - places[-1])])
        for places, length, size in zip(used, lengths, support.shape, strict=True)
    ]


@lru_cache(maxsize=256)
def _splines(length: int, count: int) -> np.ndarray:
    """Return the orthonormal functions that lie closest to ``count`` evenly spaced B-splines."""
    count = max(count, _DEGREE + 1)
    if count >= length:
        return np.eye(length)
    knots = np.pad(np.linspace(0, length, count - _DEGREE + 1), _DEGREE, "edge")
    design = BSpline.design_matrix(np.arange(length) + 0.5, knots, _DEGREE).toarray()
    left, _, right = np.linalg.svd(design.T, full_matrices=False)
    functions = left @ right
    # Their far tails are tiny, and would be slow to multiply in single precision.
    return np.where(np.abs(functions) > 1e-9, functions, 0)

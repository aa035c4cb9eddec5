"""Checks of ``(n, *grid)`` arrays, shared by every estimator that takes them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

FLOATS = [np.float64, np.float32]


def validate_training(estimator: BaseEstimator, *X_and_y: ArrayLike) -> Any:
    """Return ``X`` as floats, with ``y`` if it is given."""
    return validate_data(estimator, *X_and_y, allow_nd=True, dtype=FLOATS, ensure_min_samples=2)


def validate_on_grid(estimator: BaseEstimator, X: ArrayLike, grid: tuple[int, ...]) -> np.ndarray:
    """Return ``X`` as floats if it is on ``grid``; scikit-learn compares only its first axis."""
    images = validate_data(estimator, X, allow_nd=True, dtype=FLOATS, reset=False)
    if images.shape[1:] != grid:
        raise ValueError(f"X is on a grid of {images.shape[1:]}, but the fit was on {grid}.")
    return images

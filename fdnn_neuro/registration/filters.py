"""Separable filters, written as one small matrix for each axis."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))


def gaussian_kernel(length: int, sigma: float) -> np.ndarray:
    """Return the matrix that smooths one axis by ``sigma`` voxels."""
    return ndimage.gaussian_filter(np.eye(length, dtype=np.float32), (sigma, 0))


def gaussian_weights(centres: np.ndarray, length: int, sigma: float) -> np.ndarray:
    """Return the matrix that takes a Gaussian average of one axis around each of ``centres``."""
    squares = ((centres[:, None] - np.arange(length)) / sigma) ** 2
    squares -= squares.min(axis=1, keepdims=True)
    weights = np.exp(-squares / 2) * (squares < 25)  # tiny numbers are slow to multiply
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def memory_order(values: np.ndarray) -> list[int]:
    """Return an array's axes, beginning with the one whose steps through memory are longest."""
    return sorted(range(values.ndim), key=lambda axis: -abs(values.strides[axis]))


def filter_axes(values: np.ndarray, kernels: Sequence[np.ndarray]) -> np.ndarray:
    """Multiply each axis of ``values`` by its own matrix."""
    order = memory_order(values)  # so that nothing is transposed
    values = np.ascontiguousarray(values.transpose(order), dtype=np.float32)
    for axis in order:
        values = np.tensordot(values, kernels[axis], axes=(0, 1))
    return values.transpose(np.argsort(order).tolist())


def filter_observed(values: np.ndarray, kernels: Sequence[np.ndarray]) -> np.ndarray:
    """Average the observed values; where they have under half of the weight, the result is NaN."""
    weighted, weight = weigh_observed(values, kernels)
    return divide(weighted, weight, weight >= 0.499)


def weigh_observed(
    values: np.ndarray, kernels: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the filtered sum of the observed values, and the weight that went into it."""
    missing = np.isnan(values)
    if missing.any():
        return filter_axes(np.where(missing, 0, values), kernels), filter_axes(~missing, kernels)
    x, y, z = (kernel.sum(axis=1) for kernel in kernels)
    return filter_axes(values, kernels), x[:, None, None] * np.outer(y, z)


def divide(weighted: np.ndarray, weight: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Return the quotient where ``observed`` is true, and NaN elsewhere."""
    return np.divide(weighted, weight, out=np.full_like(weighted, np.nan), where=observed)

"""Resampling and smoothing in which a missing voxel (NaN) is never read as zero."""

from collections.abc import Sequence

import numpy as np
from nibabel import orientations
from scipy import ndimage

from .geometry import TOLERANCE, Grid, is_diagonal

FWHM_PER_SIGMA = np.sqrt(8 * np.log(2))


def resample(values: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """Interpolate linearly, averaging where ``target`` is coarser; outside the image is NaN."""
    values, mapping = _orient(values, source, target)
    if not is_diagonal(mapping, target.shape):
        return _resample_oblique(values, mapping, target)
    drift = np.abs(mapping - np.eye(4))[:3] @ [*target.shape, 1]
    if values.shape == target.shape and drift.max() <= TOLERANCE:
        return values
    kernels = [
        _tent_kernel(mapping[axis, axis], mapping[axis, 3], values.shape[axis], length)
        for axis, length in enumerate(target.shape)
    ]
    weighted, weight = _filter_observed(values, kernels)
    return _divide(weighted, weight, weight >= 0.499)


def resample_nearest(values: np.ndarray, source: Grid, target: Grid) -> np.ndarray:
    """Take each target voxel's nearest value, as masks need; outside the image is zero."""
    values, mapping = _orient(values, source, target)
    mapping[:3, 3] += TOLERANCE  # so that rounding does not decide a tie between two voxels
    return ndimage.affine_transform(
        values, mapping, output_shape=target.shape, order=0, mode="grid-constant"
    )


def smooth(values: np.ndarray, fwhm: float | np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Apply a Gaussian filter over the observed voxels; missing ones stay missing."""
    sigmas = fwhm / FWHM_PER_SIGMA / spacing
    kernels = [gaussian_kernel(n, sigma) for n, sigma in zip(values.shape, sigmas, strict=True)]
    return _divide(*_filter_observed(values, kernels), ~np.isnan(values))


def gaussian_kernel(length: int, sigma: float) -> np.ndarray:
    """Return the matrix that smooths one axis by ``sigma`` voxels."""
    return ndimage.gaussian_filter(np.eye(length, dtype=np.float32), (sigma, 0))


def filter_axes(values: np.ndarray, kernels: Sequence[np.ndarray]) -> np.ndarray:
    """Multiply each axis of ``values`` by its own matrix."""
    order = np.argsort(-np.abs(values.strides), kind="stable")  # follow memory; never transpose
    values = np.ascontiguousarray(values.transpose(order), dtype=np.float32)
    for axis in order:
        values = np.tensordot(values, kernels[axis], axes=(0, 1))
    return values.transpose(np.argsort(order))


def _orient(values: np.ndarray, source: Grid, target: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return ``values`` in RAS order, and the map from target indices to theirs."""
    values = orientations.apply_orientation(values, orientations.io_orientation(source.affine))
    return values, np.linalg.solve(source.to_ras().affine, target.affine)


def _tent_kernel(step: float, start: float, n_source: int, n_target: int) -> np.ndarray:
    """Return interpolation weights, as wide as a target voxel so that nothing aliases."""
    centres = start + step * np.arange(n_target)
    centres = np.where(np.abs(centres - centres.round()) <= TOLERANCE, centres.round(), centres)
    reach = step if step > 1 + TOLERANCE else 1
    weights = (1 - np.abs(centres[:, None] - np.arange(n_source)) / reach).clip(0)
    inside = np.abs(centres - (n_source - 1) / 2) <= n_source / 2
    weights *= inside[:, None]
    return (weights / np.where(inside, weights.sum(axis=1), 1)[:, None]).astype(np.float32)


def _filter_observed(
    values: np.ndarray, kernels: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the filtered sum of the observed values, and the weight that went into it."""
    missing = np.isnan(values)
    if missing.any():
        return filter_axes(np.where(missing, 0, values), kernels), filter_axes(~missing, kernels)
    x, y, z = (kernel.sum(axis=1) for kernel in kernels)
    return filter_axes(values, kernels), x[:, None, None] * np.outer(y, z)


def _divide(weighted: np.ndarray, weight: np.ndarray, observed: np.ndarray) -> np.ndarray:
    return np.divide(weighted, weight, out=np.full_like(weighted, np.nan), where=observed)


def _resample_oblique(values: np.ndarray, mapping: np.ndarray, target: Grid) -> np.ndarray:
    # Source voxels per target voxel, by source axis.
    steps = np.linalg.norm(mapping[:3, :3], axis=1)
    values = smooth(values, np.sqrt((steps**2 - 1).clip(0)), np.ones(3))
    observed = ~np.isnan(values)
    weighted, weight = (
        ndimage.affine_transform(
            part, mapping, output_shape=target.shape, order=1, mode="grid-constant"
        )
        for part in (np.where(observed, values, 0), observed.astype(np.float32))
    )
    return _divide(weighted, weight, weight >= 0.499)

"""Resampling and smoothing in which a missing voxel (NaN) is never read as zero."""

import numpy as np
from nibabel import orientations
from scipy import ndimage

from ..registration.filters import (
    FWHM_PER_SIGMA,
    divide,
    filter_observed,
    gaussian_kernel,
    weigh_observed,
)
from .geometry import TOLERANCE, Grid, is_diagonal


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
    return filter_observed(values, kernels)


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
    return divide(*weigh_observed(values, kernels), ~np.isnan(values))


def _orient(values: np.ndarray, source: Grid, target: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return ``values`` in RAS order, and the map from target indices to theirs."""
    values = orientations.apply_orientation(values, source.orientation)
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
    return divide(weighted, weight, weight >= 0.499)

"""Scores on a fixed tensor Fourier basis, which the paper's authors use in their own code."""

from math import prod

import numpy as np

from .tensor import multiply_axes


def fourier_scores(images: np.ndarray, count: int) -> np.ndarray:
    """Return inner products with up to ``count`` products of sines and cosines, smoothest first.

    On each axis the functions are 1, √2 cos 2πs, √2 sin 2πs, √2 cos 4πs and so on. They are
    sampled at s = 0, 1/n, …, where they are exactly orthonormal.
    """
    grid = images.shape[1:]
    factors, frequencies = [], []
    for length in grid:
        order = np.arange(min(count, length))
        frequency = (order + 1) // 2
        phases = 2 * np.pi * np.outer(frequency, np.arange(length) / length)
        waves = np.where(((order % 2 == 0) & (order > 0))[:, None], np.sin(phases), np.cos(phases))
        factors.append(waves / np.linalg.norm(waves, axis=1, keepdims=True))
        frequencies.append(frequency)
    roughness = np.sum(np.square(np.meshgrid(*frequencies, indexing="ij")), axis=0)
    smoothest = np.argsort(roughness, axis=None, kind="stable")[:count]
    return multiply_axes(images, factors)[:, smoothest] / prod(grid) ** 0.5

"""The tensor-product stage: eigenfunctions of each axis, and each image's core on them.

Curves have no such stage. Their one axis would need the covariance of every pair of
points, so they get no factors and are their own cores.
"""

from collections.abc import Iterable, Sequence
from math import prod

import numpy as np

from ..cores import in_threads
from .svd import leading_eigenpairs

DEFAULT_RANK = 20
_ELEMENTS_AT_ONCE, _ELEMENTS_IN_CACHE = 2**20, 2**17


def resolve_ranks(ranks: int | Sequence[int] | None, grid: tuple[int, ...]) -> tuple[int, ...]:
    """Return the number of eigenfunctions to keep on each axis of ``grid``."""
    if ranks is None:
        ranks = DEFAULT_RANK if len(grid) > 1 else grid
    wanted = np.asarray(ranks)
    if wanted.dtype.kind not in "iu" or wanted.shape not in ((), (len(grid),)) or wanted.min() < 1:
        raise ValueError(
            f"ranks must be a positive integer, or one for each axis of {grid}, not {ranks!r}."
        )
    return tuple(np.minimum(wanted, grid).tolist())


def axis_moments(images: np.ndarray) -> list[np.ndarray]:
    """Return each axis's second moments, summed over the images and their other axes."""
    rows = images.reshape(-1, images.shape[-1])
    leading = (
        np.moveaxis(images, axis, 0).reshape(images.shape[axis], -1)
        for axis in range(1, images.ndim - 1)
    )
    return [(lines @ lines.T).astype(float) for lines in (*leading, rows.T)]


def _in_groups(images: np.ndarray, n_elements: int = _ELEMENTS_AT_ONCE) -> list[np.ndarray]:
    """Split images into groups that are each worth handing to a thread."""
    step = max(1, n_elements // images[0].size)
    return [images[start : start + step] for start in range(0, len(images), step)]


def axis_scatters(images: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the mean of ``images``, and each axis's scatter about it."""
    parts = np.array_split(images, min(images.shape[1], 1 + images.size // 2**22), axis=1)
    mean = np.concatenate(list(in_threads(lambda part: part.mean(axis=0, dtype=float), parts)))
    centre = mean.astype(images.dtype)

    def add_up(moments: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
        return [np.sum(parts, axis=0) for parts in zip(*moments, strict=True)]

    def measure(group: np.ndarray) -> list[np.ndarray]:
        return add_up(axis_moments(few - centre) for few in _in_groups(group, _ELEMENTS_IN_CACHE))

    return mean, add_up(in_threads(measure, _in_groups(images)))


def axis_factors(scatters: list[np.ndarray], ranks: tuple[int, ...]) -> list[np.ndarray]:
    """Return each axis's leading unit eigenvectors, in rows."""
    return [leading_eigenpairs(s, rank)[1] for s, rank in zip(scatters, ranks, strict=True)]


def multiply_axes(images: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    """Apply one matrix along each grid axis of every image, and flatten the results."""
    if not factors:
        return images
    if len(groups := _in_groups(images)) > 1:
        return np.concatenate(list(in_threads(lambda own: multiply_axes(own, factors), groups)))
    *leading, last = (factor.astype(images.dtype) for factor in factors)
    stack = images
    for axis, factor in enumerate(leading, start=1):
        stack = factor @ stack.reshape(-1, images.shape[axis], prod(images.shape[axis + 1 :]))
    return (stack.reshape(len(images), -1, images.shape[-1]) @ last.T).reshape(len(images), -1)

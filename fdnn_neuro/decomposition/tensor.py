"""The tensor-product stage: eigenfunctions of each axis, and each image's core on them.

Curves have no such stage. Their one axis would need the covariance of every pair of
points, so they get no factors and are their own cores.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from math import prod

import numpy as np

from ..cores import in_threads
from .svd import leading_eigenpairs

DEFAULT_RANK = 20
_ELEMENTS_AT_ONCE = 2**21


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


def most_components(shape: tuple[int, ...]) -> int:
    """Return how many scores a default ``TensorFPCA`` can draw from an ``(n, *grid)`` array."""
    return min(shape[0] - 1, prod(resolve_ranks(None, shape[1:])))


def axis_moments(image: np.ndarray) -> list[np.ndarray]:
    """Return each axis's second moments, summed over the other axes, in double precision."""
    image = np.asarray(image, dtype=float)
    first, last = image.reshape(len(image), -1), image.reshape(-1, image.shape[-1])
    middle = [image.swapaxes(0, 1).reshape(image.shape[1], -1)] if image.ndim == 3 else []
    return [unfolded @ unfolded.T for unfolded in (first, *middle, last.T)]


def moments_in_parallel(images: np.ndarray) -> Iterator[list[np.ndarray]]:
    """Yield each image's ``axis_moments``."""
    groups = in_threads(lambda group: list(map(axis_moments, group)), _in_groups(images))
    return chain.from_iterable(groups)


def _in_groups(images: np.ndarray) -> list[np.ndarray]:
    """Split images into groups that are each worth handing to a thread."""
    step = max(1, _ELEMENTS_AT_ONCE // images[0].size)
    return [images[start : start + step] for start in range(0, len(images), step)]


def axis_scatters(
    images: Iterable[np.ndarray], moments: Iterable[list[np.ndarray]]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the mean of ``images`` and each axis's scatter about it, given their moments."""
    pairs = zip(images, moments, strict=True)
    first, first_moments = next(pairs)
    total, sums, count = first.astype(float), [moment.copy() for moment in first_moments], 1
    for image, own in pairs:
        total += image
        count += 1
        for running, moment in zip(sums, own, strict=True):
            running += moment
    centres = axis_moments(total)
    return total / count, [own - centre / count for own, centre in zip(sums, centres, strict=True)]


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


class AxisMoments:
    """Each image's second moments along each axis, from which any subset's scatter follows.

    With ``keep``, they are computed once. A fold then adds up those of its own images, so the
    work is shared while no other image enters its basis.
    """

    def __init__(self, images: np.ndarray, keep: bool = False) -> None:
        # Single precision cannot hold an offset large enough to spoil the moments; double can.
        self._offset = images[0] if images.dtype == np.float64 else 0
        self._images = images - self._offset if np.any(self._offset) else images
        self._kept = list(moments_in_parallel(self._images)) if keep else None

    def scatters(self, rows: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the mean of some images, and each axis's scatter about it."""
        if self._kept is None:
            is_all = np.array_equal(rows, np.arange(len(self._images)))
            moments = moments_in_parallel(self._images if is_all else self._images[rows])
        else:
            moments = (self._kept[row] for row in rows)
        mean, scatters = axis_scatters((self._images[row] for row in rows), moments)
        return mean + self._offset, scatters

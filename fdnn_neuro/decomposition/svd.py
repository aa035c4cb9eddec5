"""Principal axes of a matrix with one observation in each row."""

from collections.abc import Callable, Iterator
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ..cores import in_threads

SOLVERS = ("auto", "exact", "randomized")
# Variance below this share of the largest is rounding error.
_NULL_VARIANCE = 1e-12
_BLOCK_ELEMENTS = 2**18


class PrincipalAxes(NamedTuple):
    """The mean row, unit axes in rows, and the observations' coordinates on them."""

    mean: np.ndarray
    axes: np.ndarray
    scores: np.ndarray
    total_variance: float

    def project(self, rows: np.ndarray) -> np.ndarray:
        """Return the coordinates of other observations."""
        parts = _map_blocks(lambda columns, block: block @ self.axes[:, columns].T, rows, self.mean)
        return reduce(iadd, parts)


def centred_gram(
    rows: np.ndarray, mean: np.ndarray, others: np.ndarray | None = None
) -> np.ndarray:
    """Return double-precision inner products about ``mean``, among ``rows`` or with ``others``."""

    def products(columns: slice, block: np.ndarray) -> np.ndarray:
        return block @ (block if others is None else others[:, columns] - mean[columns]).T

    return reduce(iadd, _map_blocks(products, rows, mean))


def leading_eigenpairs(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a symmetric matrix's largest eigenvalues, and their eigenvectors in rows."""
    values, vectors = np.linalg.eigh(matrix)
    vectors = vectors.T[::-1][:count]
    return values[::-1][:count].clip(0), vectors * _signs(vectors)[:, None]


def principal_axes(rows: np.ndarray, count: int, solver: str, seed: int) -> PrincipalAxes:
    """Find the ``count`` directions of largest variance; those beyond the rank are zero."""
    n_rows, n_columns = rows.shape
    mean = rows.mean(axis=0, dtype=float)
    if solver == "auto":
        solver = "randomized" if min(rows.shape) > max(1000, 25 * count) else "exact"

    if solver == "exact" and n_rows <= n_columns:
        gram = centred_gram(rows, mean)
        total = np.trace(gram)
        squares, left = leading_eigenpairs(gram, count)
        scores = left.T * np.sqrt(squares)
        left /= np.sqrt(np.where(squares > 0, squares, 1))[:, None]
        axes = np.hstack(list(_map_blocks(lambda _, block: left @ block, rows, mean)))
    else:
        centred = rows - mean
        total = np.vdot(centred, centred)
        if solver == "exact":
            squares, axes = leading_eigenpairs(centred.T @ centred, count)
        else:
            _, singular, axes = randomized_svd(
                centred, count, n_oversamples=max(20, count), n_iter=7, random_state=seed
            )
            squares = singular**2
        scores = centred @ axes.T

    # Centring identical rows leaves rounding error too, so the mean's size also sets a floor.
    floor = _NULL_VARIANCE * max(squares[0], _NULL_VARIANCE * n_rows * (mean @ mean))
    flips = _signs(axes) * (squares > floor)
    axes *= flips[:, None]
    return PrincipalAxes(mean, axes, scores * flips, float(total) / (n_rows - 1))


def _signs(vectors: np.ndarray) -> np.ndarray:
    """Return the signs that make the largest entry of each row positive."""
    # The slack settles antisymmetric rows, whose extremes tie, alike for every solver.
    peaks = np.abs(vectors) >= 0.999 * np.abs(vectors).max(axis=1, keepdims=True)
    return np.sign(vectors[np.arange(len(vectors)), peaks.argmax(axis=1)])


def _map_blocks(
    function: Callable[[slice, np.ndarray], np.ndarray], rows: np.ndarray, mean: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield ``function(columns, block)`` for blocks of ``rows - mean`` that fit the cache.

    The blocks are in double precision.
    """
    step = max(2048, _BLOCK_ELEMENTS // len(rows))

    def apply(start: int) -> np.ndarray:
        columns = slice(start, start + step)
        block = rows[:, columns].astype(float)
        block -= mean[columns]
        return function(columns, block)

    return in_threads(apply, range(0, rows.shape[1], step))

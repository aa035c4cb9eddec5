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
    rows: np.ndarray, origin: np.ndarray, others: np.ndarray | None = None
) -> np.ndarray:
    """Return inner products about ``origin``, among ``rows`` or with ``others``.

    They are multiplied in the precision of ``origin``, and added up in double precision.
    """

    def products(columns: slice, block: np.ndarray) -> np.ndarray:
        second = block if others is None else others[:, columns] - origin[columns]
        return np.asarray(block @ second.T, float)

    return reduce(iadd, _map_blocks(products, rows, origin))


def recentre(gram: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return every observation's inner products with ``rows``, about the mean of those."""
    products = gram[:, rows]
    products -= products[rows].mean(axis=0)
    return products - products.mean(axis=1, keepdims=True)


def scores_from_gram(gram: np.ndarray, rows: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Return every observation's coordinates on the principal axes of ``rows``, and their variance.

    Folds that share ``gram`` need not touch the observations again. The signs are arbitrary.
    """
    products = recentre(gram, rows)
    squares, left = leading_eigenpairs(products[rows], count)
    is_real = squares > _NULL_VARIANCE * max(squares[0], gram.diagonal().max())
    scores = products @ left.T / np.sqrt(np.where(is_real, squares, np.inf))
    return scores, float(np.trace(products[rows])) / (len(rows) - 1)


def leading_eigenpairs(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a symmetric matrix's largest eigenvalues, and their eigenvectors in rows."""
    values, vectors = np.linalg.eigh(matrix)
    vectors = vectors.T[::-1][:count]
    return values[::-1][:count].clip(0), vectors * peak_signs(vectors)[:, None]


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
    flips = peak_signs(axes) * (squares > floor)
    axes *= flips[:, None]
    return PrincipalAxes(mean, axes, scores * flips, float(total) / (n_rows - 1))


def peak_signs(vectors: np.ndarray) -> np.ndarray:
    """Return the signs that make the largest entry of each row positive."""
    # The slack settles antisymmetric rows, whose extremes tie, alike for every solver.
    peaks = np.abs(vectors) >= 0.999 * np.abs(vectors).max(axis=1, keepdims=True)
    return np.sign(vectors[np.arange(len(vectors)), peaks.argmax(axis=1)])


def _map_blocks(
    function: Callable[[slice, np.ndarray], np.ndarray], rows: np.ndarray, mean: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield ``function(columns, block)`` for blocks of ``rows - mean`` that fit the cache.

    The blocks have the precision of ``mean``.
    """
    step = max(2048, _BLOCK_ELEMENTS // len(rows))

    def apply(start: int) -> np.ndarray:
        columns = slice(start, start + step)
        block = rows[:, columns].astype(mean.dtype)
        block -= mean[columns]
        return function(columns, block)

    return in_threads(apply, range(0, rows.shape[1], step))

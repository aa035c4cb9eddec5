"""Dissimilarity indices for high dimension and few subjects.

Each compares rows with the N training rows. Rows of ``Y`` never enter each other's values.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.utils import check_array

from ..decomposition import centred_gram

INDICES = ("euclidean", "rho0", "delta0")


def euclidean(X: ArrayLike, Y: ArrayLike | None = None) -> np.ndarray:
    """Return ‖u − v‖ / √p, for observations of p coordinates.

    Parameters
    ----------
    X : array-like of shape ``(N, *grid)``
        Training observations.
    Y : array-like of shape ``(m, *grid)``, optional
        New observations.

    Returns
    -------
    ndarray of shape (N, N), or (m, N) with ``Y``

    Examples
    --------
    >>> points = [[0.0, 0.0], [2.0, 2.0], [5.0, 5.0]]
    >>> euclidean(points)[0].round(2)
    array([0., 2., 5.])
    """
    return _index("euclidean", X, Y)


def rho0(X: ArrayLike, Y: ArrayLike | None = None) -> np.ndarray:
    """Return ρ₀, the mean absolute difference of two points' distances to the training points.

    It is the mean of ``|d(u, w) − d(v, w)|`` over training points w other than u and v, where d is
    :func:`euclidean`. The arguments and the result are as there.

    Examples
    --------
    >>> points = [[0.0, 0.0], [2.0, 2.0], [5.0, 5.0]]
    >>> rho0(points)[0].round(2)
    array([0., 2., 1.])
    """
    return _index("rho0", X, Y)


def delta0(X: ArrayLike, Y: ArrayLike | None = None) -> np.ndarray:
    """Return δ₀: as :func:`rho0`, but d compares only each observation's mean and spread.

    Here d(u, v)² = (mean u − mean v)² + (sd u − sd v)², over one observation's coordinates.

    Examples
    --------
    >>> points = [[0.0, 2.0], [2.0, 0.0], [5.0, 5.0]]
    >>> float(delta0(points)[0, 1].round(2))  # the first two share their mean and spread
    0.0
    """
    return _index("delta0", X, Y)


def base_distances(index: str, train: np.ndarray, new: np.ndarray | None = None) -> np.ndarray:
    """Return the distance d behind an index, among flat training rows or from new ones to them."""
    if index == "delta0":
        own = _mean_and_spread(train)
        return cdist(own if new is None else _mean_and_spread(new), own)
    mean = train.mean(axis=0, dtype=float)  # about the mean, a large shared offset cannot cancel
    if new is None:
        return distances_from_gram(centred_gram(train, mean), train.shape[1])
    squares = [np.array([np.square(row - mean).sum() for row in rows]) for rows in (new, train)]
    products = centred_gram(new, mean, train)
    return np.sqrt((squares[0][:, None] + squares[1] - 2 * products).clip(0) / train.shape[1])


def distances_from_gram(gram: np.ndarray, n_coordinates: int) -> np.ndarray:
    """Return ‖u − v‖ / √p from inner products about any origin."""
    return np.sqrt((gram.diagonal()[:, None] + gram.diagonal() - 2 * gram).clip(0) / n_coordinates)


def index_from_distances(
    index: str, within: np.ndarray, towards: np.ndarray | None = None
) -> np.ndarray:
    """Return an index from base distances ``within`` the training set, or from new rows to it.

    The mean difference is a city-block distance between rows of distances, less their own terms.
    """
    if index == "euclidean":
        return within if towards is None else towards
    if len(within) < 3:
        raise ValueError(f"{index} needs at least three training observations.")
    if towards is None:
        return (squareform(pdist(within, "cityblock")) - 2 * within).clip(0) / (len(within) - 2)
    return (cdist(towards, within, "cityblock") - towards).clip(0) / (len(within) - 1)


def _index(index: str, X: ArrayLike, Y: ArrayLike | None) -> np.ndarray:
    arrays = [
        check_array(a, allow_nd=True, dtype=[float, np.float32]) for a in (X, Y) if a is not None
    ]
    if arrays[0].shape[1:] != arrays[-1].shape[1:]:
        raise ValueError(f"X and Y are on different grids: {arrays[0].shape}, {arrays[-1].shape}.")
    train, *new = (array.reshape(len(array), -1) for array in arrays)
    towards = base_distances(index, train, new[0]) if new else None
    if index == "euclidean" and towards is not None:
        return towards
    return index_from_distances(index, base_distances(index, train), towards)


def _mean_and_spread(rows: np.ndarray) -> np.ndarray:
    summaries = np.empty((len(rows), 2))
    for row, summary in zip(rows, summaries, strict=True):
        summary[0] = row.mean(dtype=float)
        centred = np.subtract(row, summary[0], dtype=float)
        summary[1] = np.sqrt(centred @ centred / len(row))
    return summaries

"""The simulations of Wang, Cao & Shang (Sections 5 and 6), each with its Bayes rule."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn.utils import check_array, check_random_state, check_scalar


class _Process(NamedTuple):
    """Basis functions of the grid's coordinates, and each class's independent blocks of scores."""

    n_axes: int
    basis: Callable[..., list[np.ndarray]]
    positive: list[Any]
    negative: list[Any]


def make_dgp(
    dgp: int | str = 1,
    n_samples: int = 100,
    *,
    n_points: int = 50,
    random_state: int | np.random.RandomState | None = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw two equal classes of random functions from one of the paper's processes.

    Parameters
    ----------
    dgp : {1, 2, 3, 4, "gaussian", "student", "dependent_student"}, default=1
        DGP1 and DGP2 give curves, and DGP3 and DGP4 images. The names are curves from the three
        families of Section 5, with parameters of our choosing.
    n_samples : int, default=100
        Functions in both classes together.
    n_points : int, default=50
        Grid points on each axis, from 0 to 1.
    random_state : int, RandomState or None, default=0
        Seed.

    Returns
    -------
    X : ndarray of shape (n_samples, n_points) or (n_samples, n_points, n_points)
        The functions.
    y : ndarray of shape (n_samples,)
        Their classes, -1 and 1, in random order.

    Notes
    -----
    The diagonals of Σ in DGP1 to DGP3 are read as standard deviations. The authors' code does
    so, and only that reading fits their tables.

    Examples
    --------
    >>> images, labels = make_dgp(3, 20, random_state=0)
    >>> images.shape
    (20, 50, 50)
    """
    process = _process(dgp)
    check_scalar(n_samples, "n_samples", Integral, min_val=2)
    basis = _basis(process, n_points)
    rng = check_random_state(random_state)
    y = rng.permutation(np.resize([1, -1], n_samples))
    scores = np.empty((n_samples, len(basis)))
    for sign, blocks in ((1, process.positive), (-1, process.negative)):
        count = np.count_nonzero(y == sign)
        draws = [block.rvs(size=count, random_state=rng) for block in blocks]
        scores[y == sign] = np.hstack([np.reshape(draw, (count, -1)) for draw in draws])
    return np.tensordot(scores, basis, 1), y


def bayes_rule(dgp: int | str, X: ArrayLike) -> np.ndarray:
    """Classify functions by the true density ratio (equation 2), which nothing can beat.

    Parameters
    ----------
    dgp : int or str
        As in :func:`make_dgp`.
    X : array-like of shape ``(n, *grid)``
        Functions from that process.

    Returns
    -------
    ndarray of shape (n,)
        -1 or 1.

    Examples
    --------
    >>> curves, labels = make_dgp(1, 1000, random_state=0)
    >>> round(float((bayes_rule(1, curves) != labels).mean()), 1)
    0.1
    """
    process, functions = _process(dgp), check_array(X, allow_nd=True)
    basis = _basis(process, functions.shape[1])
    if functions.shape[1:] != basis.shape[1:]:
        raise ValueError(f"Expected functions on a grid of {basis.shape[1:]} for {dgp!r}.")
    scores = functions.reshape(len(functions), -1) @ np.linalg.pinv(basis.reshape(len(basis), -1))
    densities = []
    for blocks in (process.positive, process.negative):
        parts = zip(blocks, np.hsplit(scores, len(blocks)), strict=True)
        densities.append(sum(np.ravel(block.logpdf(part)) for block, part in parts))
    return np.where(densities[0] >= densities[1], 1, -1)


def _basis(process: _Process, n_points: int) -> np.ndarray:
    check_scalar(n_points, "n_points", Integral, min_val=10)
    axes = np.meshgrid(*[np.linspace(0, 1, n_points)] * process.n_axes, indexing="ij")
    return np.array(process.basis(*axes))


def _curves(s: np.ndarray) -> list[np.ndarray]:
    return [np.log(s + 2), s, s**3]


def _images(s: np.ndarray, t: np.ndarray) -> list[np.ndarray]:
    return [s * t, s * t**2, s**2 * t, s**2 * t**2]


def _cosines(s: np.ndarray) -> list[np.ndarray]:
    """Return eight orthogonal functions whose norms fall as 1/j."""
    return [np.sqrt(2) * np.cos(j * np.pi * s) / j for j in range(1, 9)]


def _normals(means: list[float], deviations: list[float]) -> list[Any]:
    return list(map(stats.norm, means, deviations, strict=True))


def _pair(mean: float = 0, correlation: float = 0.5) -> Any:
    return stats.multivariate_t([mean, -mean], [[1, correlation], [correlation, 1]], df=4)


_PROCESSES: dict[str, Callable[[], _Process]] = {
    "1": lambda: _Process(
        1,
        _curves,
        _normals([-1, 2, -3], [0.6, 0.4, 0.2]),
        _normals([-0.5, 2.5, -2.5], [0.9, 0.5, 0.3]),
    ),
    "2": lambda: _Process(
        1, _curves, _normals([-1, 2, -3], [3, 2, 1]), list(map(stats.t, [5, 3, 1]))
    ),
    "3": lambda: _Process(
        2,
        _images,
        _normals([8, -6, 4, -2], [8, 6, 4, 2]),
        _normals([-3.5, -2.5, 1.5, -0.5], [4.5, 3.5, 2.5, 1.5]),
    ),
    "4": lambda: _Process(
        2,
        _images,
        list(map(stats.t, [2, 4, 6, 8])),
        list(map(stats.nct, [3, 5, 7, 9], [2, 1.5, 1, 0.5], strict=True)),
    ),
    # Two scores differ in mean, and two others in variance.
    "gaussian": lambda: _Process(
        1,
        _cosines,
        _normals([1, 1, 0, 0, 0, 0, 0, 0], [1, 1, 2.5, 2.5, 1, 1, 1, 1]),
        _normals([0] * 8, [1] * 8),
    ),
    # Four scores differ in their tails alone.
    "student": lambda: _Process(
        1, _cosines, list(map(stats.t, [1] * 4 + [30] * 4)), list(map(stats.t, [30] * 8))
    ),
    # One pair of scores differs in mean, and another in correlation.
    "dependent_student": lambda: _Process(
        1,
        _cosines,
        [_pair(mean=0.7), _pair(correlation=0.8), _pair(), _pair()],
        [_pair(), _pair(correlation=-0.8), _pair(), _pair()],
    ),
}


def _process(dgp: int | str) -> _Process:
    name = str(dgp).lower().removeprefix("dgp")
    if name not in _PROCESSES:
        raise ValueError(f"dgp must be one of {', '.join(_PROCESSES)}, not {dgp!r}.")
    return _PROCESSES[name]()

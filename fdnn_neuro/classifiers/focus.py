"""Let the labels focus a basis on the places where two classes differ.

A deficit is small beside the ways in which healthy brains differ, so plain FPCA dilutes it. Here
each place is first weighted by a power of its t statistic. That uses the labels, so it is done anew
for each inner fold, and the rows that the fold holds out play no part in it.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..decomposition import multiply_axes
from .splits import class_weights

_N_PLACES = 256
_SMOOTHING = 0.7  # the standard deviation of a Gaussian, in splines
# This share of the usual variance is added to each place's, so that an empty one cannot stand out.
_VARIANCE_FLOOR = 0.05
_N_ITERATIONS = 2
_N_SPARE_AXES = 3
_NULL_SPREAD = 1e-4


def local_means(cores: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    """Average each spline coefficient with its neighbours. The operation is its own transpose."""
    shape = [len(factor) for factor in factors] or [-1]
    return multiply_axes(cores.reshape(len(cores), *shape), [_smoother(len(f)) for f in factors])


@lru_cache(maxsize=64)
def _smoother(length: int) -> np.ndarray:
    return gaussian_filter1d(np.eye(length), _SMOOTHING)


class Places:
    """The local means of a training set, in the form that all its labellings share."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values

    def __getitem__(self, rows: np.ndarray) -> Places:
        return Places(self.values[rows])

    @cached_property
    def unit(self) -> float:
        """The largest difference of any value from the first row's."""
        return float(np.abs(self.values - self.values[0]).max()) or 1

    @cached_property
    def powers(self) -> np.ndarray:
        """The values less the first row, and the squares of those, divided by ``unit``."""
        powers = np.empty((2, *self.values.shape), np.float32)
        np.subtract(self.values, self.values[0], out=powers[0])
        powers[0] /= self.unit
        np.square(powers[0], out=powers[1])
        return powers


class Focus(NamedTuple):
    """The focused bases of one pair of classes: one for each emphasis and inner fold.

    Attributes
    ----------
    places : int ndarray of shape (n_folds, n_places)
        The local means that each fold reads.
    centres : ndarray of shape (n_folds, n_places)
        Their values midway between the classes.
    axes : ndarray of shape (n_emphases, n_folds, n_places, n_scores)
        The weighted eigenfunctions, scaled so that the training scores have unit spread.
    """

    places: np.ndarray
    centres: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(
        cls,
        local: Places,
        codes: np.ndarray,
        people: np.ndarray,
        available: np.ndarray,
        emphases: Sequence[float],
        n_scores: int,
    ) -> tuple[Self, np.ndarray]:
        """Learn from each fold's ``available`` rows, and also return the scores' spreads."""
        shares = class_weights(codes, people, available).astype(np.float32)
        by_class = np.concatenate([2 * shares * (codes == code) for code in (0, 1)])
        first, second = np.split(by_class @ local.powers[0], 2)
        variances = (shares @ local.powers[1] - (first**2 + second**2) / 2).clip(0)
        usual = np.square(variances).sum(axis=1) / (variances.sum(axis=1) + 1e-20)
        variances += _VARIANCE_FLOOR * usual[:, None] + 1e-12
        evidence = np.square(second - first) / variances
        count = min(_N_PLACES, evidence.shape[1])
        places = np.sort(np.argpartition(evidence, -count)[:, -count:])
        evidence, variances = (np.take_along_axis(a, places, 1) for a in (evidence, variances))
        evidence /= evidence.max(axis=1, keepdims=True) + 1e-30
        weights = evidence ** np.array(emphases, np.float32)[:, None, None] / np.sqrt(variances)

        values = np.array([local.powers[0].take(own, axis=1) for own in places])
        centres = shares[:, None] @ values
        values -= centres
        values *= np.sqrt(shares)[..., None]
        spreads, axes = _leading_axes(values, weights, min(n_scores, count, len(codes)))
        spreads = np.maximum(spreads, _NULL_SPREAD * spreads[..., :1])
        spreads[spreads == 0] = 1
        axes *= weights[..., None] / (local.unit * spreads[..., None, :])
        centres = local.values[0, places] + local.unit * centres[:, 0].astype(float)
        return cls(places, centres, axes), spreads

    def __call__(self, local: np.ndarray) -> np.ndarray:
        """Return the scores of each row of local means: by emphasis, then fold, then score."""
        scores = (local.take(self.places, axis=1) - self.centres).swapaxes(0, 1) @ self.axes
        return np.moveaxis(scores, 2, 0).reshape(len(local), -1)

    def spread_out(self, slopes: np.ndarray, n_places: int) -> np.ndarray:
        """Return the weight of each local mean in the sum of the scores times ``slopes``."""
        weights = self.axes @ slopes.reshape(*self.axes.shape[:2], -1, 1)
        return np.bincount(self.places.ravel(), weights.sum(axis=0).ravel(), n_places)


def _leading_axes(
    values: np.ndarray, weights: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest singular values and right vectors of each fold's weighted columns.

    Subspace iteration does many such small problems at once, far sooner than a full SVD of each.
    """
    columns, squared = weights[..., None], np.square(weights[..., None])
    scores = _start(values.shape[1], count + _N_SPARE_AXES)
    for _ in range(_N_ITERATIONS):
        scores = np.linalg.qr(values @ (squared * (values.swapaxes(1, 2) @ scores))).Q
    axes = np.multiply(columns, values.swapaxes(1, 2) @ scores, dtype=float)
    squares, turns = np.linalg.eigh(axes.swapaxes(2, 3) @ axes)
    sizes = np.sqrt(squares[..., : -count - 1 : -1].clip(0))
    axes = axes @ turns[..., : -count - 1 : -1] / np.where(sizes > 0, sizes, 1)[..., None, :]
    return sizes, axes * np.where(axes.sum(axis=2, keepdims=True) < 0, -1, 1)


@lru_cache(maxsize=64)
def _start(n_rows: int, count: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((n_rows, count)).astype(np.float32)

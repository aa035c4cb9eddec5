"""From held-out network outputs to candidate weights, log odds and class scores."""

from collections.abc import Sequence
from itertools import combinations
from math import isqrt

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, softmax

from .splits import class_weights

_TRIAL_SLOPES = 2.0 ** np.arange(-1, 5)
_SHARPNESS = 3
_MOST_NEWTON_STEPS = 50
# The slope stays positive, so that probabilities always agree with the sign of the output.
_SLOPE_RANGE = (0.05, 50.0)


def weigh_candidates(margins: np.ndarray, weights: np.ndarray, n_people: int) -> np.ndarray:
    """Return shares that favour the candidates with less held-out logistic loss.

    A loss's standard error goes as the root of loss / n. Differences are therefore judged
    between roots, and matter more as people are added.

    Parameters
    ----------
    margins : ndarray of shape (n_candidates, n)
        Held-out outputs times the class signs.
    weights : ndarray of shape (n,)
        Weight of each row.
    n_people : int
        People among those rows.
    """
    losses = np.logaddexp(0, -_TRIAL_SLOPES[:, None, None] * margins) @ weights
    return softmax(-_SHARPNESS * np.sqrt(n_people * losses.min(axis=0)))


def fit_slope(margins: np.ndarray, weights: np.ndarray, n_people: int) -> float:
    """Return the factor that turns outputs into log odds: Platt's scaling, without an intercept."""
    target = (n_people / 2 + 1) / (n_people / 2 + 2)  # never certain, however clean the margins

    def gradient(slope: float) -> float:
        return (expit(slope * margins) - target) * margins @ weights

    lowest, highest = _SLOPE_RANGE
    if gradient(lowest) >= 0:
        return lowest
    return highest if gradient(highest) <= 0 else brentq(gradient, lowest, highest)


def held_out_loss(log_odds: np.ndarray, codes: np.ndarray, people: np.ndarray) -> float:
    """Return the class-balanced logistic loss over the rows that have held-out log odds."""
    weights = class_weights(codes, people, ~np.isnan(log_odds))
    return float(np.logaddexp(0, np.nan_to_num(log_odds) * (1 - 2 * codes)) @ weights)


def class_pairs(codes: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, for each pair of classes, which rows are in it and whether each is in the second."""
    pairs = combinations(range(codes.max() + 1), 2)
    members = [((codes == first) | (codes == second), second) for first, second in pairs]
    return [(rows, (codes[rows] == second).astype(int)) for rows, second in members]


def couple_pairs(log_odds: Sequence[np.ndarray]) -> np.ndarray:
    """Return (..., n_classes) log probabilities from the log odds of each pair's second class.

    A class's probability is one over the sum of the odds against it. That is exact when the
    pairs agree, and a pair that does not hold the true class can do little harm.
    """
    n_classes = 1 + isqrt(2 * len(log_odds))
    against = np.zeros((*log_odds[0].shape, n_classes, n_classes))
    for (first, second), values in zip(combinations(range(n_classes), 2), log_odds, strict=True):
        against[..., first, second], against[..., second, first] = values, -values
    return -np.asarray(np.logaddexp.reduce(against, axis=-1))


def fit_logistic(
    design: np.ndarray, targets: np.ndarray, weights: np.ndarray, prior: np.ndarray, firmness: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a small logistic model's coefficients and their covariance, by Newton's method.

    A Gaussian prior of precision ``firmness`` keeps them finite when the classes do not overlap.
    """
    coefficients, penalty = np.zeros(len(prior)), firmness * np.eye(len(prior))
    for _ in range(_MOST_NEWTON_STEPS):
        fitted = expit(design @ coefficients)
        gradient = design.T @ (weights * (fitted - targets)) + penalty @ (coefficients - prior)
        covariance = np.linalg.inv(design.T * (weights * fitted * (1 - fitted)) @ design + penalty)
        coefficients -= (step := covariance @ gradient)
        if np.abs(step).max() < 1e-6:
            break
    return coefficients, covariance

"""From held-out network outputs to candidate weights, log odds and class scores."""

from itertools import combinations

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logsumexp, softmax

from .splits import class_weights

_TRIAL_SLOPES = 2.0 ** np.arange(-1, 5)
_SHARPNESS = 3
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


def couple_pairs(log_odds: list[np.ndarray], n_classes: int) -> np.ndarray:
    """Return (n, n_classes) log probabilities from the log odds of each pair's second class.

    A class's probability is one over the sum of the odds against it. That is exact when the
    pairs agree, and a pair that does not hold the true class can do little harm.
    """
    against = np.zeros((len(log_odds[0]), n_classes, n_classes))
    for (first, second), values in zip(combinations(range(n_classes), 2), log_odds, strict=True):
        against[:, first, second], against[:, second, first] = values, -values
    return -logsumexp(against, axis=2)

"""Accuracy over people, with intervals and permutation p-values.

Every held-out prediction of a person, over scans and splits, shares one unit of weight. The
intervals use the number of people, never the number of predictions or folds.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri
from sklearn.metrics import roc_auc_score

METRICS = ("balanced_accuracy", "auc", "sensitivity", "specificity", "error", "brier")
_Z = float(ndtri(0.975))


def balanced_accuracy(correct: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the mean of the two classes' accuracies, along the last axis."""
    classes = [np.where(own, weights, 0) for own in (positive, ~positive)]
    return np.mean([(correct * own).sum(axis=-1) / own.sum(axis=-1) for own in classes], axis=0)


def summarise(
    decisions: np.ndarray,
    probabilities: np.ndarray,
    correct: np.ndarray,
    positive: np.ndarray,
    weights: np.ndarray,
) -> dict[str, float]:
    """Return each of ``METRICS`` with its 95% interval, from one model's held-out predictions."""
    sensitivity = _wilson(correct[positive], weights[positive])
    specificity = _wilson(correct[~positive], weights[~positive])
    auc = roc_auc_score(positive, decisions, sample_weight=weights)
    squares = (probabilities - positive) ** 2
    estimates = (
        _average(sensitivity, specificity),
        _auc_interval(auc, weights[positive].sum(), weights[~positive].sum()),
        sensitivity,
        specificity,
        _wilson(~correct, weights),
        _average(*(_bounded_mean(squares[own], weights[own]) for own in (positive, ~positive))),
    )
    return {
        name + end: float(np.clip(value, 0, 1))
        for name, values in zip(METRICS, estimates, strict=True)
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }


def paired_difference(
    correct: np.ndarray, other: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    """Return one model's gain in balanced accuracy over another, on the same people.

    The interval is Wald's for paired shares, with half a disagreement added each way so that it
    never has no width.
    """
    gains, difference, variance = correct.astype(float) - other, 0.0, 0.0
    for own in (positive, ~positive):
        n, total = weights[own].sum(), gains[own] @ weights[own]
        difference += total / n / 2
        variance += (gains[own] ** 2 @ weights[own] + 1 - total**2 / (n + 1)) / (n + 1) ** 2 / 4
    low, high = np.clip(difference + _Z * np.sqrt(variance) * np.array([-1, 1]), -1, 1)
    return {"difference": difference, "difference_low": low, "difference_high": high}


def max_statistic_p_values(statistics: np.ndarray) -> np.ndarray:
    """Return each view's p-value, corrected for the others.

    ``statistics`` has a row for each view, and the true labelling in its first column.
    """
    null = statistics[:, 1:].max(axis=0)
    return (1 + np.sum(null >= statistics[:, :1] - 1e-12, axis=1)) / (1 + len(null))


def _average(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Average two independent estimates with their intervals, in Newcombe's way."""
    return (one[0] + other[0] + np.hypot(one - one[0], other - other[0]) * [0, -1, 1]) / 2


def _wilson(events: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a share of people, and the ends of its Wilson interval."""
    n, share = weights.sum(), np.average(events, weights=weights)
    centre = (n * share + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * np.sqrt(n * share * (1 - share) + _Z**2 / 4) / (n + _Z**2)
    return np.array([share, min(share, centre - reach), max(share, centre + reach)])


def _bounded_mean(losses: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a mean of losses in [0, 1], with Wilson's interval for a share of equal variance."""
    n, mean = weights.sum(), np.average(losses, weights=weights)
    # One more person at the worst possible distance stands for the confident errors not yet seen.
    variance = ((losses - mean) ** 2 @ weights + max(mean, 1 - mean) ** 2) / (n + 1)
    return _wilson(losses, weights * max(1, mean * (1 - mean) / variance))


def _auc_interval(auc: float, m: float, n: float) -> np.ndarray:
    """Return the AUC and its score interval, from a symmetric Hanley-McNeil variance."""

    def excess(true: float) -> float:
        pairs = 1 + ((m + n) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
        return (auc - true) ** 2 - _Z**2 * true * (1 - true) * pairs / (m * n)

    inside = np.clip(auc, 1e-9, 1 - 1e-9)
    low, high = (brentq(excess, end, inside) if abs(auc - end) > 1e-9 else auc for end in (0, 1))
    return np.array([auc, low, high])

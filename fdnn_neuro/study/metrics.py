"""Accuracy over people, with intervals and permutation p-values.

Every held-out prediction of a person, over scans and splits, shares one unit of weight. The
intervals use the number of people, never the number of predictions or folds.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri
from sklearn.metrics import roc_auc_score

METRICS = ("balanced_accuracy", "auc", "sensitivity", "specificity", "error")
_Z = float(ndtri(0.975))


def person_weights(people: np.ndarray) -> np.ndarray:
    """Return a weight for each prediction, such that each person's add up to one."""
    return 1 / np.bincount(people)[people]


def balanced_accuracy(correct: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the mean of the two classes' accuracies, along the last axis."""
    classes = [np.where(own, weights, 0) for own in (positive, ~positive)]
    return np.mean([(correct * own).sum(axis=-1) / own.sum(axis=-1) for own in classes], axis=0)


def summarise(
    decisions: np.ndarray, correct: np.ndarray, positive: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    """Return each of ``METRICS`` with its 95% interval, from one model's held-out predictions."""
    sensitivity = _wilson(correct[positive], weights[positive])
    specificity = _wilson(correct[~positive], weights[~positive])
    # Newcombe's way of combining two Wilson intervals.
    mean = (sensitivity[0] + specificity[0]) / 2
    reach = np.hypot(sensitivity - sensitivity[0], specificity - specificity[0]) / 2
    auc = roc_auc_score(positive, decisions, sample_weight=weights)
    estimates = (
        mean + reach * [0, -1, 1],
        _auc_interval(auc, weights[positive].sum(), weights[~positive].sum()),
        sensitivity,
        specificity,
        _wilson(~correct, weights),
    )
    return {
        name + end: float(np.clip(value, 0, 1))
        for name, values in zip(METRICS, estimates, strict=True)
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }


def max_statistic_p_values(statistics: np.ndarray) -> np.ndarray:
    """Return each view's p-value, corrected for the others, or NaN without permutations.

    ``statistics`` has a row for each view, and the true labelling in its first column.
    """
    if statistics.shape[1] == 1:
        return np.full(len(statistics), np.nan)
    null = statistics[:, 1:].max(axis=0)
    return (1 + np.sum(null >= statistics[:, :1] - 1e-12, axis=1)) / (1 + len(null))


def _wilson(events: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a share of people, and the ends of its Wilson interval."""
    n, share = weights.sum(), np.average(events, weights=weights)
    centre = (n * share + _Z**2 / 2) / (n + _Z**2)
    reach = _Z * np.sqrt(n * share * (1 - share) + _Z**2 / 4) / (n + _Z**2)
    return np.array([share, min(share, centre - reach), max(share, centre + reach)])


def _auc_interval(auc: float, m: float, n: float) -> np.ndarray:
    """Return the AUC and its score interval, from a symmetric Hanley-McNeil variance."""

    def excess(true: float) -> float:
        pairs = 1 + ((m + n) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
        return (auc - true) ** 2 - _Z**2 * true * (1 - true) * pairs / (m * n)

    inside = np.clip(auc, 1e-9, 1 - 1e-9)
    low, high = (brentq(excess, end, inside) if abs(auc - end) > 1e-9 else auc for end in (0, 1))
    return np.array([auc, low, high])

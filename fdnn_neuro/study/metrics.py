"""Accuracy over people, with intervals and permutation p-values.

Every held-out prediction of a person, over scans and splits, shares one unit of weight. The
intervals use the number of people, never the number of predictions or folds.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

METRICS = ("balanced_accuracy", "auc", "sensitivity", "specificity", "error", "brier")
Z = float(ndtri(0.975))


class Answers(NamedTuple):
    """One model's held-out answers. Classes are numbered from the healthiest.

    Attributes
    ----------
    truth, calls : ndarray of shape (n,)
        Each scan's class, and the one that the model chose.
    scores, probabilities : ndarray of shape (n, n_classes)
    weights : ndarray of shape (n,)
        What each answer counts for, in people.
    """

    truth: np.ndarray
    calls: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray
    weights: np.ndarray

    def log_odds(self, place: int) -> np.ndarray:
        """Return the score of one class against all the others."""
        others = np.logaddexp.reduce(np.delete(self.scores, place, axis=1), axis=1)
        return self.scores[:, place] - others


def balanced_accuracy(calls: np.ndarray, truths: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the mean of the classes' recalls, along the last axis."""
    classes = [np.where(truths == place, weights, 0) for place in range(truths.max() + 1)]
    recalls = [((calls == truths) * rows).sum(axis=-1) / rows.sum(axis=-1) for rows in classes]
    return np.mean(recalls, axis=0)


def stratum_weights(truths: np.ndarray, strata: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return weights under which every class has the same mix of strata, for each labelling.

    They are Mantel and Haenszel's, so a stratum that lacks a class counts for nothing. Each class's
    add up to its effective number of people (Kish). The true labelling is the first of ``truths``.
    """
    sizes = np.zeros((strata.max() + 1, truths.max() + 1))
    np.add.at(sizes, (strata, truths[0]), weights)
    is_full = sizes.all(axis=1)
    factors, full = np.zeros_like(sizes), sizes[is_full]
    if len(full):
        shares = 1 / full / (1 / full).sum(axis=1, keepdims=True)
        factors[is_full] = shares * (shares * full).sum(axis=0) / (shares**2 * full).sum(axis=0)
    return weights * factors[strata, truths]


def mean_recall(answers: Answers) -> np.ndarray:
    """Return the balanced accuracy with its interval."""
    return _average([recall(answers, place) for place in range(answers.scores.shape[1])])


def summarise(answers: Answers, priors: np.ndarray | None = None) -> dict[str, float]:
    """Return each of ``METRICS`` with its 95% interval; NaN if it needs a class that is absent.

    Sensitivity and specificity are for the last class against the others. The AUC is the mean over
    pairs of classes, and so are the ends of its interval, since pairs share people. The Brier score
    is half the squared distance from the truth, with the classes weighted by ``priors`` or equally.
    """
    truth, calls, _, probabilities, weights = answers
    places, last = range(probabilities.shape[1]), probabilities.shape[1] - 1
    squares = np.square(probabilities - np.eye(len(places))[truth]).sum(axis=1) / 2
    briers = [_bounded_mean(squares[truth == place], weights[truth == place]) for place in places]
    estimates = (
        mean_recall(answers),
        np.mean([pair_auc(answers, *pair) for pair in combinations(places, 2)], axis=0),
        recall(answers, last),
        _wilson(calls[truth != last] != last, weights[truth != last]),
        _wilson(calls != truth, weights),
        _average(briers, priors),
    )
    parts = (named(name, values) for name, values in zip(METRICS, estimates, strict=True))
    return {column: value for part in parts for column, value in part.items()}


def named(name: str, values: np.ndarray, limits: tuple[float, float] = (0, 1)) -> dict[str, float]:
    """Return an estimate and the ends of its interval under their columns' names."""
    columns = name, f"{name}_low", f"{name}_high"
    return dict(zip(columns, np.clip(values, *limits).tolist(), strict=True))


def recall(answers: Answers, place: int) -> np.ndarray:
    """Return the share of one class that was called rightly, with its interval."""
    rows = answers.truth == place
    return _wilson(answers.calls[rows] == place, answers.weights[rows])


def pair_auc(answers: Answers, negative: int, positive: int) -> np.ndarray:
    """Return the AUC between two classes, among their own people, with its interval."""
    sizes = [answers.weights[answers.truth == place].sum() for place in (positive, negative)]
    if not all(sizes):
        return np.full(3, np.nan)
    weights = answers.weights * (answers.truth == positive)
    auc = min(1, np.average(placements(answers, negative, positive), weights=weights))
    return _auc_interval(auc, *sizes)


def placements(answers: Answers, negative: int, positive: int) -> np.ndarray:
    """Return the share of the pair's other class against which each answer is ranked rightly."""
    decisions = answers.scores[:, positive] - answers.scores[:, negative]
    shares = np.zeros(len(decisions))
    for own, rival, sign in ((positive, negative, 1), (negative, positive, -1)):
        is_own, is_rival = answers.truth == own, answers.truth == rival
        order = np.argsort(rivals := sign * decisions[is_rival])
        below = np.append(0, answers.weights[is_rival][order].cumsum())
        ends = [
            np.searchsorted(rivals[order], sign * decisions[is_own], side)
            for side in ("left", "right")
        ]
        shares[is_own] = below[ends].mean(axis=0) / below[-1]
    return shares


def paired_difference(answers: Answers, other: Answers) -> dict[str, float]:
    """Return one model's gain in balanced accuracy over another, on the same people.

    The interval is Wald's for paired shares, with half a disagreement added each way so that it
    never has no width.
    """
    truth, weights, n_classes = answers.truth, answers.weights, answers.scores.shape[1]
    gains = (answers.calls == truth).astype(float) - (other.calls == truth)
    difference = variance = 0.0
    for rows in (truth == place for place in range(n_classes)):
        n, total = weights[rows].sum(), gains[rows] @ weights[rows]
        difference += total / n / n_classes
        spread = gains[rows] ** 2 @ weights[rows] + 1 - total**2 / (n + 1)
        variance += spread / (n + 1) ** 2 / n_classes**2
    low, high = np.clip(difference + Z * np.sqrt(variance) * np.array([-1, 1]), -1, 1)
    return {"difference": difference, "difference_low": low, "difference_high": high}


def max_statistic_p_values(statistics: np.ndarray) -> np.ndarray:
    """Return each view's p-value, corrected for the others.

    ``statistics`` has a row for each view, and the true labelling in its first column.
    """
    null = statistics[:, 1:].max(axis=0)
    return (1 + np.sum(null >= statistics[:, :1] - 1e-12, axis=1)) / (1 + len(null))


def _average(estimates: list[np.ndarray], shares: np.ndarray | None = None) -> np.ndarray:
    """Average independent estimates with their intervals, in Newcombe's way."""
    parts = np.array(estimates) * (1 / len(estimates) if shares is None else shares[:, None])
    deviations = parts - parts[:, :1]
    reaches = np.linalg.norm(deviations, axis=0)
    return parts[:, 0].sum() + reaches * [0, -1, 1]


def _wilson(events: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a share of people, and the ends of its Wilson interval."""
    if not weights.any():
        return np.full(3, np.nan)
    n, share = weights.sum(), np.average(events, weights=weights)
    centre = (n * share + Z**2 / 2) / (n + Z**2)
    reach = Z * np.sqrt(n * share * (1 - share) + Z**2 / 4) / (n + Z**2)
    return np.array([share, min(share, centre - reach), max(share, centre + reach)])


def _bounded_mean(losses: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return a mean of losses in [0, 1], with Wilson's interval for a share of equal variance."""
    if not len(losses):
        return np.full(3, np.nan)
    n, mean = weights.sum(), np.average(losses, weights=weights)
    # One more person at the worst possible distance stands for the confident errors not yet seen.
    variance = ((losses - mean) ** 2 @ weights + max(mean, 1 - mean) ** 2) / (n + 1)
    return _wilson(losses, weights * max(1, mean * (1 - mean) / variance))


def _auc_interval(auc: float, m: float, n: float) -> np.ndarray:
    """Return the AUC and its score interval, from a symmetric Hanley-McNeil variance."""

    def excess(true: float) -> float:
        pairs = 1 + ((m + n) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
        return (auc - true) ** 2 - Z**2 * true * (1 - true) * pairs / (m * n)

    inside = np.clip(auc, 1e-9, 1 - 1e-9)
    low, high = (brentq(excess, end, inside) if abs(auc - end) > 1e-9 else auc for end in (0, 1))
    return np.array([auc, low, high])

"""Statistics that a referee asks for: differences in AUC, calibration and predictive values."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ..classifiers.calibration import fit_logistic
from .metrics import Answers, Z, named, placements

# The calibration slope has a prior so weak that it matters only if the classes do not overlap.
_FIRMNESS = 0.01


def auc_difference(answers: Answers, other: Answers, people: np.ndarray) -> dict[str, float]:
    """Return one model's gain in AUC over another, with DeLong's interval over ``people``.

    ``people`` numbers the person behind each answer. More classes give the mean over pairs.
    """
    truth, weights = answers.truth, answers.weights
    pairs = list(combinations(range(answers.scores.shape[1]), 2))
    difference, influences = 0.0, np.zeros(len(truth))
    for pair in pairs:
        gains = (placements(answers, *pair) - placements(other, *pair)) / len(pairs)
        difference += np.average(gains, weights=weights * (truth == pair[1]))
        influences += gains
    totals, classes = np.bincount(people, weights), np.zeros(people.max() + 1, int)
    classes[people] = truth
    by_class = pd.Series(np.bincount(people, weights * influences) / totals).groupby(classes)
    error = np.sqrt(np.sum(by_class.var(ddof=1).to_numpy() / np.bincount(classes, totals)))
    return named("auc_difference", difference + Z * error * np.array([0, -1, 1]), (-1, 1))


def calibration_slope(answers: Answers, priors: np.ndarray | None) -> dict[str, float]:
    """Return the slope of the truth on the stated log odds of the last class. One is ideal."""
    stated, sizes = answers.probabilities[:, -1], np.bincount(answers.truth, answers.weights)
    if np.isnan(stated).any():
        return named("calibration_slope", np.full(3, np.nan))
    shares = np.full(len(sizes), 1 / len(sizes)) if priors is None else priors
    # The classes are weighted as the probabilities assume, and count as their effective number.
    weights = answers.weights * (shares / sizes)[answers.truth] / np.sum(shares**2 / sizes)
    design = np.column_stack([np.ones(len(stated)), logit(stated.clip(1e-9, 1 - 1e-9))])
    is_last = answers.truth == len(sizes) - 1
    (_, slope), covariance = fit_logistic(design, is_last, weights, np.array([0, 1]), _FIRMNESS)
    ends = slope + Z * np.sqrt(covariance[1, 1]) * np.array([0, -1, 1])
    return named("calibration_slope", ends, (-np.inf, np.inf))


def check_prevalence(prevalence: float | None) -> None:
    """Refuse a prevalence that is no share."""
    if prevalence is not None and not 0 < prevalence < 1:
        raise ValueError(f"prevalence must lie between 0 and 1, such as 0.2, not {prevalence}.")


def predictive_values(answers: Answers, prevalence: float) -> dict[str, float]:
    """Return the predictive values of the calls where the last class has this prevalence.

    The intervals are on the logit scale (Mercaldo et al. 2007), with half a person in every cell.
    """
    last = answers.scores.shape[1] - 1
    counts = np.zeros((2, 2))  # by truth, then by call
    np.add.at(counts, (1 * (answers.truth == last), 1 * (answers.calls == last)), answers.weights)
    values: dict[str, float] = {}
    padded = counts + 0.5
    rates, padded_rates = (table / table.sum(axis=1, keepdims=True) for table in (counts, padded))
    for name, call, share in (("ppv", 1, prevalence), ("npv", 0, 1 - prevalence)):
        right, wrong = share * rates[call, call], (1 - share) * rates[1 - call, call]
        value = right / (right + wrong) if right + wrong else np.nan
        middle = logit(share) + np.log(padded_rates[call, call] / padded_rates[1 - call, call])
        reach = Z * np.sqrt(np.sum(1 / padded[:, call] - 1 / padded.sum(axis=1)))
        low, high = expit(middle - reach), expit(middle + reach)
        values |= named(name, np.array([value, min(low, value), max(high, value)]))
    return values

"""The linear baseline: a ridge classifier on every voxel, worked out from inner products."""

from collections import defaultdict

import numpy as np

from ..decomposition import recentre
from .calibration import class_pairs, couple_pairs, fit_slope, held_out_loss
from .splits import class_weights, number_people

# Penalties tried, as multiples of the mean eigenvalue of the training Gram matrix.
PENALTIES = np.logspace(-3, 3, 13)


def ridge_log_likelihoods(
    gram: np.ndarray, train: np.ndarray, test: np.ndarray, codes: np.ndarray, people: np.ndarray
) -> tuple[np.ndarray, float]:
    """Apply :func:`ridge_decisions` to each pair of classes, and couple the pairs as FDNN does.

    Returns
    -------
    log_likelihoods : ndarray of shape (n_labellings, len(test), n_classes)
    inner_loss : float
        The loss of the first labelling's left-out people, averaged over the pairs.
    """
    log_odds, losses = [], []
    for by_labelling in zip(*map(class_pairs, codes), strict=True):
        # Labellings that put the same rows in the pair share one decomposition.
        alike = defaultdict(list)
        for number, (rows, _) in enumerate(by_labelling):
            alike[rows.tobytes()].append(number)
        log_odds.append(np.empty((len(codes), len(test))))
        for numbers in alike.values():
            rows, sides = by_labelling[numbers[0]][0], [by_labelling[n][1] for n in numbers]
            members = number_people(people[rows])
            decisions, left_out = ridge_decisions(gram, train[rows], test, np.array(sides), members)
            log_odds[-1][numbers] = decisions
            if numbers[0] == 0:
                losses.append(held_out_loss(left_out[0], sides[0], members))
    return couple_pairs(log_odds), float(np.mean(losses))


def ridge_decisions(
    gram: np.ndarray, train: np.ndarray, test: np.ndarray, codes: np.ndarray, people: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit ridge regression of the signs on the training rows, and score the test rows.

    The penalty minimises the squared error when each training person is left out in turn,
    which has a closed form. The threshold lies midway between the two classes' left-out
    scores, so the larger class does not pull it, and those scores also calibrate the log odds.

    Parameters
    ----------
    gram : ndarray of shape (n, n)
        Inner products of all rows, about any origin.
    train, test : ndarray of int
        Row numbers.
    codes : ndarray of shape (n_labellings, len(train))
        Classes of the training rows, 0 or 1. Each labelling is a separate problem.
    people : ndarray of shape (len(train),)
        The person of each training row.

    Returns
    -------
    decisions : ndarray of shape (n_labellings, len(test))
        Log odds of class 1, under equal priors.
    left_out : ndarray of shape (n_labellings, len(train))
        The same for each training row, with its person left out.
    """
    signs = 2.0 * codes - 1
    products = recentre(gram, train)
    values, vectors = np.linalg.eigh(products[train])
    if values[-1] <= 1e-12 * gram.diagonal()[train].max():  # the training images are all alike
        return np.zeros((len(signs), len(test))), np.zeros_like(signs)
    vectors -= vectors.mean(axis=0)  # leaves the intercept out of the penalty
    shrinkage = 1 / (values + values.mean() * PENALTIES[:, None])
    duals = vectors @ (shrinkage[:, :, None] * (signs @ vectors).T)  # penalty, row, labelling

    residuals, intercepts = np.empty_like(duals), np.empty_like(duals[0])
    for rows in _people_by_size(people):
        own = vectors[rows]
        if rows.shape[1] == 1:  # LAPACK is slow to invert single numbers
            residuals[:, rows] = duals[:, rows] / (shrinkage @ own[:, 0].T ** 2)[..., None, None]
        else:
            blocks = (own * shrinkage[:, None, None]) @ own.swapaxes(1, 2)
            residuals[:, rows] = np.linalg.inv(blocks) @ duals[:, rows]
        rest = signs.sum(axis=1) - signs.T[rows].sum(axis=1, keepdims=True)
        intercepts[rows] = rest / (len(train) - rows.shape[1])
    best = ((residuals**2).sum(axis=1).argmin(axis=0), slice(None), np.arange(len(signs)))
    left_out = signs - residuals[best] - intercepts.T
    threshold = np.mean([left_out.mean(axis=1, where=signs == sign) for sign in (-1, 1)], axis=0)
    decisions = (products[test] @ duals[best].T - threshold).T
    left_out -= threshold[:, None]

    n_people, everyone = len(np.unique(people)), np.ones(len(train), bool)
    for own_codes, own_left_out, own_decisions in zip(codes, left_out, decisions, strict=True):
        size = np.sqrt(np.mean(own_left_out**2)) or 1
        margins = own_left_out * (2 * own_codes - 1) / size
        slope = fit_slope(margins, class_weights(own_codes, people, everyone), n_people) / size
        own_left_out *= slope
        own_decisions *= slope
    return decisions, left_out


def _people_by_size(people: np.ndarray) -> list[np.ndarray]:
    """Return a (people, scans) array of row numbers for each number of scans per person."""
    order, sizes = np.argsort(people, kind="stable"), np.bincount(people)[np.sort(people)]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]

"""Inner folds and balanced draws within one training set. A person is never divided."""

import numpy as np
import pandas as pd

N_INNER_FOLDS = 5  # each is an 80/20 split


def number_people(groups: np.ndarray) -> np.ndarray:
    """Give each person a number, by first appearance, so that their names play no part."""
    return pd.factorize(groups, use_na_sentinel=False)[0]


def inner_folds(codes: np.ndarray, people: np.ndarray, seed: int) -> np.ndarray:
    """Return the fold that holds each row out, evenly by class; -1 for a class's only person.

    Renumbering the classes changes nothing.
    """
    class_of = codes[np.unique(people, return_index=True)[1]]
    order = np.random.default_rng(seed).permutation(len(class_of))
    folds = np.full(len(class_of), -1)
    for code in np.unique(class_of):
        own = order[class_of[order] == code]
        if len(own) > 1:
            folds[own] = np.arange(len(own)) % N_INNER_FOLDS
    return folds[people]


def class_weights(codes: np.ndarray, people: np.ndarray, included: np.ndarray) -> np.ndarray:
    """Weigh the ``included`` rows, along the last axis, so that classes and people count alike."""
    weights = included / np.bincount(people)[people]
    members = codes[:, None] == np.arange(codes.max() + 1)
    totals = (weights @ members)[..., codes]
    return weights / np.where(totals > 0, totals, 1) / members.shape[1]


def balanced_draws(
    codes: np.ndarray, people: np.ndarray, available: np.ndarray, seed: int
) -> np.ndarray:
    """Thin each row of the (n_draws, n) mask ``available`` to two classes of equal size.

    Weighting the classes is not enough: a network that fits its training set perfectly ignores
    weights, and still leans to the larger class.
    """
    first_rows = np.unique(people, return_index=True)[1]
    keys = np.random.default_rng(seed).random((len(available), len(first_rows)))
    classes = [available[:, first_rows] & (codes[first_rows] == code) for code in (0, 1)]
    sizes = np.minimum(*(own.sum(axis=1, keepdims=True) for own in classes))
    drawn = np.zeros_like(classes[0])
    for own in classes:
        ranks = np.where(own, keys, np.inf).argsort(axis=1).argsort(axis=1)
        drawn |= own & ((ranks < sizes) | (sizes == 0))
    return drawn[:, people]

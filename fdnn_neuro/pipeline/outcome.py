"""What any model gives on the test scans of one fold."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax


class Outcome(NamedTuple):
    """One model on one fold's test rows. Classes are numbered in the order of the sorted labels.

    Attributes
    ----------
    calls : ndarray of shape (n_labellings, n)
        The class that it chose, when trained on each labelling.
    scores, probabilities : ndarray of shape (n, n_classes)
        Under the true labels. Only differences between scores have a meaning. Probabilities are
        NaN if the model has none.
    inner_loss : float
        Its held-out loss within the training set, if it has one.
    held_out : tuple of ndarray
        For each pair of classes, the log odds behind that loss, if they are kept.
    """

    calls: np.ndarray
    scores: np.ndarray
    probabilities: np.ndarray
    inner_loss: float = np.nan
    held_out: tuple[np.ndarray, ...] = ()

    @classmethod
    def of_log_likelihoods(cls, values: np.ndarray, inner_loss: float = np.nan) -> Self:
        """Make it from an array of shape (n_labellings, n, n_classes)."""
        calls = values.argmax(axis=2).astype(np.int16)
        return cls(calls, values[0].copy(), softmax(values[0], axis=1), inner_loss)

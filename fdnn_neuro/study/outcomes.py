"""How any classifier joins a study: one view's data goes in, and an outcome comes out."""

from functools import cached_property, singledispatch
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from .. import classifiers
from ..classifiers.dissimilarity import DissimilarityClassifier, check_rule, rule_scores
from ..classifiers.indices import base_distances, distances_from_gram, index_from_distances
from ..decomposition import centred_gram
from .folds import Fold

_BLIND_TO_ROTATION = (
    classifiers.FunctionalQDA,
    classifiers.FunctionalBayes,
    classifiers.CentroidClassifier,
)


class Outcome(NamedTuple):
    """One model on one fold's test rows.

    Attributes
    ----------
    calls : ndarray of shape (n_labellings, n)
        Whether it chose class 1.
    decisions, probabilities : ndarray of shape (n,)
        Under the true labels, for class 1. Probabilities are NaN if the model has none.
    inner_loss : float
        Its held-out loss within the training set, if it has one.
    """

    calls: np.ndarray
    decisions: np.ndarray
    probabilities: np.ndarray
    inner_loss: float = np.nan

    @classmethod
    def of_log_odds(cls, log_odds: np.ndarray, inner_loss: float) -> "Outcome":
        """Make it from a row of log odds for each labelling."""
        return cls(log_odds > 0, log_odds[0].copy(), expit(log_odds[0]), inner_loss)


class ViewData:
    """One view of every scan, and what its folds and models share. Each is worked out once."""

    def __init__(self, images: np.ndarray, mask: np.ndarray) -> None:
        self.images, self.mask = images, mask
        self._distances: dict[str, np.ndarray] = {}
        self._indices: dict[tuple[str, int], tuple[np.ndarray, np.ndarray]] = {}

    @cached_property
    def voxels(self) -> np.ndarray:
        """A row for each scan, and a column for each voxel of the mask."""
        return self.images.reshape(len(self.images), -1).compress(self.mask.ravel(), axis=1)

    @cached_property
    def gram(self) -> np.ndarray:
        """Inner products of the scans. The origin cancels from all that a fold takes from them."""
        rows = self.images.reshape(len(self.images), -1)
        return centred_gram(rows, rows.mean(axis=0, dtype=float))

    @cached_property
    def coordinates(self) -> np.ndarray:
        """The scans turned into as many dimensions as there are scans; no distance changes."""
        values, vectors = np.linalg.eigh(self.gram)
        return vectors * np.sqrt(values * (values > 1e-12 * values[-1]))

    def as_input_of(self, model: BaseEstimator) -> np.ndarray:
        """Return the smallest form of the scans that gives a model all that it can use."""
        if isinstance(model, _BLIND_TO_ROTATION):
            return self.coordinates
        return self.images if isinstance(model, classifiers.FDNNClassifier) else self.voxels

    def dissimilarities(self, index: str, fold: Fold) -> tuple[np.ndarray, np.ndarray]:
        """Return an index among a fold's training rows, and from its test rows to them."""
        if index not in self._distances:
            self._distances[index] = (
                base_distances(index, self.voxels)
                if index == "delta0"
                else distances_from_gram(self.gram, self.mask.sum())
            )
        if (index, id(fold)) not in self._indices:
            within, towards = (self._distances[index][np.ix_(side, fold.train)] for side in fold)
            self._indices = {key: own for key, own in self._indices.items() if key[1] == id(fold)}
            self._indices[index, id(fold)] = (
                index_from_distances(index, within),
                index_from_distances(index, within, towards),
            )
        return self._indices[index, id(fold)]


@singledispatch
def fit_and_test(
    model: BaseEstimator, data: ViewData, fold: Fold, labellings: np.ndarray, people: np.ndarray
) -> Outcome:
    """Fit a copy of ``model`` on a fold for each row of training labels, and test it."""
    second = np.unique(labellings[0])[1]
    rows = data.as_input_of(model)
    train, test = rows[fold.train], rows[fold.test]
    extra = {"groups": people} if has_fit_parameter(model, "groups") else {}
    true = clone(model).fit(train, labellings[0], **extra)
    calls = [true.predict(test)]
    calls += [clone(model).fit(train, own, **extra).predict(test) for own in labellings[1:]]
    probabilities = np.full(len(test), np.nan)
    decisions = (calls[0] == second) - 0.5
    if hasattr(true, "predict_proba"):
        probabilities = true.predict_proba(test)[:, 1]
        decisions = probabilities - 0.5
    if hasattr(true, "decision_function"):
        decisions = true.decision_function(test)
    return Outcome(np.array(calls) == second, decisions, probabilities)


@fit_and_test.register
def _(
    model: DissimilarityClassifier,
    data: ViewData,
    fold: Fold,
    labellings: np.ndarray,
    people: np.ndarray,
) -> Outcome:
    """Apply the same rule to the distances that the view already has."""
    labellings = np.searchsorted(np.unique(labellings[0]), labellings)
    check_rule(model, labellings[0])
    indices = data.dissimilarities(model.index, fold)
    scores = [rule_scores(model.rule, *indices, codes, model.n_neighbors) for codes in labellings]
    decisions = np.diff(scores, axis=2)[..., 0]
    return Outcome(decisions > 0, decisions[0], np.full(len(fold.test), np.nan))

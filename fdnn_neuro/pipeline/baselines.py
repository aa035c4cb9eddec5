"""The other classifiers of a study. They see what the image steps give, as the networks do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.utils.validation import has_fit_parameter

from .. import classifiers
from ..classifiers.dissimilarity import DissimilarityClassifier, check_rule, rule_scores
from ..classifiers.indices import base_distances, distances_from_gram, index_from_distances
from ..classifiers.ridge import ridge_log_likelihoods
from ..decomposition import centred_gram
from .data import Features, Training, Volumes, masked_rows
from .outcome import Outcome

# These give the same answers on any rotation of the voxels.
_BLIND_TO_ROTATION = (
    classifiers.FunctionalQDA,
    classifiers.FunctionalBayes,
    classifiers.CentroidClassifier,
)


class Baseline(Protocol):
    """A classifier that a study runs beside FDNN."""

    def fit_and_test(self, images: Features, training: Training, test: np.ndarray) -> Outcome:
        """Train on each labelling of the training rows, and classify the ``test`` rows."""


class LinearModel:
    """Ridge regression on every voxel."""

    def fit_and_test(self, images: Features, training: Training, test: np.ndarray) -> Outcome:
        """Work from the inner products of the scans, which folds share."""
        return ridge_outcome(_gram(images), training, test)


@dataclass(frozen=True, eq=False)
class TableModel:
    """The same ridge regression on a design matrix alone, which ``design`` makes for a fold."""

    design: Callable[[Volumes, Training], np.ndarray]

    def fit_and_test(self, images: Features, training: Training, test: np.ndarray) -> Outcome:
        """Fit once for all views, since the images play no part."""

        def fit() -> Outcome:
            design = self.design(images.volumes, training)
            return ridge_outcome(design @ design.T, training, test)

        return images.volumes.shared((self, training), fit)


@dataclass(frozen=True, eq=False)
class AddedModel:
    """Any scikit-learn classifier.

    Attributes
    ----------
    estimator : BaseEstimator
    classes : ndarray
        The sorted labels, since its parameters may refer to them.
    is_permuted : bool
        Whether it is refitted for every labelling, and not only for the true one.
    """

    estimator: BaseEstimator
    classes: np.ndarray
    is_permuted: bool

    def fit_and_test(self, images: Features, training: Training, test: np.ndarray) -> Outcome:
        """Fit a copy of the estimator for each labelling."""
        labellings = training.labellings[: None if self.is_permuted else 1]
        if isinstance(self.estimator, DissimilarityClassifier):
            return _apply_rule(self.estimator, images, training, test, labellings)
        rows = _input_of(self.estimator, images)
        known, new = (images.volumes.allocator.take(rows, part) for part in (training.rows, test))
        extra = {"groups": training.people} if has_fit_parameter(self.estimator, "groups") else {}
        fits = (
            clone(self.estimator).fit(known, self.classes[codes], **extra) for codes in labellings
        )
        model = next(fits)
        calls = np.searchsorted(self.classes, [model.predict(new), *(m.predict(new) for m in fits)])
        # Halving makes the difference of two classes' scores the probability less one half.
        scores = np.eye(len(self.classes))[calls[0]] / 2
        probabilities = np.full_like(scores, np.nan)
        if hasattr(model, "predict_proba"):
            probabilities = model.predict_proba(new)
            scores = probabilities / 2
        if hasattr(model, "decision_function"):
            values = model.decision_function(new)
            if values.ndim == 1:
                scores = np.column_stack([np.zeros(len(new)), values])
            elif getattr(model, "decision_function_shape", "ovr") == "ovr":
                scores = values
        return Outcome(calls, scores, probabilities)


def ridge_outcome(gram: np.ndarray, training: Training, test: np.ndarray) -> Outcome:
    """Return the outcome of ridge regression on anything that has these inner products."""
    arguments = training.rows, test, training.labellings, training.people
    return Outcome.of_log_likelihoods(*ridge_log_likelihoods(gram, *arguments))


def _gram(images: Features) -> np.ndarray:
    """Return the scans' inner products. The origin cancels from all that a fold takes from them."""
    rows = images.values.reshape(len(images.values), -1)
    if images.sketch:  # each fold has its own, and only the ridge model reads it
        return centred_gram(rows := images.sketch.rows(rows), rows[0])
    return images.shared(_gram, lambda: centred_gram(rows, rows.mean(axis=0, dtype=float)))


def _voxels(images: Features) -> np.ndarray:
    def gather() -> np.ndarray:
        return masked_rows(images.values, images.mask, images.volumes.allocator)

    return images.shared(_voxels, gather)


def _input_of(estimator: BaseEstimator, images: Features) -> np.ndarray:
    """Return the smallest form of the scans that gives an estimator all that it can use."""

    def rotate() -> np.ndarray:
        """Turn the scans into as many dimensions as there are scans. No distance changes."""
        values, vectors = np.linalg.eigh(_gram(images))
        return vectors * np.sqrt(values * (values > 1e-12 * values[-1]))

    if isinstance(estimator, _BLIND_TO_ROTATION):
        return images.shared("rotated", rotate)
    return images.values if isinstance(estimator, classifiers.FDNNClassifier) else _voxels(images)


def _apply_rule(
    rule: DissimilarityClassifier,
    images: Features,
    training: Training,
    test: np.ndarray,
    labellings: np.ndarray,
) -> Outcome:
    """Classify by distances, which all folds share, and by indices, which a fold's rules share."""
    check_rule(rule, training.codes)

    def measure() -> np.ndarray:
        if rule.index == "delta0":
            return base_distances(rule.index, _voxels(images))
        return distances_from_gram(_gram(images), images.mask.sum())

    # This holds the indices of one fold at a time.
    latest: dict[Training, tuple[np.ndarray, np.ndarray]] = images.shared(
        ("indices", rule.index), dict
    )
    if training not in latest:
        distances = images.shared(("distances", rule.index), measure)
        within, towards = (distances[np.ix_(rows, training.rows)] for rows in (training.rows, test))
        latest.clear()
        latest[training] = (
            index_from_distances(rule.index, within),
            index_from_distances(rule.index, within, towards),
        )
    scores = np.array(
        [rule_scores(rule.rule, *latest[training], codes, rule.n_neighbors) for codes in labellings]
    )
    return Outcome(scores.argmax(axis=2), scores[0], np.full(scores[0].shape, np.nan))

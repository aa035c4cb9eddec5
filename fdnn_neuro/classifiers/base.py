"""What the classifiers share: input checks, and one matrix of class scores behind every answer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from ..decomposition.validation import validate_on_grid, validate_training
from .splits import number_people

Priors = Mapping[Any, float] | ArrayLike | None

_MOST_ARBITRARY_CODES = 5
_FEWEST_IN_A_CODED_CLASS = 3


class GridClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier of ``(n, *grid)`` arrays that scores each class, the highest winning."""

    # With metadata routing on, groups arrive without a call to set_fit_request.
    __metadata_request__fit: ClassVar = {"groups": True}

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Train.

        Parameters
        ----------
        X : array-like of shape ``(n, *grid)``
            Functions on a grid of one to three axes.
        y : array-like of shape (n,)
            Labels of two or more classes.
        groups : array-like of shape (n,), optional
            The person of each row. No inner split separates a person's rows.

        Returns
        -------
        self
        """
        images, labels = validate_training(self, X, y)
        self.classes_, codes = encode_labels(labels)
        people = np.arange(len(codes)) if groups is None else number_people(np.ravel(groups))
        check_consistent_length(codes, people)
        self.grid_shape_ = images.shape[1:]
        self._fit(images, codes, people)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return (n, n_classes) scores; for two classes, (n,) values positive for the second."""
        scores = self._checked_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the class of each function in ``X``, of shape ``(n, *grid)``."""
        best = self._checked_scores(X).argmax(axis=1)
        return self.classes_[best]

    @abstractmethod
    def _fit(self, images: np.ndarray, codes: np.ndarray, people: np.ndarray) -> None:
        """Train on checked input, with classes and people numbered from zero."""

    @abstractmethod
    def _scores(self, images: np.ndarray) -> np.ndarray:
        """Return an (n, n_classes) matrix for checked input."""

    def _checked_scores(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self._scores(validate_on_grid(self, X, self.grid_shape_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


class LikelihoodClassifier(GridClassifier):
    """A :class:`GridClassifier` whose scores are log likelihoods, to which priors are added."""

    priors: Priors

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``, under ``priors_``."""
        return softmax(self._checked_scores(X), axis=1)

    def _fit(self, images: np.ndarray, codes: np.ndarray, people: np.ndarray) -> None:
        self.priors_ = check_priors(self.priors, self.classes_)
        self._fit_likelihoods(images, codes, people)

    def _scores(self, images: np.ndarray) -> np.ndarray:
        return self._log_likelihoods(images) + np.log(self.priors_ / self.priors_.max())

    @abstractmethod
    def _fit_likelihoods(self, images: np.ndarray, codes: np.ndarray, people: np.ndarray) -> None:
        """Train as if the classes were equally common."""

    @abstractmethod
    def _log_likelihoods(self, images: np.ndarray) -> np.ndarray:
        """Return an (n, n_classes) matrix, up to a constant in each row."""


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each label's place among them."""
    if _are_measurements(labels):
        raise ValueError(
            "The labels are continuous measurements, not classes. Cut them into classes first, as "
            'in pandas.cut(scores, [0, 23, 30], labels=["impaired", "normal"]).'
        )
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) == 1:
        raise ValueError(f"The labels hold one class, {classes[0]}; at least two are needed.")
    return classes, codes


def _are_measurements(labels: np.ndarray) -> bool:
    """Whether labels are numbers such as test scores, and not codes that count the classes."""
    counts = pd.Series(labels).value_counts()
    numbers = pd.to_numeric(counts.index.to_series().astype(object), errors="coerce").astype(float)
    if not np.isfinite(numbers).all():
        return False
    if len(numbers) <= _MOST_ARBITRARY_CODES:
        return labels.dtype.kind == "f" and bool((numbers % 1).any())
    is_counted = numbers.min() in (0, 1) and (np.diff(np.sort(numbers)) == 1).all()
    return not is_counted or counts.min() < _FEWEST_IN_A_CODED_CLASS


def check_priors(priors: Priors, classes: np.ndarray) -> np.ndarray:
    """Return a probability for each class; equal ones for None."""
    if isinstance(priors, Mapping | pd.Series):
        priors = [priors.get(name, np.nan) for name in classes.tolist()]
    shares = np.full(len(classes), 1 / len(classes)) if priors is None else np.array(priors, float)
    if shares.shape != classes.shape or not (np.all(shares > 0) and np.isclose(shares.sum(), 1)):
        raise ValueError(
            f"priors needs a positive share for each of {classes.tolist()}, and they must sum to 1."
        )
    return shares

"""Classifiers for high dimension and few subjects, after Modarres. They need no FPCA."""

from numbers import Integral

import numpy as np
from sklearn.utils import Tags, check_scalar

from .base import GridClassifier, LikelihoodClassifier, Priors
from .indices import INDICES, base_distances, index_from_distances

RULES = ("nn", "mean", "bf", "bg")


class DissimilarityClassifier(GridClassifier):
    """Classify by a dissimilarity index to the training observations.

    Parameters
    ----------
    index : {"rho0", "delta0", "euclidean"}, default="rho0"
        See :func:`rho0`, :func:`delta0` and :func:`euclidean`.
    rule : {"nn", "mean", "bf", "bg"}, default="nn"
        "nn" takes the commonest class among the nearest neighbours, and "mean" the class at the
        least mean index. "bf" (Baringhaus–Franz) and "bg" (Biswas–Ghosh) add the observation to
        each class in turn, and keep the side that leaves the two classes further apart. Those
        two compare exactly two classes.
    n_neighbors : int, default=1
        Neighbours for "nn". A tied vote goes to the class with the nearest member.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Sorted labels.
    dissimilarities_ : ndarray of shape (N, N)
        The index among the training observations, which the classifier also keeps.

    References
    ----------
    Modarres, "Nonparametric classification of high dimensional observations".

    Examples
    --------
    >>> import numpy as np
    >>> labels = np.arange(40) % 2
    >>> noise = np.random.default_rng(0).normal(size=(40, 500))
    >>> rows = noise * (1 + labels[:, None])  # the classes differ only in spread
    >>> DissimilarityClassifier().fit(rows[:30], labels[:30]).score(rows[30:], labels[30:])
    1.0
    """

    def __init__(self, index: str = "rho0", rule: str = "nn", *, n_neighbors: int = 1) -> None:
        self.index = index
        self.rule = rule
        self.n_neighbors = n_neighbors

    def _fit(self, images: np.ndarray, codes: np.ndarray, people: np.ndarray) -> None:
        check_rule(self, codes)
        self._rows, self._codes = images.reshape(len(images), -1).copy(), codes
        self._within = base_distances(self.index, self._rows)
        self.dissimilarities_ = index_from_distances(self.index, self._within)

    def _scores(self, images: np.ndarray) -> np.ndarray:
        distances = base_distances(self.index, self._rows, images.reshape(len(images), -1))
        towards = index_from_distances(self.index, self._within, distances)
        return rule_scores(self.rule, self.dissimilarities_, towards, self._codes, self.n_neighbors)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.rule in ("nn", "mean")
        # On the two or three features of the stock checks, a mean and a spread say too little.
        tags.classifier_tags.poor_score = self.index == "delta0"
        return tags


class DiagonalLDA(LikelihoodClassifier):
    """Linear discriminant analysis that treats coordinates as independent, with pooled variances.

    Coordinates that do not vary within the classes, such as those outside a mask, are skipped.
    With many correlated coordinates its probabilities are far too sure; its ranking still holds.

    Parameters
    ----------
    priors : dict or array-like, optional
        The share of each class among the cases to be predicted; equal by default.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (n_classes,)
        Sorted labels, and their priors.
    means_ : ndarray of shape ``(n_classes, *grid)``
        Class means.
    variances_ : ndarray of shape grid
        Pooled variances.

    Examples
    --------
    >>> import numpy as np
    >>> labels = np.arange(40) % 2
    >>> noise = np.random.default_rng(0).normal(size=(40, 500))
    >>> rows = noise + labels[:, None]
    >>> DiagonalLDA().fit(rows[:30], labels[:30]).score(rows[30:], labels[30:])
    1.0
    """

    def __init__(self, *, priors: Priors = None) -> None:
        self.priors = priors

    def _fit_likelihoods(self, images: np.ndarray, codes: np.ndarray, people: np.ndarray) -> None:
        sizes = np.bincount(codes)
        self.means_ = np.zeros((len(sizes), *images.shape[1:]))
        for image, code in zip(images, codes, strict=True):  # so that no class is copied
            self.means_[code] += image
        self.means_ = (self.means_.T / sizes).T
        self.variances_ = np.zeros(images.shape[1:])
        for image, code in zip(images, codes, strict=True):
            self.variances_ += np.square(image - self.means_[code])
        self.variances_ /= max(1, len(images) - len(sizes))

    def _log_likelihoods(self, images: np.ndarray) -> np.ndarray:
        means, variances = self.means_.reshape(len(self.means_), -1), self.variances_.ravel()
        centre = means.mean(axis=0)
        varies = variances > 1e-24 * centre**2  # anything less is rounding in the mean
        slopes = np.divide(means - centre, variances, out=np.zeros_like(means), where=varies)
        offsets = np.sum(slopes * (means - centre), axis=1) / 2
        return np.array([slopes @ (image.ravel() - centre) for image in images]) - offsets


def check_rule(classifier: DissimilarityClassifier, codes: np.ndarray) -> None:
    """Refuse parameters that are unknown, or that these classes cannot serve."""
    for name, choices in {"index": INDICES, "rule": RULES}.items():
        if getattr(classifier, name) not in choices:
            raise ValueError(f"{name} must be one of {choices}, not {getattr(classifier, name)!r}.")
    check_scalar(classifier.n_neighbors, "n_neighbors", Integral, min_val=1, max_val=len(codes))
    sizes = np.bincount(codes)
    if classifier.rule in ("bf", "bg") and len(sizes) > 2:
        raise ValueError(
            f"Only binary classification is supported by rule {classifier.rule!r}, which is a "
            "two-sample test. Use 'nn' or 'mean' for more classes."
        )
    if classifier.rule in ("bf", "bg") and sizes.min() < 2:
        raise ValueError(f"Rule {classifier.rule!r} needs two observations in each class.")


def rule_scores(
    rule: str, within: np.ndarray, towards: np.ndarray, codes: np.ndarray, n_neighbors: int
) -> np.ndarray:
    """Return each new row's score for each class, the highest winning.

    ``within`` is the index among training rows, and ``towards`` that from new rows to them.
    For "bf" and "bg", a class's score is the test statistic with the new row added to it.
    """
    members = codes[:, None] == np.arange(codes.max() + 1)
    sizes, sums = members.sum(axis=0), towards @ members
    if rule == "mean":
        return -sums / sizes
    if rule == "nn":
        votes = members[np.argsort(towards, axis=1, kind="stable")[:, :n_neighbors]].sum(axis=1)
        nearest = np.array([towards[:, own].min(axis=1) for own in members.T]).T
        # Less than one vote, so it only breaks ties and orders the decisions.
        return votes - 0.5 * nearest / nearest.sum(axis=1, keepdims=True).clip(1e-300)

    totals = members.T @ within @ members  # over ordered pairs
    inside = totals.diagonal()
    joined = (inside + 2 * sums) / ((sizes + 1) * sizes)
    other = (inside / (sizes * (sizes - 1)))[::-1]
    between = (totals[0, 1] + sums[:, ::-1]) / ((sizes + 1) * sizes[::-1])
    if rule == "bf":
        return 2 * between - joined - other
    return (between - joined) ** 2 + (between - other) ** 2

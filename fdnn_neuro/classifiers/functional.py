"""The paper's competitors: quadratic, nonparametric Bayes and centroid classifiers on FPCA scores.

All work in the coordinates of a complete FPCA of the training set. That loses nothing, and makes
inner cross-validation cheap however large the grid is.
"""

from abc import abstractmethod
from collections.abc import Sequence
from numbers import Integral, Real

import numpy as np
from scipy.special import logsumexp
from sklearn.utils import check_random_state, check_scalar

from ..decomposition import FPCA
from ..decomposition.svd import principal_axes
from .base import LikelihoodClassifier, Priors
from .splits import class_weights, inner_folds

MOST_COMPONENTS = 30
BANDWIDTHS = (0.2, 0.35, 0.6, 1.0)
# A variance below this share of the largest is rounding error, and its component is skipped.
_NULL_VARIANCE = 1e-10
_TEST_ROWS_AT_ONCE = 64


class _TunedClassifier(LikelihoodClassifier):
    """Chooses J, and any bandwidth, by the class-balanced error over five inner folds."""

    def __init__(
        self,
        n_components: int | None = None,
        *,
        priors: Priors = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components = n_components
        self.priors = priors
        self.random_state = random_state

    @abstractmethod
    def _terms(self, classes: list[np.ndarray], test: np.ndarray, count: int) -> np.ndarray:
        """Return each component's log density, as (test row, class, variant, component).

        ``classes`` holds each class's training rows. There may be fewer than ``count`` components.
        """

    def _fit_likelihoods(self, images: np.ndarray, codes: np.ndarray, people: np.ndarray) -> None:
        most = MOST_COMPONENTS if self.n_components is None else self.n_components
        check_scalar(most, "n_components", Integral, min_val=1)
        self._fpca = FPCA(svd_solver="exact").set_output(transform="default")
        rows = self._fpca.fit_transform(images).astype(float)
        labels = range(len(self.classes_))
        self._classes = [rows[codes == code] for code in labels]

        folds = inner_folds(codes, people, check_random_state(self.random_state).randint(2**31 - 1))
        weights = class_weights(codes, people, folds >= 0)
        errors = np.zeros(self._cumulative(self._classes, rows[:1], most).shape[2:])
        for fold in range(folds.max() + 1):
            held = folds == fold
            classes = [rows[~held & (codes == code)] for code in labels]
            guesses = self._cumulative(classes, rows[held], most).argmax(axis=1)
            is_wrong = guesses != codes[held, None, None]
            errors += np.tensordot(weights[held], is_wrong, 1)
        if self.n_components is not None:
            errors[:, :-1] = np.inf
        last, self._variant = np.unravel_index(errors.round(9).T.argmin(), errors.T.shape)
        self.n_components_ = int(last) + 1

    def _log_likelihoods(self, images: np.ndarray) -> np.ndarray:
        rows = self._fpca.transform(images).astype(float)
        return self._cumulative(self._classes, rows, self.n_components_)[:, :, self._variant, -1]

    def _cumulative(self, classes: list[np.ndarray], test: np.ndarray, count: int) -> np.ndarray:
        """Return log likelihoods for every J up to ``count``."""
        terms = self._terms(classes, test, count)
        return np.pad(terms, [(0, 0)] * 3 + [(0, count - terms.shape[-1])]).cumsum(axis=-1)


class FunctionalQDA(_TunedClassifier):
    """Functional quadratic discriminant analysis (Delaigle & Hall 2013).

    Each class has its own FPCA, with the same J in all, and Gaussian scores.

    Parameters
    ----------
    n_components : int, optional
        J. By default the best of 1 to 30 in an inner cross-validation.
    priors : dict or array-like, optional
        The share of each class among the cases to be predicted; equal by default.
    random_state : int, RandomState or None, default=0
        Seeds the inner folds.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (n_classes,)
        Sorted labels, and their priors.
    n_components_ : int
        The J in use.

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_dgp
    >>> train, test = make_dgp(1, 60, random_state=0), make_dgp(1, 200, random_state=1)
    >>> bool(FunctionalQDA().fit(*train).score(*test) > 0.75)
    True
    """

    def _terms(self, classes: list[np.ndarray], test: np.ndarray, count: int) -> np.ndarray:
        bases = [_within_classes([own], count) for own in classes]
        shared = min(len(variances) for _, variances in bases)
        terms = [
            _gaussian((test - own.mean(axis=0)) @ axes[:shared].T, variances[:shared])
            for own, (axes, variances) in zip(classes, bases, strict=True)
        ]
        return np.stack(terms, axis=1)[:, :, None]


class CentroidClassifier(_TunedClassifier):
    """The functional centroid classifier (Delaigle & Hall 2012).

    A function is projected on the difference of the class means, divided by the within-class
    variance along each of J eigenfunctions, and the nearer mean wins. For more than two classes
    this is linear discriminant analysis on those J scores.

    Parameters
    ----------
    n_components, priors, random_state
        As in :class:`FunctionalQDA`.

    Attributes
    ----------
    classes_, priors_, n_components_
        As in :class:`FunctionalQDA`.

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_dgp
    >>> train, test = make_dgp(1, 60, random_state=0), make_dgp(1, 200, random_state=1)
    >>> bool(CentroidClassifier().fit(*train).score(*test) > 0.75)
    True
    """

    def _terms(self, classes: list[np.ndarray], test: np.ndarray, count: int) -> np.ndarray:
        axes, variances = _within_classes(classes, count)
        terms = [_gaussian((test - own.mean(axis=0)) @ axes.T, variances) for own in classes]
        return np.stack(terms, axis=1)[:, :, None]


class FunctionalBayes(_TunedClassifier):
    """The nonparametric functional Bayes classifier (Dai, Müller & Yao 2017).

    Scores on one basis, that of the within-class covariance, are taken as independent. Each has
    a Gaussian kernel density in each class.

    Parameters
    ----------
    n_components, priors, random_state
        As in :class:`FunctionalQDA`.
    bandwidth : float or sequence of float, default=(0.2, 0.35, 0.6, 1.0)
        Kernel width, as a multiple of the score's standard deviation in the class. Several are
        cross-validated together with J.

    Attributes
    ----------
    classes_, priors_, n_components_
        As in :class:`FunctionalQDA`.
    bandwidth_ : float
        The bandwidth in use.

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_dgp
    >>> train, test = make_dgp(1, 60, random_state=0), make_dgp(1, 200, random_state=1)
    >>> bool(FunctionalBayes().fit(*train).score(*test) > 0.75)
    True
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        bandwidth: float | Sequence[float] = BANDWIDTHS,
        priors: Priors = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        super().__init__(n_components, priors=priors, random_state=random_state)
        self.bandwidth = bandwidth

    def _fit_likelihoods(self, images: np.ndarray, codes: np.ndarray, people: np.ndarray) -> None:
        for width in np.ravel(self.bandwidth).tolist() or [None]:
            check_scalar(width, "bandwidth", Real, min_val=0, include_boundaries="neither")
        super()._fit_likelihoods(images, codes, people)
        self.bandwidth_ = float(np.ravel(self.bandwidth)[self._variant])

    def _terms(self, classes: list[np.ndarray], test: np.ndarray, count: int) -> np.ndarray:
        axes, pooled = _within_classes(classes, count)
        points, widths = test @ axes.T, np.ravel(self.bandwidth)
        terms = np.empty((len(test), len(classes), len(widths), len(axes)))
        for code, own in enumerate(classes):
            scores = own @ axes.T
            variances = scores.var(axis=0, ddof=1) if len(own) > 1 else pooled
            kernels = widths[:, None, None] ** 2 * np.maximum(variances, 1e-6 * pooled)
            for start in range(0, len(test), _TEST_ROWS_AT_ONCE):
                rows = slice(start, start + _TEST_ROWS_AT_ONCE)
                densities = _gaussian(points[rows, None, None] - scores, kernels)
                terms[rows, code] = logsumexp(densities, axis=2) - np.log(len(own))
        return terms


def _within_classes(classes: list[np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return up to ``count`` axes and variances of the covariance pooled within ``classes``."""
    residuals = np.concatenate([own - own.mean(axis=0) for own in classes])
    freedom = len(residuals) - len(classes)
    if freedom < 1:
        return np.empty((0, residuals.shape[1])), np.empty(0)
    basis = principal_axes(residuals, min(count, *residuals.shape), "exact", 0)
    variances = (basis.scores**2).sum(axis=0) / freedom
    usable = variances > _NULL_VARIANCE * variances[0]
    return basis.axes[usable], variances[usable]


def _gaussian(offsets: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Return the normal log density, up to a constant."""
    return -0.5 * (offsets**2 / variances + np.log(variances))

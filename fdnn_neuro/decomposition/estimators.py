"""Functional PCA as scikit-learn transformers."""

from collections.abc import Sequence
from math import prod
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted

from ..cores import using_cores
from .svd import SOLVERS, principal_axes
from .tensor import axis_factors, axis_scatters, multiply_axes, resolve_ranks
from .validation import FLOATS, validate_on_grid, validate_training

_FirstStage = tuple[list[np.ndarray], np.ndarray | None, float | None]


class FPCA(TransformerMixin, BaseEstimator):
    """Functional PCA of curves, images or volumes sampled on one regular grid.

    The grid covers the unit interval, square or cube, so the L² inner product of two
    functions is the mean of their product over the grid.

    Parameters
    ----------
    n_components : int or float, optional
        Number of scores, J; or, between 0 and 1, the share of the variance that the fewest
        scores must explain. By default as many as the data allow.
    smoothing : float, default=0
        Standard deviation, in grid points, of a Gaussian filter through which every function
        passes first. It makes the eigenfunctions smooth.
    svd_solver : {"auto", "exact", "randomized"}, default="auto"
        "auto" is randomized when few components are wanted from over 1,000 observations.
    random_state : int, RandomState or None, default=0
        Seeds the randomized solver.

    Attributes
    ----------
    components_ : ndarray of shape ``(J, *grid)``
        Eigenfunctions, orthonormal in L². Any beyond the rank of the data are zero.
    mean_ : ndarray of shape grid
        The mean function.
    explained_variance_ : ndarray of shape (J,)
        Variance of each score, largest first.
    explained_variance_ratio_ : ndarray of shape (J,)
        The same, as a share of the data's total variance.
    n_components_ : int
        J.

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_dgp
    >>> curves, _ = make_dgp(1, 40, random_state=0)
    >>> FPCA(2).fit_transform(curves).shape
    (40, 2)
    """

    def __init__(
        self,
        n_components: float | None = None,
        *,
        smoothing: float = 0,
        svd_solver: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.n_components = n_components
        self.smoothing = smoothing
        self.svd_solver = svd_solver
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the eigenfunctions.

        Parameters
        ----------
        X : array-like of shape ``(n, *grid)``
            Functions on a grid of one to three axes.
        y : None
            Ignored.

        Returns
        -------
        self
        """
        self.fit_transform(X)
        return self

    @using_cores()
    def fit_transform(self, X: ArrayLike, y: None = None) -> np.ndarray:
        """Learn the eigenfunctions of ``X``, and return its (n, J) scores."""
        images = validate_training(self, X)
        if self.svd_solver not in SOLVERS:
            raise ValueError(f"svd_solver must be one of {SOLVERS}, not {self.svd_solver!r}.")
        check_grid(images, self.smoothing)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        images, count = self._smooth(images), self._count_components(len(images), images.shape[1:])
        self.factors_, mean, total_variance = self._fit_factors(images)
        basis = principal_axes(self._cores(images), count, self.svd_solver, seed)
        self.mean_ = basis.mean.reshape(images.shape[1:]) if mean is None else mean

        variances = basis.scores.var(axis=0, ddof=1)
        ratios = variances / (total_variance or basis.total_variance or 1)
        if self.n_components is not None and self.n_components < 1:
            count = min(count, 1 + int(np.searchsorted(ratios.cumsum(), self.n_components)))
        self.n_components_ = count
        self.explained_variance_ = variances[:count] / self.mean_.size
        self.explained_variance_ratio_ = ratios[:count]
        # No one's own scores are kept.
        self.basis_ = basis._replace(axes=basis.axes[:count], scores=np.empty((0, count)))
        return (basis.scores[:, :count] / np.sqrt(self.mean_.size)).astype(images.dtype)

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return the (n, J) scores of ``X``, of shape ``(n, *grid)``."""
        check_is_fitted(self)
        images = validate_on_grid(self, X, self.mean_.shape)
        return self._project(self._cores(self._smooth(images)))

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Return the ``(n, *grid)`` functions that have the (n, J) scores ``X``."""
        check_is_fitted(self)
        scores = check_array(X, dtype=FLOATS)
        if scores.shape[1] != self.n_components_:
            raise ValueError(f"Expected {self.n_components_} scores a row, got {scores.shape[1]}.")
        functions = self._expand((scores @ self.basis_.axes).astype(scores.dtype))
        functions += self.mean_
        return functions

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the scores: the class's name in lower case, then a number from zero."""
        check_is_fitted(self)
        prefix = type(self).__name__.lower()
        return np.array([f"{prefix}{j}" for j in range(self.n_components_)], dtype=object)

    @property
    def components_(self) -> np.ndarray:
        """Eigenfunctions on the grid, built on request."""
        return self._expand(self.basis_.axes)

    def _core_shape(self, grid: tuple[int, ...]) -> tuple[int, ...]:
        return grid

    def _fit_factors(self, images: np.ndarray) -> _FirstStage:
        """Return the per-axis factors; and the mean and total variance, if the cores lose them."""
        return [], None, None

    def _count_components(self, n_images: int, grid: tuple[int, ...]) -> int:
        core_size = prod(self._core_shape(grid))
        if self.n_components is None or 0 < self.n_components < 1:
            return min(n_images - 1, core_size)
        most = min(n_images, core_size)
        return check_scalar(self.n_components, "n_components", Integral, min_val=1, max_val=most)

    def _smooth(self, images: np.ndarray) -> np.ndarray:
        if not self.smoothing:
            return images
        return gaussian_filter(images, self.smoothing, axes=range(1, images.ndim))

    def _cores(self, images: np.ndarray) -> np.ndarray:
        return multiply_axes(images, self.factors_).reshape(len(images), -1)

    def _project(self, cores: np.ndarray) -> np.ndarray:
        return (self.basis_.project(cores) / np.sqrt(self.mean_.size)).astype(cores.dtype)

    def _expand(self, cores: np.ndarray) -> np.ndarray:
        if self.factors_:
            shaped = cores.reshape(-1, *(len(factor) for factor in self.factors_))
            cores = multiply_axes(shaped, [factor.T for factor in self.factors_])
        return cores.reshape(-1, *self.mean_.shape) * self.mean_.size**0.5

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class TensorFPCA(FPCA):
    """Functional PCA within a tensor product of per-axis eigenfunctions.

    Each axis's eigenfunctions come from the covariance integrated over the other axes, and
    shrink an image to a small core. An SVD of the cores then gives uncorrelated scores in
    order of variance. On curves this is the same as :class:`FPCA`.

    Parameters
    ----------
    n_components : int or float, optional
        Number of scores, J; or, between 0 and 1, the share of the variance that the fewest
        scores must explain. By default as many as the data allow.
    smoothing : float, default=0
        Standard deviation, in grid points, of a Gaussian filter through which every function
        passes first. It makes the eigenfunctions smooth.
    ranks : int or sequence of int, optional
        Eigenfunctions kept on each axis, at most its length. By default 20; all for curves.
    svd_solver : {"auto", "exact", "randomized"}, default="auto"
        Solver for the SVD of the cores. "auto" is randomized when few components are wanted
        from over 1,000 observations.
    random_state : int, RandomState or None, default=0
        Seeds the randomized solver.

    Attributes
    ----------
    axis_components_ : list of ndarray of shape (rank, length)
        Each axis's eigenfunctions, orthonormal in L².
    components_, mean_, explained_variance_, explained_variance_ratio_, n_components_
        As in :class:`FPCA`.

    Examples
    --------
    >>> import numpy as np
    >>> volumes = np.random.default_rng(0).normal(size=(30, 8, 9, 7))
    >>> TensorFPCA(5).fit_transform(volumes).shape
    (30, 5)
    """

    def __init__(
        self,
        n_components: float | None = None,
        *,
        smoothing: float = 0,
        ranks: int | Sequence[int] | None = None,
        svd_solver: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        super().__init__(
            n_components, smoothing=smoothing, svd_solver=svd_solver, random_state=random_state
        )
        self.ranks = ranks

    @property
    def axis_components_(self) -> list[np.ndarray]:
        """Each axis's eigenfunctions."""
        return [factor * factor.shape[1] ** 0.5 for factor in self.factors_] or [self.components_]

    def _core_shape(self, grid: tuple[int, ...]) -> tuple[int, ...]:
        return resolve_ranks(self.ranks, grid)

    def _fit_factors(self, images: np.ndarray) -> _FirstStage:
        if images.ndim == 2:
            return [], None, None
        mean, scatters = axis_scatters(images)
        factors = axis_factors(scatters, self._core_shape(images.shape[1:]))
        return factors, mean, np.trace(scatters[0]) / (len(images) - 1)


def check_grid(images: np.ndarray, smoothing: float) -> None:
    """Refuse a grid of over three axes, or a smoothing that is wider than the grid."""
    if images.ndim > 4:
        raise ValueError(f"Expected a grid of one to three axes, got {images.shape[1:]}.")
    check_scalar(smoothing, "smoothing", Real, min_val=0, max_val=max(images.shape[1:]))

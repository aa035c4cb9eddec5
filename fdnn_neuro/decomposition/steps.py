"""What a classifier needs of FPCA in a fixed tensor basis: cores, fits on them, a saved state."""

from math import prod
from typing import Any, NamedTuple, Self

import numpy as np

from ..cores import using_cores
from .estimators import TensorFPCA, check_grid
from .splines import spline_factors
from .svd import PrincipalAxes
from .tensor import multiply_axes


class Cores(NamedTuple):
    """Functions as coefficients on a tensor product of splines. Curves stay as they are.

    Attributes
    ----------
    values : ndarray of shape (n, n_coefficients)
    factors : list of ndarray
        The functions of each axis, in rows.
    grid : tuple of int
        The shape of one function.
    smoothing : float
        As in ``FPCA``.
    """

    values: np.ndarray
    factors: list[np.ndarray]
    grid: tuple[int, ...]
    smoothing: float

    @classmethod
    @using_cores()
    def of(cls, images: np.ndarray, support: np.ndarray, smoothing: float) -> Self:
        """Reduce images that are zero outside ``support``. No image affects another's core."""
        check_grid(images, smoothing)
        factors = spline_factors(support)
        values = multiply_axes(TensorFPCA(smoothing=smoothing)._smooth(images), factors)
        return cls(values, factors, images.shape[1:], smoothing)

    def fpca(self, basis: PrincipalAxes, mean: np.ndarray) -> TensorFPCA:
        """Return the estimator that has these factors, some cores' principal axes, and a mean."""
        variances = basis.scores.var(axis=0, ddof=1)
        state = {
            "mean": mean,
            "factors": self.factors,
            "core_mean": basis.mean,
            "core_axes": basis.axes,
            "explained_variance": variances / prod(self.grid),
            "explained_variance_ratio": variances / (basis.total_variance or 1),
        }
        return restore_fpca(state).set_params(smoothing=self.smoothing)


@using_cores()
def cores_of(fpca: TensorFPCA, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the cores of checked images on a fitted FPCA's factors, and their scores."""
    cores = fpca._cores(fpca._smooth(images))
    return cores, fpca._project(cores)


def fpca_state(fpca: TensorFPCA) -> dict[str, Any]:
    """Return what a fitted FPCA without smoothing has learned, as arrays."""
    return {
        "mean": fpca.mean_,
        "factors": fpca.factors_,
        "core_mean": fpca.basis_.mean,
        "core_axes": fpca.basis_.axes,
        "explained_variance": fpca.explained_variance_,
        "explained_variance_ratio": fpca.explained_variance_ratio_,
    }


def restore_fpca(state: dict[str, Any]) -> TensorFPCA:
    """Make the FPCA that gave ``state``."""
    count = len(state["core_axes"])
    fpca = TensorFPCA(count).set_output(transform="default")
    fpca.mean_, fpca.factors_, fpca.n_components_ = state["mean"], state["factors"], count
    fpca.basis_ = PrincipalAxes(
        state["core_mean"], state["core_axes"], np.empty((0, count)), np.nan
    )
    fpca.explained_variance_ = state["explained_variance"]
    fpca.explained_variance_ratio_ = state["explained_variance_ratio"]
    fpca.n_features_in_ = len(state["mean"])
    return fpca

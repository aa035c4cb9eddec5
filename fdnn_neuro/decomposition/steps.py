"""What a pipeline needs of tensor-product FPCA: fits that share their work, and a saved state."""

from typing import Any

import numpy as np

from ..cores import using_cores
from .estimators import TensorFPCA, check_grid
from .svd import PrincipalAxes
from .tensor import AxisMoments, most_components


class SharedFPCA:
    """Fits a :class:`TensorFPCA` on any rows of one set of checked images.

    With ``keep``, the work on each image is done once for all fits.
    """

    def __init__(self, images: np.ndarray, smoothing: float, keep: bool) -> None:
        check_grid(images, smoothing)
        self._smoothing, self._images = smoothing, TensorFPCA(smoothing=smoothing)._smooth(images)
        self._moments = AxisMoments(self._images, keep) if images.ndim > 2 else None

    @using_cores()
    def fit(self, rows: np.ndarray, n_components: int, seed: int) -> tuple[TensorFPCA, np.ndarray]:
        """Return the FPCA of ``rows``, of as many components as they allow, and all scores."""
        grid = self._images.shape[1:]
        count = min(n_components, most_components((len(rows), *grid)))
        fpca = TensorFPCA(count, smoothing=self._smoothing).set_output(transform="default")
        _, cores = fpca._fit_rows(self._images, rows, seed, self._moments)
        fpca.n_features_in_ = grid[0]
        return fpca, fpca._project(cores)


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

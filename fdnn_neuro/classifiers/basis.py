"""Reduce functions to the scores that the networks read."""

import numpy as np

from ..decomposition import SharedFPCA, TensorFPCA, fourier_scores
from .recipe import Recipe

# Curves are smoothed over a hundredth of their length, up to this many points, provided that
# neighbouring points correlate this much.
_MOST_SMOOTHING = 2.0
_LEAST_NEIGHBOUR_CORRELATION = 0.3


class ImageSet:
    """Functions of which some rows, or all, are to give a basis.

    Parameters
    ----------
    images : ndarray of shape ``(n, *grid)``
    recipe : Recipe
    has_many_folds : bool
        Whether to keep the work on each image, for the next fold.
    """

    def __init__(self, images: np.ndarray, recipe: Recipe, has_many_folds: bool) -> None:
        self._images, self._recipe = images, recipe
        if recipe.basis == "fpca":
            smoothing = _usual_smoothing(images) if recipe.smoothing is None else recipe.smoothing
            self._fpca = SharedFPCA(images, smoothing, has_many_folds)

    def fit_basis(self, rows: np.ndarray) -> tuple[TensorFPCA | None, np.ndarray]:
        """Return the FPCA of ``rows``, or None for the Fourier basis, and every image's scores."""
        if self._recipe.basis == "fourier":
            return None, basis_scores(None, self._images, self._recipe.n_components)
        return self._fpca.fit(rows, self._recipe.n_components, self._recipe.seed)


def basis_scores(fpca: TensorFPCA | None, images: np.ndarray, n_scores: int) -> np.ndarray:
    """Return the scores of new images, on a fitted FPCA or else on the Fourier basis."""
    return fourier_scores(images, n_scores) if fpca is None else fpca.transform(images)


def _usual_smoothing(images: np.ndarray) -> float:
    """Return the default smoothing: none for images, nor for features that have no order."""
    if images.ndim > 2:
        return 0
    centred = images - images.mean(axis=0)
    neighbours = np.vdot(centred[:, 1:], centred[:, :-1])
    is_curve = neighbours > _LEAST_NEIGHBOUR_CORRELATION * np.vdot(centred, centred)
    return min(_MOST_SMOOTHING, images.shape[1] / 100) if is_curve else 0

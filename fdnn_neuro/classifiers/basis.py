"""Reduce functions to the scores that the networks read."""

from math import prod

import numpy as np

from ..decomposition import (
    Cores,
    TensorFPCA,
    cores_of,
    fourier_scores,
    peak_signs,
    principal_axes,
    scores_from_gram,
)
from .focus import local_means
from .recipe import Recipe

# Curves are smoothed over a hundredth of their length, up to this many points, provided that
# neighbouring points correlate this much.
_MOST_SMOOTHING = 2.0
_LEAST_NEIGHBOUR_CORRELATION = 0.3
# Eigenvalues that lie within this share of each other count as one.
_EIGENVALUE_WIDTH = 0.1


def reduce_images(images: np.ndarray, support: np.ndarray, recipe: Recipe) -> Cores:
    """Return the cores of functions that are zero outside ``support``."""
    smoothing = _usual_smoothing(images) if recipe.smoothing is None else recipe.smoothing
    return Cores.of(images, support, smoothing)


def fit_basis(
    cores: Cores, rows: np.ndarray, mean: np.ndarray, recipe: Recipe
) -> tuple[TensorFPCA, np.ndarray]:
    """Return the FPCA of ``rows``, given their mean image, and the scores of every row.

    Those of ``rows`` are shrunk to the size that they would have had as new functions.
    """
    basis = principal_axes(cores.values[rows], _count(cores, rows, recipe), "auto", recipe.seed)
    scores = np.empty((len(cores.values), len(basis.axes)))
    others = np.delete(np.arange(len(scores)), rows)
    scores[rows] = basis.scores
    if len(others):
        scores[others] = basis.project(cores.values[others])
    scores, signs = _finish(scores, basis.total_variance, cores, rows)
    return cores.fpca(basis._replace(axes=basis.axes * signs[:, None]), mean), scores


def score_fold(cores: Cores, gram: np.ndarray, rows: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Return the scores that ``fit_basis`` would, from the inner products of all the cores."""
    return _finish(*scores_from_gram(gram, rows, _count(cores, rows, recipe)), cores, rows)[0]


def _count(cores: Cores, rows: np.ndarray, recipe: Recipe) -> int:
    return min(recipe.n_components, len(rows) - 1, cores.values.shape[1])


def _finish(
    scores: np.ndarray, total_variance: float, cores: Cores, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return scores in L² units, shrunk for ``rows``, and the signs that they were given."""
    signs, rank = peak_signs(scores[rows].T), min(len(rows) - 1, cores.values.shape[1])
    scores[rows] *= _shrinkage(scores[rows], total_variance, rank)
    return scores * signs / np.sqrt(prod(cores.grid)), signs


def score_images(
    fpca: TensorFPCA | None, images: np.ndarray, n_scores: int
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return new images' scores and local means; or without an FPCA, Fourier scores alone."""
    if fpca is None:
        return fourier_scores(images, n_scores), None
    cores, scores = cores_of(fpca, images)
    return scores, local_means(cores, fpca.factors_)


def _shrinkage(scores: np.ndarray, total_variance: float, rank: int) -> np.ndarray:
    """Return how much smaller each score is for a new function than for a training function.

    Eigenfunctions fit the training set's own noise. In high dimension a new function therefore lies
    nearer to the mean, which is on the side of the larger class (Lee, Zou & Wright 2010).
    """
    variances = scores.var(axis=0, ddof=1)
    n_unseen = rank - len(variances)
    others = np.append(variances, max(0, total_variance - variances.sum()) / max(1, n_unseen))
    gaps = (variances[:, None] - others).clip(0)
    spacings = gaps**2 + (_EIGENVALUE_WIDTH * variances[:, None]) ** 2
    pulls = np.divide(others * gaps, spacings, out=np.zeros_like(gaps), where=spacings > 0)
    return 1 / (1 + pulls @ np.append(np.ones(len(variances)), n_unseen) / len(scores))


def _usual_smoothing(images: np.ndarray) -> float:
    """Return the default smoothing: none for images, nor for features that have no order."""
    if images.ndim > 2:
        return 0
    centred = images - images.mean(axis=0)
    neighbours = np.vdot(centred[:, 1:], centred[:, :-1])
    is_curve = neighbours > _LEAST_NEIGHBOUR_CORRELATION * np.vdot(centred, centred)
    return min(_MOST_SMOOTHING, images.shape[1] / 100) if is_curve else 0

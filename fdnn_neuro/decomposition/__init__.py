"""Functional principal component analysis of curves, images and volumes on regular grids."""

from .estimators import FPCA, TensorFPCA
from .fourier import fourier_scores
from .svd import centred_gram
from .tensor import most_components, scores_by_fold

__all__ = [
    "FPCA",
    "TensorFPCA",
    "centred_gram",
    "fourier_scores",
    "most_components",
    "scores_by_fold",
]

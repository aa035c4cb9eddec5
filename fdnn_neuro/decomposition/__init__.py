"""Functional principal component analysis of curves, images and volumes on regular grids."""

from .estimators import FPCA, TensorFPCA
from .fourier import fourier_scores
from .steps import Cores, cores_of, fpca_state, restore_fpca
from .svd import centred_gram, peak_signs, principal_axes, recentre, scores_from_gram
from .tensor import multiply_axes

__all__ = [
    "FPCA",
    "Cores",
    "TensorFPCA",
    "centred_gram",
    "cores_of",
    "fourier_scores",
    "fpca_state",
    "multiply_axes",
    "peak_signs",
    "principal_axes",
    "recentre",
    "restore_fpca",
    "scores_from_gram",
]

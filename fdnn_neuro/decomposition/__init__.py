"""Functional principal component analysis of curves, images and volumes on regular grids."""

from .estimators import FPCA, TensorFPCA
from .fourier import fourier_scores
from .steps import SharedFPCA, fpca_state, restore_fpca
from .svd import centred_gram

__all__ = [
    "FPCA",
    "SharedFPCA",
    "TensorFPCA",
    "centred_gram",
    "fourier_scores",
    "fpca_state",
    "restore_fpca",
]

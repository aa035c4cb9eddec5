"""Functional principal component analysis of curves, images and volumes on regular grids."""

from .estimators import FPCA, TensorFPCA
from .svd import centred_gram
from .tensor import most_components, scores_by_fold

__all__ = ["FPCA", "TensorFPCA", "centred_gram", "most_components", "scores_by_fold"]

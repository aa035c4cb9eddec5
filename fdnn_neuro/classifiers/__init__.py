"""Classifiers of arrays on a grid."""

from .dissimilarity import DiagonalLDA, DissimilarityClassifier
from .fdnn import FDNNClassifier
from .functional import CentroidClassifier, FunctionalBayes, FunctionalQDA
from .indices import delta0, euclidean, rho0

__all__ = [
    "CentroidClassifier",
    "DiagonalLDA",
    "DissimilarityClassifier",
    "FDNNClassifier",
    "FunctionalBayes",
    "FunctionalQDA",
    "delta0",
    "euclidean",
    "rho0",
]

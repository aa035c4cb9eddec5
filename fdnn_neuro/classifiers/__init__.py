"""Classifiers of arrays on a grid."""

from .fdnn import FDNNClassifier
from .functional import CentroidClassifier, FunctionalBayes, FunctionalQDA

__all__ = ["CentroidClassifier", "FDNNClassifier", "FunctionalBayes", "FunctionalQDA"]

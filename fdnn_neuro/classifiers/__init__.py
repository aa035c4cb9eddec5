"""Classifiers of arrays on a grid."""

from .fdnn import FDNNClassifier

__all__ = ["FDNNClassifier"]

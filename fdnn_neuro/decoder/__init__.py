"""One fitted pipeline from images to labels, its file, and its account of a single scan."""

from .estimator import FDNNDecoder, load_model

__all__ = ["FDNNDecoder", "load_model"]

"""All that is learned from several scans. A study cross-validates it, and a model saves it."""

from .assembly import Pipeline
from .masker import PETMasker

__all__ = ["PETMasker", "Pipeline"]

"""From image files to masked arrays on one grid."""

from .masker import PETMasker
from .normalisation import Registration, register_to_mni

__all__ = ["PETMasker", "Registration", "register_to_mni"]

"""From tables and image files to masked arrays on one grid."""

from .cohort import Cohort
from .masker import PETMasker
from .normalisation import Registration, register_to_mni
from .tables.loading import load_cohort

__all__ = ["Cohort", "PETMasker", "Registration", "load_cohort", "register_to_mni"]

"""From tables and image files to masked arrays on one grid."""

from .cohort import Cohort, load_cohort
from .masker import PETMasker

__all__ = ["Cohort", "PETMasker", "load_cohort"]

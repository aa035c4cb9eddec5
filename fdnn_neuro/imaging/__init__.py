"""From tables and image files to masked arrays on one grid."""

from .cohort import Cohort
from .masker import PETMasker
from .tables.loading import load_cohort

__all__ = ["Cohort", "PETMasker", "load_cohort"]

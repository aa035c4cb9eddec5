"""From a table and a folder to a cohort: who, which file, and which class. No voxel is read."""

from .container import Cohort
from .loading import load_cohort

__all__ = ["Cohort", "load_cohort"]

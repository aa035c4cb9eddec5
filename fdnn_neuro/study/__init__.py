"""Check a cohort, cross-validate every view of it, and summarise the result."""

from .checks import CohortCheck, check_cohort
from .results import Study, load_study
from .run import run_study

__all__ = ["CohortCheck", "Study", "check_cohort", "load_study", "run_study"]

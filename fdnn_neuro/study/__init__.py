"""Check a cohort, cross-validate the pipeline or test a saved model on it, and sum that up."""

from .checks import CohortCheck, check_cohort
from .fitting import fit_model
from .results import Study, load_study
from .run import run_study
from .validation import run_validation

__all__ = [
    "CohortCheck",
    "Study",
    "check_cohort",
    "fit_model",
    "load_study",
    "run_study",
    "run_validation",
]

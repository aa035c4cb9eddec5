"""Synthetic data for demonstrations, tests and benchmarks."""

from .phantom import PhantomCohort, make_pet_cohort
from .simulations import bayes_rule, make_dgp

__all__ = ["PhantomCohort", "bayes_rule", "make_dgp", "make_pet_cohort"]

"""Synthetic data for demonstrations, tests and benchmarks."""

from .phantom import PhantomCohort, make_pet_cohort

__all__ = ["PhantomCohort", "make_pet_cohort"]

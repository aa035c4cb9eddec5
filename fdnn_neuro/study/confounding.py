"""Find out whether the way in which scans were made goes with the class."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import chi2_contingency

from ..cohort import Cohort
from ..cohort.columns import tally
from ..pipeline.acquisition import MEASURED, Acquisitions
from ..pipeline.covariates import read_covariate
from ..report.wording import join

# Testing within a property costs little if it is harmless, so weak evidence is enough for that.
_GOES_WITH_CLASS_P = 0.1
# A refusal needs this balanced accuracy from the property alone, and strong evidence.
_TELLS_APART, _TELLS_APART_P = 0.85, 0.002


class Confounding(NamedTuple):
    """How acquisition and site go with the class.

    Attributes
    ----------
    confounders : list of str
        The properties that do.
    strata : ndarray of shape (n,)
        A number for each scan. People who are alike in those properties share one.
    cause : str
        Which of them alone tell two classes apart, in words, or "" if none does.
    """

    confounders: list[str]
    strata: np.ndarray
    cause: str


def find_confounding(cohort: Cohort, acquisitions: Acquisitions) -> Confounding:
    """Compare the classes, counting each person once."""
    kinds, subjects = acquisitions.kinds(), np.asarray(cohort.subjects)
    if "site" in cohort.table:
        kinds["site"] = read_covariate(cohort.table, "site").to_numpy()
    kinds = kinds.loc[:, kinds.nunique() > 1]
    labels = pd.Series(np.asarray(cohort.labels)).groupby(subjects).first()
    people = pd.DataFrame(
        {name: cells.groupby(subjects).agg(_all_of) for name, cells in kinds.items()}, labels.index
    )
    names = [name for name in people if _p_value(people[name], labels) < _GOES_WITH_CLASS_P]
    joint = pd.Series(0, labels.index)
    if names:
        joint = people.groupby(names, dropna=False).ngroup()
    alone = [name for name in names if _tells_apart(people[name], labels)]
    causes = [
        f"{name} ({_by_class(cohort, acquisitions, kinds, name)})"
        for name in alone or names * _tells_apart(joint, labels)
    ]
    return Confounding(names, joint[subjects].to_numpy(), join(causes))


def explain_refusal(cause: str) -> str:
    """Say why a confounded cohort is refused, and what can be done."""
    return (
        f"The classes can be told apart without looking at the brain, by {cause}. A model could "
        "learn that instead of the disease, and no correction can separate the two. Add people so "
        "that each kind of scan has every class, or insist with allow_confounded "
        "(--allow-confounded)."
    )


def _all_of(cells: pd.Series) -> str | None:
    return " + ".join(sorted(set(cells.dropna()))) or None


def _p_value(categories: pd.Series, labels: pd.Series) -> float:
    counts = pd.crosstab(categories, labels)
    return chi2_contingency(counts, correction=False).pvalue if min(counts.shape) > 1 else 1


def _tells_apart(categories: pd.Series, labels: pd.Series) -> bool:
    """Whether the others of a person's category give the class away, for any pair of classes."""
    for pair in combinations(labels.unique(), 2):
        rows = labels.isin(pair)
        if _p_value(categories[rows], labels[rows]) >= _TELLS_APART_P:
            continue
        counts = pd.crosstab(categories[rows], labels[rows]).to_numpy()
        sizes = labels[rows].value_counts().sort_index().to_numpy()
        # Each person is left out of their own category. A tie or an unknown one counts as half.
        lead = np.sign((counts - 1) / (sizes - 1).clip(1) - (counts / sizes)[:, ::-1])
        if 0.5 + np.mean((counts * lead).sum(axis=0) / sizes) / 2 >= _TELLS_APART:
            return True
    return False


def _by_class(cohort: Cohort, acquisitions: Acquisitions, kinds: pd.DataFrame, name: str) -> str:
    """Return one property of each class's scans in words."""
    cells = acquisitions.measures[name] if name in MEASURED else kinds[name]
    labels = np.asarray(cohort.labels)
    return "; ".join(f"{label}: {describe(cells[labels == label])}" for label in cohort.classes)


def describe(cells: pd.Series) -> str:
    """Count a property's categories, or give the median and the range of a measure."""
    if cells.dtype.kind != "f":
        return tally(cells.fillna("not stated"))
    if cells.isna().all():
        return "not measured"
    form, unit = (".1f", " mm") if cells.name == "resolution" else (".1%", "")
    middle, low, high = (f"{value:{form}}" for value in cells.quantile([0.5, 0, 1]))
    return middle + unit + f" ({low} to {high})" * (low != high)

"""Splits and label permutations that keep each person whole."""

from itertools import combinations
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import PredefinedSplit, RepeatedStratifiedKFold, check_cv
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import get_routing_for_object

from ..cohort import Cohort
from ..cohort.container import require_cohort
from ..pipeline.covariates import read_covariate
from ..pipeline.harmonising import FEWEST_AT_A_SITE

FEWEST_PER_CLASS = 5
N_FOLDS = 5
N_REPEATS = 3
BY_SITE = "leave-one-site-out"


class Fold(NamedTuple):
    """Row numbers of the scans on each side of one split."""

    train: np.ndarray
    test: np.ndarray


def check_design(cohort: Cohort, fewest: int = FEWEST_PER_CLASS) -> None:
    """Refuse a cohort without two or more separate classes, each of at least ``fewest`` people."""
    require_cohort(cohort)
    labels, subjects = np.asarray(cohort.labels), np.asarray(cohort.subjects)
    if not len(cohort) == len(labels) == len(subjects) == len(cohort.table):
        raise ValueError("The cohort's imgs, labels, subjects and table differ in length.")
    if len(cohort.classes) < 2 or set(labels) != set(cohort.classes):
        found = ", ".join(map(str, sorted(set(labels))))
        raise ValueError(
            f"A study needs two classes or more, as listed in classes. The labels are: {found}."
        )
    people = {name: set(subjects[labels == name]) for name in cohort.classes}
    for one, other in combinations(people.values(), 2):
        if both := one & other:
            raise ValueError(f"Subjects {', '.join(map(str, sorted(both)))} are in both classes.")
    if min(map(len, people.values())) < fewest:
        counts = " and ".join(f"{len(members)} {name}" for name, members in people.items())
        raise ValueError(f"Too few subjects: {counts}. Each class needs at least {fewest} people.")


def as_seed(random_state: int | np.random.RandomState | None) -> int:
    """Return an integer as it is, and draw one from anything else."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return check_random_state(random_state).randint(2**31 - 1)


def make_folds(cohort: Cohort, cv: Any, seed: int) -> tuple[list[Fold], str]:
    """Return the folds, and a description of how they were made.

    A splitter that knows nothing of groups is applied to people instead of scans.
    """
    labels, subjects = np.asarray(cohort.labels), np.asarray(cohort.subjects)
    _, first_rows, person_of = np.unique(subjects, return_index=True, return_inverse=True)
    if isinstance(cv, str):
        return make_folds(cohort, _by_site(cohort, cv, first_rows[person_of]), seed)[0], BY_SITE
    is_default = cv is None or isinstance(cv, Integral)
    if is_default:
        n_folds, n_repeats = (N_FOLDS, N_REPEATS) if cv is None else (int(cv), 1)
        smaller = np.unique(labels[first_rows], return_counts=True)[1].min()
        if not 2 <= n_folds <= smaller:
            raise ValueError(
                f"cv needs from 2 folds to {smaller}, the people in the smaller class."
            )
        splitter = RepeatedStratifiedKFold(n_splits=n_folds, n_repeats=n_repeats, random_state=seed)
        description = f"stratified {n_folds}-fold" + f", repeated {n_repeats} times" * (cv is None)
    else:
        splitter = check_cv(cv)
        description = " ".join(repr(cv).split()) if splitter is cv else "splits given by the user"
        first_rows = np.sort(first_rows)  # the splitter sees people in the table's order

    if get_routing_for_object(splitter).consumes("split", ["groups"]):
        splits = splitter.split(labels, labels, subjects)
    elif isinstance(cv, PredefinedSplit) or not (is_default or hasattr(cv, "split")):
        splits = splitter.split(labels, labels)
    else:
        people = person_of[first_rows]
        splits = (
            [np.isin(person_of, people[side]) for side in sides]
            for sides in splitter.split(people, labels[first_rows])
        )
    rows = np.arange(len(labels))
    folds = [Fold(rows[train], rows[test]) for train, test in splits]
    _check_folds(folds, labels, subjects)
    return folds, description


def _by_site(cohort: Cohort, cv: str, first_rows: np.ndarray) -> PredefinedSplit:
    """Test on each site in turn; a person belongs to the site of their first row."""
    if cv != "site":
        raise ValueError(f"cv must be 'site', a number of folds or a splitter, not {cv!r}.")
    sites = cohort.table.get("site")
    if sites is None or sites.isna().any() or sites.nunique() < 2:
        raise ValueError("Leaving out one site at a time needs two sites, and one for every scan.")
    return PredefinedSplit(sites.factorize(sort=True)[0][first_rows])


def uncorrected_share(cohort: Cohort, folds: list[Fold]) -> float:
    """Return the share of test scans whose site has too few training people to be harmonised.

    Splits that mostly test on sites which training never saw are refused.
    """
    sites = read_covariate(cohort.table, "site").reset_index(drop=True)
    subjects = pd.Series(np.asarray(cohort.subjects))
    sizes = pd.concat(
        sites[test].map(subjects[train].groupby(sites[train]).nunique()) for train, test in folds
    ).fillna(0)
    if (sizes == 0).mean() > 0.5:
        raise ValueError(
            "These splits test on sites that training never saw, and such a site cannot be "
            "adjusted for. Leave out either --cv site or --adjust site. A saved model can learn a "
            "new site from its healthy scans (fdnn-neuro add-site)."
        )
    return float((sizes < FEWEST_AT_A_SITE).mean())


def permute_labels(
    codes: np.ndarray,
    people: np.ndarray,
    strata: np.ndarray,
    folds: list[Fold],
    count: int,
    seed: int,
) -> np.ndarray:
    """Return the true codes, then ``count`` shuffles of them between the people of each stratum."""
    rng, first_rows = np.random.default_rng(seed), np.unique(people, return_index=True)[1]
    groups = [np.flatnonzero(strata[first_rows] == stratum) for stratum in np.unique(strata)]
    labellings = [codes]
    for _ in range(100 * count):
        by_person = codes[first_rows]
        for members in groups:
            by_person[members] = rng.permutation(by_person[members])
        shuffled = by_person[people]
        if all(_can_train(shuffled, people, fold.train) for fold in folds):
            labellings.append(shuffled)
        if len(labellings) > count:
            break
    if len(labellings) <= count:
        raise ValueError("The training sets are too small for permutations. Use more folds.")
    return np.array(labellings)


def _can_train(labels: np.ndarray, subjects: np.ndarray, train: np.ndarray) -> bool:
    """Whether the training rows have two people of every class."""
    _, first_rows = np.unique(subjects[train], return_index=True)
    _, sizes = np.unique(labels[train][first_rows], return_counts=True)
    return len(sizes) == len(np.unique(labels)) and bool(sizes.min() >= 2)


def _check_folds(folds: list[Fold], labels: np.ndarray, subjects: np.ndarray) -> None:
    for number, (train, test) in enumerate(folds, start=1):
        if shared := set(subjects[train]) & set(subjects[test]):
            raise ValueError(
                f"Split {number} has subject {min(shared)} on both sides. Use a splitter that "
                "takes groups, or leave cv out."
            )
        if not len(test) or not _can_train(labels, subjects, train):
            raise ValueError(
                f"Split {number} needs a scan to test, and two people of each class to train on. "
                "Use a stratified splitter."
            )
    if len({label for fold in folds for label in labels[fold.test]}) < len(set(labels)):
        raise ValueError("The splits never test one of the classes. Use a stratified splitter.")

"""Refuse repeat scans that the table gives to different subjects, since they would leak."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..cohort.columns import simplify

_FEWEST_ALIKE = 6


def are_unnamed(cohort: Cohort) -> bool:
    """Whether some scans count as a person each, since nothing says whose they are."""
    return bool(cohort.selection.get("people_unnamed"))


def _could_hide_repeats(cohort: Cohort) -> bool:
    """Whether neither the user, the files nor a repeated subject shows that subjects are people."""
    if are_unnamed(cohort):
        return True
    return not cohort.selection.get("people_confirmed") and len(set(cohort.subjects)) == len(cohort)


def may_be_row_numbers(cohort: Cohort) -> bool:
    """Whether the subjects could just number the rows, as under a column named ID."""
    column = simplify(cohort.selection.get("columns", {}).get("subject", ""))
    is_vague = column == "id" or are_unnamed(cohort)
    return bool(is_vague and _could_hide_repeats(cohort))


def hidden_repeats(cohort: Cohort, alike: pd.DataFrame) -> list[str]:
    """Return a problem if scans that look like one person's could be split apart.

    Under a column that plainly names people, a few such pairs are only flagged.
    """
    n_scans = len(np.unique(alike.to_numpy(int)))
    fewest = 2 if may_be_row_numbers(cohort) else max(_FEWEST_ALIKE, len(cohort) / 10)
    if n_scans < fewest or not _could_hide_repeats(cohort):
        return []
    first, second = (Path(cohort.table["image"].iloc[row]).name for row in alike.iloc[0])
    column = cohort.selection.get("columns", {}).get("subject", "subject")
    cause, remedy = "The table has no subject column", ""
    if not are_unnamed(cohort):
        cause = f"Column {column!r} gives every scan another subject"
        remedy = f" If they are different people, name {column!r} in that way."
    return [
        f"{cause}, and {n_scans} scans, such as {first} and {second}, look like repeats of one "
        "person. Split apart, they would inflate the accuracy. Name the column of people with "
        f"columns (--column subject=NAME).{remedy}"
    ]

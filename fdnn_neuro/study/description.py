"""Describe a cohort in tables and sentences."""

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..cohort.columns import USUAL_NAMES, tally
from ..imaging.space import Space
from ..pipeline.data import Volumes
from ..pipeline.gaps import uneven_gaps
from ..report.wording import join
from .confounding import describe
from .repeats import are_unnamed

_MOST_COLUMNS = 12


def class_table(cohort: Cohort) -> pd.DataFrame:
    """Return the people, scans, age, sex and site of each class."""
    table = cohort.table.assign(subject=cohort.subjects, label=cohort.labels)
    rows = []
    for name in cohort.classes:
        scans = table[table["label"] == name]
        people = scans.groupby("subject").first()
        row = {"class": name, "people": len(people), "scans": len(scans)}
        if "age" in people:
            ages = people["age"].dropna()
            row["age"] = f"{ages.mean():.1f} ± {ages.std():.1f} (n = {len(ages)})"
        for column in people.columns.intersection(["sex", "site"]):
            row[column] = tally(people[column].fillna("unknown"), by_count=False)
        rows.append(row)
    return pd.DataFrame(rows)


def acquisition_table(cohort: Cohort, scans: pd.DataFrame) -> pd.DataFrame:
    """Summarise each column of ``scans`` by class, unless it has nothing to say."""
    if scans["grid offset"].nunique() < 2:
        scans = scans.drop(columns="grid offset")
    known, labels = scans.dropna(axis=1, how="all"), np.asarray(cohort.labels)
    return pd.DataFrame(
        {"class": name}
        | {column: describe(cells[labels == name]) for column, cells in known.items()}
        for name in cohort.classes
    )


def confounder_notes(confounders: list[str]) -> list[str]:
    """Say which properties go with the class."""
    note = "The classes differ in {}, so accuracy is tested among scans that are alike in that."
    return [note.format(join(confounders))] * bool(confounders)


def cohort_notes(cohort: Cohort, space: Space) -> list[str]:
    """Say how the table was read, and who is in the cohort."""
    notes = _column_notes(cohort)
    for name in cohort.table.columns.intersection(["tracer", "scanner"]):
        notes.append(f"{name.capitalize()}s: {tally(cohort.table[name].fillna('unknown'))}.")
    if space.register == "always":
        notes.append("Every scan went through registration to MNI space.")
    for name, labels in (cohort.selection.get("pools") or {}).items():
        notes += [f"Class {name} pools {', '.join(labels)}."] * (labels != [name])
    notes += [f"The cohort mixes {mixture}." for mixture in cohort.selection.get("mixtures", [])]
    if len(cohort.left_out):
        notes.append(f"Rows left out: {tally(cohort.left_out['reason'])}.")
    n_scans = pd.Series(cohort.subjects).value_counts()
    if n_scans.max() > 1:
        notes.append(
            f"People with repeat scans: {np.sum(n_scans > 1)}, with up to {n_scans.max()} each. "
            "A person stays on one side of every split and counts once."
        )
    if are_unnamed(cohort):
        notes.append(
            "The table has no subject column, so each scan counts as a person. If anyone has "
            "several scans, name that column, or the accuracy will be too high."
        )
    return notes


def gap_notes(cohort: Cohort, volumes: Volumes) -> list[str]:
    """Say how much of the mask is withheld because its absence goes with the class."""
    withheld = uneven_gaps(volumes, np.arange(len(cohort)), np.asarray(cohort.labels))
    if not (share := withheld[volumes.space.mask].mean()):
        return []
    return [
        f"{f'{share:.1%}' if share >= 0.001 else 'Under 0.1%'} of the mask is missing more often "
        "in one class, or borders on such voxels. Models could learn the gap, so such voxels are "
        "withheld."
    ]


def _column_notes(cohort: Cohort) -> list[str]:
    """Say which column played each role, so that one that was not recognised gets noticed."""
    found = cohort.selection.get("columns")
    if not found:
        return []
    notes = [f"Columns: {', '.join(f'{role} from {name!r}' for role, name in found.items())}."]
    if unused := [
        repr(name)
        for name in cohort.table
        if name not in (*USUAL_NAMES, "scanner", "original_label")
    ]:
        listed = ", ".join(unused[:_MOST_COLUMNS]) + " and more" * (len(unused) > _MOST_COLUMNS)
        notes.append(f"Columns not used: {listed}. To use one, give --column ROLE=NAME.")
    return notes

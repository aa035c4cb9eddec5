"""Make sure that each person has one name in the cohort, and each image one owner."""

from collections import defaultdict
from os.path import realpath
from pathlib import Path

import pandas as pd

from ..imaging.problems import refuse
from .columns import words
from .layouts.plain import possible_ids
from .people import person_key
from .selection import Selection


def identify_people(selection: Selection, has_column: bool) -> list[str]:
    """Give each person one spelling, and return a problem for each one that the table confuses."""
    rows = selection.rows
    named = rows["facts"].map(lambda facts: facts.person).astype(object)
    named = named.groupby(named.map(person_key)).transform("first")
    if not has_column:
        selection.rows = rows.assign(subject=named.mask(named == "", "row " + rows["row"].map(str)))
        return []
    refuse([f"Row {row}: has no subject. Fill it in." for row in rows["row"][rows.subject == ""]])
    keys = rows["subject"].str.casefold().str.removeprefix("sub-")
    selection.rows = rows = rows.assign(subject=rows["subject"].groupby(keys).transform("first"))
    by_person = rows["subject"][named != ""].groupby(named).unique()
    return _exchanged_files(rows) + [
        f"The files of {person} are given to subjects {', '.join(subjects)}, which would put one "
        "person on both sides of a split. Name the right column with --column subject=NAME."
        for person, subjects in by_person.items()
        if len(subjects) > 1
    ]


def _exchanged_files(rows: pd.DataFrame) -> list[str]:
    """Where most paths hold their row's ID, return a problem for each that holds another row's."""
    subjects = {" ".join(words(name)): name for name in rows["subject"]}
    held = defaultdict(set)
    for place, row in enumerate(rows.itertuples()):
        if isinstance(row.image, str) and not row.problem:
            runs = possible_ids(Path(*Path(row.image).parts[-3:]))
            held[place] = {subjects[run] for run, _ in runs if run in subjects}
    wrong = [place for place, names in held.items() if rows["subject"].iloc[place] not in names]
    if 2 * len(wrong) > len(held):
        return []
    pairs = {(rows["subject"].iloc[place], other) for place in wrong for other in held[place]}
    # Plain numbers can agree by chance, as row numbers do, so they count only when exchanged.
    for place in wrong:
        subject = rows["subject"].iloc[place]
        held[place] = {n for n in held[place] if not n.isdecimal() or (n, subject) in pairs}
    return [
        f"Row {row.row}: belongs to {row.subject}, but its image {row.image} is named for "
        f"{min(held[place])}. Correct the row."
        for place, row in zip(wrong, rows.iloc[wrong].itertuples(), strict=True)
        if held[place]
    ]


def settle_repeated_images(selection: Selection) -> list[str]:
    """Drop rows that repeat another, and return a problem for each image with two owners."""
    rows = selection.rows
    files = [
        realpath(row.image) if isinstance(row.image, str) and not row.problem else index
        for index, row in enumerate(rows.itertuples())
    ]
    selection.rows = rows = rows.assign(file=files)
    selection.drop(rows.duplicated(["file", "subject", "label"]), "repeats an earlier row")
    shared = selection.rows[selection.rows["file"].duplicated(keep=False)]
    return [
        f"Rows {', '.join(map(str, owners['row']))} give one image, {file}, to different subjects "
        "or labels. Correct the table."
        for file, owners in shared.groupby("file")
    ]

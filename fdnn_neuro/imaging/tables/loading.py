"""From a table and a folder to a cohort: images, labels and people."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..filenames import adni_subject, named_file, named_subject, split_description
from ..people import with_subject
from ..problems import refuse
from ..tracers import tracer_name
from . import columns as cols
from .joining import Joiner
from .labels import DEFAULT_CLASSES, choose_classes
from .reading import read_table
from .selection import Selection, tally


def load_cohort(
    table: str | os.PathLike | pd.DataFrame,
    images: str | os.PathLike | None = None,
    *,
    classes: Sequence[Any] | None = None,
    label: str | None = None,
    columns: Mapping[str, str] | None = None,
    tracer: str | None = None,
    level: str | None = None,
    visit: str | None = None,
    pattern: str | None = None,
    scans: str = "all",
    drop_changed: bool = False,
) -> Cohort:
    """Read a table of scans, and find the image of each row.

    Parameters
    ----------
    table : path or DataFrame
        CSV, TSV or XLSX with a label, and an image path or an ID: a plain table, an ADNI
        collection, or a BIDS or Clinica ``participants.tsv``.
    images : path, optional
        Folder searched at any depth, for image files and DICOM series. By default the table's own.
    classes : sequence, optional
        Labels to keep, negative first. By default the table's two labels, or EMCI and AD.
    label : str, optional
        The column of labels, if its name is unusual or several could serve.
    columns : dict, optional
        The column for any other role, as in ``{"subject": "Patient no", "image": "PET file"}``.
    tracer : str, optional
        Keep this tracer, such as "FDG".
    level : str, optional
        Keep this ADNI processing level, or the only one whose description holds this text.
    visit : str, optional
        Keep this visit or session.
    pattern : str, optional
        Keep files whose name, or path under ``images``, matches this wildcard, such as "sw*".
    scans : {"all", "first", "last"}, default="all"
        Which of a person's scans to keep, by date or else by visit code.
    drop_changed : bool, default=False
        Leave out people whose scans fall in two classes, instead of refusing them.

    Returns
    -------
    Cohort

    Raises
    ------
    ValueError
        With every row that has no image or several, and every mix of tracers or processing.
    """
    if scans not in ("all", "first", "last"):
        raise ValueError(f"scans must be 'all', 'first' or 'last', not {scans!r}.")
    named = dict(columns or {}) | ({"label": label} if label else {})
    cells = read_table(table, cols.known_names(named))
    found = cols.find_columns(cells, named, DEFAULT_CLASSES if classes is None else classes)
    source = None if isinstance(table, pd.DataFrame) else Path(table).absolute()
    folders = [source.parent if source else Path.cwd()]
    if images is not None:
        if not Path(images).is_dir():
            raise FileNotFoundError(f"{images}: no such folder of images.")
        folders.insert(0, Path(images))

    is_adni = "image_id" in found and "description" in found
    selection = Selection(_by_role(cells, found, is_adni))
    joiner = Joiner(selection.rows.copy(), folders, pattern, tracer, visit)
    labels = selection.rows["label"]
    classes = choose_classes(labels, classes, found["label"])
    spelled = labels.map(cols.label_key).map({cols.label_key(c): c for c in classes})
    selection.rows["label"] = spelled
    selection.drop(spelled.isna(), ("label " + labels).replace("label ", "no label"))
    selection.choose_tracer(tracer)
    selection.choose_level(level)
    selection.choose_visit(visit, is_final=False)
    if not pattern:  # otherwise the pattern may settle it
        selection.refuse_mixed_rows()

    selection.rows = joiner.join(selection.rows)
    selection.drop(selection.rows["reason"] != "", selection.rows["reason"])
    selection.choose_visit(visit, is_final=True)
    selection.refuse_mixed_rows()
    selection.confirm_tracer(tracer)
    problems = _identify_people(selection, "subject" in found)
    problems += _settle_repeated_images(selection)
    selection.choose_scans(scans, is_adni)
    problems += selection.settle_label_changes(drop_changed)
    faulty = selection.rows[selection.rows["problem"] != ""]
    problems += [f"Row {row.row}: {row.problem}" for row in faulty.itertuples()]
    refuse(problems or selection.mixed_files())

    rows = selection.rows.reset_index(drop=True)
    for name in classes:
        if not (rows["label"] == name).any():
            reasons = tally(selection.left_out["reason"])
            raise ValueError(f"No scan of class {name} is left. Left out: {reasons}.")
    kept = _tidy_table(rows, cells.drop(columns=list(found.values())).loc[rows["row"]], classes)
    return Cohort(
        imgs=[
            with_subject(row.image, row.subject) if isinstance(row.image, str) else row.image
            for row in rows.itertuples()
        ],
        labels=np.array(kept["label"].tolist()),
        subjects=np.array(kept["subject"].tolist()),
        classes=classes,
        table=kept,
        left_out=selection.left_out,
        label_column=found["label"],
        source=source,
        selection={
            "columns": found,
            "tracer": tracer,
            "level": level,
            "visit": visit,
            "pattern": pattern,
            "scans": scans,
            "drop_changed": drop_changed,
        },
    )


def _by_role(cells: pd.DataFrame, found: dict[str, str], is_adni: bool) -> pd.DataFrame:
    """Return a column for every role, empty where the table has none."""
    rows = pd.DataFrame({role: cells[column] for role, column in found.items()}, dtype=object)
    rows = rows.mask(rows.map(cols.is_blank), "").reindex(columns=cols.USUAL_NAMES, fill_value="")
    rows["subject"] = rows["subject"].map(cols.whole_number)
    rows["tracer"], rows["level"] = rows["tracer"].map(tracer_name), ""
    if is_adni:
        described = rows["description"].map(split_description)
        rows["tracer"] = rows["tracer"].where(rows["tracer"] != "", described.str[0])
        rows["level"] = described.str[1]
    has_image_column = "image" in found or "image_id" in found
    return rows.assign(row=rows.index, has_image_column=has_image_column, problem="", scanner="")


def _identify_people(selection: Selection, has_column: bool) -> list[str]:
    """Give each person one spelling, and return a problem for each one that the table splits."""
    rows = selection.rows
    named = rows["image"].map(
        lambda i: named_subject(named_file(Path(i))) if isinstance(i, str) else ""
    )
    if not has_column:
        selection.rows = rows.assign(subject=named.mask(named == "", "row " + rows["row"].map(str)))
        return []
    refuse([f"Row {row}: has no subject. Fill it in." for row in rows["row"][rows.subject == ""]])
    keys = rows["subject"].str.casefold().str.removeprefix("sub-")
    selection.rows = rows = rows.assign(subject=rows["subject"].groupby(keys).transform("first"))
    sound = rows[(named != "") & (rows["problem"] == "")]
    return [
        f"The files of {person} are given to subjects {', '.join(subjects)}, which would put one "
        "person on both sides of a split. Name the right column with --column subject=NAME."
        for person, subjects in sound["subject"].groupby(named).unique().items()
        if len(subjects) > 1
    ]


def _settle_repeated_images(selection: Selection) -> list[str]:
    """Drop rows that repeat another, and return a problem for each image with two owners."""
    rows = selection.rows
    files = [
        str(Path(row.image).resolve()) if isinstance(row.image, str) and not row.problem else index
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


def _tidy_table(rows: pd.DataFrame, others: pd.DataFrame, classes: tuple) -> pd.DataFrame:
    spelling = {name: name for name in classes}  # undoes 1 → 1.0, which pandas does beside NaN
    table = pd.DataFrame(
        {
            "subject": rows["subject"],
            "image": [
                row.image if isinstance(row.image, str) else f"row {row.row}"
                for row in rows.itertuples()
            ],
            "label": [spelling[name] for name in rows["label"]],
            "visit": rows["visit"],
            "date": rows["date"],
            "age": cols.parse_ages(rows["age"]),
            "sex": cols.parse_sexes(rows["sex"]),
            "site": [
                cols.whole_number(row.site) or adni_subject(row.subject)[:3]
                for row in rows.itertuples()
            ],
        }
    )
    if rows["scanner"].any():  # only scanners' own files state one
        table = table.assign(
            **{name: rows[name] for name in ("tracer", "scanner") if name not in others}
        )
    table = table.mask(table == "").dropna(axis=1, how="all")
    others = others.loc[:, ~others.columns.isin(table.columns)]
    return pd.concat([table, others.reset_index(drop=True)], axis=1)

"""From a table and a folder to a cohort: images, labels and people."""

import os
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..imaging.problems import refuse
from ..storage import is_present
from . import adni_tables
from . import columns as cols
from .container import Cohort
from .identities import identify_people, settle_repeated_images
from .joining import Joiner
from .labels import DEFAULT_CLASSES, Classes, as_pools
from .layouts.adni import find_participant
from .mixtures import mixed_levels, mixed_processing, mixed_tracers
from .people import with_subject
from .reading import read_table
from .request import MAX_GAP_DAYS, Request
from .roles import by_role, recognise
from .search import ImageFolder
from .selection import Selection
from .sessions import read_sessions


def load_cohort(
    table: str | os.PathLike | pd.DataFrame,
    images: str | os.PathLike | None = None,
    *,
    classes: Classes | None = None,
    label: str | None = None,
    columns: Mapping[str, str] | None = None,
    tracer: str | None = None,
    level: str | None = None,
    visit: str | None = None,
    pattern: str | None = None,
    scans: str = "all",
    drop_changed: bool = False,
    max_gap: float = MAX_GAP_DAYS,
    allow_mixed: bool = False,
) -> Cohort:
    """Read a table of scans, and find the image of each row.

    Parameters
    ----------
    table : path or DataFrame
        CSV, TSV or XLSX with a label, and an image path or an ID: a plain table, an ADNI
        collection, ADNIMERGE, DXSUM, or a BIDS or Clinica ``participants.tsv``.
    images : path, optional
        Folder searched at any depth, for image files and DICOM series. By default the table's own.
    classes : sequence or dict, optional
        Two or more labels to keep, the healthiest first. A dict pools labels under a name, as in
        ``{"CN": ["CN", "SMC"], "MCI": ["EMCI", "LMCI"], "AD": "AD"}``. By default the table's two
        labels, if their words say which is the healthier, or EMCI and AD.
    label : str, optional
        The column of labels, if its name is unusual or several could serve. In BIDS it may be a
        column of each person's ``sessions.tsv``.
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
        Leave out people whose diagnosis changes between visits, instead of refusing them.
    max_gap : float, default=180
        The most days between a scan and its diagnosis, where the two are joined by date. Infinity
        also accepts a baseline label that a later visit contradicts.
    allow_mixed : bool, default=False
        Accept scans that were processed or reconstructed in different ways. The report says so.

    Returns
    -------
    Cohort

    Raises
    ------
    ValueError
        With every row that has no image or several, and every mix of tracers or processing.

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> images = make_pet_cohort(2, 1, voxel_size=8).imgs
    >>> table = {"subject": ["a", "b", "c"], "image": images, "group": ["AD", "ad", "Control"]}
    >>> load_cohort(pd.DataFrame(table)).classes
    ('Control', 'AD')
    """
    named = dict(columns or {}) | ({"label": label} if label else {})
    cells = read_table(table, cols.known_names(named))
    source = None if isinstance(table, pd.DataFrame) else Path(table).absolute()
    folders = _folders(source, images)
    folder, pools = ImageFolder(folders[0]), None if classes is None else as_pools(classes)
    wanted = DEFAULT_CLASSES if pools is None else list(chain.from_iterable(pools.values()))
    cells, found = recognise(cells, named, wanted, visit, folder)
    options = tracer, level, visit, pattern, scans, drop_changed, max_gap, allow_mixed
    request = Request(found, folders, *options)

    selection = Selection(by_role(cells, found))
    joiner = Joiner(selection.rows.copy(), folder, request)
    if "label" in found:
        selection.choose_classes(pools, found["label"])
    _join(selection, joiner, request)
    sessions = _add_sessions(selection, request, named)
    if "label" not in found:
        if not (column := cols.find_label(sessions, named, wanted)):
            refuse(_row_problems(selection) if len(sessions.columns) else [])
            raise cols.missing_column(cells, "label", named)
        selection.rows["label"] = sessions[column]
        selection.choose_classes(pools, column)
    mixtures = _settle(selection, request)

    rows = selection.rows.reset_index(drop=True)
    for name in selection.pools:
        if not (rows["label"] == name).any():
            reasons = cols.tally(selection.left_out["reason"])
            raise ValueError(f"No scan of class {name} is left. Left out: {reasons}.")
    kept = _tidy_table(rows, cells.drop(columns=list(found.values())).loc[rows["row"]])
    record = _record(request, selection, "subject" in named, isinstance(classes, Mapping))
    if record["pools"]:
        kept["original_label"] = rows["original_label"]
    return Cohort(
        imgs=[
            with_subject(row.image, row.subject) if isinstance(row.image, str) else row.image
            for row in rows.itertuples()
        ],
        labels=np.array(kept["label"].tolist()),
        subjects=np.array(kept["subject"].tolist()),
        classes=tuple(selection.pools),
        table=kept,
        left_out=selection.left_out,
        label_column=found.get("label") or column,
        source=source,
        selection=record | {"mixtures": mixtures},
    )


def list_scans(
    table: Path | pd.DataFrame,
    images: str | os.PathLike | None,
    labels: Sequence[Any],
    columns: Mapping[str, str],
    **choices: str | None,
) -> pd.DataFrame:
    """Return a row for each scan of a table, as in ``Cohort.table``, whatever its class.

    A column of labels is sought only if some ``labels`` are expected, and need not be there. The
    ``choices`` are the ``tracer``, ``level``, ``visit`` and ``pattern`` of :func:`load_cohort`.
    A row whose image cannot be found or used says why in ``problem``.
    """
    source = None if isinstance(table, pd.DataFrame) else table.absolute()
    named, folders = dict(columns), _folders(source, images)
    cells, folder = read_table(table, cols.known_names(named)), ImageFolder(folders[0])
    cells, found = recognise(cells, named, labels, choices["visit"], folder, needs_label=False)
    request = Request(
        found,
        folders,
        **choices,
        scans="all",
        drop_changed=False,
        max_gap=MAX_GAP_DAYS,
        allow_mixed=True,
    )
    selection = Selection(by_role(cells, found))
    _join(selection, Joiner(selection.rows.copy(), folder, request), request)
    _add_sessions(selection, request, named)
    problems = identify_people(selection, "subject" in found) + settle_repeated_images(selection)
    refuse(problems)
    rows = selection.rows.reset_index(drop=True)
    listed = _tidy_table(rows, cells.drop(columns=list(found.values())).loc[rows["row"]])
    places = [f"{source}, row {number}" for number in rows["row"]]
    is_found = rows["image"].map(lambda image: isinstance(image, str) and is_present(image))
    return listed.assign(image=rows["image"].where(is_found, places), problem=rows["problem"])


def _folders(source: Path | None, images: str | os.PathLike | None) -> list[Path]:
    """Return where a table's images are sought."""
    beside = source.parent if source else Path.cwd()
    if images is not None and not (is_present(images) and Path(images).is_dir()):
        raise FileNotFoundError(f"{images}: no such folder of images.")
    return [beside] if images is None else [Path(images), beside]


def _join(selection: Selection, joiner: Joiner, request: Request) -> None:
    """Keep the rows that were asked for, and give each its image."""
    selection.choose_tracer(request.tracer)
    selection.choose_level(request.level)
    selection.choose_visit(request.visit, is_final=False)
    if not request.pattern:  # otherwise the pattern may settle it
        _refuse_mixtures(selection, request, [])
    selection.rows = joiner.join(selection.rows)
    selection.drop(selection.rows["reason"] != "", selection.rows["reason"])
    selection.choose_visit(request.visit, is_final=True)
    selection.confirm_tracer(request.tracer)


def _add_sessions(selection: Selection, request: Request, named: dict[str, str]) -> pd.DataFrame:
    """Give rows the diagnosis, age and date of their BIDS session, and return all its cells."""
    rows = selection.rows
    sessions = read_sessions(rows, request.folders, cols.known_names(named))
    stated = {"current": cols.current_diagnoses(sessions)}
    label = cols.simplify(request.columns.get("label"))
    for column in (name for name in sessions if cols.simplify(name) == label):
        stated["current"], rows["is_same_column"] = sessions[column], True
    for role in ("age", "date"):
        for column in cols.matching_columns(sessions, role, named):
            stated[role] = sessions[column]
    selection.rows = rows.assign(
        **{k: cells.mask(cells == "", rows[k]) for k, cells in stated.items()}
    )
    return sessions


def _settle(selection: Selection, request: Request) -> list[str]:
    """Choose among each person's scans, refuse every fault, and return the allowed mixtures."""
    problems = identify_people(selection, "subject" in request.columns)
    problems += settle_repeated_images(selection)
    selection.choose_scans(request.scans, adni_tables.is_collection(request.columns))
    problems += selection.settle_label_changes(request.drop_changed)
    if request.drop_changed or np.isfinite(request.max_gap):
        problems += selection.settle_outdated_labels(request.drop_changed)
    refuse(problems + _row_problems(selection))
    return _refuse_mixtures(selection, request, mixed_processing(selection.rows))


def _row_problems(selection: Selection) -> list[str]:
    faulty = selection.rows[selection.rows["problem"] != ""]
    return [f"Row {row.row}: {row.problem}" for row in faulty.itertuples()]


def _refuse_mixtures(selection: Selection, request: Request, of_files: list[str]) -> list[str]:
    """Refuse several tracers, and any other mixture unless it is allowed; return those allowed."""
    levels = mixed_levels(selection.rows)
    option, mixtures = ("level", levels) if levels else ("pattern", of_files)
    problems = [
        f"The cohort mixes {mixture}. A model could learn that instead of the disease. Keep one "
        f"kind, as with {option} (--{option}), or insist with allow_mixed (--allow-mixed)."
        for mixture in mixtures
        if not request.allow_mixed
    ]
    refuse(mixed_tracers(selection.rows) + problems)
    return levels + of_files


def _record(
    request: Request, selection: Selection, is_subject_named: bool, is_pooled: bool
) -> dict[str, Any]:
    """Return the options that chose the scans, and how well their people are known."""
    options = {name: value for name, value in vars(request).items() if name != "folders"}
    pools = {str(name): list(map(str, labels)) for name, labels in selection.pools.items()}
    files_name_people = all(facts.person for facts in selection.rows["facts"])
    return options | {
        "max_gap": None if np.isinf(request.max_gap) else float(request.max_gap),
        "pools": pools if is_pooled else None,
        "people_unnamed": "subject" not in request.columns and not files_name_people,
        "people_confirmed": is_subject_named or files_name_people,
    }


def _tidy_table(rows: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    table = pd.DataFrame(
        {
            "subject": rows["subject"],
            "image": [
                row.image if isinstance(row.image, str) else f"row {row.row}"
                for row in rows.itertuples()
            ],
            "label": list(rows["label"]),
            "visit": rows["visit"],
            "date": rows["date"],
            "age": cols.parse_ages(rows["age"]),
            "sex": cols.parse_sexes(rows["sex"]),
            "site": [
                cols.whole_number(row.site) or find_participant(row.subject)[:3]
                for row in rows.itertuples()
            ],
        }
    )
    if any(scanners := [scan.scanner for scan in rows["acquisition"]]):
        stated = {"tracer": rows["tracer"], "scanner": scanners}
        table = table.assign(
            **{name: cells for name, cells in stated.items() if name not in others}
        )
    table = table.mask(table == "").dropna(axis=1, how="all")
    others = others.loc[:, ~others.columns.isin(table.columns)]
    return pd.concat([table, others.reset_index(drop=True)], axis=1)

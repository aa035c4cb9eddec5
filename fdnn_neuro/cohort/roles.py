"""Turn a table's cells into rows with one column for each role."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..imaging.scanner import Acquisition
from ..imaging.tracers import tracer_name
from . import adni_tables
from . import columns as cols
from .layouts import Facts
from .layouts.adni import find_participant, split_description
from .layouts.facts import PET
from .search import ImageFolder


def recognise(
    cells: pd.DataFrame,
    named: dict[str, str],
    labels: Sequence[Any],
    visit: str | None,
    folder: ImageFolder,
    needs_label: bool = True,
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the table with ADNI's codes spelled out, and the column of each role."""
    found = cols.find_columns(cells, named)
    if adni_tables.has_study_ids(found):
        # In ADNIMERGE, IMAGEUID is the visit's MRI. It is used only if it is seen to be the PET.
        if "image_id" not in named and cols.simplify(found.get("image_id")) == "imageuid":
            ids = cells[found["image_id"]].map(cols.whole_number).unique()
            files = (file for image_id in ids for file in folder.by_image_id(image_id) or [])
            if not any(folder.modality(file) in (PET, "") for file in files):
                del found["image_id"]
        for column in (name for name in cells if cols.simplify(name) == "viscode"):
            # A phase's own code, such as v03, stands only in VISCODE.
            if visit and "visit" not in named and visit not in set(cells[found["visit"]]):
                found["visit"] = column if visit in set(cells[column]) else found["visit"]
        cells = adni_tables.decode(cells, found, labels)
    is_bids = cols.simplify(found.get("subject")) == "participantid"  # it has sessions.tsv too
    if labels and (column := cols.find_label(cells, named, labels)):
        found["label"] = column
    elif needs_label and not is_bids:
        raise cols.missing_column(cells, "label", named)
    return cells, {role: found[role] for role in cols.USUAL_NAMES if role in found}


def by_role(cells: pd.DataFrame, found: dict[str, str]) -> pd.DataFrame:
    """Return a column for every role, empty where the table has none, and for what is to come."""
    rows = pd.DataFrame({role: cells[column] for role, column in found.items()}, dtype=object)
    rows = rows.mask(rows.map(cols.is_blank), "").reindex(columns=cols.USUAL_NAMES, fill_value="")
    rows["subject"] = rows["subject"].map(cols.whole_number)
    rows["tracer"], rows["level"], rows["current"] = rows["tracer"].map(tracer_name), "", ""
    if adni_tables.is_collection(found):
        is_adni = (rows["subject"].map(find_participant) != "").any()
        is_pet = rows["modality"].map(cols.calls_for_pet)
        described = map(
            split_description, rows["description"], map(bool, is_adni & is_pet), strict=True
        )
        named, rows["level"] = zip(*described, strict=True)
        rows["tracer"] = rows["tracer"].where(rows["tracer"] != "", list(named))
    if cols.simplify(found.get("label")) in ("dxbl", "diagnosissc", "diagnosisbl"):
        rows["current"] = cols.current_diagnoses(cells)
    unknown = {"facts": [Facts()] * len(rows), "acquisition": [Acquisition()] * len(rows)}
    rows = rows.assign(**{k: pd.Series(v, rows.index, object) for k, v in unknown.items()})
    return rows.assign(row=rows.index, problem="", reason="", is_same_column=False)

"""The tables of ADNI and AIBL: an image collection, ADNIMERGE, and the diagnostic summary."""

from collections.abc import Sequence

import pandas as pd

from .columns import label_key, simplify, whole_number

# The diagnostic summary has a column of codes for each phase of the study. DXCHANGE gives the
# move from the last diagnosis, as in 5 for MCI to dementia; these are the diagnoses moved to.
_STAGE_BY_CODE = {
    "diagnosis": "123",
    "dxchange": "123233121",
    "dxcurren": "123",
}


def is_collection(found: dict[str, str]) -> bool:
    """Whether a table is the archive's list of images, given the column of each role."""
    return "image_id" in found and "description" in found


def has_study_ids(found: dict[str, str]) -> bool:
    """Whether a table names people as ADNI and AIBL do."""
    return simplify(found.get("subject", "")) in ("ptid", "rid")


def lists_visits(found: dict[str, str]) -> bool:
    """Whether a table has a row for every visit of the study, with or without a scan."""
    has_visit_codes = simplify(found.get("visit", "")) in ("viscode", "viscode2")
    return has_study_ids(found) and has_visit_codes and not {"image", "image_id"} & set(found)


def decode(cells: pd.DataFrame, found: dict[str, str], classes: Sequence[object]) -> pd.DataFrame:
    """Return a study's table with missing codes left empty, and its diagnoses in words."""
    columns = {simplify(name): name for name in cells}
    cells = cells.copy()
    for role in found.keys() & {"visit", "date", "image_id", "age", "sex", "site"}:
        cells[found[role]] = _without_missing(cells[found[role]])
    if simplify(found.get("visit", "")) == "viscode2" and "viscode" in columns:
        months = cells[found["visit"]]
        cells[found["visit"]] = months.where(months != "", cells[columns["viscode"]])

    coded = {
        columns[name]: dict(zip("123456789", stages, strict=False))
        for name, stages in _STAGE_BY_CODE.items()
        if name in columns and cells[columns[name]].str.fullmatch(r"(-?\d(\.0+)?|(?i:na))?").all()
    }
    # A column named Diagnosis in the user's own table may hold codes of their own.
    is_summary = "visit" in found and simplify(found["visit"]).startswith("viscode")
    if not coded or not (is_summary or list(coded) != [columns.get("diagnosis")]):
        return cells
    codes = pd.concat([cells[name].map(whole_number).map(coded[name]) for name in coded], axis=1)
    merged = codes.astype(object).where(codes.notna(), "").sum(axis=1).str[:1]
    wanted = set(map(label_key, classes))
    if not wanted <= set("123"):  # unless the classes are given as codes
        last = "Dementia" if "dementia" in wanted else "AD"
        merged = merged.map({"1": "CN", "2": "MCI", "3": last, "": ""})
    return cells.assign(**dict.fromkeys(coded, merged))


def _without_missing(cells: pd.Series) -> pd.Series:
    return cells.mask(cells.map(whole_number).isin(["-4", "-1"]), "")

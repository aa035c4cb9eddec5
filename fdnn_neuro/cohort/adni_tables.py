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
    is_the_studys = {"examdate", "viscode2", "dxbl", "dxchange", "dxcurren"} & set(
        map(simplify, found.values())
    )
    names_images = {"image", "image_id"} & set(found)
    return has_study_ids(found) and has_visit_codes and bool(is_the_studys) and not names_images


def decode(cells: pd.DataFrame, found: dict[str, str], classes: Sequence[object]) -> pd.DataFrame:
    """Return a study's table with missing codes left empty, and its diagnoses in words."""
    columns = {simplify(name): name for name in cells}
    cells = cells.copy()
    for role in found.keys() & {"visit", "date", "image_id", "age", "sex", "site"}:
        cells[found[role]] = _without_missing(cells[found[role]])
    if simplify(found["subject"]) == "rid":  # however a spreadsheet has written the number
        numbers = pd.to_numeric(cells[found["subject"]].str.normalize("NFKC"), errors="coerce")
        is_respelled = (numbers % 1 == 0) & ~cells[found["subject"]].str.fullmatch("[0-9]+")
        cells.loc[is_respelled, found["subject"]] = numbers[is_respelled].map("{:.0f}".format)
    if simplify(found.get("visit", "")) == "viscode2" and "viscode" in columns:
        months = cells[found["visit"]]
        cells[found["visit"]] = months.where(months != "", cells[columns["viscode"]])

    coded = {
        columns[name]: dict(zip("123456789", stages, strict=False))
        for name, stages in _STAGE_BY_CODE.items()
        if name in columns and not cells[columns[name]].str.contains("CN|MCI|AD", case=False).any()
    }
    if list(coded) == [columns.get("diagnosis")]:
        # In the user's own table, a column of that name may hold codes of their own.
        is_coded = cells[columns["diagnosis"]].str.fullmatch(r"(([123]|-[14])(\.0+)?|NA)?").all()
        if not (is_coded and simplify(found.get("visit", "")).startswith("viscode")):
            return cells
    if not coded:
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

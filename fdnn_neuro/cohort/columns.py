"""Recognise a table's columns, and read the values that people type into them."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

# The usual names for each role, as ``simplify`` spells them, in order of preference.
USUAL_NAMES = {
    "subject": "subject subjectid participantid participant ptid patientid patient personid "
    "person subjid subj sub rid subjectno subjectnumber subjno participantno participantnumber "
    "patientno patientnumber patno patid id",
    "image": "image imagepath imagefile img path filepath file filename nifti scan pet",
    "image_id": "imagedataid imageid imageuid scanid",
    "label": "label diagnosis dx group researchgroup class dxbl diagnosissc diagnosisbl "
    "dxchange dxcurren",
    "visit": "visit sessionid session viscode2 viscode visitcode timepoint",
    "date": "acqdate scandate examdate studydate date acqtime examinationdate",
    "tracer": "tracer radiotracer trc",
    "description": "description",
    "modality": "modality",
    "age": "age agebl ageyears ageyrs ageatscan ageatvisit ageatbaseline baselineage",
    "sex": "sex gender ptgender mf",
    "site": "site siteid centre center sitename siteno centreid centerid",
}
_BLANKS = {"", "n/a", "na", "nan", "null", "#n/a", ".", "?"}
_OLDEST = 120


def tidy(text: str) -> str:
    """Return ``text`` without padding, and with one spelling of each accented letter."""
    return unicodedata.normalize("NFC", text).replace("\0", "").strip()


def simplify(name: object) -> str:
    """Return ``name`` without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def words(text: str) -> list[str]:
    """Return the runs of letters and digits in ``text``, without case."""
    return re.findall(r"[^\W_]+", text.casefold())


def tally(values: Iterable[object], by_count: bool = True) -> str:
    """Return the distinct values with their counts, as in "AD (79); EMCI (45)"."""
    counts = pd.Series([value for value in values if value != ""], dtype=object).value_counts()
    ordered = counts if by_count else counts.sort_index()
    return "; ".join(f"{value} ({count})" for value, count in ordered.items())


def known_names(named: Mapping[str, str]) -> dict[str, str]:
    """Return the role of every simplified column name that has one."""
    unknown = sorted(set(named) - set(USUAL_NAMES))
    if unknown:
        raise ValueError(f"Unknown column role {unknown[0]!r}. Roles: {', '.join(USUAL_NAMES)}.")
    usual = {name: role for role, names in USUAL_NAMES.items() for name in names.split()}
    return usual | {simplify(name): role for role, name in named.items()}


def find_columns(table: pd.DataFrame, named: Mapping[str, str]) -> dict[str, str]:
    """Return the column that plays each role but the label; ``named`` overrides the usual names."""
    found = {}
    for role in (role for role in USUAL_NAMES if role != "label"):
        matches = matching_columns(table, role, named)
        if role in named and not matches:
            raise missing_column(table, role, named)
        if matches:
            found[role] = matches[0]
    if not {"subject", "image", "image_id"} & set(found):
        raise ValueError(
            "No column looks like an image path or an ID. Name one with columns "
            f"(--column image=NAME or --column subject=NAME). {_listing(table)}"
        )
    return found


def find_label(table: pd.DataFrame, named: Mapping[str, str], classes: Sequence[object]) -> str:
    """Return the one column that can hold the classes, or "". ADNI's tables have several."""
    keys = table[matching_columns(table, "label", named)].map(label_key)
    wanted = {label_key(label) for label in classes}
    able = [column for column in keys if wanted <= set(keys[column])] or list(keys)
    if (
        able
        and simplify(able[0]) != "label"
        and any(not keys[c].equals(keys[able[0]]) for c in able)
    ):
        raise ValueError(
            f"Columns {', '.join(able)} could each be the label, and they differ. "
            "Name one with label (--label)."
        )
    return able[0] if able else ""


def current_diagnoses(table: pd.DataFrame) -> pd.Series:
    """Return the diagnosis that was made at each row's own visit, or "" if none is stated."""
    column = next((name for name in table if simplify(name) in ("diagnosis", "dx")), None)
    return table[column] if column else pd.Series("", index=table.index, dtype=object)


def missing_column(table: pd.DataFrame, role: str, named: Mapping[str, str]) -> ValueError:
    """Return the refusal of a table that has no column for a role."""
    if role in named:
        cause = f"The table has no column {named[role]!r} for the {role}."
    else:
        cause = f"No column looks like a {role}. Name it with {role} (--{role})."
    return ValueError(f"{cause} {_listing(table)}")


def matching_columns(table: pd.DataFrame, role: str, named: Mapping[str, str]) -> list[str]:
    """Return the columns that could play a role, the likeliest first."""
    taken = {simplify(name) for name in named.values()}
    usual = [name for name in USUAL_NAMES[role].split() if name not in taken]
    names = [simplify(named[role])] if role in named else usual
    keys = list(map(simplify, table.columns))
    matches = [c for name in names for c, key in zip(table, keys, strict=True) if key == name]
    if role != "label":  # otherwise the content decides between the usual names
        matches = [column for column in matches if simplify(column) == simplify(matches[0])]
    if len(set(map(simplify, matches))) < len(matches):
        raise ValueError(
            f"The table has two {role} columns of one name. Rename one. {_listing(table)}"
        )
    return matches


def _listing(table: pd.DataFrame) -> str:
    return f"The columns are: {', '.join(table.columns)}."


def is_blank(cell: object) -> bool:
    """Whether a cell is empty, or says that it has no value."""
    return isinstance(cell, str) and cell.casefold() in _BLANKS


def label_key(label: object) -> str:
    """Return what two spellings of one label share: "ad" and " AD. ", or 1 and "1.0"."""
    words = unicodedata.normalize("NFKC", tidy(str(label))).casefold().rstrip(".").split()
    return whole_number(" ".join(words))


def calls_for_pet(modality: str) -> bool:
    """Whether a row's cell of the modality says PET, or nothing."""
    return label_key(modality) in ("pet", "pt", "")


def whole_number(cell: str) -> str:
    """Drop the ".0" that pandas and spreadsheets add to codes."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell)


def parse_ages(cells: pd.Series) -> pd.Series:
    """Read ages such as "71,5", "89+" and "70 y"; warn of any other entry, which is missing."""
    bare = cells.str.normalize("NFKC").str.replace(r"^>=?|\s*(\+|[yY]\w*)$", "", regex=True)
    ages = pd.to_numeric(bare.str.replace(",", "."), errors="coerce").astype(float)
    if 10 <= ages.median() <= _OLDEST:  # years, not months or z-scores; so 999 and −4 are codes
        ages = ages.where(ages.between(0, _OLDEST))
    if len(unread := cells[ages.isna() & (cells != "")]):
        warnings.warn(
            f"Entries such as {unread.iloc[0]!r} are no ages, and count as missing "
            f"({len(unread)} of {len(cells)}).",
            stacklevel=4,
        )
    return ages


def parse_sexes(cells: Iterable[str]) -> list[str]:
    """Spell sexes "F" and "M". A code stays a code, since studies disagree on its meaning."""
    words = {"f": "F", "female": "F", "woman": "F", "w": "F", "m": "M", "male": "M", "man": "M"}
    return [words.get(key, key) for key in map(label_key, cells)]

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
    "label": "label diagnosis dx group researchgroup class dxbl diagnosissc diagnosisbl",
    "visit": "visit sessionid session viscode viscode2 visitcode timepoint",
    "date": "acqdate scandate examdate studydate date acqtime",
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


def known_names(named: Mapping[str, str]) -> dict[str, str]:
    """Return the role of every simplified column name that has one."""
    unknown = sorted(set(named) - set(USUAL_NAMES))
    if unknown:
        raise ValueError(f"Unknown column role {unknown[0]!r}. Roles: {', '.join(USUAL_NAMES)}.")
    usual = {name: role for role, names in USUAL_NAMES.items() for name in names.split()}
    return usual | {simplify(name): role for role, name in named.items()}


def find_columns(
    table: pd.DataFrame, named: Mapping[str, str], classes: Sequence[object]
) -> dict[str, str]:
    """Return the column that plays each role; ``named`` overrides the usual names."""
    listing = f"The columns are: {', '.join(table.columns)}."
    taken = {simplify(name) for name in named.values()}
    found = {}
    for role, usual in USUAL_NAMES.items():
        names = [simplify(named[role])] if role in named else usual.split()
        names = [name for name in names if role in named or name not in taken]
        matches = [c for name in names for c in table.columns if simplify(c) == name]
        if role in named and not matches:
            raise ValueError(f"The table has no column {named[role]!r} for the {role}. {listing}")
        if not matches:
            continue
        if role != "label":  # otherwise the content decides between the usual names
            matches = [c for c in matches if simplify(c) == simplify(matches[0])]
        if len(set(map(simplify, matches))) < len(matches):
            raise ValueError(f"The table has two {role} columns of one name. Rename one. {listing}")
        found[role] = _choose_label(table[matches], classes) if role == "label" else matches[0]
    if "label" not in found:
        raise ValueError(f"No column looks like a label. Name it with label (--label). {listing}")
    if not {"subject", "image", "image_id"} & set(found):
        raise ValueError(
            "No column looks like an image path or an ID. Name one with columns "
            f"(--column image=NAME or --column subject=NAME). {listing}"
        )
    return found


def is_blank(cell: object) -> bool:
    """Whether a cell is empty, or says that it has no value."""
    return isinstance(cell, str) and cell.casefold() in _BLANKS


def label_key(label: object) -> str:
    """Return what two spellings of one label share: "ad" and " AD. ", or 1 and "1.0"."""
    words = unicodedata.normalize("NFKC", tidy(str(label))).casefold().rstrip(".").split()
    return whole_number(" ".join(words))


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


def _choose_label(candidates: pd.DataFrame, classes: Sequence[object]) -> str:
    """Return the one column that can hold the classes; ADNI tables have several diagnoses."""
    keys = candidates.map(label_key)
    wanted = {label_key(label) for label in classes}
    able = [column for column in keys if wanted <= set(keys[column])] or list(keys)
    if simplify(able[0]) != "label" and any(
        not keys[column].equals(keys[able[0]]) for column in able
    ):
        raise ValueError(
            f"Columns {', '.join(able)} could each be the label, and they differ. "
            "Name one with label (--label)."
        )
    return able[0]

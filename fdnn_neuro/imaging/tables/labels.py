"""Decide which labels are the classes, and which of them is the positive one."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from .columns import label_key

DEFAULT_CLASSES = ("EMCI", "AD")
_DIAGNOSES = ("CN", "HC", "NC", "SMC", "EMCI", "MCI", "LMCI", "AD")
# From healthy to ill. Labels that are not here sort between the two halves, by name.
_HEALTHIER = "control healthy normal negative no false cn hc nc smc stable nonconverter".split()
_ILLER = (
    "emci smci mci lmci pmci converter progressor ad alzheimer dementia patient positive yes true"
).split()


def choose_classes(cells: pd.Series, classes: Sequence[Any] | None, column: str) -> tuple:
    """Check the wanted classes against a column of labels, or choose them."""
    cells = cells[cells != ""]
    keys = cells.map(label_key)
    spellings = {key: _spell(group) for key, group in cells.groupby(keys)}
    counts = keys.value_counts()
    shown = ", ".join(f"{spellings[key]} ({count})" for key, count in counts.iloc[:20].items())
    holds = f"Column {column!r} holds: {shown or 'nothing'}{', ...' * (len(counts) > 20)}."

    if classes is None:
        if len(counts) < 2:
            raise ValueError(f"Classification needs two classes. {holds}")
        # MCI is the healthier class beside some labels, and the iller beside others.
        is_unknown = [key not in _HEALTHIER + _ILLER for key in counts.index]
        if len(counts) == 2 and not (any(is_unknown) and counts.index.str.endswith("mci").any()):
            return tuple(spellings[key] for key in sorted(counts.index, key=severity))
        if not {label_key(label) for label in DEFAULT_CLASSES} <= set(counts.index):
            doubt = "which is positive" if len(counts) == 2 else "which to compare"
            raise ValueError(
                f"The labels do not say {doubt}. Choose two labels with classes "
                f"(--classes NEGATIVE POSITIVE). {holds}"
            )
        return DEFAULT_CLASSES
    distinct = {label_key(label) for label in classes}
    if isinstance(classes, str) or len(classes) < 2 or len(distinct) < len(classes):
        raise ValueError(f"classes needs two different labels, negative first, not {classes!r}.")
    unknown = [repr(label) for label in classes if label_key(label) not in counts]
    if unknown:
        raise ValueError(f"No row has the label {' or '.join(unknown)}. {holds}")
    return tuple(classes)


def _spell(cells: pd.Series) -> str:
    usual = cells.mode().iloc[0]
    key = label_key(usual)
    if key.upper() in _DIAGNOSES:
        return key.upper()
    return usual if any(letter.isalpha() for letter in usual) else key


def severity(label: object) -> tuple[int, str]:
    """Return a key that sorts labels from healthy to ill."""
    key = label_key(label)
    if key in _HEALTHIER:
        return _HEALTHIER.index(key) - len(_HEALTHIER), key
    return (_ILLER.index(key) + 1 if key in _ILLER else 0), key.zfill(20) if key.isdigit() else key

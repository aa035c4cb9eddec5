"""Decide which labels are the classes, and which of them is the positive one."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from operator import eq
from typing import Any

import numpy as np
import pandas as pd

from ..imaging.problems import refuse
from .columns import label_key
from .diagnoses import order_classes, signed_key, stage

Classes = Sequence[Any] | Mapping[Any, Any]
# The labels that make up each class, by its name, the healthiest class first.
Pools = dict[Any, list[Any]]

DEFAULT_CLASSES = ("EMCI", "AD")
_ABBREVIATIONS = ("CN", "HC", "NC", "SMC", "EMCI", "MCI", "LMCI", "AD")
_MOST_NUMBERED_CLASSES = 5


class UnknownLabelError(ValueError):
    """No row has a label that was asked for. ``present`` holds the keys of those that rows have."""

    def __init__(self, message: str, present: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.present = present


def as_pools(classes: Classes) -> Pools:
    """Return the labels of each class, refusing fewer than two classes or any overlap."""
    pairs = classes.items() if isinstance(classes, Mapping) else ((name, name) for name in classes)
    pools = [(name, np.ravel(np.array(labels, object)).tolist()) for name, labels in pairs]
    names = [label_key(name) for name, _ in pools]
    keys = [label_key(label) for _, labels in pools for label in labels]
    is_distinct = len(set(names)) == len(names) and len(set(keys)) == len(keys)
    if isinstance(classes, str) or len(pools) < 2 or not (is_distinct and all(p for _, p in pools)):
        raise ValueError(
            f"classes needs at least two different labels, the healthiest first, and no label in "
            f"two classes, not {classes!r}."
        )
    # scikit-learn takes fractions for measurements, so classes such as a CDR of 0.5 become text.
    has_fractions = any(isinstance(name, float) and not name.is_integer() for name, _ in pools)
    return {str(name) if has_fractions else name: labels for name, labels in pools}


def choose_classes(cells: pd.Series, pools: Pools | None, column: str) -> Pools:
    """Check the wanted classes against a column of labels, or choose them."""
    cells = cells[cells != ""]
    keys = cells.map(label_key)
    counts = keys.value_counts()
    spellings = {key: _spell(cells[keys == key]) for key in counts.index[:20]}
    shown = ", ".join(f"{spelling} ({counts[key]})" for key, spelling in spellings.items())
    holds = f"Column {column!r} holds: {shown or 'nothing'}{', ...' * (len(counts) > 20)}."

    if pools is None:
        pools = as_pools(
            _usual_classes(list(spellings.values()), list(counts.index), column, holds)
        )
    classes = [label for labels in pools.values() for label in labels]
    distinct = {label_key(label) for label in classes}
    unknown = [repr(label) for label in classes if label_key(label) not in counts]
    if unknown:
        raise UnknownLabelError(
            f"No row has the label {' or '.join(unknown)}. {holds}", list(counts.index)
        )
    refuse(
        [
            f"The label {cells[keys == key].iloc[0]!r} in {_name_rows(cells.index[keys == key])} "
            f"looks like a slip for {name!r}. Correct it. If it is another class, delete its rows."
            for key in counts.index.difference(distinct)
            for name in classes
            if _is_slip(key, label_key(name), counts[key] <= max(3, counts[label_key(name)] / 4))
        ]
    )
    return pools


def _usual_classes(labels: list[str], keys: list[str], column: str, holds: str) -> Sequence[str]:
    if len(keys) < 2:
        raise ValueError(f"Classification needs two classes. {holds}")
    if len(keys) == 2 and (ordered := order_classes(labels, column)):
        return ordered
    if {label_key(label) for label in DEFAULT_CLASSES} <= set(keys):
        return DEFAULT_CLASSES
    numbers = pd.to_numeric(pd.Series(keys).str.replace(",", "."), errors="coerce")
    if numbers.count() > _MOST_NUMBERED_CLASSES:
        raise ValueError(
            f"The labels are measurements, not classes. Cut them into two classes in a new column, "
            f'as with =IF(B2<24, "impaired", "normal") or pandas.cut, and name it with label '
            f"(--label). {holds}"
        )
    raise ValueError(
        f"The labels do not say {'which is positive' if len(keys) == 2 else 'which to compare'}. "
        f"Choose two labels with classes (--classes NEGATIVE POSITIVE), the healthier first, "
        f"or more with --class. {holds}"
    )


def _is_slip(typed: str, name: str, is_rare: bool) -> bool:
    """Whether a label that is no class differs from a class's name as a typing error would."""
    stems = {re.sub(r"[\W_]\w{1,3}$", " ", label) for label in (typed, name)}
    if len(stems) == 1 and stems.pop().endswith(" "):  # such as stage II and stage III
        return False
    typed, name = signed_key(typed), signed_key(name)
    if not (re.search(r"[^\W\d]", typed) and re.search(r"[^\W\d]", name)):
        return False
    start = _shared_length(typed, name)
    end = _shared_length(typed[start:][::-1], name[start:][::-1])
    put, meant = typed[start : len(typed) - end], name[start : len(name) - end]
    if re.search("[+-]", put + meant):
        return False
    if not put + meant or (len(put) == 2 and put == meant[::-1]):  # punctuation, or two swapped
        return not put.isdecimal()
    if stage(typed) is not None and typed not in (name + "s", name[:-1] if name[-1] == "s" else ""):
        return False
    if not is_rare:
        return False
    if meant == "i" and put in ("l", "1"):  # which look alike in capitals
        return True
    # Related groups often differ by their first letter or by a number: svPPA and lvPPA, G1 and G2.
    is_numbered = bool(re.fullmatch(r"\d+", put + meant))
    return max(len(put), len(meant)) == 1 and len(name) > 3 and start > 0 and not is_numbered


def _shared_length(one: str, other: str) -> int:
    """Count the letters with which both words begin."""
    return sum(1 for _ in takewhile(bool, map(eq, one, other, strict=False)))


def _name_rows(numbers: pd.Index) -> str:
    return f"row{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:20]))}"


def _spell(cells: pd.Series) -> str:
    usual = cells.mode().iloc[0]
    key = label_key(usual)
    if key.upper() in _ABBREVIATIONS:
        return key.upper()
    return usual if any(letter.isalpha() for letter in usual) else key

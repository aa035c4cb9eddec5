"""What the usual words for groups say about which is the healthier. The alphabet never does."""

import re
from collections.abc import Sequence
from itertools import combinations, product
from typing import Any

from .columns import label_key, words

# Words are compared without case, spaces or punctuation. Each line of a scale is one step.
_HEALTHY = (
    "cn hc nc nl cu ctl ctr ctrl con control healthy normal healthycontrol normalcontrol "
    "cognitivelynormal cognitivelyunimpaired unimpaired nondemented nodementia"
)
_MCI = "mci amci namci smci pmci mcic mcinc emci lmci mildcognitiveimpairment"
_DEMENTIA = "ad add dat alzheimer alzheimersdisease alzheimerdisease dementia demented"
_ILL = "patient case disease diseased impaired abnormal"
_WELL = "iscontrol ishealthy isnormal neg negative stable no non not nonconverter"
_STAGES = (f"{_HEALTHY} smc scd sci", _MCI, _DEMENTIA)
_SCALES = (
    (_HEALTHY, "smc scd sci", _MCI, _DEMENTIA),
    ("emci", "lmci"),
    ("emci", "mci"),
    ("smci mcinc stablemci", "pmci mcic progressivemci"),
    ("stable nonconverter nonprogressor", "converter converted progressor progressive"),
    ("mild", "moderate", "severe"),
    ("neg negative", "pos positive"),
    ("nonad", _DEMENTIA),
)
_NO_AND_YES = ("0 no n false", "1 yes y true")


def order_classes(labels: Sequence[Any], column: str = "") -> tuple | None:
    """Return labels from the healthiest on, or None if their words do not settle the order."""
    # In a column such as is_control, yes is the healthy class.
    parts = words(re.sub("(?<=[a-z])(?=[A-Z])", " ", column))
    means_health = any(_is_among(word, f"{_HEALTHY} {_WELL}") for word in parts)
    scales = _SCALES if means_health else (*_SCALES, _NO_AND_YES)
    ordered = sorted(labels, key=lambda one: sum(_is_healthier(x, one, scales) for x in labels))
    is_settled = all(
        _is_healthier(one, other, scales) and not _is_healthier(other, one, scales)
        for one, other in combinations(ordered, 2)
    )
    return tuple(ordered) if is_settled else None


def stage(label: object) -> int | None:
    """Return 0 for unimpaired, 1 for mild impairment, 2 for dementia, or None for another label."""
    return next((step for step, names in enumerate(_STAGES) if _is_among(label, names)), None)


def _is_healthier(one: object, other: object, scales: Sequence[Sequence[str]]) -> bool:
    """Whether a known rule puts ``one`` before ``other``."""
    for scale in scales:
        steps = ([n for n, names in enumerate(scale) if _is_among(x, names)] for x in (one, other))
        if any(low < high for low, high in product(*steps)):
            return True
    if signed_key(one) != signed_key(other) and signed_key(one).replace("-", "+") == signed_key(
        other
    ):
        return True  # such as A- and A+, or amyloid negative and amyloid positive
    if (signed_key(one), signed_key(other)) == ("-1", "1"):
        return _NO_AND_YES in scales
    # Controls come before any other group, and patients after any that is no diagnosis.
    if _is_among(one, _HEALTHY):
        return stage(other) != 0
    return _is_among(other, _ILL) and not _is_among(one, _ILL) and not stage(one)


def _is_among(label: object, names: str) -> bool:
    """Whether a label is one of some words, or its plural."""
    word = signed_key(label).strip("'")
    return word in names.split() or (len(word) > 3 and word.removesuffix("s") in names.split())


def signed_key(label: object) -> str:
    """Return a label's letters and digits, with any sign that tells two groups apart."""
    text = re.sub("[−–]", "-", label_key(label))
    text = re.sub(r"(?<=\w)[-_ ]?(neg(ative)?|minus)\b", "- ", text)
    text = re.sub(r"(?<=\w)[-_ ]?(pos(itive)?|plus)\b", "+ ", text)
    text = re.sub(r"(?<=\w\w)-(?=[^\W\d]{2})|(?<=\b\w)-(?=\w{3})", "", text)  # hyphens within words
    return re.sub(r"[^\w+-]|_", "", text)

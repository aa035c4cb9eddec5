"""How a scan can fail to lie where it should, and what the user is told of that."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..registration import Pose
from .cuts import Cuts, draw, encode
from .filenames import stem
from .keeping import keep_picture

_MOST_NAMED = 200
# For each fault: a flag for tables, and the remedy.
FAULTS = {
    "no brain": (
        "registration found no brain like the template's",
        "For another tracer or modality, give a template of that kind (--template). For a cohort "
        "that shares a space already, give a mask in that space (--mask).",
    ),
    "too little": (
        "too little of the brain to register",
        "Registration needs half of the brain. Leave such a scan out.",
    ),
    "turned": (
        "the head is upside down or turned round",
        "No head lies so far from where its header says. So the header is wrong, "
        "and left and right may be swapped too. Export it again.",
    ),
    "distorted": (
        "registration would distort the brain",
        "Give a template of the same tracer (--template), or leave such a scan out.",
    ),
    "misplaced": (
        "not in MNI space",
        "Volumes are registered under --register auto; 2D images cannot be. For images that share "
        "another space, give a mask in that space (--mask).",
    ),
    "apart": (
        "not aligned with the other scans",
        "A mask of your own says that the scans share a space. Bring them to MNI space with "
        "--register always, or take them as they are with --register never.",
    ),
}


class Alignment(NamedTuple):
    """How one scan lies on the cohort's grid.

    Attributes
    ----------
    is_registered : bool
        Whether registration was tried.
    match : float
        How well it shows the template's anatomy, or NaN if that was not measured.
    fault : str
        A key of ``FAULTS``, or empty.
    pose : Pose or None
        In a space of the user's own, where its brain lies.
    picture : ndarray or None
        See :class:`~.cuts.Cuts`.
    """

    is_registered: bool = False
    match: float = np.nan
    fault: str = ""
    pose: Pose | None = None
    picture: np.ndarray | None = None


def describe_faults(
    names: Sequence[str], alignments: Sequence[Alignment], cuts: Cuts | None
) -> list[str]:
    """Return one problem for each kind of fault, which names its scans and their pictures."""
    by_fault = defaultdict(list)
    for name, alignment in zip(names, alignments, strict=True):
        if alignment.fault:
            by_fault[alignment.fault].append((name, alignment.picture))
    outline = cuts.outline() if cuts and by_fault else None
    problems = []
    for fault, scans in by_fault.items():
        flag, remedy = FAULTS[fault]
        lines = [f"{len(scans)} scans are refused: {flag}. {remedy}"]
        for name, picture in scans[:_MOST_NAMED]:
            file = None
            if picture is not None and outline is not None:
                file = keep_picture(stem(Path(name)), encode(draw(picture, outline), "png"))
            if len(scans) == 1:
                lines = [f"{name}: {flag}. {remedy}", *[f"Picture: {file}"] * bool(file)]
            else:
                lines.append(f"{name} (picture: {file})" if file else name)
        lines += [f"and {len(scans) - _MOST_NAMED} more."] * (len(scans) > _MOST_NAMED)
        problems.append("\n    ".join(lines))
    return problems

"""Tell whose a scan is, and make each person count once.

scikit-learn hands an estimator a subset of images, and usually not their groups. A cohort's images
therefore carry their subject, so that one person's scans stay together in every inner split.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.spatialimages import SpatialImage
from numpy.typing import ArrayLike

from ..imaging.scans import Scan
from .columns import simplify
from .layouts import read_path


class ScanPath(str):
    """A path that knows its subject."""

    subject: str | None = None


def with_subject(path: str, subject: str) -> ScanPath:
    """Return ``path`` marked with its subject."""
    marked = ScanPath(path)
    marked.subject = subject
    return marked


def person_key(name: str) -> str:
    """Return what a person's spellings share. Clinica spells 002_S_0295 as sub-ADNI002S0295."""
    key = simplify(name.casefold().removeprefix("sub-"))
    return re.sub(r"^adni(?=\d{3}s\d)", "", key)


def roster_id(name: str) -> str:
    """Return the RID within the name of a participant of ADNI or AIBL, or ""."""
    match = re.fullmatch(r"(?:\d{3}s|aibl)0*(\d+)", person_key(name))
    return match[1] if match else ""


def is_other_person(subject: str, named: str, is_roster: bool) -> bool:
    """Whether a table's subject is plainly not the person whom a file names.

    A table may number people in its own way, so only IDs of the same kind are compared.
    """
    if is_roster and roster_id(named):
        return subject.lstrip("0") != roster_id(named)
    is_comparable = subject.casefold().startswith("sub-") or roster_id(subject)
    return bool(named and is_comparable) and person_key(subject) != person_key(named)


def people_of(scans: Sequence[Scan], labels: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return a name for each scan's person, and whether every scan stated one.

    One name under two labels is taken for two people.
    """
    stated = list(map(_person, scans))
    people = (person or f"image {number}" for number, person in enumerate(stated))
    names = [f"{person}, {label}" for person, label in zip(people, labels, strict=True)]
    return np.array(names), all(stated)


def person_weights(people: ArrayLike) -> np.ndarray:
    """Return a weight for each row, such that each person's add up to one."""
    numbers, _ = pd.factorize(np.asarray(people))
    return 1 / np.bincount(numbers)[numbers]


def _person(scan: Scan) -> str | None:
    if isinstance(scan.name, ScanPath):
        return scan.name.subject
    if not isinstance(scan.source, SpatialImage):
        return read_path(Path(scan.name)).person
    file = scan.source.get_filename()
    return scan.source.extra.get("subject") or (read_path(Path(file)).person if file else None)

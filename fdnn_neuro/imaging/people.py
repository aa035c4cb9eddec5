"""Tell whose a scan is, and make each person count once.

scikit-learn hands an estimator a subset of images, and usually not their groups. A cohort's images
therefore carry their subject, so that one person's scans stay together in every inner split.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.spatialimages import SpatialImage
from numpy.typing import ArrayLike

from .filenames import named_file, named_subject
from .scans import Scan


class ScanPath(str):
    """A path that knows its subject."""

    subject: str | None = None


def with_subject(path: str, subject: str) -> ScanPath:
    """Return ``path`` marked with its subject."""
    marked = ScanPath(path)
    marked.subject = subject
    return marked


def are_unnamed(subjects: ArrayLike) -> np.ndarray:
    """Mark the scans that only a row number identifies, since the table has no subject column."""
    return pd.Series(subjects).astype(str).str.fullmatch(r"row \d+").to_numpy(bool)


def people_of(scans: Sequence[Scan], labels: np.ndarray) -> list[str]:
    """Return a name for each scan's person. One name under two labels is taken for two people."""
    people = (_person(scan) or f"image {number}" for number, scan in enumerate(scans))
    return [f"{person}, {label}" for person, label in zip(people, labels, strict=True)]


def person_weights(people: ArrayLike) -> np.ndarray:
    """Return a weight for each row, such that each person's add up to one."""
    numbers, _ = pd.factorize(np.asarray(people))
    return 1 / np.bincount(numbers)[numbers]


def _person(scan: Scan) -> str | None:
    if isinstance(scan.name, ScanPath):
        return scan.name.subject
    if not isinstance(scan.source, SpatialImage):
        return named_subject(named_file(Path(scan.name)))
    return scan.source.extra.get("subject") or named_subject(Path(scan.source.get_filename() or ""))

"""Scans with their labels and people."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..imaging.scans import ImageLike
from .columns import tally


@dataclass(eq=False, repr=False)
class Cohort:
    """Scans with their labels and people, as :func:`load_cohort` returns them.

    Attributes
    ----------
    imgs : list
        An image, a file or a DICOM folder for each scan.
    labels : ndarray of shape (n,)
        Each scan's class.
    subjects : ndarray of shape (n,)
        Each scan's person.
    classes : tuple
        The labels, negative first. Sensitivity is that of the last.
    table : DataFrame
        A row for each scan: ``subject``, ``image``, ``label``; ``visit``, ``age``, ``sex`` and
        ``site`` where known; ``date``, ``tracer`` and ``scanner`` where headers or sidecars state
        them; then the other columns of the source, as text.
    left_out : DataFrame
        The ``row``, ``subject`` and ``reason`` of each row of the source that is not here.
    label_column : str
        The source's column of labels.
    source : Path or None
        The table's file.
    selection : dict
        The options that chose these scans, for the record.
    """

    imgs: list[ImageLike]
    labels: np.ndarray
    subjects: np.ndarray
    classes: tuple
    table: pd.DataFrame
    left_out: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["row", "subject", "reason"])
    )
    label_column: str = "label"
    source: Path | None = None
    selection: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.imgs)

    def __repr__(self) -> str:
        people = len(set(self.subjects))
        return f"<Cohort of {len(self)} scans from {people} people: {tally(self.labels)}>"


def summarise(cohort: Cohort) -> str:
    """Say who is in a cohort, which class is the positive one, and which rows were left out."""
    negative, positive = cohort.classes[0], cohort.classes[-1]
    lines = [f"{repr(cohort).strip('<>')}.", f"Positive class: {positive}. Negative: {negative}."]
    if count := len(cohort.left_out):
        lines.append(f"Rows left out: {count}, for {tally(cohort.left_out['reason'])}.")
    return "\n".join(lines)


def require_cohort(cohort: object) -> None:
    """Refuse images or a table where a cohort belongs."""
    if not isinstance(cohort, Cohort):
        raise TypeError(
            f"Give a Cohort, not a {type(cohort).__name__}. load_cohort makes one from a table's "
            "file, or from a DataFrame of subject, image and label."
        )

"""Scans with their labels and people."""

import html
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ..imaging.scans import ImageLike
from .columns import tally


@dataclass(eq=False, repr=False)
class Cohort:
    """Scans with their labels and people, as :func:`load_cohort` returns them.

    A slice, a list of row numbers or a mask gives a smaller cohort, and so does :meth:`query`.

    Attributes
    ----------
    imgs : list
        An image, a file or a DICOM folder for each scan.
    labels : ndarray of shape (n,)
        Each scan's class.
    subjects : ndarray of shape (n,)
        Each scan's person.
    classes : tuple
        The labels, the healthiest first. Sensitivity is that of the last.
    table : DataFrame
        A row for each scan: ``subject``, ``image``, ``label``; ``visit``, ``age``, ``sex`` and
        ``site`` where known; ``date``, ``tracer`` and ``scanner`` where headers or sidecars state
        them; ``original_label`` if labels were pooled; then the source's other columns, as text.
    left_out : DataFrame
        The ``row``, ``subject`` and ``reason`` of each row of the source that is not here.
    label_column : str
        The source's column of labels.
    source : Path or None
        The table's file.
    selection : dict
        The options that chose these scans, for the record.

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(6, 4, voxel_size=12)
    >>> len(cohort[:3]), len(cohort[cohort.labels == "AD"])
    (3, 6)
    >>> bool(cohort.query("age > 75").table["age"].min() > 75)
    True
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

    def __getitem__(self, key: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[key])
        labels, subjects = np.asarray(self.labels), np.asarray(self.subjects)
        dropped = {"row": "", "subject": np.delete(subjects, rows), "reason": "filtered in Python"}
        left_out = [part for part in (self.left_out, pd.DataFrame(dropped)) if len(part)]
        return replace(
            self,
            imgs=[self.imgs[row] for row in rows],
            labels=labels[rows],
            subjects=subjects[rows],
            classes=tuple(name for name in self.classes if name in labels[rows].tolist()),
            table=self.table.iloc[rows].reset_index(drop=True),
            left_out=pd.concat(left_out, ignore_index=True) if left_out else self.left_out,
        )

    def query(self, expression: str) -> Self:
        """Keep the scans whose rows of ``table`` meet a condition.

        Parameters
        ----------
        expression : str
            As in :meth:`pandas.DataFrame.query`, such as ``"age < 80 and site != '902'"``.

        Returns
        -------
        Cohort
            Without any class of which no scan is left.
        """
        return self[self.table.reset_index(drop=True).query(expression, level=1).index.to_numpy()]

    def _repr_html_(self) -> str:
        summary = html.escape(summarise(self) if len(self.classes) > 1 else repr(self).strip("<>"))
        return f"<p>{summary}</p>{self.table.to_html(max_rows=10, max_cols=12)}"

    def __repr__(self) -> str:
        people = len(set(self.subjects))
        return f"<Cohort of {len(self)} scans from {people} people: {tally(self.labels)}>"


def summarise(cohort: Cohort) -> str:
    """Say who is in a cohort, which class is the positive one, and which rows were left out."""
    *others, positive = map(str, cohort.classes)
    before = "Negative" if len(others) == 1 else "Before it, the healthiest first"
    lines = [
        f"{repr(cohort).strip('<>')}.",
        f"Positive class: {positive}. {before}: {', '.join(others)}.",
    ]
    if count := len(cohort.left_out):
        lines.append(f"Rows left out: {count}, for {tally(cohort.left_out['reason'])}.")
    return "\n".join(lines)


def as_cohort(given: object) -> Cohort | None:
    """Return a cohort, or None if none was given. scikit-learn splits one into a list of them."""
    if isinstance(given, Cohort):
        return given
    if not (isinstance(given, list) and given and all(isinstance(part, Cohort) for part in given)):
        return None
    return Cohort(
        imgs=[image for part in given for image in part.imgs],
        labels=np.concatenate([part.labels for part in given]),
        subjects=np.concatenate([part.subjects for part in given]),
        classes=(),  # each part knows only its own, so their order is lost
        table=pd.concat([part.table for part in given], ignore_index=True),
    )


def require_cohort(cohort: object) -> None:
    """Refuse images or a table where a cohort belongs."""
    if not isinstance(cohort, Cohort):
        raise TypeError(
            f"Give a Cohort, not a {type(cohort).__name__}. load_cohort makes one from a table's "
            "file, or from a DataFrame of subject, image and label."
        )

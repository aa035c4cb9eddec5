"""A finished study, and the files that hold it."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import pandas as pd

from ..report import Report, headline, render_study
from ..report.files import check_not_input, staged
from .checks import CohortCheck
from .folds import Fold
from .provenance import PACKAGE

_USUAL_MAPS = ("mask", "mean_negative", "mean_positive", "difference")


@dataclass(eq=False, repr=False)
class Study:
    """What :func:`run_study` found. Printing it gives the result in a sentence.

    Attributes
    ----------
    scores : DataFrame
        A row for each ``view`` and ``model``: ``balanced_accuracy``, ``auc``, ``sensitivity``,
        ``specificity`` and ``error`` as fractions, each with a 95% interval over people in
        ``_low`` and ``_high``; ``p_value``, NaN without permutations; and a slice's true
        ``position_mm``.
    predictions : DataFrame
        A row for each view, model, ``split`` and held-out scan: ``subject``, ``image``,
        ``label``, ``predicted`` and ``decision``, which is positive for ``classes[1]``.
    classes : tuple
        The negative class, then the positive.
    folds : list of (train, test)
        Row numbers in the cohort, for each split.
    maps : dict of Nifti1Image
        ``mask``, ``mean_negative``, ``mean_positive`` and their ``difference``; for a phantom,
        also ``planted_deficit``. They describe the whole cohort, and no model sees them.
    check : CohortCheck
        The cohort's description and flagged scans.
    run : dict
        Settings, seed, versions and input checksums.
    """

    scores: pd.DataFrame
    predictions: pd.DataFrame
    classes: tuple
    folds: list[Fold]
    maps: dict[str, nib.Nifti1Image]
    check: CohortCheck
    run: dict[str, Any]

    def generate_report(self) -> Report:
        """Return the report, one HTML page that needs no network."""
        return render_study(self.scores, self.predictions, self.maps, vars(self.check), self.run)

    def save(self, folder: str | os.PathLike) -> None:
        """Write the report, the two tables, the maps and ``run.json``.

        They replace an earlier study's files, only once all are complete. An input, or a file
        that no study wrote, is never replaced.
        """
        folder = Path(folder)
        check_destination(folder, [entry["name"] for entry in self.run["inputs"]], self.maps)
        outputs = _outputs(self.maps)
        stale = _earlier_outputs(folder) - set(outputs)
        with staged(folder) as staging:
            record = json.dumps(self.run | {"outputs": outputs}, indent=2, ensure_ascii=False)
            (staging / "run.json").write_text(record, encoding="utf-8")
            (staging / "report.html").write_text(str(self.generate_report()), encoding="utf-8")
            _write_table(self.scores, staging / "scores.tsv")
            _write_table(self.predictions, staging / "predictions.tsv")
            (staging / "maps").mkdir()
            for name, image in self.maps.items():
                image.to_filename(staging / "maps" / f"{name}.nii.gz")
        for name in stale:
            (folder / name).unlink(missing_ok=True)

    def __repr__(self) -> str:
        return " ".join(headline(self.scores, self.predictions, self.run))


def _outputs(maps: Iterable[str]) -> list[str]:
    files = ["run.json", "report.html", "scores.tsv", "predictions.tsv"]
    return files + [f"maps/{name}.nii.gz" for name in maps]


def _earlier_outputs(folder: Path) -> set[str]:
    """Return the files that an earlier study says it wrote here."""
    try:
        record = json.loads((folder / "run.json").read_bytes())
        listed = record["outputs"] if record["created_by"] == PACKAGE else []
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    return {name for name in listed if re.fullmatch(r"(maps/)?\w[\w.=+-]*", name)}


def check_destination(
    folder: Path, inputs: Iterable[object], maps: Iterable[str] = _USUAL_MAPS
) -> None:
    """Refuse a folder that cannot be written, or where a study would replace others' files."""
    earlier, outputs = _earlier_outputs(folder), _outputs(maps)
    check_not_input([folder / name for name in earlier.union(outputs)], inputs)
    for name in outputs:
        if (folder / name).exists() and name not in earlier:
            raise FileExistsError(
                f"{folder / name}: exists, and no study wrote it. Use another folder."
            )
    nearest = next(place for place in (folder / "maps" / "_").absolute().parents if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise PermissionError(f"{nearest}: is not a folder that can be written. Use another.")


def _write_table(table: pd.DataFrame, path: Path) -> None:
    """Write TSV in which no text is a formula to a spreadsheet."""
    text = table.select_dtypes(exclude=["number", "bool"])
    safe = {
        name: cells.map({c: _as_text(c) for c in cells.unique()}) for name, cells in text.items()
    }
    table.assign(**safe).to_csv(path, sep="\t", index=False, na_rep="n/a", float_format="%.6g")


def _as_text(cell: object) -> str:
    text = str(cell)
    is_formula = re.match(r"\s*[-=+@]", text) and not re.fullmatch(r"[-+]?\d+(\.\d+)?", text)
    return f"'{text}" if is_formula else text

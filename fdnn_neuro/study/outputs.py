"""The files that a study writes, and whether a folder may take them."""

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from ..storage import check_not_input, check_not_locked
from .provenance import PACKAGE

_USUAL_TABLES = (
    "scores",
    "predictions",
    "comparisons",
    "best_slice",
    "peaks",
    "regions",
    "sites",
    "sexes",
    "uptake",
)
TABLES = (
    *_USUAL_TABLES,
    "recalls",
    "pairs",
    "confusion",
    "added_value",
    "learning_curve",
    "flagged",
)
_USUAL_MAPS = ("mask", "mean_negative", "mean_positive", "difference")
ARCHIVE = "study.fdnn"


def output_names(tables: Iterable[str], maps: Iterable[str]) -> list[str]:
    """Return the paths, within its folder, of a study that has these tables and maps."""
    files = ["run.json", "report.html", ARCHIVE, *(f"{name}.tsv" for name in tables)]
    return files + [f"maps/{name}.nii.gz" for name in maps]


def earlier_outputs(folder: Path) -> set[str]:
    """Return the files that an earlier study says it wrote here."""
    try:
        record = json.loads((folder / "run.json").read_bytes())
        listed = record["outputs"] if record["created_by"] == PACKAGE else []
    except OSError, ValueError, KeyError, TypeError:
        return set()
    return {name for name in listed if re.fullmatch(r"(maps/)?\w[\w.+-]*", name)}


def check_destination(
    folder: Path, inputs: Iterable[object], outputs: list[str] | None = None
) -> None:
    """Refuse a folder that cannot be written, or where a study would replace others' files."""
    earlier, outputs = earlier_outputs(folder), outputs or output_names(_USUAL_TABLES, _USUAL_MAPS)
    check_not_input([folder / name for name in earlier.union(outputs)], inputs)
    for name in outputs:
        if (folder / name).exists() and name not in earlier:
            raise FileExistsError(
                f"{folder / name}: exists, and no study wrote it. Use another folder."
            )
    check_not_locked(folder / name for name in earlier)
    nearest = next(place for place in (folder / "maps" / "_").absolute().parents if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise PermissionError(f"{nearest}: is not a folder that can be written. Use another.")

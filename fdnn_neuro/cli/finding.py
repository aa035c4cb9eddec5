"""Find the scans that a command is given as files, folders or tables."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..cohort.layouts import read_path
from ..cohort.loading import list_scans
from ..cohort.search import find_images
from ..imaging.filenames import PICTURE_SUFFIXES, extension
from ..imaging.scanner import describe, is_one_series
from .naming import Z_MAP_ENDING

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")


def scans_in(folder: Path, out: Path, is_flat: bool = False) -> list[Path]:
    """Return a folder's volumes and PET series, or its 2D images, without our earlier outputs."""
    if folder.resolve() == out.resolve():
        raise FileExistsError(f"{out}: is an input. Write somewhere else.")
    is_nested = out.resolve().is_relative_to(folder.resolve())
    found = [
        image
        for image in find_images(folder)
        if (is_flat or extension(image.name) not in (*PICTURE_SUFFIXES, ".npy"))
        and not (is_nested and image.resolve().is_relative_to(out.resolve()))
        and not (image.is_dir() and describe(image) is None)
        and not (image.name.endswith(Z_MAP_ENDING) and (image.parent / "predictions.tsv").exists())
    ]
    if not found:
        raise ValueError(f"{folder}: holds no volume and no DICOM series of PET.")
    # A CD can spread one series over several neighbouring folders.
    parts = defaultdict(list)
    for series in filter(Path.is_dir, found):
        parts[series.parent].append(series)
    wholes = {
        own: parent
        for parent, each in parts.items()
        if each[1:] and is_one_series(each)
        for own in each
    }
    return list(dict.fromkeys(wholes.get(image, image) for image in found))


def list_sources(
    sources: Sequence[str], out: Path, is_flat: bool, search: dict[str, Any]
) -> pd.DataFrame:
    """Return a row for each scan, with its table's cells and any ``problem`` in finding it."""
    parts = []
    for path in (Path(name).absolute() for name in sources):
        if path.suffix.lower() in _TABLE_SUFFIXES:
            parts.append(list_scans(path, labels=(), **search))
        elif path.is_dir() and not _is_one_scan(found := scans_in(path, out, is_flat)):
            scans = [str(own) for own in found if read_path(own).modality in ("", "PET")]
            if not scans:
                raise ValueError(f"{path}: holds images, but their names say that none is PET.")
            choices: dict[str, Any] = search | {"images": path, "columns": {}}
            parts.append(list_scans(pd.DataFrame({"image": scans}), labels=(), **choices))
        else:
            parts.append(pd.DataFrame({"image": [path]}))
    listed = pd.concat(parts, ignore_index=True)
    listed["image"] = [str(Path(image).absolute()) for image in listed["image"]]
    return listed.drop_duplicates("image", ignore_index=True)


def _is_one_scan(found: list[Path]) -> bool:
    """Whether all that a folder holds is one DICOM series, for which the folder then stands."""
    return len(found) == 1 and found[0].is_dir()

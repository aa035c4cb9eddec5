"""Name each scan's output so that a reader can tell whose it is."""

from collections import Counter
from pathlib import Path

from ..cohort.layouts.adni import find_image_id
from ..imaging.filenames import stem

Z_MAP_ENDING = "_z.nii.gz"
_LONGEST_NAME = 200


def name_scans(paths: list[Path]) -> list[str]:
    """Name each scan as its file or folder is, after as many parent folders as tell it apart.

    Two files that differ only by their extension get one name.
    """
    # A series' own folder is often just "PET", so its name starts with the folder above.
    depths = [int(path.is_dir() and not find_image_id(path)) for path in paths]
    while True:
        names = list(map(_name, paths, depths, strict=True))
        folders = {(name.casefold(), path.parent) for name, path in zip(names, paths, strict=True)}
        counts = Counter(name for name, _ in folders)
        deeper = [
            row
            for row, name in enumerate(names)
            if counts[name.casefold()] > 1 and depths[row] < len(paths[row].parts) - 2
        ]
        if not deeper:
            return names
        for row in deeper:
            depths[row] += 1


def _name(path: Path, depth: int) -> str:
    name = "_".join([*path.parts[1:-1][len(path.parts) - 2 - depth :], stem(path)])
    # A table would show a name that starts with one of these as text, behind a quote.
    return name[-_LONGEST_NAME:].lstrip("-=+@.") or "scan"

"""Join each row of a table to exactly one image, or say why that cannot be done."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import pandas as pd

from .columns import whole_number
from .filenames import adni_subject, entities, extension, file_tracer, tracer_name
from .scans import PICTURE_SUFFIXES
from .search import ImageFolder
from .visits import visit_key

Row = dict[str, Any]


def join_images(
    rows: pd.DataFrame, folders: list[Path], pattern: str | None, tracer: str | None
) -> pd.DataFrame:
    """Return ``rows`` with the path in ``image``, or else a ``problem`` or a ``reason`` to skip.

    Relative paths start from any of ``folders``, and IDs are sought under the first. A person
    with several BIDS sessions, and no visit in the table, gets a row for each.
    """
    folder = ImageFolder(folders[0])
    joined = []
    for row in rows.to_dict("records"):
        row |= {"problem": "", "reason": ""}
        if not isinstance(row["image"], str):  # already in memory
            joined.append(row)
            continue
        files, problem = _candidates(row, folders, folder)
        if not files:
            joined.append(row | {"problem": problem})
            continue
        files = [file for file in files if _matches(file, folder.root, pattern)]
        if not files:
            joined.append(row | {"reason": f"no file matches the pattern {pattern}"})
            continue
        if tracer:
            files = [file for file in files if file_tracer(file) in ("", tracer_name(tracer))]
        if not files:
            joined.append(row | {"reason": f"no file of tracer {tracer_name(tracer or '')}"})
            continue
        joined += _settle(row, files, insist_on_space=not pattern and not row["image"])
    return pd.DataFrame(joined, dtype=object)


def _candidates(row: Row, folders: list[Path], folder: ImageFolder) -> tuple[list[Path], str]:
    """Return the files that a row could mean, and what to say if there are none."""
    typed = row["image"].replace("\\", "/")
    if extension(typed) or "/" in typed:
        for base in folders:
            if (path := base / Path(typed).expanduser()).exists():
                return [path], ""
        remedy = "Correct the path, or give the folder with images (--images)."
        return folder.by_path(typed), f"{row['image']} does not exist in {folder.root}. {remedy}"

    identifier = whole_number(typed or row["image_id"])
    if identifier:
        files = folder.by_image_id(identifier)
    elif row["has_image_column"] or not row["subject"]:
        return [], "names no image. Fill the cell, or delete the row."
    else:
        identifier, files = row["subject"], folder.by_subject(row["subject"])
    if row["visit"]:
        visit = visit_key(row["visit"])
        files = [file for file in files if visit_key(entities(file).get("ses", visit)) == visit]
        identifier += f" at visit {row['visit']}"
    return files, (
        f"found no image for {identifier} under {folder.root}. Give the right folder with "
        "images (--images), or delete the row."
    )


def _matches(file: Path, root: Path, pattern: str | None) -> bool:
    relative = file.relative_to(root) if file.is_relative_to(root) else file
    return not pattern or any(
        fnmatchcase(text, pattern.replace("\\", "/")) for text in (file.name, relative.as_posix())
    )


def _is_standard(file: Path) -> bool:
    return entities(file).get("space", "").startswith(("MNI", "Ixi549"))


# In turn, each of these narrows a row's candidates, unless it would leave none.
_PREFERENCES: list[Callable[[Path], bool]] = [
    lambda file: extension(file.name) not in (".dcm", ".v"),
    lambda file: extension(file.name) not in PICTURE_SUFFIXES,
    _is_standard,
    lambda file: "suvr" in entities(file) or entities(file).get("desc") == "preproc",
]


def _settle(row: Row, files: list[Path], insist_on_space: bool) -> Iterator[Row]:
    # A person's sessions without PET, such as an MRI visit, are no visits of ours.
    files = [file for file in files if entities(file).get("suffix") == "pet"] or files
    sessions = defaultdict(list)
    for file in files:
        sessions[entities(file).get("ses", "")].append(file)
    for session, candidates in sessions.items():
        for is_preferred in _PREFERENCES:
            candidates = [file for file in candidates if is_preferred(file)] or candidates
        problem = _fault(row, candidates, insist_on_space)
        visit = row["visit"] or session
        yield row | {"image": str(candidates[0].absolute()), "visit": visit, "problem": problem}


def _fault(row: Row, candidates: list[Path], insist_on_space: bool) -> str:
    file = candidates[0]
    if len(candidates) > 1:
        return (
            f"{len(candidates)} files could be its image: {', '.join(map(str, candidates))}. "
            "Choose with pattern (--pattern), such as 'sw*', or with tracer (--tracer)."
        )
    pairs = entities(file)
    in_bids_folder = file.parent.name in ("pet", "anat", "func", "dwi")
    if insist_on_space and pairs and in_bids_folder and pairs["suffix"] != "pet":
        return f"its only image, {file}, is not PET. To use it anyway, give a pattern (--pattern)."
    if insist_on_space and "space" in pairs and not _is_standard(file):
        return (
            f"its only image, {file}, is not in a standard space. Normalise it, or choose "
            "that space with pattern (--pattern) and give your own mask."
        )
    stated, named = adni_subject(row["subject"]), adni_subject(file.name)
    if stated and named and stated != named:
        return f"belongs to {stated}, but its image {file} belongs to {named}. Correct the row."
    return ""

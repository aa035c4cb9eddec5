"""Join each row of a table to exactly one image, or say why that cannot be done."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..filenames import (
    adni_image_id,
    entities,
    extension,
    file_tracer,
    named_file,
    named_subject,
    words,
)
from ..scanner import Acquisition, describe, is_from_scanner, is_one_series
from ..scans import PICTURE_SUFFIXES
from ..tracers import is_known_tracer, tracer_name
from .columns import label_key, simplify, whole_number
from .search import ImageFolder
from .visits import visit_key

Row = dict[str, Any]


@dataclass(eq=False)
class Joiner:
    """Finds the image of each row.

    Attributes
    ----------
    table : DataFrame
        Every row of the source, since those left out can still own a file.
    folders : list of Path
        Relative paths start from any of these, and IDs are sought under the first.
    pattern, tracer, visit : str or None
        As in ``load_cohort``.
    """

    table: pd.DataFrame
    folders: list[Path]
    pattern: str | None
    tracer: str | None
    visit: str | None

    def join(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return ``rows`` with the path in ``image``, or else a ``problem`` or ``reason`` to skip.

        A person with several BIDS sessions, and no visit in the table, gets a row for each.
        """
        records = (row | {"reason": ""} for row in rows.to_dict("records"))
        return pd.DataFrame([own for row in records for own in self._join(row)], dtype=object)

    def _join(self, row: Row) -> list[Row]:
        if not isinstance(row["image"], str):  # already in memory
            return [row]
        try:
            files = self._candidates(row)
        except ValueError as error:
            return [row | {"problem": str(error)}]
        files = [file for file in files if _matches(file, self._folder.root, self.pattern)]
        # A CT or an MRI may lie beside the PET. If there is nothing else, reading it will say so.
        files = [file for file in files if self._describe(file) is not None] or files
        if not files:
            return [row | {"reason": f"no file matches the pattern {self.pattern}"}]
        if self.tracer:
            wanted = tracer_name(self.tracer)
            files = [file for file in files if self._tracer_of(file) in ("", wanted)]
            if not files:
                return [row | {"reason": f"no file of tracer {wanted}"}]
        insist_on_pet = not self.pattern and not row["image"]
        rows = _one_file_per_session(row, files, insist_on_pet)
        return [own | self._from_headers(own) for own in rows]

    def _tracer_of(self, file: Path) -> str:
        """Return the tracer that a scan's headers state, or else its name."""
        return (self._describe(file) or Acquisition()).tracer or file_tracer(named_file(file))

    def _from_headers(self, row: Row) -> Row:
        """Return what the scanner's headers add to a row. A date in the table stands."""
        stated = self._describe(Path(row["image"])) or Acquisition()
        problem = row["problem"]
        if stated.tracer and is_known_tracer(row["tracer"]) and stated.tracer != row["tracer"]:
            problem = problem or (
                f"is of tracer {row['tracer']}, but the headers of {row['image']} say "
                f"{stated.tracer}. Correct the row, or leave it out."
            )
        return {
            "problem": problem,
            "tracer": row["tracer"] if problem else stated.tracer or row["tracer"],
            "date": row["date"] or stated.date,
            "scanner": stated.scanner,
        }

    @cached_property
    def _describe(self) -> Callable[[Path], Acquisition | None]:
        return cache(lambda file: describe(file) if is_from_scanner(file) else Acquisition())

    def _candidates(self, row: Row) -> list[Path]:
        typed, root = row["image"].replace("\\", "/"), self._folder.root
        if extension(typed) or "/" in typed:
            places = [base / Path(typed).expanduser() for base in self.folders]
            files = [path for path in places if path.exists()][:1] or self._folder.by_path(typed)
            if not files:
                raise ValueError(
                    f"{row['image']} does not exist in {root}. Correct the path, or give the "
                    "folder with images (--images)."
                )
            return files

        image_id = whole_number(typed or row["image_id"])
        if not image_id and (row["has_image_column"] or not row["subject"]):
            raise ValueError("names no image. Fill the cell, or delete the row.")
        exact = self._folder.by_image_id(image_id) if image_id else None
        files = self._by_words(image_id or row["subject"], row) if exact is None else exact
        if not files:
            at_visit = f" at visit {row['visit']}" if row["visit"] else ""
            raise ValueError(
                f"found no image for {image_id or row['subject']}{at_visit} under {root}. Give "
                "the right folder with images (--images), or delete the row."
            )
        needs_visit = not image_id and not self.visit and row["subject"] in self._changing
        if needs_visit and not all(self._visits_of(file, row) for file in files):
            raise ValueError(
                f"{row['subject']} has several labels in the table, and {files[0].name} does not "
                "say which visit it is. State it with visit (--visit), or add an image column."
            )
        return files

    def _by_words(self, identifier: str, row: Row) -> list[Path]:
        """Return the files that hold an ID, less those of other modalities, visits and people."""
        files = self._folder.by_words(identifier)
        if self._folder.has_bids_pet:
            files = [file for file in files if entities(file).get("suffix", "pet") == "pet"]
        if row["visit"]:
            visit = visit_key(row["visit"])
            files = [file for file in files if visit in (self._visits_of(file, row) or {visit})]
        own = set(words(row["subject"]))  # P1 is no rival for the files of P1_2
        rivals = {
            file: [subject for subject in self._owners[file] if not set(words(subject)) <= own]
            for file in files
        }
        clear = [file for file in files if not rivals[file]]
        if files and not clear:
            raise ValueError(
                f"its only image, {files[0]}, could belong to subject {rivals[files[0]][0]}. "
                "Add an image column with each path."
            )
        return clear

    def _visits_of(self, file: Path, row: Row) -> set[str]:
        """Return the visits that a file's name or folders state."""
        if pairs := entities(file):
            stated = {visit_key(pairs.get("ses", pairs["suffix"]))}
            return stated if "ses" in pairs else stated & self._visits - {""}
        named = words(str(file.relative_to(self._folder.root)))
        for word in words(row["subject"]):
            if word in named:
                named.remove(word)
        keys = set(map(visit_key, named))
        return {key for key in keys if key in self._visits or re.fullmatch(r"bl|sc|m\d+", key)}

    @cached_property
    def _folder(self) -> ImageFolder:
        return ImageFolder(self.folders[0])

    @cached_property
    def _visits(self) -> set[str]:
        return set(map(visit_key, self.table["visit"]))

    @cached_property
    def _changing(self) -> set[str]:
        """People with more than one label, whose rows are not interchangeable."""
        labelled = self.table[self.table["label"] != ""]
        counts = labelled["label"].map(label_key).groupby(labelled["subject"]).nunique()
        return set(counts.index[counts > 1])

    @cached_property
    def _owners(self) -> dict[Path, list[str]]:
        owners = defaultdict(list)
        for subject in filter(None, self.table["subject"].unique()):
            for file in self._folder.by_words(subject):
                owners[file].append(subject)
        return owners


def _matches(file: Path, root: Path, pattern: str | None) -> bool:
    relative = file.relative_to(root) if file.is_relative_to(root) else file
    return not pattern or any(
        fnmatchcase(text, pattern.replace("\\", "/"))
        for text in (named_file(file).name, relative.as_posix())
    )


def _is_standard(file: Path) -> bool:
    return entities(file).get("space", "").startswith(("MNI", "Ixi549"))


# In turn, each of these narrows a row's candidates, unless it would leave none.
_PREFERENCES: list[Callable[[Path], bool]] = [
    lambda file: extension(file.name) not in PICTURE_SUFFIXES,
    _is_standard,
    lambda file: "suvr" in entities(file) or entities(file).get("desc") == "preproc",
]


def _one_file_per_session(row: Row, files: list[Path], insist_on_pet: bool) -> Iterator[Row]:
    sessions = defaultdict(list)
    for file in files:
        sessions[entities(file).get("ses", "")].append(file)
    for session, candidates in sessions.items():
        for is_preferred in _PREFERENCES:
            candidates = [file for file in candidates if is_preferred(file)] or candidates
        candidates = _settle_series(candidates)
        problem = _fault(row, candidates, insist_on_pet)
        visit = row["visit"] or session
        yield row | {"image": str(candidates[0].absolute()), "visit": visit, "problem": problem}


def _settle_series(candidates: list[Path]) -> list[Path]:
    """Prefer an image that was made from a series, and join the folders of one series.

    An image that is not tied to the series could be an MRI or a mask, so it stays a rival.
    """
    if len(candidates) == 1:
        return candidates
    images = [file for file in candidates if not is_from_scanner(file)]
    if not images and all(map(Path.is_dir, candidates)) and is_one_series(candidates):
        return [Path(os.path.commonpath(candidates))]
    ids = {adni_image_id(named_file(file)) for file in candidates if file not in images} - {""}
    is_converted = any(
        file.parent in candidates
        or adni_image_id(file) in ids
        or entities(file).get("suffix") == "pet"
        for file in images
    )
    return images if is_converted else candidates


def _fault(row: Row, candidates: list[Path], insist_on_pet: bool) -> str:
    file = candidates[0]
    if len(candidates) > 1:
        kind = "files or folders" if any(map(Path.is_dir, candidates)) else "files"
        return (
            f"{len(candidates)} {kind} could be its image: {', '.join(map(str, candidates))}. "
            'Choose with pattern (--pattern), such as "sw*" or "*/PET_AC", or with tracer '
            "(--tracer)."
        )
    pairs = entities(file)
    in_bids_folder = file.parent.name in ("pet", "anat", "func", "dwi")
    if insist_on_pet and pairs and in_bids_folder and pairs["suffix"] != "pet":
        return f"its only image, {file}, is not PET. To use it anyway, give a pattern (--pattern)."
    stated, named = named_subject(Path(row["subject"])), named_subject(named_file(file))
    # Clinica spells 002_S_0295 as sub-ADNI002S0295.
    keys = {simplify(name).removeprefix("sub").removeprefix("adni") for name in (stated, named)}
    if stated and named and len(keys) > 1:
        return f"belongs to {stated}, but its image {file} belongs to {named}. Correct the row."
    return ""

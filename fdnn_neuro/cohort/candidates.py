"""Find the files that could be a row's scan: the right person, kind of image, visit and date."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..imaging.filenames import extension
from ..storage import is_present
from .columns import label_key, whole_number, words
from .dates import Diary
from .diagnoses import stage
from .layouts.adni import named_file
from .layouts.facts import PET
from .request import Request
from .search import ImageFolder
from .visits import visit_key

Row = dict[str, Any]


class NoScanError(ValueError):
    """A row has no scan. ``reason`` says so briefly, for a table in which that is usual."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(eq=False)
class Finder:
    """Finds the candidates of each row.

    Attributes
    ----------
    table : DataFrame
        Every row of the source, since those left out can still own a file.
    folder : ImageFolder
    request : Request
    """

    table: pd.DataFrame
    folder: ImageFolder
    request: Request

    def candidates(self, row: Row) -> list[Path]:
        """Return a row's files, by its path, its image ID or its person, or raise ValueError."""
        typed, root = row["image"].replace("\\", "/"), self.folder.root
        if extension(typed) or "/" in typed:
            home = os.path.expanduser(typed)  # noqa: PTH111 (pathlib raises for an unknown user)
            places = (base / home for base in self.request.folders)
            files = list(filter(is_present, places))[:1] or self.folder.by_path(typed)
            if not files:
                raise ValueError(
                    f"{row['image']} does not exist in {root}. Correct the path, or give the "
                    "folder with images (--images)."
                )
            return self._near_the_exam(files, row)

        image_id = whole_number(typed or row["image_id"])
        if not image_id and (self.request.has_image_column or not row["subject"]):
            raise ValueError("names no image. Fill the cell, or delete the row.")
        exact = self.folder.by_image_id(image_id) if image_id else None
        files = self._by_id(image_id or row["subject"], row) if exact is None else exact
        if not files:
            at_visit = f" at visit {row['visit']}" if row["visit"] else ""
            raise NoScanError(
                f"found no image for {image_id or row['subject']}{at_visit} under {root}. Give "
                "the right folder with images (--images), or delete the row.",
                "no scan",
            )
        return self._near_the_exam(files, row) if image_id else self._at_the_time(files, row)

    def matches_pattern(self, file: Path) -> bool:
        """Whether a file's name, or its path under the image folder, fits the user's pattern."""
        root, pattern = self.folder.root, self.request.pattern
        relative = file.relative_to(root) if file.is_relative_to(root) else file
        return not pattern or any(
            fnmatchcase(text, pattern.replace("\\", "/"))
            for text in (named_file(file).name, relative.as_posix())
        )

    def _by_id(self, identifier: str, row: Row) -> list[Path]:
        """Return the files that hold an ID, less those of other modalities, visits and people."""
        files = self.folder.by_id(identifier)
        if self._seeks_pet:
            files = [file for file in files if self.folder.facts(file).modality in (PET, "")]
        if row["visit"]:
            visit = visit_key(row["visit"])
            files = [file for file in files if visit in (self._visits_of(file, row) or {visit})]
        id_words = set(words(row["subject"]))  # P1 is no rival for the files of P1_2
        rivals = {
            file: [subject for subject in self._owners[file] if not set(words(subject)) <= id_words]
            for file in files
        }
        for file in files:
            if number := self._counters.get((identifier, file)):
                rivals[file].append(number)
        clear = [file for file in files if not rivals[file]]
        if files and not clear:
            raise ValueError(
                f"its only image, {files[0]}, could belong to subject {rivals[files[0]][0]}. "
                "Add an image column with each path."
            )
        return clear

    def _near_the_exam(self, files: list[Path], row: Row) -> list[Path]:
        """Return the files that a row names, unless they are dated far from its diagnosis."""
        date = self.folder.facts(files[0]).date if self.request.has_exam_dates else ""
        if date and self._diary.is_far(row["subject"], row["date"], date):
            raise ValueError(
                f"its scan of {date} lies over {self.request.max_gap:g} days from its diagnosis of "
                f"{row['date']}. Correct the row, or allow more days with max_gap (--max-gap)."
            )
        return files

    def _at_the_time(self, files: list[Path], row: Row) -> list[Path]:
        """Keep those of a person's files that this row's diagnosis can label."""
        subject, diary, kept = row["subject"], self._diary, []
        for file in files:
            latest = self.folder.facts(file).latest_date
            if self._visits_of(file, row):
                kept.append(file)
            elif date := self._date_of(file, subject):
                kept += [file] * diary.claims(subject, row["date"], date)
            elif not (latest and diary.is_far(subject, row["date"], latest, after_only=True)):
                if subject in self._changing and not self.request.visit:
                    raise ValueError(
                        f"{subject} has several diagnoses in the table, and {file.name} does not "
                        "say which visit it is. State it with visit (--visit), or add an image "
                        "column."
                    )
                kept.append(file)
        if not kept:
            raise NoScanError(
                f"no scan of {subject} lies within {diary.max_gap:g} days of {row['date'] or 'it'} "
                "and nearer to it than to the person's other rows. Correct or delete the row, or "
                "allow more days with max_gap (--max-gap).",
                f"no scan within {diary.max_gap:g} days, or another visit is nearer",
            )
        return kept

    def _date_of(self, file: Path, subject: str) -> str:
        """Return a scan's date if it can be compared with the table's, or else ""."""
        n_dates, facts = len(self._diary.dates_of(subject)), self.folder.facts(file)
        # Anonymising can shift a header's date, so it counts only if the table calls for it.
        if not n_dates or not (
            n_dates > 1 or self.request.has_exam_dates or facts.layout == "ADNI"
        ):
            return ""
        date = facts.date or self.folder.acquisition(file).date
        return date if self._diary.can_place(subject, date) else ""

    def _visits_of(self, file: Path, row: Row) -> set[str]:
        """Return the visits that a file's name or folders state."""
        facts = self.folder.facts(file)
        if facts.session:
            return {visit_key(facts.session)}
        if not row["visit"]:
            return set()
        named = words(str(file.relative_to(self.folder.root)))
        for word in words(row["subject"]):
            if word in named:
                named.remove(word)
        # In the other layouts, a bare number is a run or part of a date.
        keys = {visit_key(word) for word in named if facts.layout == "plain" or not word.isdigit()}
        series = re.fullmatch(r"([a-z]+)\d+", visit_key(row["visit"]))
        usual = r"bl|sc|followup|fu\d*|m\d+" + (rf"|{series[1]}\d+" if series else "")
        return {key for key in keys if key in self._visits or re.fullmatch(usual, key)}

    @cached_property
    def _seeks_pet(self) -> bool:
        """Whether other modalities are passed over. A pattern that fits no PET asks for them."""
        files = (file for file in self.folder.files if self.folder.facts(file).modality == PET)
        return any(map(self.matches_pattern, files))

    @cached_property
    def _visits(self) -> set[str]:
        return set(map(visit_key, self.table["visit"].unique()))

    @cached_property
    def _diary(self) -> Diary:
        rows = self.table[self.table["label"] != ""]
        # Screening and baseline lie weeks apart, so the one that was asked for takes the scan.
        twin = {"bl": "sc", "sc": "bl"}.get(visit_key(self.request.visit or ""))
        return Diary(rows[rows["visit"].map(visit_key) != twin], self.request.max_gap)

    @cached_property
    def _changing(self) -> set[str]:
        """People with more than one diagnosis, whose rows are not interchangeable."""
        rows = self.table[self.table["label"] != ""]
        kinds = pd.DataFrame(
            {"label": rows["label"].map(label_key), "current": rows["current"].map(stage)}
        )
        counts = kinds.groupby(rows["subject"]).nunique().max(axis=1)
        return set(counts.index[counts > 1])

    @cached_property
    def _subjects(self) -> list[str]:
        return list(filter(None, self.table["subject"].unique()))

    @cached_property
    def _counters(self) -> dict[tuple[str, Path], str]:
        return self.folder.numbered_for_others(self._subjects)

    @cached_property
    def _owners(self) -> dict[Path, list[str]]:
        owners = defaultdict(list)
        for subject in self._subjects:
            for file in self.folder.by_id(subject):
                if (subject, file) not in self._counters:
                    owners[file].append(subject)
        return owners

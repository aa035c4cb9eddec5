"""Join each row of a table to exactly one image, or say why that cannot be done."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from ..imaging.headers import acquisition_of_image
from ..imaging.scanner import is_from_scanner, is_one_series
from ..imaging.tracers import is_known_tracer, tracer_name
from . import adni_tables
from .candidates import Finder, NoScanError, Row
from .columns import calls_for_pet, simplify, whole_number
from .layouts import Facts, plain
from .layouts.facts import PET, PREFIX
from .people import is_other_person
from .request import Request
from .search import ImageFolder
from .visits import is_other_visit


@dataclass(eq=False)
class Joiner:
    """Chooses each row's image among its candidates. The attributes are those of ``Finder``."""

    table: pd.DataFrame
    folder: ImageFolder
    request: Request

    def join(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Return ``rows`` with the path in ``image``, or else a ``problem`` or ``reason`` to skip.

        ``facts`` and ``acquisition`` hold what the image's path and headers state. A person with
        several BIDS sessions, and no visit in the table, gets a row for each.
        """
        joined: list[Row] = []
        for row in rows.to_dict("records"):
            try:
                joined += list(self._join(row))
            except NoScanError as error:
                verdict = (
                    {"reason": error.reason} if self._lists_visits else {"problem": str(error)}
                )
                joined.append(row | verdict)
            except (ValueError, OSError) as error:
                joined.append(row | {"problem": str(error)})
        return pd.DataFrame(joined, dtype=object)

    def _join(self, row: Row) -> Iterator[Row]:
        if not isinstance(row["image"], str):  # already in memory
            yield row | {"acquisition": acquisition_of_image(row["image"], None)}
            return
        files = self._finder.candidates(row)
        for keeps, reason in self._filters(row):
            if not (files := list(filter(keeps, files))):
                yield row | {"reason": reason}
                return
        # A CT or an MRI may lie beside the PET. If there is nothing else, that is said below.
        if len(files) > 1:
            files = [file for file in files if self.folder.modality(file) in (PET, "")] or files
        sessions = defaultdict(list)
        for file in files:
            sessions[self.folder.facts(file).session].append(file)
        for session, session_files in sessions.items():
            visit = row["visit"] or session
            try:
                yield row | {"visit": visit} | self._describe(self._choose(session_files), row)
            except ValueError as error:
                yield row | {"visit": visit, "problem": str(error)}

    def _filters(self, row: Row) -> Iterator[tuple[Callable[[Path], bool], str]]:
        """Yield each test that a file must pass, with the reason given if none does."""
        request = self.request
        yield self._finder.matches_pattern, f"no file matches the pattern {request.pattern}"
        if tracer := tracer_name(request.tracer or ""):
            yield (
                lambda file: self._tracer_of(file, row) in ("", tracer),
                f"no file of tracer {tracer}",
            )
        if request.level and not row["level"]:
            level = simplify(request.level)
            yield (
                lambda file: (
                    level in simplify(self._facts(file, row).processing.get("description", ""))
                ),
                f"no file of processing level {request.level}",
            )

    def _choose(self, files: list[Path]) -> Path:
        """Return the one file of a session that is usually analysed."""
        best = max(self.folder.facts(file).merits for file in files)
        usual = [f for f in files if self.folder.facts(f).merits == best or is_from_scanner(f)]
        if len(usual) > 1:
            usual = self._settle_series(usual)
        if len(usual) > 1:
            kind = "files or folders" if any(map(Path.is_dir, usual)) else "files"
            raise ValueError(
                f"{len(usual)} {kind} could be its image: {', '.join(map(str, usual))}. "
                'Choose with pattern (--pattern), such as "sw*" or "*/PET_AC", or with tracer '
                "(--tracer)."
            )
        return usual[0]

    def _settle_series(self, files: list[Path]) -> list[Path]:
        """Prefer an image that was made from a series, and join the folders of one series.

        An image that is not tied to the series could be an MRI or a mask, so it stays a rival.
        """
        facts = self.folder.facts
        series = list(filter(is_from_scanner, files))
        images = [file for file in files if file not in series]
        if not images and all(map(Path.is_dir, series)) and is_one_series(series):
            return [Path(os.path.commonpath(series))]
        ids = {facts(file).image_id for file in series} - {""}
        is_converted = any(
            file.parent in series
            or facts(file).image_id in ids
            or (facts(file).modality == PET and facts(file).layout != "ADNI")
            for file in images
        )
        return images if is_converted else files

    def _describe(self, file: Path, row: Row) -> Row:
        """Return what a row gains from its file, or raise ValueError if the two disagree."""
        facts, stated = self._facts(file, row), self.folder.acquisition(file)
        modality = self.folder.modality(file)
        is_chosen = self.request.pattern or row["image"] or not calls_for_pet(row["modality"])
        if modality not in (PET, "") and not is_chosen and not is_from_scanner(file):
            raise ValueError(
                f"its only image, {file}, is not PET. To use it anyway, give a pattern (--pattern)."
            )
        is_roster = simplify(self.request.columns.get("subject", "")) == "rid"
        if is_other_person(row["subject"], facts.person, is_roster):
            raise ValueError(
                f"belongs to {row['subject']}, but its image {file} belongs to {facts.person}. "
                "Correct the row."
            )
        if is_other_visit(row["visit"], facts.session):
            raise ValueError(
                f"is of visit {row['visit']}, but its image {file} is of session {facts.session}. "
                "Correct the row."
            )
        # A plain name is the user's own, so the headers overrule it.
        named = "" if facts.layout == "plain" and stated.tracer else facts.tracer
        expected = next(filter(is_known_tracer, (row["tracer"], named)), "")
        known = named * is_known_tracer(named)
        for source, tracer in (("headers", stated.tracer), ("name and folders", known)):
            if expected and tracer not in ("", expected):
                raise ValueError(
                    f"is of tracer {expected}, but the {source} of {file} say {tracer}. Correct "
                    "the row, or leave it out."
                )
        return {
            "image": str(file.absolute()),
            "facts": facts,
            "acquisition": stated,
            "tracer": stated.tracer or expected or row["tracer"] or named,
            "date": row["date"] or stated.date or facts.date,
        }

    def _facts(self, file: Path, row: Row) -> Facts:
        facts = self.folder.facts(file)
        if PREFIX in facts.processing:  # its layout has read the whole name
            return facts
        return plain.read_beside_id(file, facts, row["subject"] or whole_number(row["image_id"]))

    def _tracer_of(self, file: Path, row: Row) -> str:
        """Return the tracer that a scan's headers state, or else its name."""
        named = self._facts(file, row).tracer
        is_vague = row["tracer"] and not is_known_tracer(named)  # such as "tau"
        return self.folder.acquisition(file).tracer or ("" if is_vague else named)

    @cached_property
    def _finder(self) -> Finder:
        return Finder(self.table, self.folder, self.request)

    @cached_property
    def _lists_visits(self) -> bool:
        return adni_tables.lists_visits(self.request.columns)

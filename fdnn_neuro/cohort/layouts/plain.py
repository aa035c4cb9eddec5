"""Names that the user chose. They are searched for a row's ID, and say little else."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from ...imaging.filenames import PICTURE_SUFFIXES, extension, stem
from ...imaging.tracers import sole_tracer
from ..columns import words
from . import adni
from .facts import PREFIX, SPM_LETTERS, Facts

_SPM_PREFIX = re.compile(f"{SPM_LETTERS}_?")
_LONGEST_PREFIX = 12
_MOST_WORDS_IN_ID = 6


def read(path: Path) -> Facts:
    """Return any ADNI participant, date or image in a path. A picture is the last choice."""
    # A folder's date is the scan's only within a participant's folder. Above, it is the download's.
    is_persons = adni.find_participant(path.parent.parent.name)
    places = (path.name, *(folder.name for folder in path.parents[:4]))
    return Facts(
        person=next(filter(None, map(adni.find_participant, places)), ""),
        date=adni.as_date(path.parent.name[:10]) if is_persons else "",
        image_id=adni.find_image_id(path),
        merits=-(extension(path.name) in PICTURE_SUFFIXES),
    )


def read_beside_id(path: Path, facts: Facts, identifier: str) -> Facts:
    """Add what a name states around the row's ID: an SPM prefix, and a tracer as a whole word."""
    if not extension(path.name):  # a DICOM folder's headers say more than its name
        return facts
    own, prefix = words(identifier), None
    if own:
        starts = (before for before, rest in _readings(stem(path)) if rest[: len(own)] == own)
        prefix = next(starts, None)
    others = re.sub(re.escape(identifier), " ", stem(path), flags=re.I) if own else stem(path)
    processing = {} if prefix is None else {PREFIX: prefix.rstrip("_")}
    return facts._replace(
        tracer=facts.tracer or sole_tracer(others), processing=processing | dict(facts.processing)
    )


def possible_ids(relative: PurePath) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yield each run of words that could be an ID, with its place: a path's part, and a word."""
    for prefix, rest in _readings(stem(relative)):
        for start in range(1 if prefix else len(rest)):
            for end in range(start + 1, min(start + _MOST_WORDS_IN_ID, len(rest)) + 1):
                yield " ".join(rest[start:end]), (-1, start)
    for level, folder in enumerate(relative.parts[:-1]):
        yield " ".join(words(folder.removeprefix("sub-"))), (level, 0)
        yield " ".join(words(folder)), (level, 0)


def _readings(name: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each way to split a name into an SPM prefix and words, the shortest prefix first."""
    yield "", words(name)
    for cut in range(1, min(len(name), _LONGEST_PREFIX)):
        splits_number = name[cut - 1 : cut + 1].isdigit()
        if _SPM_PREFIX.fullmatch(name[:cut]) and not splits_number:
            yield name[:cut], words(name[cut:])

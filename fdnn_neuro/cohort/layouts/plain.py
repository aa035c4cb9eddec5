"""Names that the user chose. They are searched for a row's ID, and say little else."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePath

from ...imaging.filenames import PICTURE_SUFFIXES, extension, stem
from ...imaging.tracers import find_tracer
from ..columns import words
from . import adni
from .facts import PREFIX, Facts

# What SPM puts before a name: smoothed, modulated, warped, resliced, a tissue, averaged.
_SPM_PREFIX = re.compile(r"(?:s\d*)?(?:m?w)?r?(?:[cp][1-6])?(?:mean)?_?")
_LONGEST_PREFIX = 12
_MOST_WORDS_IN_ID = 6


def read(path: Path) -> Facts:
    """Return any ADNI participant or image that a path holds. A picture is the last choice."""
    places = (path.name, *(folder.name for folder in path.parents[:4]))
    return Facts(
        person=next(filter(None, map(adni.find_participant, places)), ""),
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
    tracers = {find_tracer(word)[0] for word in words(others)} - {""}
    return facts._replace(
        tracer=tracers.pop() if len(tracers) == 1 else "",
        processing={} if prefix is None else {PREFIX: prefix.rstrip("_")},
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

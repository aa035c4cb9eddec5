"""Find the image files to which a table's row can refer."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from ..imaging.filenames import extension, stem
from ..imaging.headers import read_acquisition
from ..imaging.scanner import holds_dicom
from .columns import tidy, words
from .layouts import Facts, plain, read_path
from .layouts.adni import named_file
from .people import person_key, roster_id

# These are not images by themselves: DICOM slices, the data of a pair, and unrelated files.
_NO_WHOLE_IMAGE = ("", ".dcm", ".ima", ".img", ".img.gz")


class ImageFolder:
    """A folder searched at any depth, once, and only if a row needs it.

    Attributes
    ----------
    facts, acquisition : callable
        They return what a file's path and its headers state, for files here or elsewhere.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.facts = cache(lambda file: read_path(file.absolute()))
        self.acquisition = cache(read_acquisition)

    def modality(self, file: Path) -> str:
        """Return the kind of image that a file's name states, or else its headers."""
        return self.facts(file).modality or self.acquisition(file).modality

    def by_path(self, typed: str) -> list[Path]:
        """Return files that end in the same parts, whatever their case or leading folders."""
        parts = PurePosixPath(typed.casefold()).parts
        is_absolute = bool(PureWindowsPath(typed).root)
        found = []
        for file in self._index.get(("name", parts[-1]), []) if parts else []:
            actual = PurePosixPath(self.relative(file).as_posix().casefold()).parts
            shared = len(actual) if is_absolute else len(parts)
            if parts[-shared:] == actual[-shared:]:
                found.append(file)
        return found

    def by_image_id(self, identifier: str) -> list[Path] | None:
        """Return the files with exactly this ID, or None if files here are not named so.

        I900002 is 900002, and is not I9000021.
        """
        digits = re.fullmatch(r"[Ii]?(\d+)", identifier)
        if digits and "image" in self._kinds:
            return self._index.get(("image", digits[1]), [])
        return self._index.get(("stem", identifier.casefold()))

    def by_id(self, identifier: str) -> list[Path]:
        """Return the files of a person, or those that hold the whole of an ID as words."""
        return (
            self._index.get(("person", person_key(identifier)))
            or self._index.get(("roster", identifier.lstrip("0")))
            or self._index.get(("words", " ".join(words(identifier))), [])
        )

    def numbered_for_others(self, identifiers: Iterable[str]) -> dict[tuple[str, Path], str]:
        """Find the files in which a numeric ID is only a counter or part of a date.

        Such a file has another number in the place where most files have their ID. That number is
        returned for each pair of ID and file.
        """
        runs = {
            (identifier, file): list(plain.possible_ids(self.relative(file)))
            for identifier in filter(str.isdecimal, identifiers)
            for file in self._index.get(("words", identifier), [])
        }
        uses = {
            (own, place) for (own, _), found in runs.items() for run, place in found if run == own
        }
        counts = Counter(place for _, place in uses)
        usual = {place for place, count in counts.items() if count == max(counts.values())}
        numbers = {
            pair: {run for run, place in found if place in usual and _could_be_id(run, pair[0])}
            for pair, found in runs.items()
        }
        return {
            pair: min(found) for pair, found in numbers.items() if found and pair[0] not in found
        }

    @cached_property
    def files(self) -> list[Path]:
        """Every image and DICOM folder."""
        return list(find_images(self.root))

    def relative(self, file: Path) -> Path:
        """Return a path from the root, with one spelling of each accented letter."""
        return Path(tidy(str(file.relative_to(self.root))))

    @cached_property
    def _kinds(self) -> set[str]:
        return {kind for kind, _ in self._index}

    @cached_property
    def _index(self) -> dict[tuple[str, str], list[Path]]:
        index = defaultdict(list)
        for file in self.files:
            names = {self.relative(file), self.relative(named_file(file))}
            for key in {key for name in names for key in _keys(name, self.facts(file))}:
                index[key].append(file)
        return dict(index)


def find_images(root: Path) -> Iterator[Path]:
    """Yield image files, one for each header-and-data pair, and folders that hold DICOM files."""
    visited = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        real = Path(folder).resolve()
        if real in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        visible = sorted(name for name in names if not name.startswith("."))
        yield from (Path(folder, n) for n in visible if extension(n) not in _NO_WHOLE_IMAGE)
        if holds_dicom(Path(folder, n) for n in visible if extension(n) in _NO_WHOLE_IMAGE):
            yield Path(folder)


def _could_be_id(run: str, identifier: str) -> bool:
    """Whether a run of words is a number of about an ID's length, and so no date."""
    return run.isdecimal() and len(run) <= len(identifier) + 2


def _keys(relative: Path, facts: Facts) -> Iterator[tuple[str, str]]:
    yield "name", relative.name.casefold()
    yield "stem", stem(relative).casefold()
    if facts.image_id:
        yield "image", facts.image_id
    if facts.person:
        yield "person", person_key(facts.person)
    if number := roster_id(facts.person):
        yield "roster", number
    if facts.layout == "plain":
        # Beside a participant's ID, other numbers are sites, dates and counters.
        runs = (run for run, _ in plain.possible_ids(relative))
        yield from (("words", run) for run in runs if not (facts.person and run.isdecimal()))

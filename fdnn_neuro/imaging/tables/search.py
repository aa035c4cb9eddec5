"""Find the image files to which a table's row can refer."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from ..filenames import (
    SPM_PREFIX,
    adni_image_id,
    adni_subject,
    entities,
    extension,
    named_file,
    stem,
    words,
)
from ..scanner import holds_dicom
from .columns import simplify, tidy

_MOST_WORDS_IN_ID = 6
_LONGEST_PREFIX = 10
# These are not images by themselves: DICOM slices, the data of a pair, and unrelated files.
_NO_WHOLE_IMAGE = ("", ".dcm", ".ima", ".img", ".img.gz")


class ImageFolder:
    """A folder searched at any depth, once, and only if a row needs it."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def by_path(self, typed: str) -> list[Path]:
        """Return files that end in the same parts, whatever their case or leading folders."""
        parts = PurePosixPath(typed.casefold()).parts
        is_absolute = bool(PureWindowsPath(typed).root)
        found = []
        for file in self._index.get(("name", parts[-1]), []):
            own = PurePosixPath(self._relative(file).as_posix().casefold()).parts
            shared = len(own) if is_absolute else len(parts)
            if parts[-shared:] == own[-shared:]:
                found.append(file)
        return found

    def by_image_id(self, identifier: str) -> list[Path] | None:
        """Return the files with exactly this ID, or None if files here are not named so.

        I900002 is 900002, and is not I9000021.
        """
        digits = re.fullmatch(r"[Ii]?(\d+)", identifier)
        if digits and "adni" in self._kinds:
            return self._index.get(("adni", digits[1]), [])
        return self._index.get(("stem", identifier.casefold()))

    def by_words(self, identifier: str) -> list[Path]:
        """Return the files whose name or folder holds the whole of an ID. sub-1 is not sub-10."""
        bids_label = simplify(identifier.casefold().removeprefix("sub-"))
        found = self._index.get(("bids", bids_label))
        return found or self._index.get(("words", " ".join(words(identifier))), [])

    @property
    def has_bids_pet(self) -> bool:
        """Whether any file has a BIDS name that ends in ``_pet``."""
        return ("suffix", "pet") in self._index

    def _relative(self, file: Path) -> Path:
        return Path(tidy(str(file.relative_to(self.root))))

    @cached_property
    def _kinds(self) -> set[str]:
        return {kind for kind, _ in self._index}

    @cached_property
    def _index(self) -> dict[tuple[str, str], list[Path]]:
        index = defaultdict(list)
        for file in find_images(self.root):
            names = {self._relative(file), self._relative(named_file(file))}
            for key in {key for name in names for key in _keys(name)}:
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


def _keys(file: Path) -> Iterator[tuple[str, str]]:
    yield "name", file.name.casefold()
    yield "stem", stem(file).casefold()
    if image_id := adni_image_id(file):
        yield "adni", image_id
    if pairs := entities(file):  # other numbers in a BIDS name are sessions and runs
        yield "bids", pairs["sub"].casefold()
        yield "suffix", pairs["suffix"]
        return
    name = stem(file)
    if "ADNI_" in name and (person := adni_subject(name)):  # the others are sites and dates
        yield "words", " ".join(words(person))
        yield "words", str(int(person[6:]))  # the RID
        return
    for cut in range(_LONGEST_PREFIX):
        splits_number = name[cut - 1 : cut + 1].isdigit()
        if not cut or (re.fullmatch(SPM_PREFIX, name[:cut]) and not splits_number):
            own = words(name[cut:])
            for start in range(1 if cut else len(own)):
                for length in range(1, _MOST_WORDS_IN_ID + 1):
                    yield "words", " ".join(own[start : start + length])
    for folder in file.parts[:-1]:
        yield "words", " ".join(words(folder.removeprefix("sub-")))
        yield "words", " ".join(words(folder))

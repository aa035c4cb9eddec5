"""Find the image files to which a table's row can refer."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath, PureWindowsPath

from .columns import simplify, tidy
from .filenames import adni_image_id, entities, extension, stem

_MOST_WORDS_IN_ID = 6
_SPM_PREFIX = re.compile("^s?m?w[rm]{0,2}")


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

    def by_image_id(self, identifier: str) -> list[Path]:
        """Return the files of one scan. I900002 is 900002, and is not I9000021."""
        digits = re.fullmatch(r"[Ii]?(\d+)", identifier)
        if digits and self._has_adni_ids:
            return self._index.get(("adni", digits[1]), [])
        return self._index.get(("stem", identifier.casefold())) or self.by_subject(identifier)

    def by_subject(self, identifier: str) -> list[Path]:
        """Return the files named with the whole of an ID. sub-1 is not sub-10."""
        words = " ".join(_words(identifier))
        bids_label = simplify(identifier.casefold().removeprefix("sub-"))
        keys = [("bids", bids_label), ("file", words), ("folder", words)]
        return next((self._index[key] for key in keys if key in self._index), [])

    def _relative(self, file: Path) -> Path:
        return Path(tidy(str(file.relative_to(self.root))))

    @cached_property
    def _has_adni_ids(self) -> bool:
        return any(kind == "adni" for kind, _ in self._index)

    @cached_property
    def _index(self) -> dict[tuple[str, str], list[Path]]:
        index = defaultdict(list)
        for file in _walk(self.root):
            for key in set(_keys(self._relative(file))):
                index[key].append(file)
        return dict(index)


def _walk(root: Path) -> Iterator[Path]:
    """Yield image files, one for each header-and-data pair or DICOM series."""
    visited = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        real = Path(folder).resolve()
        if real in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        visible = sorted(name for name in names if not name.startswith("."))
        for name in visible:
            if extension(name) not in ("", ".img", ".img.gz", ".dcm"):
                yield Path(folder, name)
        yield from [Path(folder, name) for name in visible if extension(name) == ".dcm"][:1]


def _keys(file: Path) -> Iterator[tuple[str, str]]:
    yield "name", file.name.casefold()
    yield "stem", stem(file).casefold()
    if image_id := adni_image_id(file):
        yield "adni", image_id
    if pairs := entities(file):  # other numbers in a BIDS name are sessions and runs
        yield "bids", pairs["sub"].casefold()
        return
    for name in (stem(file), _SPM_PREFIX.sub("", stem(file))):
        words = _words(name)
        for start in range(len(words)):
            for length in range(1, _MOST_WORDS_IN_ID + 1):
                yield "file", " ".join(words[start : start + length])
    for folder in file.parts[:-1]:
        yield "folder", " ".join(_words(folder.removeprefix("sub-")))
        yield "folder", " ".join(_words(folder))


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())

"""The parts of an image file's name."""

import re
from pathlib import PurePath

PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg")
_SUFFIXES = (".nii", ".hdr", ".img", ".mgz", ".mgh", ".mnc", ".npy", ".dcm", ".ima", ".v")
_EXTENSION = re.compile(
    f"({'|'.join(map(re.escape, _SUFFIXES + PICTURE_SUFFIXES))})(\\.gz)?$", re.IGNORECASE
)


def extension(name: str) -> str:
    """Return the image extension of ``name`` in lower case, or "" if it has none."""
    match = _EXTENSION.search(name)
    return match[0].lower() if match else ""


def stem(path: PurePath) -> str:
    """Return the file's name without its image extension."""
    return _EXTENSION.sub("", path.name)


def split_bids_name(path: PurePath) -> tuple[str, list[str]]:
    """Return any letters that SPM has put before ``sub-``, and the parts of the name from there.

    A name without ``sub-`` has no parts.
    """
    match = re.fullmatch(r"([a-z\d]*?)(sub-[a-zA-Z0-9+]+(?:_.*)?)", stem(path))
    return (match[1], match[2].split("_")) if match else ("", [])

"""One reader for each way of laying out scans. Each says what a path states about its scan."""

from pathlib import Path

from . import adni, bids, caps, plain
from .facts import Facts

__all__ = ["Facts", "read_path"]


def read_path(path: Path) -> Facts:
    """Return what the name and folders of an image, or of a DICOM folder, state."""
    return caps.read(path) or bids.read(path) or adni.read(path) or plain.read(path)

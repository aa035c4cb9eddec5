"""Read the files that PET scanners write: DICOM series and ECAT 7."""

from pathlib import Path

from .dicom import describe_series, holds_dicom, is_dicom_file, is_one_series, open_series
from .ecat import open_ecat
from .recording import Acquisition, Recording, Timing

__all__ = [
    "Acquisition",
    "Recording",
    "Timing",
    "describe",
    "holds_dicom",
    "is_from_scanner",
    "is_one_series",
    "open_recording",
]


def describe(path: Path) -> Acquisition | None:
    """Return what a scanner's file or folder says of its PET scan, reading as little as possible.

    None stands for DICOM that holds no PET. A fault is left for the reading of the scan to report.
    """
    try:
        return open_ecat(path).acquisition if _is_ecat(path) else describe_series(path)
    except ValueError:
        return Acquisition()


def is_from_scanner(path: Path) -> bool:
    """Whether a path is ECAT, a DICOM file, or a folder, which can only be a DICOM series."""
    return _is_ecat(path) or path.is_dir() or is_dicom_file(path)


def open_recording(path: Path) -> Recording:
    """Read the headers of a path for which :func:`is_from_scanner` holds."""
    return open_ecat(path) if _is_ecat(path) else open_series(path)


def _is_ecat(path: Path) -> bool:
    return path.suffix.lower() == ".v" and not path.is_dir()

"""Read the files that PET scanners write: DICOM series and ECAT 7."""

from pathlib import Path

from .dicom import describe_series, holds_dicom, is_dicom_file, open_series
from .ecat import open_ecat
from .recording import Acquisition, Recording, Timing

__all__ = [
    "Acquisition",
    "Recording",
    "Timing",
    "describe",
    "holds_dicom",
    "is_dicom_file",
    "open_ecat",
    "open_series",
]


def describe(path: Path) -> Acquisition | None:
    """Return what a scanner's file or folder says of its PET scan, reading as little as possible.

    None stands for DICOM that holds no PET. A fault is left for the reading of the scan to report.
    """
    try:
        if path.suffix.lower() == ".v":
            return open_ecat(path).acquisition
        return describe_series(path) if path.is_dir() or is_dicom_file(path) else Acquisition()
    except ValueError:
        return Acquisition()

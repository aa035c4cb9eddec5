"""Find the PET series in a folder, and stack its slices into frames."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from pydicom.misc import is_dicom

from ..problems import attempt
from .recording import Acquisition, Recording, Timing
from .slices import About, DicomFile, Slice

MAX_FILES = 50_000
_SUFFIXES = (".dcm", ".ima")
_FILES_TRIED = 20
_MOST_SERIES_LISTED = 10
# Slices nearer to each other than this many millimetres lie in one place.
_SAME_PLACE = 0.05
_DAY = 24 * 3600


def is_dicom_file(path: Path) -> bool:
    """Whether a file is named as a DICOM image, or begins as one."""
    if path.name.startswith(".") or path.name.upper() == "DICOMDIR":
        return False
    return path.suffix.lower() in _SUFFIXES or (
        path.is_file() and os.access(path, os.R_OK) and is_dicom(path)
    )


def holds_dicom(files: Iterable[Path]) -> bool:
    """Whether one of the first few of a folder's ``files`` is DICOM."""
    return any(map(is_dicom_file, islice(files, _FILES_TRIED)))


def describe_series(path: Path) -> Acquisition | None:
    """Return what the first PET file in or at ``path`` says, or None if there is none."""
    first = _first_pet_file(path)
    return first.about().acquisition if first else None


def is_one_series(folders: Iterable[Path]) -> bool:
    """Whether these folders hold parts of one PET series, as a CD's folders can."""
    firsts = list(map(_first_pet_file, folders))
    return all(firsts) and len({first.series for first in firsts if first}) == 1


def _first_pet_file(path: Path) -> DicomFile | None:
    files = (attempt(DicomFile, file) for file in (_files_under(path) if path.is_dir() else [path]))
    return next((file for file in files if isinstance(file, DicomFile) and file.is_pet), None)


def open_series(path: Path) -> Recording:
    """Read the headers of the one PET series under a folder, or of the series of one file."""
    files = _choose_series(path)
    slices = [own for file in files for own in file.slices]
    frames, affine = _arrange(slices, path)
    about, n_slices = files[0].about(), len(frames[0])
    if about.lacks_attenuation_correction:
        raise ValueError(f"{path}: is not corrected for attenuation. Give the corrected series.")
    counts = {"slices": (n_slices, about.n_slices), "frames": (len(frames), about.n_frames)}
    for kind, (found, stated) in counts.items():
        if found < stated:
            warnings.warn(
                f"{path}: holds {found} of the {stated} {kind} that its header counts. If that is "
                "not meant, copy the series again.",
                stacklevel=2,
            )
    shape = (*files[0].shape, n_slices, len(frames))
    return Recording(
        shape,
        affine,
        _timing([frame[0] for frame in frames], about),
        about.acquisition,
        [file.path for file in files],
        partial(_read, frames, shape),
        about.is_synthetic,
    )


def _files_under(folder: Path, recursive: bool = True) -> Iterator[Path]:
    n_seen = 0
    for place, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(name for name in subfolders if recursive and name[0] != ".")
        if (n_seen := n_seen + len(names)) > MAX_FILES:
            raise ValueError(
                f"{folder}: holds over {MAX_FILES:,} files. Give the folder of one series."
            )
        yield from filter(is_dicom_file, (Path(place, name) for name in sorted(names)))


def _choose_series(path: Path) -> list[DicomFile]:
    paths = list(_files_under(path) if path.is_dir() else _files_under(path.parent, False))
    if not paths:
        raise ValueError(f"{path}: is a folder without DICOM files. Give an image file.")
    given = None if path.is_dir() else DicomFile(path)
    series: dict[object, dict[object, DicomFile]] = defaultdict(dict)
    for file in map(DicomFile, paths):
        if file.is_pet and (given is None or (given.is_pet and file.series == given.series)):
            series[file.series].setdefault(file.instance, file)  # a copy of a file counts once
    groups = [list(files.values()) for files in series.values()]
    # Screenshots, dose reports and projections can be marked as PET, but are no volumes.
    groups = [files for files in groups if _count_placed(files) > 1] or groups
    if not groups:
        raise ValueError(f"{path}: holds DICOM, but no PET. Give the PET series.")
    if len(groups) > 1:
        listed = "; ".join(map(_in_words, groups[:_MOST_SERIES_LISTED]))
        listed += "; and more" * (len(groups) > _MOST_SERIES_LISTED)
        raise ValueError(
            f"{path}: holds {len(groups)} PET series: {listed}. Give the folder of the one that "
            "you want, or any one of its files."
        )
    return groups[0]


def _count_placed(files: list[DicomFile]) -> int:
    return sum(own.is_placed for file in files for own in file.slices)


def _in_words(files: list[DicomFile]) -> str:
    about = files[0].about()
    remark = ", without attenuation correction" * about.lacks_attenuation_correction
    return f"series {about.series_number}{remark} ({len(files)} files, such as {files[0].path})"


def _arrange(slices: list[Slice], path: Path) -> tuple[list[list[Slice]], np.ndarray]:
    """Return each frame's slices in order, and the affine.

    Frames are told by a place that comes again. Times cannot tell them, since a scan of several
    bed positions has several times and one frame.
    """
    for own in slices:
        if not (own.is_placed and all(own.file.shape)):
            raise ValueError(
                f"{own.file.path}: does not say where its pixels lie, so left and right are "
                "unknown. It may be cut short. Copy or export the series again."
            )
    geometry = np.array([own.geometry for own in slices])
    if np.ptp(geometry[:, 3:], axis=0).max() > 1e-3 or len({s.file.shape for s in slices}) > 1:
        raise ValueError(f"{path}: its slices differ in size or direction. Export it again.")
    along_row, along_column, (row_gap, column_gap) = np.split(geometry[0, 3:], [3, 6])
    normal = np.cross(along_row, along_column)
    heights = geometry[:, :3] @ normal
    order = np.argsort(heights, kind="stable")
    places = np.split(order, 1 + np.flatnonzero(np.diff(heights[order]) > _SAME_PLACE))

    corners = geometry[[place[0] for place in places], :3]
    step = (corners[-1] - corners[0]) / (len(places) - 1) if len(places) > 1 else normal
    _check_complete(places, corners, step, heights, path)
    in_time = [sorted((slices[index] for index in place), key=_moment) for place in places]
    affine = np.eye(4)
    affine[:3] = np.c_[along_row * column_gap, along_column * row_gap, step, corners[0]]
    affine[:2] *= -1  # DICOM counts towards the left and the back
    return [list(frame) for frame in zip(*in_time, strict=True)], affine


def _check_complete(
    places: list[np.ndarray], corners: np.ndarray, step: np.ndarray, heights: np.ndarray, path: Path
) -> None:
    levels, counts = heights[[place[0] for place in places]], np.array(list(map(len, places)))
    even = corners[0] + np.outer(range(len(places)), step)
    if np.linalg.norm(corners - even, axis=1).max() > 0.1 * np.linalg.norm(step):
        widest = np.diff(levels).argmax()
        raise ValueError(
            f"{path}: a slice is missing, or the slices are unevenly spaced, between "
            f"{levels[widest]:.1f} and {levels[widest + 1]:.1f} mm. Copy the series again."
        )
    if counts.min() < counts.max():
        raise ValueError(
            f"{path}: a slice is missing or repeated: there are {counts.min()} at "
            f"{levels[counts.argmin()]:.1f} mm, and {counts.max()} at "
            f"{levels[counts.argmax()]:.1f} mm. Copy or export the series again."
        )


def _moment(own: Slice) -> tuple:
    return own.date, np.nan_to_num(_seconds(own.time)), own.reference_time


def _seconds(time: str) -> float:
    """Return a DICOM time of day in seconds, or NaN."""
    match = re.match(r"(\d\d):?(\d\d):?(\d\d)?", time)
    return 3600 * int(match[1]) + 60 * int(match[2]) + int(match[3] or 0) if match else np.nan


def _timing(frames: list[Slice], about: About) -> Timing:
    first = frames[0]
    # Dates are left out, since anonymisation often shifts one and not the other.
    # It also blanks a time to midnight.
    waited = (_seconds(first.time) - (_seconds(about.injection) or np.nan)) % _DAY
    # A series does not start before the injection, and a reference time lies within its frame.
    into_series = (first.reference_time - first.duration / 2) / 1000
    delay = max(waited, into_series) if waited < _DAY / 4 else into_series
    return Timing(np.array([frame.duration for frame in frames]), delay)


def _read(frames: list[list[Slice]], shape: tuple[int, ...]) -> np.ndarray:
    values = np.empty(shape[::-1], np.float32)
    planes = [
        (own, plane)
        for frame, volume in zip(frames, values, strict=True)
        for own, plane in zip(frame, volume, strict=True)
    ]
    planes.sort(key=lambda pair: pair[0].file.path)
    for file, pairs in groupby(planes, lambda pair: pair[0].file):
        stored = file.read_pixels()
        for own, plane in pairs:
            np.multiply(stored[own.number], np.float32(own.slope), out=plane, casting="unsafe")
            plane += own.intercept
    return values.T

"""What is taken from a scanner's files. Nothing here identifies a patient."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

# Frames that start this long after the injection show settled uptake, and may be averaged.
LATE_MINUTES = 20


class Acquisition(NamedTuple):
    """How a scan was made. Whatever its headers and sidecars do not state is empty.

    Attributes
    ----------
    tracer : str
    scanner : str
        Its make and model.
    date : str
        As YYYY-MM-DD.
    modality : str
        "PET", or the name of another.
    reconstruction : mapping
        Each stated setting, by its name in the header or sidecar.
    smoothing : str
        The width in millimetres of any smoothing after the reconstruction.
    """

    tracer: str = ""
    scanner: str = ""
    date: str = ""
    modality: str = ""
    reconstruction: Mapping[str, str] = {}
    smoothing: str = ""


class Timing(NamedTuple):
    """When the frames of a dynamic scan were taken.

    Attributes
    ----------
    durations : ndarray of shape (n_frames,)
        In any one unit.
    delay : float
        Seconds from the injection to the first frame, or NaN if that is not stated.
    """

    durations: np.ndarray
    delay: float = np.nan

    @property
    def is_late(self) -> bool:
        """Whether every frame is known to be late."""
        return bool(self.delay >= 60 * LATE_MINUTES and np.all(self.durations > 0))

    @property
    def weights(self) -> np.ndarray:
        """Each frame's share of the average; equal if a duration is missing."""
        durations = self.durations if np.all(self.durations > 0) else np.ones(len(self.durations))
        return (durations / durations.sum()).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Recording:
    """A scan that needs a reader of ours, with its headers read.

    Attributes
    ----------
    shape : tuple of int
        Three axes of voxels, then frames.
    affine : ndarray of shape (4, 4)
        From voxel indices to millimetres to the patient's right, front and top.
    timing : Timing
    acquisition : Acquisition
    files : list of Path
    read : callable
        Returns the values, of shape ``shape``.
    is_synthetic : bool
        Whether the header says that this is a phantom.
    """

    shape: tuple[int, ...]
    affine: np.ndarray
    timing: Timing
    acquisition: Acquisition
    files: list[Path]
    read: Callable[[], np.ndarray]
    is_synthetic: bool = False

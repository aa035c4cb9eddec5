"""Where a cohort's arrays live: in memory, or over a stated budget, mapped from disk."""

import shutil
import tempfile
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np
import psutil


@dataclass(frozen=True)
class Allocator:
    """Hands out float32 arrays.

    Attributes
    ----------
    budget : float or None
        Gigabytes. An array of over a quarter of this is mapped from a temporary file.
    folder : Path or None
        Where such files go; by default the system's temporary folder.
    """

    budget: float | None = None
    folder: Path | None = None

    def __post_init__(self) -> None:
        if self.budget is not None and not self.budget > 0:
            raise ValueError(f"memory_budget must be a positive number of GB, not {self.budget}.")

    @property
    def most_in_memory(self) -> float:
        """Bytes in the largest array that stays in memory."""
        return np.inf if self.budget is None else 1e9 * self.budget / 4

    def check_room(self, shape: tuple[int, ...]) -> None:
        """Refuse a cohort that has no room, with a working copy for views that lack voxels."""
        needed = 2 * 4 * prod(shape)
        if needed / 2 > self.most_in_memory:
            place, free = "disk", shutil.disk_usage(self._directory()).free
            remedy = "Free some, or put the cache on a larger disk."
        else:
            place, free = "memory", psutil.virtual_memory().available
            remedy = "A study can work from disk: state a memory_budget (--memory-budget GB)."
        if needed > free:
            raise ValueError(
                f"{shape[0]} scans of {'×'.join(map(str, shape[1:]))} voxels need about "
                f"{needed / 1e9:.1f} GB of {place}, and {free / 1e9:.1f} GB is free. {remedy} "
                "Or keep one scan per person, or use a coarser grid (target_affine)."
            )

    def zeros(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return a new array. Its file, if it has one, goes when the array does."""
        if 4 * prod(shape) <= self.most_in_memory:
            return np.zeros(shape, np.float32)
        with tempfile.TemporaryFile(dir=self._directory()) as file:
            return np.asarray(np.memmap(file, np.float32, "w+", shape=shape))

    def take(self, array: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return a copy of some rows."""
        if array.nbytes <= self.most_in_memory or array.dtype != np.float32:
            return array[rows]
        copy = self.zeros((len(rows), *array.shape[1:]))
        return np.take(array, rows, axis=0, out=copy, mode="clip")  # other modes buffer it all

    def _directory(self) -> Path:
        folder = self.folder or Path(tempfile.gettempdir())
        folder.mkdir(parents=True, exist_ok=True)
        return folder

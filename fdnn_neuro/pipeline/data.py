"""What passes through the pipeline: a cohort's volumes, one view's features, and a training set."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ..classifiers.splits import number_people
from ..imaging.space import Space
from ..imaging.views import View
from .covariates import Coding, design_matrix, fit_codings
from .memory import Allocator
from .sketch import Sketch

if TYPE_CHECKING:
    from .gaps import GapFiller

_WAVE_BYTES = 128e6
_MOST_IN_A_WAVE = 16


class SharedWork:
    """Results that several folds or views need. Each is computed once, whichever thread asks."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._choosing_lock = threading.Lock()

    def __call__[Result](self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Return the result that is kept under ``key``, computing it if there is none."""
        with self._choosing_lock:
            lock = self._locks[key]
        with lock:
            if key not in self._results:
                self._results[key] = compute()
            return self._results[key]


@dataclass(frozen=True, eq=False)
class Volumes:
    """Scans that have been read into one space. Nothing has been learned from them yet.

    Attributes
    ----------
    values : float32 ndarray of shape (n, x, y, z)
        Zero outside ``space.support``, and NaN where a scan lacks a voxel inside it.
    space : Space
    covariates : DataFrame
        A row for each scan, with any columns that the steps read.
    allocator : Allocator
        Where working copies go.
    """

    values: np.ndarray
    space: Space
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    allocator: Allocator = field(default_factory=Allocator)
    shared: SharedWork = field(default_factory=SharedWork)

    @property
    def gaps(self) -> dict[int, np.ndarray]:
        """The flat indices of the missing voxels, for each scan that has any."""

        def find() -> dict[int, np.ndarray]:
            missing = (np.flatnonzero(np.isnan(volume)) for volume in self.values)
            return {row: voxels for row, voxels in enumerate(missing) if len(voxels)}

        return self.shared("gaps", find)

    @property
    def need_filling(self) -> bool:
        """Whether any scan has a gap, or voxels outside the mask were read for the reference."""
        return bool(self.gaps) or not np.array_equal(self.space.support, self.space.mask)

    def design(self, names: Sequence[str], training: Training) -> tuple[list[Coding], np.ndarray]:
        """Return some covariates' codings among the training rows, and every scan's columns."""

        def code() -> tuple[list[Coding], np.ndarray]:
            codings = fit_codings(self.covariates[list(names)], training.rows)
            return codings, design_matrix(codings, self.covariates)

        return self.shared(("design", training, *names), code)

    def consume(self, view: View) -> Features:
        """Return one view for steps that may overwrite it, and with it these volumes."""
        return Features(np.ascontiguousarray(view.cut(self.values)), view, self, is_editable=True)

    def cut_in_waves(self, views: list[View]) -> Iterator[list[Features]]:
        """Yield the views in order, several at a time, each as one contiguous array.

        A slice touches most of a volume's memory, so each wave is cut in one pass over the cohort.
        """
        waiting, limit = list(views), min(_WAVE_BYTES, self.allocator.most_in_memory)
        while waiting:
            sizes = np.cumsum([view.cut(self.values).nbytes for view in waiting[:_MOST_IN_A_WAVE]])
            count = max(1, int(np.sum(sizes <= limit)))
            wave, waiting = waiting[:count], waiting[count:]
            parts = [view.cut(self.values) for view in wave]
            copies = {
                number: self.allocator.zeros(part.shape)
                for number, part in enumerate(parts)
                if not part.flags.c_contiguous
            }
            for row in range(len(self.values)):
                for number, copy in copies.items():
                    copy[row] = parts[number][row]
            yield [Features(copies.get(n, parts[n]), view, self) for n, view in enumerate(wave)]


@dataclass(frozen=True, eq=False)
class Features:
    """One view of every scan, as one step hands it to the next.

    Attributes
    ----------
    values : ndarray of shape (n, ...)
        Images of the view at first, then scores, and at last a log likelihood for each class.
    view : View
    volumes : Volumes
        The whole scans from which the view was cut.
    is_editable : bool
        Whether a step may overwrite ``values``.
    shared : SharedWork
        What has been worked out from ``values``. Folds share it until a step changes them.
    sketch : Sketch or None
        How the values stand for images, if they are not the images themselves.
    filler : GapFiller or None
        The step that has filled the gaps, once it has.
    flags : ndarray or None
        A code for each scan that is unlike the training scans, or "", once they are screened.
    spreads : ndarray or None
        The spread that each score had before it was scaled.
    local : ndarray or None
        Each scan's local means, on which a basis can be focused.
    held_out : tuple of ndarray
        For each pair of classes, the log odds that its training rows got when they were held out.
    """

    values: np.ndarray
    view: View
    volumes: Volumes
    is_editable: bool = False
    shared: SharedWork = field(default_factory=SharedWork)
    sketch: Sketch | None = None
    filler: GapFiller | None = None
    flags: np.ndarray | None = None
    spreads: np.ndarray | None = None
    local: np.ndarray | None = None
    held_out: tuple[np.ndarray, ...] = ()

    @property
    def mask(self) -> np.ndarray:
        """The voxels of the view that are analysed."""
        return self.view.cut(self.volumes.space.mask)

    @property
    def mean(self) -> np.ndarray | None:
        """The training scans' mean image of the view, once gaps have been filled."""
        return self.filler.mean(self.view) if self.filler else None

    def cut(self, volume: np.ndarray) -> np.ndarray:
        """Return what a volume on the whole grid has for each of one scan's values."""
        image = self.view.cut(volume)
        return self.sketch.columns(image, self.values.shape[1]) if self.sketch else image

    def with_values(self, values: np.ndarray, **facts: Any) -> Self:
        """Return the features that follow from these, which share no work with them."""
        return replace(self, values=values, is_editable=True, shared=SharedWork(), **facts)

    def destination(self) -> Self:
        """Return the features into which a step may write its output.

        If other folds need the originals, that is a buffer which the next fold reuses.
        """
        if self.is_editable:
            return self.with_values(self.values)
        shape, allocator = self.values.shape, self.volumes.allocator
        return self.with_values(self.shared("buffer", lambda: allocator.zeros(shape)))

    def editable(self) -> Self:
        """Return these features for a step to overwrite."""
        features = self.destination()
        if features.values is not self.values:
            np.copyto(features.values, self.values)
        return features


@dataclass(frozen=True, eq=False)
class Training:
    """The scans from which a step may learn.

    Attributes
    ----------
    rows : ndarray of shape (n,)
        Their places among all scans.
    labellings : ndarray of shape (1 + n_permutations, n)
        Their classes, as places among the sorted labels. The true ones come first.
    people : ndarray of shape (n,)
        Their people, numbered from zero.
    """

    rows: np.ndarray
    labellings: np.ndarray
    people: np.ndarray

    @classmethod
    def of(
        cls, labellings: np.ndarray, subjects: np.ndarray, rows: np.ndarray | None = None
    ) -> Self:
        """Take ``rows``, or all, from the labellings and subjects of the whole cohort."""
        rows = np.arange(len(subjects)) if rows is None else rows
        return cls(rows, np.atleast_2d(labellings)[:, rows], number_people(subjects[rows]))

    @property
    def codes(self) -> np.ndarray:
        """The true classes."""
        return self.labellings[0]


def masked_rows(
    images: np.ndarray, mask: np.ndarray, allocator: Allocator | None = None
) -> np.ndarray:
    """Return a row for each image, and a column for each voxel of the mask."""
    rows = (allocator or Allocator()).zeros((len(images), int(mask.sum())))
    for row, image in zip(rows, images, strict=True):
        row[:] = image[mask]
    return rows

"""The step that fills the voxels that a scan lacks, so that a gap cannot give its class away."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from ..imaging.preprocessing import reference_mean
from ..imaging.views import View
from .data import Features, Training, Volumes
from .step import Method, Step

# A voxel is withheld when the classes differ by more than this in the share of scans that
# lack it, and at least this many scans do.
_UNEVEN_SHARE = 0.1
_FEWEST_LACKING = 3
# A gap deeper in the mask than this rim is a cut, and no ragged edge. Its trace may reach as far
# as smoothing that was done before we saw the scan.
_RIM_MM = 4
_EARLIER_SMOOTHING_MM = 20
# The background has under this share of the bright voxels' values.
_DIM = 0.1


@dataclass(frozen=True, eq=False)
class GapFiller(Step):
    """Fills each gap with the training mean, and withholds voxels whose absence goes with class.

    Attributes
    ----------
    withheld : ndarray of bool
        Voxels whose absence goes with the class. No scan's reference mean includes them.
    unused : ndarray of bool
        Voxels set to zero in every scan: those withheld, and any reference outside the mask.
    fill : float32 ndarray
        The training mean of each voxel, which stands in where a scan lacks it.
    """

    withheld: np.ndarray
    unused: np.ndarray
    fill: np.ndarray

    @classmethod
    def affects_decisions(cls, features: Features) -> bool:
        """Whether there is anything to fill or to clear."""
        return features.volumes.need_filling

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method | None = None) -> Self:
        """Learn from the whole training volumes, once for all views."""
        volumes = features.volumes
        return volumes.shared((cls, training), lambda: cls._fit_volumes(volumes, training))

    @classmethod
    def _fit_volumes(cls, volumes: Volumes, training: Training) -> Self:
        space, gaps, rows = volumes.space, volumes.gaps, training.rows
        withheld = uneven_gaps(volumes, rows, training.codes)
        scales = rescaling(volumes, withheld)

        def add_up(chosen: Iterable[int]) -> np.ndarray:
            """Return the sum of some scans, and how many of them lack each voxel."""
            sums = np.zeros((2, space.mask.size))
            for row in chosen:
                values = volumes.values[row].ravel() * scales[row]
                if row in gaps:
                    values[gaps[row]] = 0
                    sums[1, gaps[row]] += 1
                sums[0] += values
            return sums

        # A fold leaves out few scans, so those are taken from a sum that all folds share.
        everyone = range(len(volumes.values))
        if is_shared := 2 * len(rows) > len(everyone) and (scales == 1).all():
            whole = volumes.shared("sums", lambda: add_up(everyone))
        total, lacking = whole - add_up(np.setdiff1d(everyone, rows)) if is_shared else add_up(rows)
        count = len(rows) - lacking
        total[count == 0] = 0
        fill = (total / count.clip(1)).astype(np.float32).reshape(space.grid.shape)
        return cls(withheld, withheld | (space.support & ~space.mask), fill)

    def transform(self, features: Features) -> Features:
        """Return the view without gaps. If it has none, it stays shared with the other folds."""
        volumes = features.volumes
        scales = rescaling(volumes, self.withheld)
        fill, unused = features.cut(self.fill), features.cut(self.unused)
        # The gaps are looked up before any is filled, since later steps ask where they were.
        has_gaps = bool(volumes.gaps) and features.shared(
            "has gaps", lambda: bool(np.isnan(features.values.sum()))
        )
        if has_gaps or unused.any() or (scales != 1).any():
            features = features.editable()
            has_unused = unused.any()
            for row, image in enumerate(features.values):
                if scales[row] != 1:
                    image *= scales[row]
                if row in volumes.gaps:
                    np.copyto(image, fill, where=np.isnan(image))
                if has_unused:
                    image[unused] = 0
        return replace(features, filler=self)

    def mean(self, view: View) -> np.ndarray:
        """Return the training scans' mean image of a view, as the later steps see it."""
        return np.where(view.cut(self.unused), np.float32(0), view.cut(self.fill))


def whole_scan(features: Features, row: int) -> np.ndarray:
    """Return a scan on the whole grid, with its view as the image steps have left it.

    It is NaN wherever it has no value of its own, or that is not used.
    """
    volumes, filler = features.volumes, features.filler
    assert filler is not None
    scan = volumes.values[row] * rescaling(volumes, filler.withheld)[row]
    features.view.cut(scan)[...] = features.values[row]
    scan.flat[volumes.gaps.get(row, [])] = np.nan
    np.copyto(scan, np.nan, where=filler.withheld | ~volumes.space.mask)
    return scan


def fill_by_themselves(
    volumes: Volumes, view: View, codes: np.ndarray
) -> tuple[GapFiller, np.ndarray]:
    """Fit the step on all of some scans, and return it with their view. It may overwrite them."""
    features = volumes.consume(view)
    filler = GapFiller.fit(features, Training.of(codes, np.arange(len(codes))))
    return filler, filler.transform(features).values


def uneven_gaps(volumes: Volumes, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the voxels that one class of ``rows`` lacks more often than another."""
    gaps, space = volumes.gaps, volumes.space
    if not gaps:
        return np.zeros_like(space.mask)
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    lacking = np.zeros((len(sizes), space.mask.size), np.float32)
    for row, code in zip(rows, codes, strict=True):
        if row in gaps:
            lacking[code, gaps[row]] += 1
    uneven = np.ptp(lacking / sizes[:, None], axis=0) > _UNEVEN_SHARE
    uneven &= lacking.sum(axis=0) >= _FEWEST_LACKING
    uneven = uneven.reshape(space.grid.shape)
    if not uneven.any():
        return uneven

    def widen(voxels: np.ndarray, distance: float) -> np.ndarray:
        reach = np.ceil(distance / space.grid.spacing).astype(int).clip(1)
        return ndimage.maximum_filter(voxels, 2 * reach + 1)

    # Interpolation and smoothing carry a trace of a gap into its neighbours.
    withheld = widen(uneven, space.smoothing_fwhm + space.grid.spacing.min())
    deep = uneven & ~widen(_background(volumes, rows), _RIM_MM)
    if space.grid.in_mm and deep.any():
        cut = uneven & widen(deep, _EARLIER_SMOOTHING_MM)
        withheld |= widen(cut, space.smoothing_fwhm + _EARLIER_SMOOTHING_MM)
    return withheld & space.support


def _background(volumes: Volumes, rows: np.ndarray) -> np.ndarray:
    """Return the voxels outside the mask; or without a mask, those that are dim in most scans."""
    if not volumes.space.mask.all():
        return ~volumes.space.mask
    total = np.zeros(volumes.space.grid.shape)
    for row in rows:
        total += np.abs(np.nan_to_num(volumes.values[row]))
    return total < _DIM * np.quantile(total, 0.95)


def rescaling(volumes: Volumes, withheld: np.ndarray) -> np.ndarray:
    """Return the factors that take withheld voxels out of each scan's reference mean."""
    space = volumes.space
    if space.reference is None or not np.any(space.reference & withheld):
        return np.ones(len(volumes.values), np.float32)
    region = space.reference & ~withheld
    means = volumes.shared(  # for every view, and for all folds that withhold the same voxels
        ("reference means", np.packbits(region).tobytes()),
        lambda: np.array([reference_mean(volume[region]) for volume in volumes.values], np.float32),
    )
    if np.isnan(means).any():
        raise ValueError(
            "The reference region is cut off more often in one class, and too little of it is "
            "left to scale every scan alike. Choose another reference, or leave those scans out."
        )
    return 1 / means

"""The field's baselines: the usual FDG marker, and a linear model of regional means."""

from dataclasses import dataclass

import numpy as np

from ..imaging.geometry import Grid
from ..imaging.regions import META_ROI, PONS, ellipsoid
from .adjustment import Adjuster
from .assembly import run_in_fold
from .baselines import ridge_outcome
from .data import Features, Training, Volumes
from .gaps import GapFiller, rescaling
from .harmonising import Harmoniser
from .outcome import Outcome
from .step import Method, Step

_PONS_LABEL = len(META_ROI) + 1


def marker_labels(grid: Grid) -> np.ndarray:
    """Return labels for the five regions of the usual FDG marker, and then for the pons."""
    labels = np.zeros(grid.shape, np.int32)
    for number, (centre, radii) in enumerate([*META_ROI, PONS], start=1):
        # On a coarse grid a region grows, so that it still holds a voxel.
        labels[ellipsoid(grid, centre, np.maximum(radii, 0.87 * grid.spacing).tolist())] = number
    return labels


def marker_values(means: np.ndarray) -> np.ndarray:
    """Return a column: the mean of the marker's regions, over the pons if that was measured."""
    regions, pons = np.hsplit(means, [_PONS_LABEL - 1])
    known = np.isfinite(regions).any(axis=0)
    marker = regions[:, known].sum(axis=1, keepdims=True) / (known.sum() or np.nan)
    return marker / np.where(pons > 0, pons, np.nan) if has_pons(means) else marker


def has_pons(means: np.ndarray) -> bool:
    """Whether any scan has uptake in the pons, given its means in the marker's labels."""
    return bool((means[:, _PONS_LABEL - 1 :] > 0).any())


def observed_means(volumes: Volumes, labels: np.ndarray) -> np.ndarray:
    """Return each scan's mean in each label from 1; NaN where it lacks over half of a region."""
    used = labels * volumes.space.mask
    sizes = np.bincount(used.ravel(), minlength=labels.max() + 1)
    counts = np.tile(sizes, (len(volumes.values), 1))
    for row, voxels in volumes.gaps.items():
        counts[row] -= np.bincount(used.flat[voxels], minlength=len(sizes))
    return (_sums(volumes, used, len(sizes)) / np.where(2 * counts > sizes, counts, np.nan))[:, 1:]


@dataclass(frozen=True, eq=False)
class RegionalModel:
    """Ridge regression on the means of regions, filled and adjusted as the voxels would be.

    Attributes
    ----------
    labels : int ndarray
        Each voxel's region, numbered from 1.
    method : Method
    is_marker : bool
        Whether the regions make one value, as in ``marker_values``.
    """

    labels: np.ndarray
    method: Method
    is_marker: bool = False

    def fit_and_test(self, images: Features, training: Training, test: np.ndarray) -> Outcome:
        """Fit once for all views, since each region is taken from the whole volume."""

        def fit() -> Outcome:
            means = self._filled_means(images, training)
            means = marker_values(means) if self.is_marker else means
            known = np.isfinite(means[training.rows])
            usual = np.sum(means[training.rows], axis=0, where=known) / known.sum(axis=0).clip(1)
            means = np.where(np.isfinite(means), means, usual).astype(np.float32)
            features = Features(means, images.view, images.volumes, is_editable=True)
            steps: dict[str, type[Step]] = {"sites": Harmoniser, "adjustment": Adjuster}
            means = run_in_fold(steps, features, training, self.method).values.astype(float)
            means -= means[training.rows].mean(axis=0)
            spreads = means[training.rows].std(axis=0)
            means /= np.where(spreads > 0, spreads, np.inf)
            return ridge_outcome(means @ means.T, training, test)

        return images.volumes.shared((self, training), fit)

    def _filled_means(self, images: Features, training: Training) -> np.ndarray:
        volumes, width = images.volumes, self.labels.max() + 1
        filler = GapFiller.fit(images, training) if volumes.gaps else None
        withheld = filler.withheld if filler else np.zeros(0, bool)

        def add_up() -> tuple[np.ndarray, ...]:
            used = self.labels * (volumes.space.mask & ~withheld if filler else volumes.space.mask)
            return used, np.bincount(used.ravel(), minlength=width), _sums(volumes, used, width)

        used, sizes, sums = volumes.shared((self, np.packbits(withheld).tobytes()), add_up)
        if filler:
            sums = sums * rescaling(volumes, withheld)[:, None]
            for row, voxels in volumes.gaps.items():
                sums[row] += np.bincount(used.flat[voxels], filler.fill.flat[voxels], width)
        return (sums / np.where(sizes > 0, sizes, np.nan))[:, 1:]


def _sums(volumes: Volumes, labels: np.ndarray, width: int) -> np.ndarray:
    """Return each scan's sum over the voxels that it has of each label."""
    voxels = np.flatnonzero(labels)
    regions, rows = labels.flat[voxels].astype(np.intp), (v.take(voxels) for v in volumes.values)
    return np.array([np.bincount(regions, np.where(np.isnan(row), 0, row), width) for row in rows])

"""Learn a common resolution from training scans, and bring a cohort to it.

Blurring needs the voxels around the mask, which a reading does not keep. So this comes before the
pipeline's other steps, and reads again the scans that it changes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.stats import kruskal

from ..imaging.scans import Scan
from ..imaging.sharpness import Equalising, unreliability
from .acquisition import Acquisitions
from .data import Training, Volumes
from .memory import Allocator
from .reading import Reading, read_rows

# These are in mm² of squared FWHM. One scanner's scans span less than the first between their
# deciles. A new scan may lie beyond a decile by the second, since anatomy moves the measure.
_USUAL_SPAN = 32
_MARGIN = 20
_CLASSES_DIFFER_P = 0.001


class Equaliser:
    """Holds a cohort in memory, at the resolution that one training set or another calls for.

    Parameters
    ----------
    scans : sequence of Scan
    reading : Reading
        The scans, as they were read without equalising. Its volumes get overwritten.
    is_wanted : bool
        If False, nothing is blurred, and only the limit for new scans is learned.
    covariates, allocator
        As in :class:`Volumes`.
    progress : bool
    """

    def __init__(
        self,
        scans: Sequence[Scan],
        reading: Reading,
        is_wanted: bool,
        covariates: pd.DataFrame | None = None,
        allocator: Allocator | None = None,
        progress: bool = False,
    ) -> None:
        self.acquisitions = Acquisitions.of(scans, reading)
        self._scans, self._resolutions = scans, reading.resolutions
        self._is_wanted, self._progress = is_wanted, progress
        table = pd.DataFrame() if covariates is None else covariates
        self._volumes = Volumes(reading.volumes, reading.space, table, allocator or Allocator())

    def fit(self, training: Training) -> Equalising:
        """Learn from the training rows how scans are to be blurred.

        If they look like one scanner's, only a far sharper scan is blurred, to their median.
        Otherwise all go to the resolution of the blurriest tenth. Targets are rounded, so that
        most folds of a study share one.
        """
        is_known = np.isfinite(self._resolutions[training.rows])
        rows, codes = training.rows[is_known], training.codes[is_known]
        if 2 * len(rows) <= len(is_known):
            return Equalising()
        resolutions, scale = self._resolutions[rows], unreliability(self._volumes.space.grid)
        low, middle, high = np.quantile(resolutions, [0.1, 0.5, 0.9], method="nearest").tolist()
        blurriest = (high**2 + scale * _MARGIN) ** 0.5
        if not self._is_wanted:
            return Equalising(blurriest=blurriest)
        if (
            high**2 - low**2 > scale * _USUAL_SPAN
            or (self.acquisitions.stated.iloc[rows].nunique() > 1).any()
            or _classes_differ(resolutions, codes, training.people[is_known])
        ):
            return Equalising(target := float(np.ceil(high)), target, max(target, blurriest))
        sharpest = max(0, low**2 - scale * _MARGIN) ** 0.5
        return Equalising(sharpest, round(2 * middle) / 2, blurriest)

    def volumes(self, training: Training) -> Volumes:
        """Return every scan as a training set equalises it. Earlier results are overwritten."""
        held, rule = self._volumes, self.fit(training)
        before, after = (own.widths(self._resolutions) for own in (held.space.equalising, rule))
        self._volumes = replace(held, space=replace(held.space, equalising=rule))
        if rows := np.flatnonzero(before != after).tolist():
            space = self._volumes.space
            read_rows(self._scans, rows, space, held.values, "Equalising", self._progress)
            self._volumes = Volumes(held.values, space, held.covariates, held.allocator)
        return self._volumes

    def by_fold(
        self, trainings: Sequence[Training], last: Training
    ) -> Iterator[tuple[Volumes, list[int]]]:
        """Yield each version of the cohort that some folds need, with those folds' numbers.

        The version that ``last`` needs comes at the end, so that it is still at hand afterwards.
        """
        folds = defaultdict(list)
        for number, training in enumerate(trainings):
            folds[self._version(training)].append(number)
        for version in sorted(folds, key=self._version(last).__eq__):
            yield self.volumes(trainings[folds[version][0]]), folds[version]

    def _version(self, training: Training) -> bytes:
        return self.fit(training).widths(self._resolutions).tobytes()


def _classes_differ(resolutions: np.ndarray, codes: np.ndarray, people: np.ndarray) -> bool:
    by_person = pd.Series(resolutions).groupby([codes, people]).mean()
    samples = [values for _, values in by_person.groupby(level=0)]
    is_testable = len(samples) > 1 and by_person.nunique() > 1
    return bool(is_testable and kruskal(*samples).pvalue < _CLASSES_DIFFER_P)

"""The step that recognises a scan which is unlike those that a model was trained on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .data import Features, Training
from .likeness import unlike_limit
from .step import Method, Step

CUT_OFF, OFF_SCALE, UNLIKE = "cut_off", "off_scale", "unlike"
# A scan may lack this much more of the view than the median training scan did.
_MOST_EXTRA_MISSING = 0.1
# Its values may be this many times larger or smaller than any training scan's.
_MOST_SCALING = 2


@dataclass(frozen=True, eq=False)
class Screen(Step):
    """The most that a scan may differ from the training mean, and the most that it may lack.

    The size of its values must lie between two levels, unless those are zero.
    """

    most_distance: float
    most_missing: float
    least_level: float
    most_level: float

    @classmethod
    def affects_decisions(cls, features: Features) -> bool:
        """Return False, since a study scores flagged scans like any others."""
        return False

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Learn the limits from the training rows."""
        distances, missing, levels = (values[training.rows] for values in _measure(features))
        # A new scan is not part of the mean, so it lies further from it.
        allowance = (len(distances) + 1) / (len(distances) - 1)
        known = levels[np.isfinite(levels)].tolist()
        return cls(
            allowance * unlike_limit(distances),
            float(np.median(missing)) + _MOST_EXTRA_MISSING,
            min(known, default=0) / _MOST_SCALING,
            max(known, default=0) * _MOST_SCALING,
        )

    def transform(self, features: Features) -> Features:
        """Flag the scans that are beyond any limit."""
        distances, missing, levels = _measure(features)
        is_beyond = {
            CUT_OFF: missing > self.most_missing,
            OFF_SCALE: (levels < self.least_level) | (levels > (self.most_level or np.inf)),
            UNLIKE: ~(distances <= self.most_distance),
        }
        return replace(features, flags=np.select([*is_beyond.values()], [*is_beyond], ""))


def _measure(features: Features) -> tuple[np.ndarray, ...]:
    """Return each scan's mean squared distance from the mean, the share it lacks, and its level."""

    def measure() -> tuple[np.ndarray, ...]:
        mean, volumes = features.mean, features.volumes
        assert mean is not None
        is_used = np.zeros(volumes.space.grid.shape, bool)
        features.view.cut(is_used)[...] = (mean != 0) | (not mean.any())
        squares = [np.square(image - mean, dtype=float).sum() for image in features.values]
        lacking = [is_used.flat[volumes.gaps.get(row, [])].sum() for row in range(len(squares))]
        levels = np.array(list(map(_level, features.values)))
        return np.array(squares) / is_used.sum(), np.array(lacking) / is_used.sum(), levels

    return features.shared(Screen, measure)


def _level(image: np.ndarray) -> float:
    """Return the typical size of an image's values, whatever share of them is zero."""
    total = np.abs(image).sum(dtype=float)
    return np.square(image, dtype=float).sum() / total if total else np.nan

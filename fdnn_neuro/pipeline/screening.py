"""The step that recognises a scan which is unlike those that a model was trained on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .data import Features, Training
from .likeness import unlike_limit
from .step import Method, Step

CUT_OFF, UNLIKE = "cut_off", "unlike"
# A scan may lack this much more of the view than the median training scan did.
_MOST_EXTRA_MISSING = 0.1


@dataclass(frozen=True, eq=False)
class Screen(Step):
    """The most that a scan may differ from the training mean, and the most that it may lack."""

    most_distance: float
    most_missing: float

    @classmethod
    def affects_decisions(cls, features: Features) -> bool:
        """Return False, since a study scores flagged scans like any others."""
        return False

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Learn the limits from the training rows."""
        distances, missing = (values[training.rows] for values in _measure(features))
        # A new scan is not part of the mean, so it lies further from it.
        allowance = (len(distances) + 1) / (len(distances) - 1)
        return cls(
            allowance * unlike_limit(distances), float(np.median(missing)) + _MOST_EXTRA_MISSING
        )

    def transform(self, features: Features) -> Features:
        """Flag the scans that are beyond either limit."""
        distances, missing = _measure(features)
        is_beyond = [missing > self.most_missing, distances > self.most_distance]
        return replace(features, flags=np.select(is_beyond, [CUT_OFF, UNLIKE], ""))


def _measure(features: Features) -> tuple[np.ndarray, np.ndarray]:
    """Return each scan's mean squared distance from the training mean, and the share it lacks."""

    def measure() -> tuple[np.ndarray, np.ndarray]:
        mean, volumes = features.mean, features.volumes
        assert mean is not None
        is_used = np.zeros(volumes.space.grid.shape, bool)
        features.view.cut(is_used)[...] = (mean != 0) | (not mean.any())
        squares = [np.square(image - mean, dtype=float).sum() for image in features.values]
        lacking = [is_used.flat[volumes.gaps.get(row, [])].sum() for row in range(len(squares))]
        return np.array(squares) / is_used.sum(), np.array(lacking) / is_used.sum()

    return features.shared(Screen, measure)

"""Recognise a scan that is unlike those on which a model was trained."""

from typing import NamedTuple

import numpy as np

from ..imaging.quality import unlike_limit
from ..imaging.scans import Scan

# A scan may lack this much more of the view than the median training scan did.
_MOST_EXTRA_MISSING = 0.1


class Screen(NamedTuple):
    """The most that a scan may differ from the training mean, and the most that it may lack."""

    most_distance: float
    most_missing: float

    @classmethod
    def fit(cls, arrays: np.ndarray, mean: np.ndarray) -> "Screen":
        """Learn from the masked training arrays, and the mean that fills their gaps."""
        distances, missing = _measure(arrays, mean)
        # A new scan is not part of the mean, so it lies further from it.
        allowance = (len(arrays) + 1) / (len(arrays) - 1)
        return cls(
            allowance * unlike_limit(distances), float(np.median(missing)) + _MOST_EXTRA_MISSING
        )

    def flags(self, arrays: np.ndarray, mean: np.ndarray, is_turned: np.ndarray) -> np.ndarray:
        """Return why each scan cannot be trusted to the model, or an empty string.

        ``is_turned`` marks heads that lie upside down or back to front, which are never trusted.
        """
        distances, missing = _measure(arrays, mean)
        return np.select(
            [missing > self.most_missing, is_turned | (distances > self.most_distance)],
            ["part of the brain is cut off", "unlike the training scans"],
            "",
        )


def tracer_flags(scans: list[Scan], tracers: list[str]) -> np.ndarray:
    """Flag the scans whose headers state another tracer than those of the training scans did."""
    stated = [scan.acquisition.tracer for scan in scans]
    return np.array(
        [
            f"its tracer is {own}, and the model's is {' or '.join(tracers)}"
            if own and tracers and own not in tracers
            else ""
            for own in stated
        ]
    )


def _measure(arrays: np.ndarray, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each scan's mean squared distance from ``mean``, and the share that was filled."""
    used = (mean != 0) | (not mean.any())
    squares = [np.square(array - mean, dtype=float).sum() / used.sum() for array in arrays]
    filled = [np.count_nonzero((array == mean) & used) / used.sum() for array in arrays]
    return np.array(squares), np.array(filled)

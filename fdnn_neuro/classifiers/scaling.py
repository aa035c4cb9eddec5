"""Put FPCA scores on the scale that the networks expect."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

# A score with less than this share of the first one's spread is rounding error.
_NULL_SPREAD = 1e-5
# Scores beyond about this many spreads grow only logarithmically, which tames heavy tails.
_LINEAR_RANGE = 4


class ScoreScaler(NamedTuple):
    """The median and the robust spread of each usable score in a training set."""

    centres: np.ndarray
    spreads: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray) -> "ScoreScaler":
        """Learn from (n, J) scores, in order of variance."""
        deviations = scores.std(axis=0, dtype=float)
        if deviations[0] == 0:  # the images are all alike: one input, always zero
            return cls(np.zeros(1), np.ones(1))
        usable = np.count_nonzero(deviations > _NULL_SPREAD * deviations[0])
        scores = scores[:, :usable].astype(float)
        centres = np.median(scores, axis=0)
        spreads = np.quantile(np.abs(scores - centres), 0.8, axis=0) / ndtri(0.9)
        return cls(centres, np.maximum(spreads, deviations[:usable] / 100))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Return the usable scores, whitened."""
        whitened = (scores[:, : len(self.centres)] - self.centres) / self.spreads
        return _LINEAR_RANGE * np.arcsinh(whitened / _LINEAR_RANGE)


def gains(spreads: np.ndarray, whitening: float) -> np.ndarray:
    """Return factors that keep whitened scores so (1), or give back their raw proportions (0)."""
    factors = spreads ** (1 - whitening)
    return factors * np.sqrt(len(factors) / (factors @ factors))

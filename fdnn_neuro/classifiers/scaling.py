"""Put FPCA scores on the scale that the networks expect."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

# A score with less than this share of the largest spread is rounding error.
_NULL_SPREAD = 1e-5
# Scores beyond about this many spreads grow only logarithmically, which tames heavy tails.
_LINEAR_RANGE = 4


class ScoreScaler(NamedTuple):
    """Which scores vary in a training set, and the median and robust spread of each."""

    usable: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray

    @classmethod
    def fit(cls, scores: np.ndarray) -> ScoreScaler:
        """Learn from (n, J) scores."""
        deviations = scores.std(axis=0, dtype=float)
        usable = np.flatnonzero(deviations > _NULL_SPREAD * deviations.max())
        if not len(usable):  # the images are all alike: one input, always zero
            return cls(np.array([0]), scores[0, :1].astype(float), np.ones(1))
        scores = scores[:, usable].astype(float)
        centres = _quantile(scores, 0.5)
        spreads = _quantile(np.abs(scores - centres), 0.8) / ndtri(0.9)
        return cls(usable, centres, np.maximum(spreads, deviations[usable] / 100))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Return the usable scores, whitened."""
        return tame((scores[:, self.usable] - self.centres) / self.spreads)


def tame(whitened: np.ndarray) -> np.ndarray:
    """Compress the tails of scores that have unit spread."""
    return _LINEAR_RANGE * np.arcsinh(whitened / _LINEAR_RANGE)


def _quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Return ``np.quantile`` of each column, by sorting, which is quicker for short ones."""
    ordered, (below, beyond) = np.sort(values, axis=0), divmod(share * (len(values) - 1), 1)
    return (1 - beyond) * ordered[int(below)] + beyond * ordered[int(below) + (beyond > 0)]


def gains(spreads: np.ndarray, whitenings: np.ndarray) -> np.ndarray:
    """Return a row of factors for each whitening: 1 keeps scores white, 0 restores their sizes."""
    factors = spreads ** (1 - whitenings[:, None])
    return factors / np.sqrt(np.mean(factors**2, axis=1, keepdims=True))

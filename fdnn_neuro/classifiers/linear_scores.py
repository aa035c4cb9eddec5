"""See a fitted classifier as linear scores of an image, followed by a function of those scores."""

from typing import NamedTuple

import numpy as np

from ..decomposition import TensorFPCA, multiply_axes
from .basis import score_images
from .ensemble import Ensemble
from .focus import local_means
from .scaling import ScoreScaler, tame


class LinearScores(NamedTuple):
    """All that one pair's networks read of an image: its FPCA scores, and then its focused ones."""

    fpca: TensorFPCA
    scaler: ScoreScaler
    ensemble: Ensemble

    def of(self, images: np.ndarray) -> np.ndarray:
        """Return a row of scores for each image."""
        scores, local = score_images(self.fpca, images, self.fpca.n_components_)
        return np.hstack([scores.astype(float), self.ensemble.focused_scores(local, len(images))])

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        """Return what the networks make of each row of scores."""
        plain, focused = np.hsplit(scores, [self.fpca.n_components_])
        return self.ensemble.log_odds(np.hstack([self.scaler(plain), tame(focused)]))

    def voxel_weights(self, slopes: np.ndarray) -> np.ndarray:
        """Return the weight of each voxel in the sum of the scores times ``slopes``."""
        fpca, (plain, focused) = self.fpca, np.split(slopes, [self.fpca.n_components_])
        core = plain @ fpca.basis_.axes / np.sqrt(fpca.mean_.size)
        if self.ensemble.focus:
            weights = self.ensemble.focus.spread_out(focused, len(core))
            core = core + local_means(weights[None], fpca.factors_)[0]
        shaped = core.reshape(1, *map(len, fpca.factors_))
        weights = multiply_axes(shaped, [factor.T for factor in fpca.factors_])
        return weights.reshape(fpca.mean_.shape)

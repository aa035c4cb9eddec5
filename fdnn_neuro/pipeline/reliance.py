"""Find the voxels on which a fitted model relies, so that a scan which lacks them is flagged."""

import numpy as np

from ..classifiers.ensemble import Ensemble
from ..classifiers.scaling import ScoreScaler
from ..decomposition import TensorFPCA

_N_DRAWS = 32
_N_DIRECTIONS = 4
_STEP = 0.1  # in standard deviations of a score


def map_reliance(fpca: TensorFPCA, scaler: ScoreScaler, ensembles: list[Ensemble]) -> np.ndarray:
    """Return each voxel's share of the variance of the log odds, among scans like the training set.

    For a linear rule that is the voxel's weight times its pattern. The networks are linear near
    any one scan, so their slopes are taken at seeded draws from the FPCA's own model of scans.
    """
    spreads = np.sqrt(fpca.explained_variance_)
    draws = np.random.default_rng(0).standard_normal((_N_DRAWS, 1, len(spreads)))
    points = draws + _STEP * np.eye(1 + len(spreads), len(spreads), k=-1)
    inputs = scaler(points.reshape(-1, len(spreads)) * spreads)
    log_odds = np.vstack([ensemble(inputs).reshape(_N_DRAWS, -1) for ensemble in ensembles])
    _, sizes, directions = np.linalg.svd(log_odds[:, 1:] - log_odds[:, :1], full_matrices=False)
    shares = np.zeros(fpca.mean_.shape)
    for slopes in (sizes[:, None] * directions)[:_N_DIRECTIONS]:
        per_unit = np.divide(slopes, spreads, out=np.zeros_like(slopes), where=spreads > 0)
        # Both are on the scale of the scans, so that taking the mean off loses no digits.
        scores = np.array([per_unit * spreads[0] ** 2, slopes * spreads])
        weights, pattern = fpca.inverse_transform(scores) - fpca.mean_
        shares += weights * pattern
    return shares / (shares.sum() or 1)

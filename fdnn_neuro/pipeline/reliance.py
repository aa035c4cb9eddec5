"""Find the voxels on which a fitted model relies, so that a scan which lacks them is flagged."""

import numpy as np

from ..classifiers.linear_scores import LinearScores

_N_DRAWS = 16
_N_DIRECTIONS = 4
_STEP = 0.1  # in standard deviations of a score


def map_reliance(pairs: list[LinearScores]) -> np.ndarray:
    """Return each voxel's share of the variance of the log odds, among scans like the training set.

    For a linear rule that is the voxel's weight times its pattern. The networks are linear near
    any one scan, so their slopes are taken at seeded draws from the FPCA's own model of scans.
    """
    fpca = pairs[0].fpca
    variances, shares = fpca.explained_variance_, np.zeros(fpca.mean_.shape)
    draws = np.random.default_rng(0).normal(0, np.sqrt(variances), (_N_DRAWS, len(variances)))
    images = fpca.inverse_transform(draws.astype(np.float32))
    for pair in pairs:
        scores = pair.of(images)
        spreads = scores.std(axis=0) + 1e-30
        points = scores[:, None] + _STEP * spreads * np.eye(1 + len(spreads), len(spreads), k=-1)
        log_odds = pair.log_odds(points.reshape(-1, len(spreads))).reshape(_N_DRAWS, -1)
        _, sizes, ways = np.linalg.svd(log_odds[:, 1:] - log_odds[:, :1], full_matrices=False)
        for slopes in (sizes[:, None] * ways)[:_N_DIRECTIONS]:
            weights = pair.voxel_weights(slopes / spreads)
            along = np.subtract(*fpca.transform([weights, 0 * weights]))
            shares += weights * (fpca.inverse_transform([along * variances])[0] - fpca.mean_)
    return shares / (shares.sum() or 1)

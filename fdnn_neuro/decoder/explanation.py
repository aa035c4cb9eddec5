"""Share one scan's log odds out among its voxels."""

import numpy as np

from ..classifiers import FDNNClassifier
from ..classifiers.ensemble import Ensemble

_N_STEPS = 32


def attribute(
    classifier: FDNNClassifier, ensemble: Ensemble, array: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return each voxel's contribution, and the log odds of the training mean.

    This is integrated gradients along the line from the mean image to the scan. The line is
    climbed as a staircase, one score at a time, so that the contributions add up exactly to the
    scan's log odds less the mean's.
    """
    fpca = classifier.fpca_
    assert fpca is not None  # a decoder always uses FPCA
    scores = fpca.transform(array[None])[0].astype(float)
    moves = np.tile(np.diag(scores / _N_STEPS), (_N_STEPS, 1))
    path = np.vstack([np.zeros_like(scores), moves.cumsum(axis=0)])
    log_odds = ensemble(classifier.scaler_(path))
    credits = np.diff(log_odds).reshape(_N_STEPS, -1).sum(axis=0)
    slopes = np.divide(credits, scores, out=np.zeros_like(scores), where=scores != 0)
    direction = fpca.inverse_transform(slopes[None])[0] - fpca.mean_
    return (array - fpca.mean_) * direction / array.size, float(log_odds[0])

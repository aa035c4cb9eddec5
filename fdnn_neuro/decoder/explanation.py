"""Set one scan's log odds beside the training set's, and share them out among its voxels."""

from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from ..classifiers import FDNNClassifier
from ..classifiers.ensemble import Ensemble
from ..classifiers.linear_scores import LinearScores
from .judging import Judgement

if TYPE_CHECKING:
    from .estimator import FDNNDecoder

_N_STAIRS = 32


def weigh_evidence(
    decoder: FDNNDecoder, judgement: Judgement, reported: int
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Return the maps of ``explain``, and the standing of a class against its likeliest rival."""
    image, ranking = judgement.images.values[0], np.argsort(-judgement.scores[0], kind="stable")
    rival, classifier = ranking[ranking != reported][0], decoder.classifier_
    pair = _pairs(classifier).index((min(reported, rival), max(reported, rival)))
    sign = 1 if reported > rival else -1  # an ensemble speaks for the later class of its pair
    shares, start = _attribute(classifier, classifier.ensembles_[pair], image)

    space, view, layers = decoder.pipeline_.space, decoder.pipeline_.view, {}
    in_view: dict[str, Any] = {
        "scan": image,
        "mean": judgement.images.mean,
        "attribution": sign * shares,
        "mask": 1,
    }
    for name, values in in_view.items():
        layers[name] = np.zeros(space.grid.shape, np.float32)
        np.copyto(view.cut(layers[name]), values, where=view.cut(space.mask))
    return layers, {
        "classes": tuple(classifier.classes_[[rival, reported]].tolist()),
        "quantiles": np.sort(sign * decoder.training_["held_out_quantiles"][pair][::sign]),
        "log_odds": sign * (start + shares.sum()),
        "mean_log_odds": sign * start,
    }


def _pairs(classifier: FDNNClassifier) -> list[tuple[int, int]]:
    return list(combinations(range(len(classifier.classes_)), 2))


def _attribute(
    classifier: FDNNClassifier, ensemble: Ensemble, array: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return each voxel's contribution, and the log odds of the training mean.

    This is integrated gradients along the line from the mean image to the scan. The line is
    climbed as a staircase, one score at a time, so that the contributions add up exactly to the
    scan's log odds less the mean's.
    """
    fpca = classifier.fpca_
    assert fpca is not None  # a decoder always uses FPCA
    linear = LinearScores(fpca, classifier.scaler_, ensemble)
    start, end = linear.of(np.array([fpca.mean_, array], float))
    moves = np.tile(np.diag((changes := end - start) / _N_STAIRS), (_N_STAIRS, 1))
    log_odds = linear.log_odds(start + np.vstack([np.zeros_like(start), moves.cumsum(axis=0)]))
    credits = np.diff(log_odds).reshape(_N_STAIRS, -1).sum(axis=0)
    slopes = np.divide(credits, changes, out=np.zeros_like(changes), where=changes != 0)
    return (array - fpca.mean_) * linear.voxel_weights(slopes), float(log_odds[0])

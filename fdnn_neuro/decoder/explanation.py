"""Set one scan's log odds beside the training set's, and share them out among its voxels."""

from copy import copy
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from ..classifiers import FDNNClassifier
from ..classifiers.ensemble import Ensemble
from ..classifiers.linear_scores import LinearScores
from ..imaging.scans import Scan
from ..imaging.synthetic import SYNTHETIC_MARK
from .judging import Judgement, tabulate

if TYPE_CHECKING:
    from .estimator import FDNNDecoder

_N_STAIRS = 32


def give_account(decoder: "FDNNDecoder", scan: Scan, judgement: Judgement) -> dict[str, Any]:
    """Return everything that is said about one scan."""
    row = tabulate([scan], judgement, decoder.classes_, decoder._positive).iloc[0]
    image, ranking = judgement.images[0], np.argsort(-judgement.scores[0], kind="stable")
    reported = decoder.classes_.tolist().index(row["probability_of"])
    rival = ranking[ranking != reported][0]
    classifier = copy(decoder.classifier_)
    classifier.priors_ = decoder.priors_
    shares, standing = _weigh_evidence(classifier, decoder.training_, image, reported, rival)

    masker, is_synthetic = decoder.masker_, scan.is_synthetic or decoder.training_["synthetic"]
    layers = {"scan": image, "mean": masker.repair_.mean(masker.view_), "attribution": shares}
    layers["mask"] = np.ones_like(shares)
    maps = {name: masker.inverse_transform(values) for name, values in layers.items()}
    for layer in maps.values():
        layer.header["descrip"] = SYNTHETIC_MARK * is_synthetic
    return {
        **row,
        **standing,
        "view": masker.view_.name,
        "position": masker.view_.position,
        "maps": maps,
        "synthetic": is_synthetic,
        "covariates": decoder.pipeline_.combined,
        "accuracy": decoder.accuracy_,
    }


def _weigh_evidence(
    classifier: FDNNClassifier, training: dict[str, Any], array: np.ndarray, own: int, rival: int
) -> tuple[np.ndarray, dict[str, Any]]:
    """Return each voxel's contribution to class ``own`` over ``rival``, and the scan's standing."""
    pair = _pairs(classifier).index((min(own, rival), max(own, rival)))
    sign = 1 if own > rival else -1  # an ensemble speaks for the later class of its pair
    shares, start = _attribute(classifier, classifier.ensembles_[pair], array)
    names = classifier.classes_.tolist()
    return sign * shares, {
        "classes": (names[rival], names[own]),
        "priors": dict(zip(names, classifier.priors_, strict=True)),
        "people": dict(zip(names, training["people"], strict=True)),
        "quantiles": np.sort(sign * training["held_out_quantiles"][pair][::sign]),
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

"""Put new scans through a fitted pipeline, and say which of its answers cannot be trusted."""

from typing import NamedTuple

import numpy as np

from ..imaging.scans import Scan
from ..pipeline import Pipeline
from ..pipeline.data import Features
from ..pipeline.reading import Reading
from ..pipeline.screening import CUT_OFF, UNLIKE

# A model reads a head that lies upside down or back to front, and flags it.
TOLERATED_FAULT = "turned"
_REASONS = {"": "", CUT_OFF: "part of the brain is cut off", UNLIKE: "unlike the training scans"}


class Judgement(NamedTuple):
    """A model's answers on some scans.

    Attributes
    ----------
    images : ndarray of shape ``(n, *grid)``
        What the basis saw of each.
    scores : ndarray of shape (n, n_classes)
        Log probabilities under the model's priors, up to a constant in each row.
    flags : ndarray of shape (n,)
        Why each scan cannot be trusted to the model, or an empty string.
    """

    images: np.ndarray
    scores: np.ndarray
    flags: np.ndarray


def judge(
    pipeline: Pipeline,
    features: Features,
    scans: list[Scan],
    reading: Reading,
    priors: np.ndarray,
    tracers: list[str],
) -> Judgement:
    """Classify the ``features`` of a reading. ``tracers`` are those of the training set."""
    outputs = pipeline.transform(features)
    codes, flags = outputs["screen"].flags, []
    assert codes is not None
    doubts = pipeline.steps["adjustment"].doubts(features.volumes.covariates, len(scans))
    for scan, alignment, code, doubt in zip(scans, reading.alignments, codes, doubts, strict=True):
        tracer = scan.acquisition.tracer
        if tracer and tracers and tracer not in tracers:
            flags.append(f"its tracer is {tracer}, and the model's is {' or '.join(tracers)}")
        else:
            flags.append(_REASONS[code or UNLIKE * (alignment.fault == TOLERATED_FAULT)] or doubt)
    scores = outputs["networks"].values + np.log(priors / priors.max())
    return Judgement(outputs["adjustment"].values, scores, np.array(flags))

"""Put new scans through a fitted pipeline, and say which of its answers cannot be trusted."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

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


def tabulate(
    scans: list[Scan], judgement: Judgement, classes: np.ndarray, positive: Any
) -> pd.DataFrame:
    """Return the table of ``assess``. Without a ``positive`` class, it is the predicted one."""
    predicted, is_trusted = judgement.scores.argmax(axis=1), judgement.flags == ""
    labels, reported = classes.astype(object), predicted
    if positive is not None:
        reported = np.full_like(predicted, classes.tolist().index(positive))
    probabilities = softmax(judgement.scores, axis=1)[range(len(scans)), reported]
    return pd.DataFrame(
        {
            "image": [scan.name for scan in scans],
            "predicted": np.where(is_trusted, labels[predicted], None),
            "probability": np.where(is_trusted, probabilities, np.nan),
            "probability_of": labels[reported],
            "flag": judgement.flags,
        }
    )

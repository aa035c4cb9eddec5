"""Put new scans through a fitted pipeline, and say which of its answers cannot be trusted."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from ..imaging.problems import refuse
from ..imaging.scans import Scan
from ..pipeline import Pipeline
from ..pipeline.data import Features
from ..pipeline.deficits import Deficit
from ..pipeline.reading import Reading, read_new_scans
from ..pipeline.screening import CUT_OFF, OFF_SCALE, UNLIKE

# A model reads a head that lies upside down or back to front, and flags it.
TOLERATED_FAULT = "turned"
_REASONS = {
    "": "",
    CUT_OFF: "part of the brain is cut off",
    OFF_SCALE: "its values are on another scale than the training scans'",
    UNLIKE: "unlike the training scans",
}
# A scan may lack voxels that hold this share of the evidence on which the model relies.
_MOST_RELIANCE_MISSING = 0.15


class Judgement(NamedTuple):
    """A model's answers on some scans.

    Attributes
    ----------
    images : Features
        What the basis saw of them.
    scores : ndarray of shape (n, n_classes)
        Log probabilities under the model's priors, up to a constant in each row.
    flags : ndarray of shape (n,)
        Why each scan cannot be trusted to the model, or an empty string.
    by_scan : ndarray of shape (n, n_classes)
        The scores without the evidence of any covariates.
    deficits : list
        For each scan, a loss of uptake that no class would explain, or None.
    """

    images: Features
    scores: np.ndarray
    flags: np.ndarray
    by_scan: np.ndarray
    deficits: list[Deficit | None]


def read_for(pipeline: Pipeline, scans: Sequence[Scan]) -> Reading:
    """Read scans as a fitted pipeline needs them, and refuse any that do not lie as they should."""
    reading = read_new_scans(scans, pipeline.space, pipeline.steps["gaps"])
    refuse(reading.faults(scans, TOLERATED_FAULT))
    return reading


def judge(
    pipeline: Pipeline,
    features: Features,
    scans: list[Scan],
    reading: Reading,
    priors: np.ndarray,
    tracers: list[str],
) -> Judgement:
    """Classify the ``features`` of a reading. ``tracers`` are those of the training set."""
    outputs, volumes = pipeline.transform(features), features.volumes
    codes, flags = outputs["screen"].flags, []
    assert codes is not None
    doubts = pipeline.steps["adjustment"].doubts(volumes.covariates, len(scans))
    if pipeline.steps["sites"].is_used:
        doubts[volumes.covariates["site"].isna().to_numpy()] = "its site is not known"
    # Reconstructing a scan on its own grid and then registering it interpolates it twice more.
    space, is_registered = pipeline.space, np.array([a.is_registered for a in reading.alignments])
    allowed = 2 * space.grid.spacing.max() * is_registered * (space.register != "always")
    is_blurry = space.equalising.cannot_match(reading.resolutions, allowed)
    doubts[is_blurry] = "it is blurrier than the training scans, and cannot be matched to them"
    for row, voxels in volumes.gaps.items():
        if pipeline.reliance.flat[voxels].sum() > _MOST_RELIANCE_MISSING:
            doubts[row] = "it lacks a region on which the model relies"
    deficits = pipeline.steps["deficits"].find(outputs["adjustment"])
    for row, (scan, deficit) in enumerate(zip(scans, deficits, strict=True)):
        tracer, is_turned = (
            scan.acquisition.tracer,
            reading.alignments[row].fault == TOLERATED_FAULT,
        )
        code = codes[row] or UNLIKE * is_turned
        flag = doubts[row] if doubts[row] and code in ("", UNLIKE) else _REASONS[code]
        if tracer and tracers and tracer not in tracers:
            flag = f"its tracer is {tracer}, and the model's is {' or '.join(tracers)}"
        # A scan that is odd throughout has some technical cause, and so may any of its deficits.
        is_explained = deficit and deficit.is_focal and flag == _REASONS[UNLIKE] and not is_turned
        if deficit and (is_explained or not flag):
            flag = f"a deficit that fits none of the model's classes ({deficit.locate(space)})"
        else:
            deficits[row] = None
        flags.append(flag)
    scores, by_scan = (
        outputs[name].values + np.log(priors / priors.max()) for name in ("combination", "networks")
    )
    return Judgement(outputs["adjustment"], scores, np.array(flags), by_scan, deficits)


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

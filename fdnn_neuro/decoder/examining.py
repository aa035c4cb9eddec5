"""Gather all that a model can say of one scan, for its page."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from ..imaging.scans import Scan
from ..imaging.synthetic import SYNTHETIC_MARK
from ..imaging.views import View, spaced_slices
from ..pipeline.data import Volumes
from .explanation import weigh_evidence
from .judging import Judgement, judge, read_for, tabulate

if TYPE_CHECKING:
    from .estimator import FDNNDecoder

# A slice that lacks over this share of its voxels gets no probability.
_MOST_MISSING = 0.25
_ACCURACY = ["balanced_accuracy", "balanced_accuracy_low", "balanced_accuracy_high"]


def examine_scan(decoder: FDNNDecoder, scan: Scan, covariates: pd.DataFrame) -> dict[str, Any]:
    """Read a scan once, and return its row of ``assess`` with everything behind that."""
    pipeline, training = decoder.pipeline_, decoder.training_
    space, norms = pipeline.space, pipeline.steps["norms"]
    reading = read_for(pipeline, [scan])
    # Without a mask, what was empty in all training scans is background, and no missing tissue.
    is_background = (
        np.isnan(reading.volumes[0]) & (pipeline.steps["gaps"].fill == 0) & space.mask.all()
    )
    as_read = np.where(space.mask & ~is_background, reading.volumes[0], np.float32(0))
    features = Volumes(reading.volumes, space, covariates).consume(pipeline.view)
    judgement = judge(pipeline, features, [scan], reading, decoder.priors_, training["tracers"])
    row = tabulate([scan], judgement, decoder.classes_, decoder._positive).iloc[0]
    names, comparison = decoder.classes_.tolist(), norms.compare(judgement.images, 0, as_read)
    reported = names.index(row["probability_of"])
    layers, standing = weigh_evidence(decoder, judgement, reported)
    layers["scan"][np.isnan(as_read) & (layers["mask"] > 0)] = np.nan
    is_synthetic, scores = scan.is_synthetic or training["synthetic"], judgement.scores[0]
    mark, brain = SYNTHETIC_MARK * is_synthetic, space.mask
    return {
        **row,
        **standing,
        "maps": {name: space.grid.to_image(values, mark) for name, values in layers.items()},
        "z_map": comparison and space.grid.to_image(comparison.voxels, mark),
        "as_read": as_read,
        "space": space,
        "comparison": comparison,
        "reference": None if norms.reference is None else names[norms.reference],
        "norms_use_age": norms.uses_age,
        "deficit": judgement.deficits[0],
        "slices": _judge_slices(decoder, judgement, as_read, reported),
        "missing": float(np.isnan(as_read[brain]).mean()),
        "withheld": float(pipeline.steps["gaps"].withheld[brain].mean()),
        "alignment": reading.alignments[0],
        "acquisition": scan.acquisition,
        "synthetic": is_synthetic,
        "priors": dict(zip(names, decoder.priors_, strict=True)),
        "without_priors": names[np.argmax(scores - np.log(decoder.priors_))],
        "model": {
            "name": decoder._name,
            "date": training["date"],
            "view": pipeline.view,
            "people": dict(zip(names, training["people"], strict=True)),
            "accuracy": decoder.accuracy_,
            "covariates": pipeline.combined,
            "adjusted": pipeline.adjusted,
            "scaling": decoder.reference,
        },
    }


def _judge_slices(
    decoder: FDNNDecoder, judgement: Judgement, as_read: np.ndarray, reported: int
) -> pd.DataFrame:
    """Return a row for each slice of the page, with its own model's probability and accuracy."""
    space, scores = decoder.pipeline_.space, decoder.pipeline_.steps["slices"]
    scores = scores.log_likelihoods(judgement.images)
    accuracies, rows = (decoder.accuracy_ or {}).get("slices", {}), []
    for view in [View("slice")] if space.grid.is_flat else spaced_slices(space.grid, space.mask):
        missing = np.isnan(view.cut(as_read)[view.cut(space.mask)]).mean()
        is_judged = view.name in scores and not judgement.flags[0] and missing <= _MOST_MISSING
        probability = softmax(scores[view.name][0])[reported] if is_judged else np.nan
        rows.append(
            {"view": view.name, "position_mm": view.position, "probability": probability}
            | {name: accuracies.get(view.name, {}).get(name, np.nan) for name in _ACCURACY}
            | {"missing": missing}
        )
    return pd.DataFrame(rows)

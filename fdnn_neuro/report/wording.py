"""Put estimates, views and preprocessing into words."""

from collections.abc import Mapping
from math import floor, isfinite, log10, nan
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..plotting.style import with_minus
from ..registration.warp import N_COSINES

_CLASSIFIERS = {
    "FunctionalQDA": "functional quadratic discriminant analysis (Delaigle and Hall 2013)",
    "FunctionalBayes": "a functional Bayes classifier (Dai, Müller and Yao 2017)",
    "CentroidClassifier": "a functional centroid classifier (Delaigle and Hall 2012)",
    "DiagonalLDA": "diagonal linear discriminant analysis",
    "DissimilarityClassifier": "a dissimilarity classifier",
    "FDNNClassifier": "an FDNN",
    "SVC": "a support vector machine",
    "LinearSVC": "a linear support vector machine",
    "RandomForestClassifier": "a random forest",
    "LogisticRegression": "logistic regression",
}


def estimate(row: Mapping[str, Any], metric: str) -> str:
    """Return a metric with its interval, as in "0.85 (0.77–0.90)"."""
    if pd.isna(row.get(metric)):
        return "–"
    value, low, high = (row[metric + end] for end in ("", "_low", "_high"))
    return with_minus(f"{value:.2f} ({low:.2f}{' to ' if low < 0 else '–'}{high:.2f})")


def gain(row: Mapping[str, Any], column: str = "difference") -> str:
    """Return a paired difference with its interval, as in "+0.01 (−0.03 to +0.05)"."""
    if pd.isna(row.get(column + "_low")):
        return "–"
    middle, low, high = (round(row[column + end], 2) + 0.0 for end in ("", "_low", "_high"))
    return with_minus(f"{middle:+.2f} ({low:+.2f} to {high:+.2f})")


def percent(share: float) -> str:
    """Return a share with enough digits to tell it from none and from all, as in "0.4%"."""
    decimals = max(1, 1 - floor(log10(100 * min(share, 1 - share) or 1)))
    return np.format_float_positional(100 * share, decimals, trim="-") + "%"


def chance(probability: float) -> str:
    """Return a probability without claiming more certainty than a hundred people can give."""
    if pd.isna(probability):
        return "–"
    is_extreme = not 0.01 <= probability <= 0.99
    return (
        ("under 0.01", "over 0.99")[int(probability > 0.5)] if is_extreme else f"{probability:.2f}"
    )


def model_caveats(accuracy: Mapping[str, Any]) -> list[str]:
    """Return what must be read with a saved model's accuracy."""
    sentences = list(filter(None, [_uncorrected(accuracy)]))
    if not (confounders := accuracy.get("confounders")):
        return sentences
    sentences.append(f"The training classes differed in {join(confounders)}.")
    if accuracy["is_confounded"]:
        sentences.append(
            "That alone told them apart, so the model may not have learned the disease."
        )
    if not pd.isna(accuracy["within_accuracy"]):
        within = estimate(accuracy, "within_accuracy")
        sentences.append(f"Among scans that were alike in that, it reached {within}.")
    return sentences


def adjustment(settings: Mapping[str, Any]) -> str:
    """Say what the images were adjusted for, and for which scans that could not be done."""
    if not settings["adjust"]:
        return ""
    return (
        f"The images were adjusted for {join(settings['adjust'])}. {_uncorrected(settings)}".strip()
    )


def _uncorrected(record: Mapping[str, Any]) -> str:
    if not (share := record.get("uncorrected_share")):
        return ""
    return (
        f"The site was not corrected in {max(share, 0.01):.0%} of the tested scans, since it had "
        "under three training people."
    )


def describe_classifier(code: str) -> str:
    """Return an added classifier, given as Python code, in words that suit a paper."""
    kind, _, settings = code.removesuffix(")").partition("(")
    words = _CLASSIFIERS.get(kind, f"the scikit-learn classifier {kind}")
    return words + f" ({settings.replace('=', ' = ').replace(chr(39), '')})" * bool(settings)


def join(names: list[str]) -> str:
    """Return names as in "age, sex and site"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def main_view(scores: pd.DataFrame) -> str | None:
    """Return the view that was fixed in advance, never the one that happened to score best."""
    views, solids = scores["view"].unique(), scores["view"][scores["position_mm"].isna()].unique()
    if "volume" in solids:
        return "volume"
    return solids[0] if len(solids) else views[0] if len(views) == 1 else None


def describe_view(name: str, position: float = nan) -> str:
    """Return a view's name for use in a sentence; a slice is named by where it really lies."""
    if isfinite(position):
        name = f"{name[0]}={round(position, 2):g}"
    if name in ("volume", "slice"):
        return "the whole volume" if name == "volume" else "the 2D image"
    return with_minus(f"the {'slab' if ':' in name else 'slice'} {name.replace('=', ' = ')} mm")


def unit(settings: dict[str, Any]) -> str:
    """Return what the maps' values mean."""
    names = {"none": "Mean image value", "global": "Relative to the mean in the mask"}
    return names.get(settings["reference"], "SUVR")


def preprocessing(settings: dict[str, Any]) -> str:
    """Describe the grid, the mask and the intensity scale."""
    shape = "×".join(str(length) for length in settings["shape"] if length > 1)
    if affine := settings["affine"]:
        sizes = [f"{affine[i][i]:g}" for i in range(3) if settings["shape"][i] > 1]
        grid, length = f"a {shape} grid of {'×'.join(sizes)} mm voxels", "mm"
    else:
        grid, length = f"{shape} pixels", "pixel"
    mask, reference, fwhm = settings["mask"], settings["reference"], settings["smoothing_fwhm"]
    masks = {"mni": "masked with nilearn's MNI152 brain mask", "all": "left unmasked"}
    regions = {
        "global": "the mask" if mask != "all" else "the image",
        "pons": "the pons",
        "cerebellum": "the cerebellum",
    }
    steps = [f"{'sampled on' if settings['registered'] else 'brought to'} {grid}"]
    rule = settings.get("equalising") or {"target": 0}
    if rule["target"] and rule["sharpest"] == rule["target"]:
        steps.append(
            f"each blurred to a common effective resolution ({rule['target']:g} mm FWHM, as read "
            "from the power spectra of the training scans)"
        )
    steps += [f"smoothed with a Gaussian of {fwhm:g} {length} FWHM"] * bool(fwhm)
    masking = masks.get(mask, f"masked with {Path(mask).name}")
    scaling = f"Each was divided by its own mean in {regions.get(reference, Path(reference).name)}"
    if reference == "none":
        scaling = "Intensity was not rescaled"
    return f"{_registration(settings)}Scans were {', '.join(steps)} and {masking}. {scaling}."


def _registration(settings: dict[str, Any]) -> str:
    """Describe what was done to frames, and how scans reached MNI space if we took them there."""
    text = ""
    if settings["realigned"]:
        text = "The frames of dynamic scans were rigidly realigned and averaged by duration. "
    elif settings["average_frames"]:
        text = "The frames of any dynamic scans were averaged. "
    if not settings["registered"]:
        return text
    template = (
        f"the template {Path(settings['template']).name}"
        if settings["template"]
        else "a mix of the ICBM152 2009 tissue maps, with tissue levels estimated for that scan"
    )
    return (
        f"{text}Each scan was registered to MNI space on its own, without an MRI or its label, by "
        f"fitting it to {template}. The fit was a 12-parameter affine map and a smooth warp of "
        f"{'×'.join(map(str, N_COSINES))} cosines for each direction (after Ashburner and Friston "
        "1999), with smooth regional changes in uptake left out of it. Every fit passed an "
        "automatic test, and the original voxels were interpolated once, trilinearly. "
    )

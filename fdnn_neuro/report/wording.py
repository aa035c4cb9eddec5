"""Say in words what a study found, and how."""

from collections.abc import Mapping
from math import isfinite, nan
from pathlib import Path
from typing import Any

import pandas as pd

from ..cohort.people import are_unnamed
from ..imaging.quality import ALIKE_FLAG
from ..plotting.style import with_minus
from ..registration.warp import N_COSINES


def estimate(row: Mapping[str, Any], metric: str) -> str:
    """Return a metric with its interval, as in "0.85 (0.77–0.90)"."""
    if pd.isna(row[metric]):
        return "–"
    return f"{row[metric]:.2f} ({row[metric + '_low']:.2f}–{row[metric + '_high']:.2f})"


def gain(row: Mapping[str, Any]) -> str:
    """Return a paired difference with its interval, as in "+0.01 (−0.03 to +0.05)"."""
    middle, low, high = (round(row["difference" + end], 2) + 0.0 for end in ("", "_low", "_high"))
    return with_minus(f"{middle:+.2f} ({low:+.2f} to {high:+.2f})")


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


def headline(study: Mapping[str, Any]) -> list[str]:
    """Return a study's result in a sentence, then what must be read with it."""
    scores, settings = study["scores"], study["run"]["settings"]
    by_model = {model: own.set_index("view") for model, own in scores.groupby("model")}
    accuracy = {model: own["balanced_accuracy"] for model, own in by_model.items()}
    negative, positive = settings["classes"]
    task = (
        f"{'In synthetic scans of' if study['run']['synthetic'] else 'In'} "
        f"{study['predictions']['subject'].nunique()} people, FDNN told {positive} from {negative} "
    )
    if view := main_view(scores):
        main = by_model["fdnn"].loc[view]
        place = describe_view(view, main["position_mm"])
        test = "" if pd.isna(main["p_value"]) else f"; permutation p = {main['p_value']:.2g}"
        sentences = [
            f"{task}on {place} with a cross-validated balanced accuracy of "
            f"{main['balanced_accuracy']:.2f} (95% interval {main['balanced_accuracy_low']:.2f}–"
            f"{main['balanced_accuracy_high']:.2f}{test}), against {accuracy['linear'][view]:.2f} "
            "for a tuned linear model."
        ]
        if main["balanced_accuracy_low"] <= 0.5 or main["p_value"] > 0.05:
            sentences.append("That does not rule out chance, which is 0.50.")
    else:
        own, other = accuracy["fdnn"], accuracy["linear"]
        sentences = [
            f"{task}on {len(own)} slices with cross-validated balanced accuracies of "
            f"{own.min():.2f} to {own.max():.2f}, against {other.min():.2f} to {other.max():.2f} "
            "for a tuned linear model."
        ]
    sentences += _doubts_about_people(study["check"]["scans"])
    if mixtures := settings.get("scan_selection", {}).get("mixtures"):
        sentences.append(f"The cohort mixes {join(mixtures)}, which a model could learn.")
    if "covariates" in accuracy:
        alone = accuracy["covariates"].iloc[0]
        sentences.append(f"{join(settings['covariates']).capitalize()} alone reached {alone:.2f}.")
    if len(study["best_slice"]):
        best = study["best_slice"].iloc[0]
        place = describe_view(
            best["most_picked"], by_model["fdnn"]["position_mm"][best["most_picked"]]
        ).removeprefix("the slice ")
        sentences.append(
            f"The best slice, picked anew within each training set, reached "
            f"{estimate(best, 'balanced_accuracy')}; {place} was picked most often."
        )
    return sentences


def _doubts_about_people(scans: pd.DataFrame) -> list[str]:
    if n_alike := scans["flags"].str.contains(ALIKE_FLAG).sum():
        cause = f"{n_alike} scans look like another subject's"
    elif are_unnamed(scans["subject"]).any():
        cause = "The table has no subject column, so each scan counted as a person"
    else:
        return []
    return [f"{cause}; if anyone is counted twice, the accuracy is too high."]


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
    regions = {"global": "the mask" if mask != "all" else "the image", "pons": "the pons"}
    steps = [f"{'sampled on' if settings['registered'] else 'brought to'} {grid}"]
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

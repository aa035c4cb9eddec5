"""Say in words what a study found, and how."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..plotting.style import with_minus


def estimate(row: pd.Series, metric: str) -> str:
    """Return a metric with its interval, as in "0.85 (0.77–0.90)"."""
    return f"{row[metric]:.2f} ({row[metric + '_low']:.2f}–{row[metric + '_high']:.2f})"


def describe_view(name: str) -> str:
    """Return a view's name for use in a sentence."""
    if name in ("volume", "slice"):
        return "the whole volume" if name == "volume" else "the 2D image"
    return with_minus(f"the {'slab' if ':' in name else 'slice'} {name.replace('=', ' = ')} mm")


def unit(settings: dict[str, Any]) -> str:
    """Return what the maps' values mean."""
    names = {"none": "Mean image value", "global": "Relative to the mean in the mask"}
    return names.get(settings["reference"], "SUVR")


def headline(scores: pd.DataFrame, predictions: pd.DataFrame, run: dict[str, Any]) -> list[str]:
    """Return the result in a sentence, then what must be read with it.

    The sentence is about a view fixed in advance, never the one that happened to score best.
    """
    fdnn, linear = (scores[scores["model"] == m].set_index("view") for m in ("fdnn", "linear"))
    slices = fdnn[fdnn["position_mm"].notna()]
    solids = [name for name in fdnn.index if name not in slices.index]
    negative, positive = run["settings"]["classes"]
    task = (
        f"{'In synthetic scans of' if run['synthetic'] else 'In'} "
        f"{predictions['subject'].nunique()} people, FDNN told {positive} from {negative} "
    )
    if solids or len(slices) == 1:
        view = "volume" if "volume" in solids else [*solids, *slices.index][0]
        main = fdnn.loc[view]
        sentences = [
            f"{task}on {describe_view(view)} with a cross-validated balanced accuracy of "
            f"{main['balanced_accuracy']:.2f} (95% interval {main['balanced_accuracy_low']:.2f}–"
            f"{main['balanced_accuracy_high']:.2f}"
            + ("" if pd.isna(main["p_value"]) else f"; permutation p = {main['p_value']:.2g}")
            + f"), against {linear.loc[view, 'balanced_accuracy']:.2f} for a tuned linear model."
        ]
        if main["balanced_accuracy_low"] <= 0.5:
            sentences.append("That interval does not rule out chance, which is 0.50.")
    else:
        own, other = slices["balanced_accuracy"], linear["balanced_accuracy"]
        sentences = [
            f"{task}on {len(slices)} slices with cross-validated balanced accuracies of "
            f"{own.min():.2f} to {own.max():.2f}, against {other.min():.2f} to {other.max():.2f} "
            "for a tuned linear model."
        ]
    if len(slices) > 1:
        best = slices["balanced_accuracy"].idxmax()
        place = describe_view(best).removeprefix("the slice ")
        sentences.append(
            f"The best of {len(slices)} slices was {place}, "
            f"at {slices.loc[best, 'balanced_accuracy']:.2f}; that figure is optimistic, because "
            "the slice was picked after seeing it."
        )
    return sentences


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
    steps = ["averaged over their frames"] * settings["average_frames"] + [f"brought to {grid}"]
    steps += [f"smoothed with a Gaussian of {fwhm:g} {length} FWHM"] * bool(fwhm)
    masking = masks.get(mask, f"masked with {Path(mask).name}")
    scaling = f"Each was divided by its own mean in {regions.get(reference, Path(reference).name)}"
    if reference == "none":
        scaling = "Intensity was not rescaled"
    return f"Scans were {', '.join(steps)} and {masking}. {scaling}."

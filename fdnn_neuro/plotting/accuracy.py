"""Figures of cross-validated accuracy."""

from collections.abc import Mapping, Sequence
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from .brains import edges, is_synthetic, unpack
from .style import GREY, MODEL_COLOURS, MODEL_NAMES, margins, prepare, styled, with_minus


def slices_along(scores: pd.DataFrame, axis: str) -> pd.DataFrame:
    """Return the scores of single slices along "x", "y" or "z", in order of position."""
    is_slice = scores["view"].str.startswith(f"{axis}=") & scores["position_mm"].notna()
    return scores[is_slice].sort_values("position_mm", kind="stable")


@styled
def plot_slice_profile(
    scores: pd.DataFrame,
    maps: Mapping[str, nib.Nifti1Image],
    axis: str = "z",
    *,
    figure: Figure | None = None,
) -> Figure:
    """Draw balanced accuracy against slice position, beside an outline of the brain.

    Parameters
    ----------
    scores : DataFrame
        ``Study.scores``.
    maps : dict of images
        ``Study.maps``. A phantom's planted deficit is drawn on the outline.
    axis : {"z", "y", "x"}, default="z"
        The axis along which the slices lie.
    figure : Figure, optional
        Where to draw.

    Returns
    -------
    Figure
    """
    slices = slices_along(scores, axis)
    if slices.empty:
        raise ValueError(f"The study has no single slices along {axis!r}.")
    figure = prepare(figure, 10, 4.4, synthetic=is_synthetic(maps["mask"]))
    spacing = margins(figure, 0.65, 0.2, 0.55, 0.35) | {"wspace": 0.05}
    outline, profile = figure.subplots(1, 2, sharey=True, gridspec_kw=spacing)
    _draw_outline(outline, maps, "xyz".index(axis))
    # Make the outline's panel as wide as true proportions need, within reason.
    share = np.clip(3.5 / outline.get_data_ratio() / 8.9, 0.2, 0.6)
    outline.get_gridspec().set_width_ratios([share, 1 - share])
    figure.subplots_adjust()

    for model, own in slices.groupby("model", sort=False):
        colour, positions = MODEL_COLOURS[model], own["position_mm"]
        profile.plot(own["balanced_accuracy"], positions, ".-", c=colour, label=MODEL_NAMES[model])
        if model == "fdnn":
            ends = own["balanced_accuracy_low"], own["balanced_accuracy_high"]
            label = "FDNN, 95% interval"
            profile.fill_betweenx(positions, *ends, color=colour, alpha=0.15, lw=0, label=label)
    volume = scores.loc[(scores["view"] == "volume") & (scores["model"] == "fdnn")]
    for value in volume["balanced_accuracy"]:
        profile.axvline(value, c=MODEL_COLOURS["fdnn"], ls="--", lw=1, label="FDNN, whole volume")
    profile.axvline(0.5, c=GREY, ls=":", lw=1, label="Chance")
    lowest = min(0.4, slices["balanced_accuracy_low"].min() - 0.02)
    profile.set(xlabel="Balanced accuracy", xlim=(lowest, 1.005))
    profile.grid(axis="y", color="#e5e7eb")
    figure.legend(loc="upper center", ncols=6, borderaxespad=0.2)
    return figure


@styled
def plot_error_boxes(
    predictions: pd.DataFrame,
    views: Sequence[str] | None = None,
    *,
    synthetic: bool = False,
    figure: Figure | None = None,
) -> Figure:
    """Draw the misclassification rate of each split, as in the paper's Figure 3.

    Splits share people, so a box shows spread and is no confidence interval.

    Parameters
    ----------
    predictions : DataFrame
        ``Study.predictions``.
    views : list of str, optional
        The views to show; by default all.
    synthetic : bool, default=False
        Stamp the figure as a result on a phantom.
    figure : Figure, optional
        Where to draw.

    Returns
    -------
    Figure
    """
    names = list(predictions["view"].unique() if views is None else views)
    shown = _of_views(predictions, names)
    wrong = shown.assign(wrong=shown["label"] != shown["predicted"])
    by_person = wrong.groupby(["model", "view", "split", "subject"])["wrong"].mean()
    errors = by_person.groupby(["model", "view", "split"]).mean()
    figure = prepare(figure, max(4.5, min(10, 2 + len(names))), 3.5, synthetic=synthetic)
    is_crowded = len(names) > 12
    axes = figure.subplots(gridspec_kw=margins(figure, 0.65, 0.2, 0.8 if is_crowded else 0.5, 0.35))
    models = shown["model"].unique()
    for offset, model in enumerate(models):
        colour = MODEL_COLOURS[model]
        axes.boxplot(
            [errors[model, name] for name in names],
            positions=np.arange(len(names)) + 0.7 * ((offset + 0.5) / len(models) - 0.5),
            widths=0.56 / len(models),
            patch_artist=True,
            boxprops={"facecolor": (colour, 0.35), "edgecolor": colour},
            medianprops={"color": "black"},
            whiskerprops={"color": colour},
            capprops={"color": colour},
            flierprops={"markersize": 3, "markeredgecolor": colour},
            label=MODEL_NAMES[model],
        )
    axes.set_xticks(range(len(names)), [with_minus(n) for n in names], rotation=90 * is_crowded)
    axes.set(ylabel="Misclassification rate", ylim=(-0.01, None))
    figure.legend(
        axes.patches[:: len(names)], [MODEL_NAMES[m] for m in models], loc="upper center", ncols=4
    )
    return figure


@styled
def plot_roc(
    predictions: pd.DataFrame,
    classes: Sequence[Any],
    view: str,
    *,
    synthetic: bool = False,
    figure: Figure | None = None,
) -> Figure:
    """Draw one view's ROC curves from its held-out decisions, each person counting once.

    Parameters
    ----------
    predictions : DataFrame
        ``Study.predictions``.
    classes : sequence
        ``Study.classes``.
    view : str
        A view of the study.
    synthetic : bool, default=False
        Stamp the figure as a result on a phantom.
    figure : Figure, optional
        Where to draw.

    Returns
    -------
    Figure
    """
    shown = _of_views(predictions, [view])
    figure = prepare(figure, 3.1, 3.25, synthetic=synthetic)
    axes = figure.subplots(gridspec_kw=margins(figure, 0.6, 0.1, 0.62, 0.23))
    for model, own in shown.groupby("model", sort=False):
        weights = 1 / own.groupby("subject")["subject"].transform("size")
        curve = roc_curve(own["label"] == classes[1], own["decision"], sample_weight=weights)
        axes.plot(*curve[:2], c=MODEL_COLOURS[model], label=MODEL_NAMES[model], clip_on=False)
    axes.plot([0, 1], [0, 1], c=GREY, ls=":", lw=1)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    axes.legend(loc="lower right")
    return figure


def _of_views(predictions: pd.DataFrame, views: Sequence[str]) -> pd.DataFrame:
    shown = predictions[predictions["view"].isin(views)]
    if unknown := set(views) - set(shown["view"]):
        raise ValueError(f"The study has no view {min(unknown)!r}.")
    return shown


def _draw_outline(axes: Axes, maps: Mapping[str, nib.Nifti1Image], up: int) -> None:
    """Draw the brain from the side (from above, for slices along x), with axis ``up`` upright."""
    _, grid = unpack(maps["mask"])
    through = 2 if up == 0 else 0
    across = 3 - up - through
    mean = np.nan_to_num(unpack(maps["mean_negative"])[0] + unpack(maps["mean_positive"])[0])
    extent = (*edges(grid, across), *edges(grid, up))
    middle = np.abs(grid.positions(through) - 6).argmin()  # beside the fissure, not in it
    axes.imshow(
        mean.transpose(through, up, across)[middle],
        "Greys",
        origin="lower",
        extent=extent,
        alpha=0.45,
        aspect="auto",
    )

    def draw_shadow(volume: np.ndarray, colour: str) -> None:
        shadow = volume.transpose(through, up, across).any(axis=0)
        if shadow.any() and not shadow.all():
            axes.contour(
                shadow, [0.5], colors=colour, linewidths=1.2, origin="lower", extent=extent
            )

    draw_shadow(mean != 0, GREY)
    if (
        "planted_deficit" in maps
        and (planted := np.nan_to_num(unpack(maps["planted_deficit"])[0])).any()
    ):
        draw_shadow(planted > planted.max() / 2, "#009E73")
        axes.plot([], [], c="#009E73", lw=1.2, label="Planted deficit (half of its peak)")
    directions = ("left to right", "posterior to anterior", "inferior to superior")
    axes.set_xlabel(f"{'xyz'[across]} (mm), {directions[across]}")
    axes.set_ylabel(f"{'xyz'[up]} (mm), {directions[up]}")

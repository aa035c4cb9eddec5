"""Accuracy against slice position, beside an outline of the brain."""

from collections.abc import Mapping

import nibabel as nib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .slices import edges, is_synthetic, read_map
from .style import (
    FDNN_COLOUR,
    GREY,
    Canvas,
    margins,
    model_colours,
    model_name,
    prepare,
    styled,
    whole,
)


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
    figure: Canvas | None = None,
    axes: Axes | None = None,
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
    figure : Figure or SubFigure, optional
    axes : Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from fdnn_neuro import run_study
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(5, 5, voxel_size=12)
    >>> study = run_study(cohort, "z=*", cv=2, n_permutations=0, progress=False)
    >>> figure = plot_slice_profile(study.scores, study.maps)
    """
    slices = slices_along(scores, axis)
    if slices.empty:
        raise ValueError(f"The study has no single slices along {axis!r}.")
    figure = prepare(figure, axes, 10, 3.8, synthetic=is_synthetic(maps["mask"]))
    spacing = margins(figure, 0.65, 0.2, 0.55, 0.55) | {"wspace": 0.05}
    outline, profile = figure.subplots(1, 2, sharey=True, gridspec_kw=spacing)
    _draw_outline(outline, maps, "xyz".index(axis))
    # Make the outline's panel as wide as true proportions need, within reason.
    share = np.clip(2.7 / outline.get_data_ratio() / 8.9, 0.2, 0.6)
    outline.get_gridspec().set_width_ratios([share, 1 - share])
    figure.subplots_adjust()

    for model, colour in model_colours(slices["model"]).items():
        own = slices[slices["model"] == model]
        positions = own["position_mm"]
        style = "-." if model in ("covariates", "acquisition", "meta_roi") else ".-"
        profile.plot(own["balanced_accuracy"], positions, style, c=colour, label=model_name(model))
        if model == "fdnn":
            ends = own["balanced_accuracy_low"], own["balanced_accuracy_high"]
            label = "FDNN, 95% interval"
            profile.fill_betweenx(positions, *ends, color=colour, alpha=0.15, lw=0, label=label)
    volume = scores.loc[(scores["view"] == "volume") & (scores["model"] == "fdnn")]
    for value in volume["balanced_accuracy"]:
        profile.axvline(value, c=FDNN_COLOUR, ls="--", lw=1, label="FDNN, whole volume")
    chance = 1 / (sum(name.startswith("mean_class") for name in maps) or 2)
    profile.axvline(chance, c=GREY, ls=":", lw=1, label="Chance")
    lowest = min(chance - 0.1, slices["balanced_accuracy_low"].min() - 0.02)
    profile.set(xlabel="Balanced accuracy", xlim=(lowest, 1.005))
    profile.grid(axis="y", color="#e5e7eb")
    figure.legend(
        loc="upper center",
        ncols=5 if len(model_colours(slices["model"])) < 6 else 7,
        columnspacing=1,
        borderaxespad=0.2,
    )
    return whole(figure)


def _draw_outline(axes: Axes, maps: Mapping[str, nib.Nifti1Image], up: int) -> None:
    """Draw the brain from the side (from above, for slices along x), with axis ``up`` upright."""
    _, grid = read_map(maps["mask"])
    through = 2 if up == 0 else 0
    across = 3 - up - through
    mean = np.nan_to_num(read_map(maps["mean_negative"])[0] + read_map(maps["mean_positive"])[0])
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
        and (planted := np.nan_to_num(read_map(maps["planted_deficit"])[0])).any()
    ):
        draw_shadow(planted > planted.max() / 2, "#009E73")
        axes.plot([], [], c="#009E73", lw=1.2, label="Planted deficit (half of its peak)")
    directions = ("left to right", "posterior to anterior", "inferior to superior")
    axes.set_xlabel(f"{'xyz'[across]} (mm), {directions[across]}")
    axes.set_ylabel(f"{'xyz'[up]} (mm), {directions[up]}")

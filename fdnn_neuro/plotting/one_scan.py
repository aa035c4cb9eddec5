"""Figures of one scan's decision."""

from collections.abc import Mapping, Sequence
from typing import Any

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit

from ..imaging.resampling import smooth
from .slices import (
    Layer,
    cuts_through_peak,
    draw_layers,
    is_synthetic,
    limits,
    read_map,
    signed_layer,
)
from .style import GREY, Canvas, prepare_panel, styled, whole, wrap

_ATTRIBUTION_FWHM = 6
# The two ends of the colour map in which attributions are drawn.
_CLASS_COLOURS = ("#2166ac", "#b2182b")


@styled
def plot_standing(
    log_odds: float,
    quantiles: np.ndarray,
    classes: Sequence[Any],
    *,
    synthetic: bool = False,
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw a scan's place among the training groups.

    Parameters
    ----------
    log_odds : float
        The scan's log odds of ``classes[1]``, under equal priors.
    quantiles : ndarray of shape (2, 5)
        The 5th, 25th, 50th, 75th and 95th percentiles of each class's held-out log odds.
    classes : sequence
        The two labels.
    synthetic : bool, default=False
        Stamp the figure as a result on a phantom.
    figure : Figure or SubFigure, optional
    axes : Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> quantiles = np.array([[-4, -3, -2, -1, 0.5], [-0.5, 1, 2, 3, 4]])
    >>> figure = plot_standing(1.2, quantiles, ("EMCI", "AD"))
    """
    axes = prepare_panel(figure, axes, (8, 2), (1.1, 0.3, 0.6, 0.3), synthetic=synthetic)
    for row, (own, colour) in enumerate(zip(expit(quantiles), _CLASS_COLOURS, strict=True)):
        axes.hlines(row, own[0], own[4], colour, lw=1.5)
        axes.hlines(row, own[1], own[3], colour, lw=14, alpha=0.45)
        axes.plot(own[2], row, "|", c=colour, ms=14, mew=2)
    axes.axvline(expit(log_odds), c="black", lw=2)
    axes.text(expit(log_odds), 1.65, "This scan", ha="center", va="bottom", weight="bold")
    axes.set_yticks([0, 1], [wrap(name, 14) for name in classes])
    axes.set(xlim=(-0.01, 1.01), ylim=(-0.6, 1.6))
    axes.set_xlabel(f"Probability of {classes[1]} against {classes[0]}, under equal priors")
    return whole(axes)


@styled
def plot_slice_evidence(
    attribution: nib.Nifti1Image,
    classes: Sequence[Any],
    *,
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw how much each axial slice adds to a scan's log odds.

    Parameters
    ----------
    attribution : image
        ``FDNNDecoder.explain(img)["attribution"]``.
    classes : sequence
        The two labels; positive values favour the second.
    figure : Figure or SubFigure, optional
    axes : Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from fdnn_neuro import FDNNDecoder
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(5, 5, voxel_size=12)
    >>> maps = FDNNDecoder().fit(cohort).explain(cohort.imgs[0])
    >>> figure = plot_slice_evidence(maps["attribution"], cohort.classes)
    """
    values, grid = read_map(attribution)
    totals = values.sum(axis=(0, 1))
    axes = prepare_panel(
        figure, axes, (3.4, 5), (0.7, 0.2, 0.8, 0.15), synthetic=is_synthetic(attribution)
    )
    colours = np.take(_CLASS_COLOURS, totals > 0)
    axes.barh(grid.positions(2), totals, 0.85 * grid.spacing[2], color=colours)
    axes.axvline(0, c=GREY, lw=0.8)
    reach = 1.1 * np.abs(totals).max() or 1
    axes.set(xlim=(-reach, reach), ylabel="z (mm), inferior to superior")
    axes.set_xlabel(f"Log odds from each slice\n{wrap(f'← {classes[0]}   |   {classes[1]} →', 40)}")
    return whole(axes)


@styled
def plot_attribution(
    maps: Mapping[str, nib.Nifti1Image],
    views: str | Sequence[str] | None = None,
    *,
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw one scan, how it differs from the training mean, and what drove its decision.

    The last two are smoothed by 6 mm, or pixels, for display.

    Parameters
    ----------
    maps : dict of images
        From ``FDNNDecoder.explain``.
    views : str or list of str, optional
        Single slices. By default those through the strongest evidence.
    figure : Figure or SubFigure, optional
    axes : Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from fdnn_neuro import FDNNDecoder
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(5, 5, voxel_size=12)
    >>> maps = FDNNDecoder().fit(cohort).explain(cohort.imgs[0])
    >>> figure = plot_attribution(maps)
    """
    (mask, grid), (scan, _), (mean, _) = (read_map(maps[name]) for name in ("mask", "scan", "mean"))
    shares = 1000 * read_map(maps["attribution"])[0]
    change, evidence = (
        smooth(np.where(mask, values, np.nan), _ATTRIBUTION_FWHM, grid.spacing)
        for values in (scan - mean, shares)
    )
    layers = [
        Layer("This scan", scan, "Intensity", "cividis", limits(scan[mask > 0])),
        signed_layer("Less the mean", change, "Difference")._replace(colours="PuOr_r"),
        signed_layer("Evidence", evidence, "Log odds / 1,000 voxels"),
    ]
    # A voxel at the mask's edge has few neighbours to average, and would win by its noise.
    nearby = smooth(np.where(mask, shares, 0), 2 * _ATTRIBUTION_FWHM, grid.spacing)
    views = views or cuts_through_peak(nearby, mask > 0, grid)
    return draw_layers(layers, maps["mask"], views, figure, axes)

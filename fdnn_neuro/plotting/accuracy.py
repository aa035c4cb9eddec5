"""Figures of held-out predictions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from ..cohort.people import person_weights
from .style import (
    FDNN_COLOUR,
    GREY,
    margins,
    model_colours,
    model_name,
    prepare,
    styled,
    with_minus,
)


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
    figure = prepare(figure, max(6, min(10, 2 + len(names))), 3.5, synthetic=synthetic)
    is_crowded = len(names) > 12
    axes = figure.subplots(gridspec_kw=margins(figure, 0.65, 0.2, 0.8 if is_crowded else 0.5, 0.5))
    models = model_colours(shown["model"].unique())
    for offset, (model, colour) in enumerate(models.items()):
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
            label=model_name(model),
        )
    axes.set_xticks(range(len(names)), [with_minus(n) for n in names], rotation=90 * is_crowded)
    axes.set(ylabel="Misclassification rate", ylim=(-0.01, None))
    figure.legend(
        axes.patches[:: len(names)], [model_name(m) for m in models], loc="upper center", ncols=4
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
    _check_classes(shown, classes)
    figure = prepare(figure, 2.7, 2.83, synthetic=synthetic)
    axes = figure.subplots(gridspec_kw=margins(figure, 0.6, 0.1, 0.62, 0.23))
    for model, colour in model_colours(shown["model"].unique()).items():
        own = shown[shown["model"] == model]
        curve = roc_curve(
            own["label"] == classes[1],
            own["decision"],
            sample_weight=person_weights(own["subject"]),
        )
        axes.plot(*curve[:2], c=colour, label=model_name(model), clip_on=False)
    axes.plot([0, 1], [0, 1], c=GREY, ls=":", lw=1)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    axes.legend(loc="lower right", fontsize=8, handlelength=1, borderaxespad=0)
    return figure


@styled
def plot_calibration(
    predictions: pd.DataFrame,
    classes: Sequence[Any],
    view: str,
    *,
    synthetic: bool = False,
    figure: Figure | None = None,
) -> Figure:
    """Draw FDNN's held-out probabilities against how often they came true, in five bins.

    The classes are weighted equally, as the probabilities assume. A point's area shows its share.

    Parameters
    ----------
    predictions, classes, view, synthetic, figure
        As in :func:`plot_roc`.

    Returns
    -------
    Figure
    """
    shown = _of_views(predictions, [view]).query("model == 'fdnn'")
    _check_classes(shown, classes)
    weights = pd.Series(person_weights(shown["subject"]), shown.index)
    weights /= 2 * weights.groupby(shown["label"]).transform("sum")
    bins = (5 * shown["probability"]).clip(upper=4).astype(int)
    share, stated, found = (
        (weights * values).groupby(bins).sum()
        for values in (1, shown["probability"], shown["label"] == classes[1])
    )
    figure = prepare(figure, 2.7, 2.83, synthetic=synthetic)
    axes = figure.subplots(gridspec_kw=margins(figure, 0.6, 0.1, 0.62, 0.23))
    axes.plot(stated / share, found / share, c=FDNN_COLOUR, lw=1)
    axes.scatter(stated / share, found / share, 250 * share, FDNN_COLOUR, clip_on=False)
    axes.plot([0, 1], [0, 1], c=GREY, ls=":", lw=1)
    axes.set(xlabel=f"Probability of {classes[1]}", ylabel=f"Share that was {classes[1]}")
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    return figure


def _of_views(predictions: pd.DataFrame, views: Sequence[str]) -> pd.DataFrame:
    shown = predictions[predictions["view"].isin(views)]
    if unknown := set(views) - set(shown["view"]):
        raise ValueError(f"The study has no view {min(unknown)!r}.")
    return shown


def _check_classes(predictions: pd.DataFrame, classes: Sequence[Any]) -> None:
    """Refuse classes in the wrong order, which would turn a curve upside down."""
    decided = predictions[predictions["decision"] != 0]  # a view without any voxels gives ties
    agrees = (decided["predicted"] == classes[1]) == (decided["decision"] > 0)
    if agrees.mean() < 0.5 or not (predictions["label"] == classes[1]).any():
        raise ValueError(
            f"{classes[1]!r} is not the study's positive class. Give study.classes, in its order."
        )

"""Figures of held-out predictions."""

from collections.abc import Iterator, Sequence
from itertools import combinations, repeat
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from ..cohort.people import person_weights
from .style import (
    GREY,
    Canvas,
    class_colours,
    model_colours,
    model_name,
    n_lines,
    prepare_panel,
    styled,
    whole,
    with_minus,
    wrap,
)


@styled
def plot_error_boxes(
    predictions: pd.DataFrame,
    views: Sequence[str] | None = None,
    *,
    synthetic: bool = False,
    figure: Canvas | None = None,
    axes: Axes | None = None,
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
    >>> study = run_study(cohort, "volume", cv=2, n_permutations=0, progress=False)
    >>> figure = plot_error_boxes(study.predictions, ["volume"], synthetic=True)
    """
    names = list(predictions["view"].unique() if views is None else views)
    shown = _of_views(predictions, names)
    wrong = shown.assign(wrong=shown["label"] != shown["predicted"])
    by_person = wrong.groupby(["model", "view", "split", "subject"])["wrong"].mean()
    errors = by_person.groupby(["model", "view", "split"]).mean()
    is_crowded = len(names) > 12
    axes = prepare_panel(
        figure,
        axes,
        (max(6, min(10, 2 + len(names))), 3.5),
        (0.65, 0.2, 0.8 if is_crowded else 0.5, 0.5),
        synthetic=synthetic,
    )
    everywhere = shown.groupby("model", sort=False)["view"].nunique() == len(names)
    models = model_colours(everywhere.index[everywhere])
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
    entries = axes.patches[:: len(names)], [model_name(model) for model in models]
    axes.legend(*entries, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4, borderaxespad=0)
    return whole(axes)


@styled
def plot_roc(
    predictions: pd.DataFrame,
    classes: Sequence[Any],
    view: str,
    *,
    synthetic: bool = False,
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw one view's ROC curves from its held-out decisions, each person counting once.

    With two classes there is a curve for each model, and with more, FDNN's for each pair.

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
    >>> study = run_study(cohort, "volume", cv=2, n_permutations=0, progress=False)
    >>> figure = plot_roc(study.predictions, study.classes, "volume", synthetic=True)
    """
    shown = _of_views(predictions, [view])
    _check_classes(shown, classes)
    axes = prepare_panel(figure, axes, (2.7, 2.83), (0.6, 0.1, 0.62, 0.23), synthetic=synthetic)
    for name, colour, *curve in roc_curves(shown, classes):
        axes.plot(*curve, c=colour, label=wrap(name, 24), clip_on=False)
    axes.plot([0, 1], [0, 1], c=GREY, ls=":", lw=1)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity", xlim=(0, 1), ylim=(0, 1))
    axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    axes.legend(loc="lower right", fontsize=8, handlelength=1, borderaxespad=0)
    return whole(axes)


@styled
def plot_calibration(
    predictions: pd.DataFrame,
    classes: Sequence[Any],
    view: str,
    *,
    priors: Sequence[float] | None = None,
    synthetic: bool = False,
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw FDNN's held-out probabilities against how often they came true, in five bins.

    The classes are weighted as the probabilities assume. A point's area shows its share. With more
    than two classes, each has a curve.

    Parameters
    ----------
    predictions, classes, view, synthetic, figure, axes
        As in :func:`plot_roc`.
    priors : sequence, optional
        The share of each class that the probabilities assume; by default equal.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from fdnn_neuro import run_study
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(5, 5, voxel_size=12)
    >>> study = run_study(cohort, "volume", cv=2, n_permutations=0, progress=False)
    >>> figure = plot_calibration(study.predictions, study.classes, "volume", synthetic=True)
    """
    shown = _of_views(predictions, [view]).query("model == 'fdnn'")
    _check_classes(shown, classes)
    weights = pd.Series(person_weights(shown["subject"]), shown.index)
    weights /= weights.groupby(shown["label"]).transform("sum")
    weights *= shown["label"].map(
        dict(zip(classes, priors or repeat(1 / len(classes)), strict=False))
    )
    is_pair = len(classes) == 2
    more = 0.15 * is_pair * (n_lines([wrap(f"Share that was {classes[-1]}", 32)]) - 1)
    size, space = (2.7 + more, 2.83 + more), (0.6 + more, 0.1, 0.62 + more, 0.23)
    axes = prepare_panel(figure, axes, size, space, synthetic=synthetic)
    for name, colour in zip(classes[1:] if is_pair else classes, class_colours(), strict=False):
        probabilities = shown["probability" if is_pair else f"probability_{name}"]
        bins = (5 * probabilities).clip(upper=4).astype(int)
        share, stated, found = (
            (weights * values).groupby(bins).sum()
            for values in (1, probabilities, shown["label"] == name)
        )
        axes.plot(stated / share, found / share, c=colour, lw=1, label=wrap(name, 20))
        axes.scatter(stated / share, found / share, 250 * share, colour, clip_on=False)
    axes.plot([0, 1], [0, 1], c=GREY, ls=":", lw=1)
    what = classes[1] if is_pair else "the class"
    axes.set(xlabel=wrap(f"Probability of {what}", 32), ylabel=wrap(f"Share that was {what}", 32))
    if not is_pair:
        axes.legend(loc="upper left", fontsize=8, handlelength=1, borderaxespad=0)
    axes.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
    return whole(axes)


@styled
def plot_learning_curve(
    curve: pd.DataFrame,
    *,
    synthetic: bool = False,
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw the AUC against the number of training people, with FDNN's 95% interval.

    Parameters
    ----------
    curve : DataFrame
        ``Study.learning_curve``.
    synthetic, figure, axes
        As in :func:`plot_roc`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from fdnn_neuro import run_study
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(12, 12, voxel_size=12)
    >>> study = run_study(cohort, "z=30", cv=2, learning_curve=True, progress=False)
    >>> figure = plot_learning_curve(study.learning_curve, synthetic=True)
    """
    if curve.empty:
        raise ValueError("The study has no learning curve. Run it with learning_curve=True.")
    axes = prepare_panel(figure, axes, (4.5, 2.83), (0.6, 0.15, 0.62, 0.23), synthetic=synthetic)
    for model, colour in model_colours(curve["model"]).items():
        own = curve[curve["model"] == model]
        axes.plot(own["people"], own["auc"], ".-", c=colour, label=model_name(model))
        if model == "fdnn":
            axes.fill_between(
                own["people"], own["auc_low"], own["auc_high"], color=colour, alpha=0.15, lw=0
            )
    axes.set(xlabel="People in each training set", ylabel="AUC")
    axes.legend(loc="lower right", fontsize=8)
    return whole(axes)


def roc_curves(
    shown: pd.DataFrame, classes: Sequence[Any]
) -> Iterator[tuple[str, str, np.ndarray, np.ndarray]]:
    """Yield each curve of one view's predictions: its name, its colour, and its points' x and y."""
    for name, colour, rows, positive, decisions in _roc_rows(shown, classes):
        weights = person_weights(rows["subject"])
        x, y, _ = roc_curve(rows["label"] == positive, decisions, sample_weight=weights)
        yield name, colour, x, y


def _roc_rows(
    shown: pd.DataFrame, classes: Sequence[Any]
) -> Iterator[tuple[str, str, pd.DataFrame, Any, pd.Series]]:
    """Yield each curve's name, colour, rows, positive class and decisions."""
    if len(classes) == 2:
        for model, colour in model_colours(shown["model"].unique()).items():
            rows = shown[shown["model"] == model]
            yield model_name(model), colour, rows, classes[1], rows["decision"]
        return
    for pair, colour in zip(combinations(classes, 2), class_colours(), strict=False):
        rows = shown[(shown["model"] == "fdnn") & shown["label"].isin(pair)]
        against, towards = (np.log(rows[f"probability_{name}"].clip(1e-300)) for name in pair)
        yield f"{pair[1]} v {pair[0]}", colour, rows, pair[1], towards - against


def _of_views(predictions: pd.DataFrame, views: Sequence[str]) -> pd.DataFrame:
    shown = predictions[predictions["view"].isin(views) & predictions["predicted"].notna()]
    if unknown := set(views) - set(shown["view"]):
        raise ValueError(f"The study has no view {min(unknown)!r}.")
    return shown


def _check_classes(predictions: pd.DataFrame, classes: Sequence[Any]) -> None:
    """Refuse classes in the wrong order, which would turn a curve upside down."""
    decided = predictions[predictions["decision"] != 0]  # a view without any voxels gives ties
    agrees = (decided["predicted"] == classes[-1]) == (decided["decision"] > 0)
    if agrees.mean() < 0.5 or not (predictions["label"] == classes[-1]).any():
        raise ValueError(
            f"{classes[-1]!r} is not the study's positive class. Give study.classes, in its order."
        )

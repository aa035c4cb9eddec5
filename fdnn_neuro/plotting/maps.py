"""Figures of a study's maps. Colour limits come from whole maps, so slices can be compared."""

from collections.abc import Mapping, Sequence
from typing import Any

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .slices import (
    Layer,
    draw_layers,
    limits,
    read_map,
    signed_layer,
)
from .style import Canvas, styled


@styled
def plot_group_means(
    maps: Mapping[str, nib.Nifti1Image],
    classes: Sequence[Any],
    views: str | Sequence[str],
    *,
    pattern: str | None = None,
    unit: str = "Intensity",
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw each class's mean image and their difference, as in the paper's Figure 2.

    Parameters
    ----------
    maps : dict of images
        ``Study.maps``.
    classes : sequence
        ``Study.classes``. The difference is between the last and the first.
    views : str or list of str
        Single slices, such as "z=32"; or "slice" for 2D images.
    pattern : str, optional
        Also draw this pattern map, such as "volume" or "z_slices".
    unit : str, default="Intensity"
        Label of the colour bar.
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
    >>> figure = plot_group_means(study.maps, study.classes, "z=30")
    """
    return draw_layers(
        group_layers(maps, classes, pattern, unit), maps["mask"], views, figure, axes
    )


def group_layers(
    maps: Mapping[str, nib.Nifti1Image], classes: Sequence[Any], pattern: str | None, unit: str
) -> list[Layer]:
    """Return each class's mean, their difference, and any pattern, with their colours."""
    names = ["negative", "positive"] if len(classes) == 2 else _numbered(classes)
    means = [read_map(maps[f"mean_{name}"])[0] for name in names]
    span = limits(np.array(means)[:, read_map(maps["mask"])[0] > 0])
    layers = [Layer(str(n), m, unit, "cividis", span) for n, m in zip(classes, means, strict=True)]
    difference = read_map(maps["difference"])[0]
    layers.append(signed_layer(f"{classes[-1]} − {classes[0]}", difference, "Difference"))
    if pattern:
        layers.append(_pattern_layer(maps, pattern))
    return layers


@styled
def plot_pattern(
    maps: Mapping[str, nib.Nifti1Image],
    name: str,
    views: str | Sequence[str],
    *,
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw a view's pattern map, and its stability across splits.

    Parameters
    ----------
    maps : dict of images
        ``Study.maps``.
    name : str
        Which pattern, such as "volume" or "z_slices".
    views : str or list of str
        The slices on which to draw it.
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
    >>> figure = plot_pattern(study.maps, "volume", ["x=0", "z=30"])
    """
    stability = read_map(_of_kind(maps, "stability", name))[0]
    pattern = _pattern_layer(maps, name)
    is_analysed = pattern.values != 0  # the rest of the brain lies outside the view
    layers = [
        pattern._replace(values=np.where(is_analysed, pattern.values, np.nan)),
        Layer(
            "Stability",
            np.where(is_analysed, stability, np.nan),
            "Splits that agree",
            "viridis",
            (0.5, 1),
        ),
    ]
    return draw_layers(layers, maps["mask"], views, figure, axes)


@styled
def plot_difference(
    maps: Mapping[str, nib.Nifti1Image],
    views: str | Sequence[str],
    *,
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw t of the last class against the first, and where its corrected p is 0.05 or less.

    Parameters
    ----------
    maps, views, figure, axes
        As in :func:`plot_pattern`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from fdnn_neuro import run_study
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(5, 5, voxel_size=12)
    >>> study = run_study(cohort, "volume", cv=2, n_permutations=0, progress=False)
    >>> figure = plot_difference(study.maps, "z=30")
    """
    if "difference_t" not in maps:
        raise ValueError("Only a study of the whole image tests each voxel.")
    return draw_layers(difference_layers(maps), maps["mask"], views, figure, axes)


def difference_layers(maps: Mapping[str, nib.Nifti1Image]) -> list[Layer]:
    """Return the map of t, and the part of it that survives family-wise correction."""
    layer = signed_layer("Every voxel", read_map(maps["difference_t"])[0], "t")
    survives = read_map(maps["difference_logp"])[0] >= -np.log10(0.05) - 1e-6
    return [layer, layer._replace(title="Corrected p ≤ 0.05", values=layer.values * survives)]


@styled
def plot_class_patterns(
    maps: Mapping[str, nib.Nifti1Image],
    classes: Sequence[Any],
    name: str,
    views: str | Sequence[str],
    *,
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw each class's pattern against the others, for a study of more than two classes.

    Parameters
    ----------
    maps, name, views, figure, axes
        As in :func:`plot_pattern`.
    classes : sequence
        ``Study.classes``.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from dataclasses import replace
    >>> from fdnn_neuro import run_study
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> stages, phantom = ("CN", "MCI", "AD"), make_pet_cohort(8, 7, voxel_size=12)
    >>> cohort = replace(phantom, labels=np.resize(stages, 15), classes=stages)
    >>> study = run_study(cohort, "volume", cv=2, n_permutations=0, progress=False)
    >>> figure = plot_class_patterns(study.maps, stages, "volume", "z=30")
    """
    stack = [read_map(_of_kind(maps, "pattern", f"{name}_{end}"))[0] for end in _numbered(classes)]
    shared = signed_layer("", np.array(stack), "Change per SD")
    layers = [shared._replace(title=str(c), values=v) for c, v in zip(classes, stack, strict=True)]
    return draw_layers(layers, maps["mask"], views, figure, axes)


@styled
def plot_eigenimages(
    maps: Mapping[str, nib.Nifti1Image],
    name: str,
    views: str | Sequence[str],
    *,
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw a view's leading eigenimages: the cohort's main ways of varying, whatever the class.

    Parameters
    ----------
    maps, name, views, figure, axes
        As in :func:`plot_pattern`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from fdnn_neuro import run_study
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(5, 5, voxel_size=12)
    >>> study = run_study(cohort, "volume", cv=2, n_permutations=0, progress=False)
    >>> figure = plot_eigenimages(study.maps, "volume", "z=30")
    """
    stack = np.asarray(_of_kind(maps, "eigenimages", name).dataobj)
    stack = np.moveaxis(stack.reshape(*stack.shape[:3], -1), -1, 0)
    shared = signed_layer("", stack, "Loading")
    layers = [shared._replace(title=f"Component {j}", values=v) for j, v in enumerate(stack, 1)]
    return draw_layers(layers, maps["mask"], views, figure, axes)


def _numbered(classes: Sequence[Any]) -> list[str]:
    """Return what the maps call each class. Its own name might not suit a file."""
    return [f"class{number}" for number in range(1, len(classes) + 1)]


def _pattern_layer(maps: Mapping[str, nib.Nifti1Image], name: str) -> Layer:
    return signed_layer("Pattern", read_map(_of_kind(maps, "pattern", name))[0], "Change per SD")


def _of_kind(maps: Mapping[str, nib.Nifti1Image], kind: str, name: str) -> nib.Nifti1Image:
    names = [key.removeprefix(f"{kind}_") for key in maps if key.startswith(f"{kind}_")]
    if name not in names:
        raise ValueError(f"The study has no {kind} map {name!r}. It has: {', '.join(names)}.")
    return maps[f"{kind}_{name}"]

"""Cuts through several scans side by side, where one that is unlike the others stands out."""

from collections.abc import Mapping

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..imaging.views import resolve_views
from .slices import (
    PANEL_INCHES,
    central_slice,
    draw_slice,
    is_synthetic,
    limits,
    read_map,
)
from .style import Canvas, margins, n_lines, prepare, styled, whole, wrap


@styled
def plot_scans(
    images: Mapping[str, nib.Nifti1Image],
    mask_img: nib.Nifti1Image,
    *,
    figure: Canvas | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw three cuts through each scan within the mask; missing voxels are pink.

    Parameters
    ----------
    images : dict of images
        Scans by caption, such as ``CohortCheck.thumbnails``. Each has its own grey scale.
    mask_img : image
        The mask, on the same grid.
    figure : Figure or SubFigure, optional
    axes : Axes, optional
        Where to draw. By default in a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> from fdnn_neuro import check_cohort
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> check = check_cohort(make_pet_cohort(3, 3, voxel_size=12), progress=False)
    >>> figure = plot_scans(check.thumbnails, check.mask_img)
    """
    mask, grid = read_map(mask_img)
    mask = mask > 0
    names = ["slice"] if grid.is_flat else [central_slice(mask, grid, axis) for axis in range(3)]
    slices = resolve_views(names, grid, mask)
    volumes = [read_map(image)[0] for image in images.values()]
    n_columns = min(len(images), 7)
    n_rows = -(-len(images) // n_columns)
    captions = [wrap(caption, 22) for caption in images]
    heading = 0.11 + 0.14 * n_lines(captions)
    height = n_rows * (len(slices) * PANEL_INCHES + heading) + 0.2
    figure = prepare(
        figure, axes, n_columns * PANEL_INCHES, height, synthetic=is_synthetic(mask_img)
    )
    blocks = figure.add_gridspec(
        n_rows,
        n_columns,
        wspace=0.04,
        hspace=1.2 * heading / len(slices) / PANEL_INCHES,
        **margins(figure, 0.05, 0.05, 0.2, heading),
    )
    for number, (caption, volume) in enumerate(zip(captions, volumes, strict=True)):
        panels = blocks[number].subgridspec(len(slices), 1, hspace=0.03).subplots(squeeze=False)
        panels[0, 0].set_title(caption, y=1, size=8)
        low, high = limits(volume[mask])
        for panel, view in zip(panels[:, 0], slices, strict=True):
            inside, plane = view.cut(mask), view.cut(volume)
            lacking = np.where(inside & np.isnan(plane), 1, np.nan)
            shown = np.where(inside, plane, np.nan)
            draw_slice(panel, shown, grid, view, cmap="gray", vmin=min(0, low), vmax=high)
            draw_slice(panel, lacking, grid, view, cmap="RdPu", vmin=0, vmax=2.5)
    return whole(figure)

"""Slices of brain images, with the subject's left on the left."""

from collections.abc import Mapping, Sequence
from typing import Any

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..imaging.geometry import Grid
from ..imaging.scans import open_scan
from ..imaging.views import View, resolve_views
from .style import margins, prepare, styled, with_minus

_ENDS = ("LR", "PA", "IS")
_PANEL_INCHES = 1.55


def unpack(image: nib.Nifti1Image) -> tuple[np.ndarray, Grid]:
    """Return the values and the grid of one of a study's maps."""
    scan = open_scan(image, "map")
    return scan.read(), scan.grid


def is_synthetic(image: nib.Nifti1Image) -> bool:
    """Whether a map comes from a phantom."""
    return open_scan(image, "map").is_synthetic


@styled
def plot_group_means(
    maps: Mapping[str, nib.Nifti1Image],
    classes: Sequence[Any],
    views: str | Sequence[str],
    *,
    unit: str = "Intensity",
    figure: Figure | None = None,
) -> Figure:
    """Draw each class's mean image and their difference, as in the paper's Figure 2.

    Colour limits come from the whole maps, so figures of different slices can be compared.

    Parameters
    ----------
    maps : dict of images
        ``Study.maps``.
    classes : sequence
        ``Study.classes``.
    views : str or list of str
        Single slices, such as "z=32"; or "slice" for 2D images.
    unit : str, default="Intensity"
        Label of the colour bar.
    figure : Figure, optional
        Where to draw.

    Returns
    -------
    Figure
    """
    mask, grid = unpack(maps["mask"])
    mask = mask > 0
    slices = resolve_views(views, grid, mask)
    if any(view.cut(mask).ndim != 2 for view in slices):
        raise ValueError("Group means are drawn on single slices, such as 'z=32'.")
    layers = [unpack(maps[name])[0] for name in ("mean_negative", "mean_positive", "difference")]
    low, high = _limits(np.array(layers[:2])[:, mask])
    reach = max(np.abs(_limits(layers[2][mask]))) or 1
    looks = [{"cmap": "cividis", "vmin": low, "vmax": high}] * 2
    looks.append({"cmap": "RdBu_r", "vmin": -reach, "vmax": reach})
    names = [str(classes[0]), str(classes[1]), f"{classes[1]} − {classes[0]}"]

    in_a_row = len(slices) == 1
    n_rows, n_columns = (1, 3) if in_a_row else (3, len(slices))
    size = _PANEL_INCHES * (1.3 if in_a_row else 1)
    width, height = n_columns * size + 0.4, n_rows * size * 1.15 + 1.05
    figure = prepare(figure, width, height, synthetic=is_synthetic(maps["mask"]))
    spacing = margins(figure, 0.35, 0.05, 0.78, 0.27) | {"wspace": 0.03, "hspace": 0.03}
    panels = figure.subplots(n_rows, n_columns, gridspec_kw=spacing).reshape(3, -1)
    for row, layer, look, name in zip(panels, layers, looks, names, strict=True):
        for axes, view in zip(row, slices, strict=True):
            draw_slice(axes, np.where(view.cut(mask), view.cut(layer), np.nan), grid, view, **look)
        if in_a_row:
            row[0].set_title(name, y=1)
        else:
            _label_row(row[0], name)
    if in_a_row:
        _label_row(panels[0, 0], _position(slices[0]))
    else:
        for axes, view in zip(panels[0], slices, strict=True):
            axes.set_title(_position(view), y=1)
    for row, left, label in ((0, 0.12, unit), (2, 0.6, "Difference")):
        bar = figure.add_axes((left, 0.62 / height, 0.32, 0.09 / height))
        figure.colorbar(panels[row, 0].images[0], bar, orientation="horizontal", label=label)
        bar.locator_params(nbins=4)
    return figure


@styled
def plot_scans(
    images: Mapping[str, nib.Nifti1Image],
    mask_img: nib.Nifti1Image,
    *,
    figure: Figure | None = None,
) -> Figure:
    """Draw three cuts through each scan within the mask; missing voxels are pink.

    Parameters
    ----------
    images : dict of images
        Scans by caption, such as ``CohortCheck.thumbnails``. Each has its own grey scale.
    mask_img : image
        The mask, on the same grid.
    figure : Figure, optional
        Where to draw.

    Returns
    -------
    Figure
    """
    mask, grid = unpack(mask_img)
    mask = mask > 0
    names = ["slice"] if grid.is_flat else [central_slice(mask, grid, axis) for axis in range(3)]
    slices = resolve_views(names, grid, mask)
    volumes = [unpack(image)[0] for image in images.values()]
    n_columns = min(len(images), 7)
    n_rows = -(-len(images) // n_columns)
    height = n_rows * (len(slices) * _PANEL_INCHES + 0.25) + 0.2
    figure = prepare(figure, n_columns * _PANEL_INCHES, height, synthetic=is_synthetic(mask_img))
    blocks = figure.add_gridspec(
        n_rows, n_columns, wspace=0.04, hspace=0.12, **margins(figure, 0.05, 0.05, 0.2, 0.25)
    )
    for number, (caption, volume) in enumerate(zip(images, volumes, strict=True)):
        panels = blocks[number].subgridspec(len(slices), 1, hspace=0.03).subplots(squeeze=False)
        panels[0, 0].set_title(caption, y=1, size=8)
        low, high = _limits(volume[mask])
        for axes, view in zip(panels[:, 0], slices, strict=True):
            inside, plane = view.cut(mask), view.cut(volume)
            lacking = np.where(inside & np.isnan(plane), 1, np.nan)
            shown = np.where(inside, plane, np.nan)
            draw_slice(axes, shown, grid, view, cmap="gray", vmin=min(0, low), vmax=high)
            draw_slice(axes, lacking, grid, view, cmap="RdPu", vmin=0, vmax=2.5)
    return figure


def central_slice(mask: np.ndarray, grid: Grid, axis: int) -> str:
    """Name the slice through the median voxel of the mask."""
    indices = np.sort(np.nonzero(mask)[axis])
    return f"{'xyz'[axis]}={grid.positions(axis)[indices[len(indices) // 2]]:.2f}"


def draw_slice(axes: Axes, plane: np.ndarray, grid: Grid, view: View, **look: Any) -> None:
    """Show one slice, marking its sides only if the images have geometry."""
    is_first = not axes.images
    axes.set_axis_off()
    axes.set_anchor("N")
    if not grid.in_mm:
        axes.imshow(plane, interpolation="nearest", **look)
        return
    normal = grid.shape.index(1) if view.axis is None else view.axis
    across, up = (axis for axis in range(3) if axis != normal)
    extent = (*edges(grid, across), *edges(grid, up))
    axes.imshow(plane.T, origin="lower", extent=extent, interpolation="nearest", **look)
    if is_first:
        for x, side, end in zip((0.07, 0.93), ("left", "right"), _ENDS[across], strict=True):
            axes.text(
                x, 0.98, end, ha=side, va="top", size=8, color="#888", transform=axes.transAxes
            )


def edges(grid: Grid, axis: int) -> tuple[float, float]:
    """Return where the grid begins and ends along one axis."""
    positions, half = grid.positions(axis), grid.spacing[axis] / 2
    return positions[0] - half, positions[-1] + half


def _position(view: View) -> str:
    return "" if view.axis is None else with_minus(f"{'xyz'[view.axis]} = {view.position:.4g} mm")


def _label_row(axes: Axes, text: str) -> None:
    axes.text(-0.04, 0.5, text, rotation=90, ha="right", va="center", transform=axes.transAxes)


def _limits(values: np.ndarray) -> tuple[float, float]:
    observed = values[np.isfinite(values)]
    return (observed.min(), observed.max()) if observed.size else (0, 1)

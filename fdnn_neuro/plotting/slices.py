"""Draw slices of brain images, with the subject's left on the left."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import nibabel as nib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..imaging.geometry import Grid
from ..imaging.scans import open_scan
from ..imaging.views import View, resolve_views
from .style import Canvas, inches, margins, n_lines, prepare, whole, with_minus, wrap

PANEL_INCHES = 1.55
ENDS = ("LR", "PA", "IS")


class Layer(NamedTuple):
    """One map to draw. Neighbouring layers with one ``unit`` share a colour bar."""

    title: str
    values: np.ndarray
    unit: str
    colours: str
    limits: tuple[float, float]


def read_map(image: nib.Nifti1Image) -> tuple[np.ndarray, Grid]:
    """Return the values and the grid of one of a study's maps."""
    scan = open_scan(image, "map")
    return scan.read(), scan.grid


def is_synthetic(image: nib.Nifti1Image) -> bool:
    """Whether a map comes from a phantom."""
    return open_scan(image, "map").is_synthetic


def signed_layer(title: str, values: np.ndarray, unit: str) -> Layer:
    """Return a layer whose colours diverge from zero."""
    reach = float(np.abs(limits(values)).max()) or 1
    return Layer(title, values, unit, "RdBu_r", (-reach, reach))


def draw_layers(
    layers: Sequence[Layer],
    mask_img: nib.Nifti1Image,
    views: str | Sequence[str],
    figure: Canvas | None,
    place: Axes | None,
) -> Figure:
    """Draw a row for each layer and a column for each slice; or for one slice, a single row."""
    mask, grid = read_map(mask_img)
    mask = mask > 0
    slices = resolve_views(views, grid, mask)
    if any(view.cut(mask).ndim != 2 for view in slices):
        raise ValueError("Maps are drawn on single slices, such as 'z=32'.")
    in_a_row = len(slices) == 1
    n_rows, n_columns = (1, len(layers)) if in_a_row else (len(layers), len(slices))
    titles = [wrap(layer.title, 19 if in_a_row else 24) for layer in layers]
    more = 0.17 * (n_lines(titles) - 1)
    left, right, bottom, above = (
        (0.35, 0.05, 0.78, 0.27 + more) if in_a_row else (0.35 + more, 0.95, 0.2, 0.27)
    )
    width = n_columns * PANEL_INCHES + left + right
    height = n_rows * PANEL_INCHES * 1.15 + bottom + above
    figure = prepare(figure, place, width, height, synthetic=is_synthetic(mask_img))
    width, height = inches(figure)
    spacing = margins(figure, left, right, bottom, above) | {"wspace": 0.03, "hspace": 0.03}
    panels = figure.subplots(n_rows, n_columns, gridspec_kw=spacing).reshape(len(layers), -1)

    for row, layer in zip(panels, layers, strict=True):
        for axes, view in zip(row, slices, strict=True):
            plane = np.where(view.cut(mask), view.cut(layer.values), np.nan)
            draw_slice(axes, plane, grid, view, cmap=layer.colours, clim=layer.limits)
    positions = list(map(_position, slices))
    top, side = (panels[:, 0], panels[0]) if in_a_row else (panels[0], panels[:, 0])
    for axes, text in zip(top, titles if in_a_row else positions, strict=True):
        axes.set_title(text, y=1)
    for axes, text in zip(side, positions if in_a_row else titles, strict=True):
        axes.text(
            -0.04,
            0.5,
            text,
            rotation=90,
            ha="right",
            va="center",
            ma="center",
            transform=axes.transAxes,
        )

    for unit, rows in groupby(range(len(layers)), lambda row: layers[row].unit):
        sharing = panels[list(rows), -1]
        first, last = (axes.get_position(original=True) for axes in sharing[[0, -1]])
        if in_a_row:
            length = last.x1 - first.x0 - 0.4 / width
            box = first.x0 + 0.2 / width, 0.62 / height, length, 0.09 / height
        else:
            length = first.y1 - last.y0 - 0.4 / height
            box = 1 - 0.85 / width, last.y0 + 0.25 / height, 0.09 / width, length
        bar, direction = figure.add_axes(box), "horizontal" if in_a_row else "vertical"
        ticks = MaxNLocator(3, steps=[1, 2, 5, 10])  # longer numbers would overprint
        figure.colorbar(sharing[0].images[0], bar, orientation=direction, label=unit, ticks=ticks)
    return whole(figure)


def cuts_through_peak(values: np.ndarray, inside: np.ndarray, grid: Grid) -> list[str]:
    """Name the slices through the largest absolute value: three, or the one that holds all."""
    if grid.is_flat:
        return ["slice"]
    size = np.where(inside, np.nan_to_num(np.abs(values)), -1)
    peak = np.unravel_index(size.argmax(), grid.shape)
    names = [f"{'xyz'[axis]}={grid.positions(axis)[peak[axis]]:.2f}" for axis in range(3)]
    holds_all = [inside.take(peak[axis], axis).sum() == inside.sum() for axis in range(3)]
    return [names[holds_all.index(True)]] if any(holds_all) else names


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
        axes.imshow(plane, interpolation="none", **look)
        return
    normal = grid.shape.index(1) if view.axis is None else view.axis
    across, up = (axis for axis in range(3) if axis != normal)
    extent = (*edges(grid, across), *edges(grid, up))
    axes.imshow(plane.T, origin="lower", extent=extent, interpolation="none", **look)
    if is_first:
        for x, side, end in zip((0.07, 0.93), ("left", "right"), ENDS[across], strict=True):
            axes.text(
                x, 0.98, end, ha=side, va="top", size=8, color="#888", transform=axes.transAxes
            )


def edges(grid: Grid, axis: int) -> tuple[float, float]:
    """Return where the grid begins and ends along one axis."""
    positions, half = grid.positions(axis), grid.spacing[axis] / 2
    return positions[0] - half, positions[-1] + half


def _position(view: View) -> str:
    return "" if view.axis is None else with_minus(f"{'xyz'[view.axis]} = {view.position:.4g} mm")


def limits(values: np.ndarray) -> tuple[float, float]:
    """Return the least and the greatest of the observed values."""
    observed = values[np.isfinite(values)]
    return (observed.min(), observed.max()) if observed.size else (0, 1)

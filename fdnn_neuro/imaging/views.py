"""Views: the part of the brain that one classifier sees, named in millimetres."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .geometry import TOLERANCE, Grid
from .problems import attempt, settle

PAPER_VIEWS = ("z=-42", "z=-32", "z=-22", "z=-12", "z=-2", "z=-50:-2")
# A sweep skips slices with less than this share of the fullest slice's mask.
ENOUGH_BRAIN = 0.1
_SLICE_SPACING_MM, _MOST_SPACED_SLICES = 8, 20

_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_PATTERN = re.compile(rf"([xyz])=(?:\*|({_NUMBER})(?::({_NUMBER}))?)")


@dataclass(frozen=True, eq=False)
class View:
    """A slice, a slab or a whole image.

    Attributes
    ----------
    name : str
        As a user would type it.
    box : tuple of slice
        Its voxels in the cohort's grid.
    axis : int or None
        The axis that is cut, if any.
    position : float
        Where a single slice really lies, in millimetres; otherwise NaN.
    """

    name: str
    box: tuple[slice, ...] = (slice(None),) * 3
    axis: int | None = None
    position: float = np.nan

    @property
    def map_name(self) -> str:
        """What its maps are called: "volume", "z-50to-2", or "z_slices" for any axial slice."""
        if np.isfinite(self.position):
            return f"{self.name[0]}_slices"
        return self.name.replace("=", "").replace(":", "to")

    def cut(self, volumes: np.ndarray) -> np.ndarray:
        """Return this view of (..., x, y, z) arrays, without any grid axis of length one."""
        part = volumes[..., self.box[0], self.box[1], self.box[2]]
        return part.squeeze(tuple(axis for axis in (-3, -2, -1) if part.shape[axis] == 1))


def resolve_views(names: str | Iterable[str] | None, grid: Grid, mask: np.ndarray) -> list[View]:
    """Expand view names; None gives each axial slice and the volume, or a 2D image whole."""
    if names is None:
        names = ["slice"] if grid.is_flat else ["z=*", "volume"]
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    groups = settle(attempt(_expand, name, grid, mask) for name in listed)
    if not groups:
        raise ValueError("No views were given.")
    distinct: dict[object, View] = {}
    for view in (view for group in groups for view in group):  # two positions may be one slice
        distinct.setdefault(
            (view.axis, view.position) if np.isfinite(view.position) else view.name, view
        )
    return list(distinct.values())


def resolve_one_view(name: str | None, grid: Grid, mask: np.ndarray) -> View:
    """Return the one view of a masker or a model; None gives the whole image."""
    view, *others = resolve_views(name or ("slice" if grid.is_flat else "volume"), grid, mask)
    if others:
        raise ValueError(f"{name!r} is several views. Give one, or use run_study.")
    return view


def spaced_slices(grid: Grid, mask: np.ndarray) -> list[View]:
    """Return axial slices about 8 mm apart; further apart if there would be over twenty."""
    every = resolve_views("z=*", grid, mask)
    step = max(round(_SLICE_SPACING_MM / grid.spacing[2]), -(-len(every) // _MOST_SPACED_SLICES))
    nearest_zero = int(np.argmin([abs(view.position) for view in every]))
    return every[nearest_zero % step :: step]


def _expand(typed: str, grid: Grid, mask: np.ndarray) -> list[View]:
    name = "".join(str(typed).lower().replace("−", "-").split())
    if name == ("slice" if grid.is_flat else "volume"):
        return [View(name)]
    if grid.is_flat:
        raise ValueError(f"2D images have one view, 'slice', so {typed!r} does not apply.")
    if name == "paper":
        return resolve_views(PAPER_VIEWS, grid, mask)
    match = _PATTERN.fullmatch(name)
    if not match:
        raise ValueError(
            f"Unknown view {typed!r}. Use millimetres, as in 'z=-12' (a slice), 'z=-50:-2' "
            "(a slab) or 'z=*' (each slice); or 'volume' or 'paper'."
        )
    axis = "xyz".index(match[1])
    if match[2]:
        ends = sorted(float(end) for end in match.groups()[1:] if end)
        return [_between(ends, axis, grid, mask)]
    areas = mask.sum(axis=tuple({0, 1, 2} - {axis}))
    positions = grid.positions(axis)[areas >= ENOUGH_BRAIN * areas.max()]
    return [_between([round(position, 2)], axis, grid, mask) for position in positions]


def _between(ends: list[float], axis: int, grid: Grid, mask: np.ndarray) -> View:
    """Return the slice nearest to one position, or the slab between two."""
    name = f"{'xyz'[axis]}=" + ":".join(f"{end + 0.0:g}" for end in ends)
    positions = grid.positions(axis)
    indices = (np.array(ends) - positions[0]) / grid.spacing[axis]
    if indices[0] < -0.5 or indices[-1] > len(positions) - 0.5:
        raise ValueError(
            f"View {name!r} lies outside the images, which run from {positions[0]:g} to "
            f"{positions[-1]:g} mm on that axis. Views are in millimetres, not slice numbers."
        )
    if len(ends) == 1:
        first = last = max(0, int(np.ceil(indices[0] - 0.5 - TOLERANCE)))
    else:
        first, last = int(np.ceil(indices[0] - TOLERANCE)), int(np.floor(indices[1] + TOLERANCE))
    box = tuple(slice(first, last + 1) if other == axis else slice(None) for other in range(3))
    if not mask[box].any():
        raise ValueError(f"View {name!r} holds no voxel of the mask. Choose one inside the brain.")
    return View(name, box, axis, positions[first] if first == last else np.nan)

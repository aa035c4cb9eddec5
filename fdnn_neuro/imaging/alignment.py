"""Bring one scan to a cohort's grid, by registration if it needs that, and say how it lies."""

from collections.abc import Callable

import numpy as np

from ..registration import FINE, Fit, Target, Transform, Volume
from .faults import Alignment
from .frames import Frames
from .geometry import Grid
from .keeping import fit_once
from .padding import find_padding, find_straight_cuts, is_uptake
from .placement import is_map_of_mni_brain, lies_in_place, locate_brain
from .resampling import resample
from .scans import Scan
from .space import Space


def align(scan: Scan, space: Space) -> tuple[np.ndarray, Alignment]:
    """Return a scan's values on the grid of ``space``, with NaN where it has none."""
    frames = read_usable(scan)
    alignment = Alignment(is_registered=True)
    if space.register != "always":
        volume = frames.mean()
        observed = _mark_gaps(volume, space)
        alignment = _examine(volume, observed, space)
    if alignment.is_registered:
        mean = space.training_mean
        target = (mean if mean and mean.covers_brain else space.template).target
        frames, fit = register(frames, target, fit_once)
        values = warp(frames, fit.transform, space.grid)
        alignment = Alignment(True, fit.match, fit.fault)
    else:
        values = np.ascontiguousarray(resample(observed.values, scan.grid, space.grid))
    return values, alignment._replace(picture=space.cuts.picture(values) if space.cuts else None)


def needs_registration(scan: Scan, target: Target) -> bool:
    """Whether a volume lies outside the target's space."""
    volume = read_usable(scan).mean()
    return not (
        lies_in_place(target, without_padding(volume))[0] or is_map_of_mni_brain(target, volume)
    )


def read_usable(scan: Scan) -> Frames:
    """Read a scan, with infinite values as missing, and refuse an empty one."""
    frames, volumes = scan.read_frames(), []
    for values, affine in frames.volumes:
        lowest, highest = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
        if not lowest < highest:
            raise ValueError(
                f"{scan.name}: is empty or constant. Export it again, or leave it out."
            )
        has_infinite = np.isinf([lowest, highest]).any()
        volumes.append(
            Volume(np.where(np.isinf(values), np.nan, values) if has_infinite else values, affine)
        )
    return frames._replace(volumes=volumes)


def register(
    frames: Frames, target: Target, fit: Callable[[Target, Volume], Fit]
) -> tuple[Frames, Fit]:
    """Return the frames with their padding marked as missing, and what ``fit`` makes of them."""
    frames = frames._replace(volumes=list(map(without_padding, frames.volumes)))
    return frames, fit(target, frames.coarsened(FINE.spacing * 2 / 3, FINE.fwhm).mean())


def warp(frames: Frames, transform: Transform, grid: Grid) -> np.ndarray:
    """Interpolate the original voxels, once, at the places that ``transform`` gives ``grid``."""
    own, wanted = frames.volumes[0].spacing.min(), grid.spacing.min()
    if wanted > 1.5 * own:  # otherwise the noise of much finer voxels would alias
        frames = frames.coarsened(0, np.sqrt(wanted**2 - own**2))
    points = transform.warped_points(grid.shape, grid.affine)
    return frames.sample(transform.matrix, points).reshape(grid.shape)


def without_padding(volume: Volume) -> Volume:
    """Mark the zeros that stand for "not scanned" as missing."""
    if volume.values.all():
        return volume
    return volume._replace(values=np.where(find_padding(volume.values), np.nan, volume.values))


def _mark_gaps(volume: Volume, space: Space) -> Volume:
    """Mark a scan's padding as missing. No brain has zero uptake, but a lesion map has zeros."""
    if not space.mask.all():
        is_scan = space.reference is not None or _is_dense(volume)
        return without_padding(volume) if is_scan else volume
    if volume.values.all() or not (space.finds_unmasked_padding and is_uptake(volume)):
        return volume
    # Without a mask the dim background is analysed too, so only next to nothing is padding.
    values = volume.values
    gaps = find_straight_cuts(values) if space.grid.is_flat else find_padding(values, 1e-4)
    return volume._replace(values=np.where(gaps, np.nan, values))


def _is_dense(volume: Volume) -> bool:
    """Whether over a tenth of an image has values, and they are not just the ones of a map."""
    n_filled = np.count_nonzero(volume.values)
    top = np.fmax.reduce(volume.values, axis=None)
    n_at_top = int(np.count_nonzero(volume.values == top))
    return bool(n_filled > max(0.1 * volume.values.size, n_at_top))


def _examine(volume: Volume, observed: Volume, space: Space) -> Alignment:
    """Decide whether a scan can be taken as it lies. ``observed`` is it with its gaps marked."""
    if space.target is None:
        return Alignment()
    if observed is volume and not volume.values.all() and _is_dense(volume):
        observed = without_padding(volume)  # padding would pull the fit, even where it is a value
    if not space.uses_template:
        return Alignment(pose=locate_brain(space.target, observed))
    is_in_place, match = lies_in_place(space.target, observed)
    if is_in_place:
        return Alignment(match=match)
    if is_map_of_mni_brain(space.target, volume):
        return Alignment()
    if space.register == "auto" and not space.grid.is_flat:
        return Alignment(is_registered=True)
    return Alignment(match=match, fault="misplaced")

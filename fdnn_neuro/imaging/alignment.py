"""Bring one scan to a cohort's grid, by registration if it needs that, and say how it lies."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..registration import FINE, Fit, Pose, Target, Transform, Volume
from .cuts import Cuts, draw, encode
from .filenames import stem
from .frames import Frames
from .geometry import Grid
from .keeping import fit_once, keep_picture
from .padding import find_padding
from .placement import is_map_of_mni_brain, lies_in_place, locate_brain
from .resampling import resample
from .scans import Scan
from .space import Space

_MOST_NAMED = 200
# For each fault: a flag for tables, and the remedy.
FAULTS = {
    "no brain": (
        "registration found no brain like the template's",
        "For another tracer or modality, give a template of that kind (--template). For a cohort "
        "that shares a space already, give a mask in that space (--mask).",
    ),
    "too little": (
        "too little of the brain to register",
        "Registration needs half of the brain. Leave such a scan out.",
    ),
    "turned": (
        "the head is upside down or turned round",
        "No head lies so far from where its header says. So the header is wrong, "
        "and left and right may be swapped too. Export it again.",
    ),
    "distorted": (
        "registration would distort the brain",
        "Give a template of the same tracer (--template), or leave such a scan out.",
    ),
    "misplaced": (
        "not in MNI space",
        "Volumes are registered under --register auto; 2D images cannot be. For images that share "
        "another space, give a mask in that space (--mask).",
    ),
    "apart": (
        "not aligned with the other scans",
        "A mask of your own says that the scans share a space. Bring them to MNI space with "
        "--register always, or take them as they are with --register never.",
    ),
}


class Alignment(NamedTuple):
    """How one scan lies on the cohort's grid.

    Attributes
    ----------
    is_registered : bool
        Whether registration was tried.
    match : float
        How well it shows the template's anatomy, or NaN if that was not measured.
    fault : str
        A key of ``FAULTS``, or empty.
    pose : Pose or None
        In a space of the user's own, where its brain lies.
    picture : ndarray or None
        See :class:`~.cuts.Cuts`.
    """

    is_registered: bool = False
    match: float = np.nan
    fault: str = ""
    pose: Pose | None = None
    picture: np.ndarray | None = None


def align(scan: Scan, space: Space) -> tuple[np.ndarray, Alignment]:
    """Return a scan's values on the grid of ``space``, with NaN where it has none."""
    frames = read_usable(scan)
    alignment = Alignment(is_registered=True)
    if space.register != "always":
        volume = frames.mean()
        observed = without_padding(volume) if _zero_is_missing(volume.values, space) else volume
        alignment = _examine(volume, observed, space)
    if alignment.is_registered:
        mean = space.training_mean
        target = (mean if mean and mean.covers_brain else space.template).target
        frames, fit = register(frames, target, fit_once)
        values = warp(frames, fit.transform, space.grid)
        alignment = Alignment(True, fit.match, fit.fault)
    else:
        values = resample(observed.values, scan.grid, space.grid)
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


def describe_faults(
    names: Sequence[str], alignments: Sequence[Alignment], cuts: Cuts | None
) -> list[str]:
    """Return one problem for each kind of fault, which names its scans and their pictures."""
    by_fault = defaultdict(list)
    for name, alignment in zip(names, alignments, strict=True):
        if alignment.fault:
            by_fault[alignment.fault].append((name, alignment.picture))
    outline = cuts.outline() if cuts and by_fault else None
    problems = []
    for fault, scans in by_fault.items():
        flag, remedy = FAULTS[fault]
        lines = [f"{len(scans)} scans are refused: {flag}. {remedy}"]
        for name, picture in scans[:_MOST_NAMED]:
            file = None
            if picture is not None and outline is not None:
                file = keep_picture(stem(Path(name)), encode(draw(picture, outline), "png"))
            if len(scans) == 1:
                lines = [f"{name}: {flag}. {remedy}", *[f"Picture: {file}"] * bool(file)]
            else:
                lines.append(f"{name} (picture: {file})" if file else name)
        lines += [f"and {len(scans) - _MOST_NAMED} more."] * (len(scans) > _MOST_NAMED)
        problems.append("\n    ".join(lines))
    return problems


def _examine(volume: Volume, observed: Volume, space: Space) -> Alignment:
    """Decide whether a scan can be taken as it lies. ``observed`` is it without padding."""
    if space.target is None:
        return Alignment()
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


def _zero_is_missing(values: np.ndarray, space: Space) -> bool:
    """Whether outer zeros are padding: no brain has zero uptake, but most of a lesion map is."""
    if space.mask.all():
        return False
    return space.reference is not None or int(np.count_nonzero(values)) > 0.1 * values.size

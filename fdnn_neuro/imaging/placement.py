"""Tell from its voxels whether an image already lies in a template's space."""

from collections.abc import Sequence

import numpy as np

from ..registration import Pose, Target, Volume, find_head, refine_pose
from ..registration.affine import regress
from ..registration.search import LEAST_MATCH
from ..registration.target import COARSE
from .mni import HEAD_GRID, distance_from_brain

# Scans normalised by other programs lie up to 4 mm from our template, on average over the brain.
MOST_MILLIMETRES = 5.5
_LEAST_COVERAGE = 0.3
# A slice or a thin slab is judged by its plain correlation with the best mix of the maps.
_LEAST_CORRELATION = 0.7
# Of a lesion or contrast map, this share must lie within this many millimetres of the brain.
_SHARE_NEAR_BRAIN, _NEAR = 0.8, 10


def lies_in_place(target: Target, scan: Volume) -> tuple[bool, float]:
    """Return whether a scan shows the target's anatomy in the target's place, and its match."""
    coarse = _coarse(scan)
    pose = refine_pose(target, coarse, np.eye(4), n_steps=3)
    if pose.coverage < _LEAST_COVERAGE:
        return _correlation_in_place(target, coarse) >= _LEAST_CORRELATION, np.nan
    is_near = pose.distance(np.eye(4)) <= MOST_MILLIMETRES
    return is_near and pose.match >= LEAST_MATCH, pose.match


def is_map_of_mni_brain(image: Volume) -> bool:
    """Whether this is a lesion or contrast map whose values lie in the MNI brain.

    Such maps have no anatomy to test. They are empty in most of the brain, or binary, or signed.
    """
    filled = image._replace(values=np.nan_to_num(image.values))
    coarse = _coarse(filled)
    values, distances = coarse.values.ravel(), _distances(coarse)
    sizes, in_brain = np.abs(values), distances == 0
    if not in_brain.any() or sizes[distances <= _NEAR].sum() < _SHARE_NEAR_BRAIN * sizes.sum():
        return False
    voxels = np.sort(np.abs(filled.sample(np.eye(4), coarse.positions()[:, in_brain], True)))
    # Half of the signal lies above this level. Unlike the maximum, a hot spot does not move it.
    level = voxels[np.searchsorted(voxels.cumsum(), voxels.sum() / 2)]
    is_empty = voxels <= 0.1 * level
    is_binary = np.mean(is_empty | np.isclose(voxels, level, rtol=0.02)) >= 0.9
    return bool(is_empty.mean() >= 0.7 or is_binary or values.sum() < 0.9 * sizes.sum())


def locate_brain(target: Target, scan: Volume) -> Pose | None:
    """Return where a scan's brain lies, if a brief search finds one."""
    coarse = _coarse(scan)
    sizes = np.abs(np.nan_to_num(coarse.values))
    if np.count_nonzero(sizes > 0.02 * sizes.max()) * coarse.spacing.prod() < 5e5:
        return None  # under half a litre holds anything
    pose = find_head(target, coarse, most_rounds=2)
    return pose if pose.is_brain else None


def lying_apart(poses: Sequence[Pose | None]) -> list[int]:
    """Return the rows whose brain lies far from where most of the others do."""
    found = {row: pose for row, pose in enumerate(poses) if pose}
    if len(found) < 2:
        return []
    usual = np.median([pose.matrix for pose in found.values()], axis=0)
    return [row for row, own in found.items() if own.distance(usual) > MOST_MILLIMETRES]


def _coarse(scan: Volume) -> Volume:
    return scan.coarsened(COARSE.spacing * 2 / 3, COARSE.fwhm)


def _distances(image: Volume) -> np.ndarray:
    """Return each voxel's distance from the MNI brain; NaN if it lies beyond the head."""
    return Volume(distance_from_brain(), HEAD_GRID.affine).sample(
        np.eye(4), image.positions(), True
    )


def _correlation_in_place(target: Target, scan: Volume) -> float:
    values = scan.values.ravel()
    used = (_distances(scan) <= _NEAR) & np.isfinite(values)
    if used.sum() < 10 * len(target.maps) or not np.ptp(values[used]):
        return 0
    points = scan.positions()[:, used]
    rows = [Volume(own, target.brain.affine).sample(np.eye(4), points) for own in target.maps]
    maps, values = np.array([*rows, np.ones_like(rows[0])]), values[used] / np.ptp(values[used])
    return float(np.sqrt(max(0, 1 - np.var(values - regress(maps, values) @ maps) / values.var())))

"""Tell from its voxels whether an image already lies in a template's space."""

import numpy as np
from nibabel import affines

from ..registration import Pose, Target, Volume, find_head, refine_pose
from ..registration.affine import regress
from ..registration.search import LEAST_MATCH
from ..registration.target import COARSE
from .mni import HEAD_GRID, distance_from_brain

# Scans normalised by other programs lie up to 4 mm from our template, on average over the brain.
MOST_MILLIMETRES = 5.5
# One step of the fit goes more than this share of the way, so a short one needs no others.
_FIRST_STEP = 0.7
# An image that covers less of the brain than this is too thin for an affine fit.
_THIN = 0.3
# It is judged by its plain correlation with the best mix of the maps. That must be high, and nearly
# as high as after any of these shifts in millimetres.
_LEAST_CORRELATION, _NEARLY = 0.7, 0.04
_SHIFTS = 12 * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
# Of a lesion or contrast map, this share must lie within this many millimetres of the brain.
_SHARE_NEAR_BRAIN, _NEAR = 0.8, 10


def lies_in_place(target: Target, scan: Volume) -> tuple[bool, float]:
    """Return whether a scan shows the target's anatomy in the target's place, and its match."""
    coarse = _coarse(scan)
    pose = refine_pose(target, coarse, np.eye(4), n_steps=1)
    if pose.match < LEAST_MATCH or pose.distance(np.eye(4)) > _FIRST_STEP * MOST_MILLIMETRES:
        pose = refine_pose(target, coarse, pose.matrix, n_steps=2)
    if pose.coverage < _THIN:
        here, *nearby = _correlations(target, coarse)
        return bool(here >= max(_LEAST_CORRELATION, max(nearby) - _NEARLY)), np.nan
    is_near = pose.distance(np.eye(4)) <= MOST_MILLIMETRES
    return is_near and pose.match >= LEAST_MATCH, pose.match


def is_map_of_mni_brain(target: Target, image: Volume) -> bool:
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
    if is_empty.mean() >= 0.7 or is_binary:
        return True
    if values.sum() >= 0.9 * sizes.sum():
        return False
    # A scan in z-scores has both signs too. Raised above zero, it is a scan again.
    raised = np.where(filled.values == 0, 0, filled.values - filled.values.min())
    pose = locate_brain(target, image._replace(values=raised))
    return not (pose and pose.is_brain)


def locate_brain(target: Target, scan: Volume) -> Pose | None:
    """Return the best pose of a brief search, or None if there is too little to be a brain."""
    coarse = _coarse(scan)
    sizes = np.abs(np.nan_to_num(coarse.values))
    litres = np.count_nonzero(sizes > 0.02 * sizes.max()) * coarse.spacing.prod() / 1e6
    return find_head(target, coarse, most_rounds=2) if litres >= 0.5 else None


def _coarse(scan: Volume) -> Volume:
    return scan.coarsened(COARSE.spacing * 2 / 3, COARSE.fwhm)


def _distances(image: Volume) -> np.ndarray:
    """Return each voxel's distance from the MNI brain; NaN if it lies beyond the head."""
    return Volume(distance_from_brain(), HEAD_GRID.affine).sample(
        np.eye(4), image.positions(), True
    )


def _correlations(target: Target, scan: Volume) -> np.ndarray:
    """Return the scan's correlation with the best mix of the maps, after each of ``_SHIFTS``."""
    values = scan.values.ravel()
    used = (_distances(scan) <= _NEAR) & np.isfinite(values)
    if used.sum() < 10 * len(target.maps) or not np.ptp(values[used]):
        return np.zeros(len(_SHIFTS))
    points, values = scan.positions()[:, used], values[used] / np.ptp(values[used])
    shifts = np.array([affines.from_matvec(np.eye(3), shift) for shift in _SHIFTS])
    rows = [Volume(own, target.brain.affine).sample(shifts, points) for own in target.maps]
    maps = np.nan_to_num(np.stack([*rows, np.ones_like(rows[0])], axis=1))
    residuals = values - (regress(maps, values)[:, None] @ maps)[:, 0]
    return np.sqrt((1 - residuals.var(axis=1) / values.var()).clip(0))

"""One scan's whole registration, and the tests that it must pass."""

from typing import NamedTuple

import numpy as np

from .quality import anatomy_match
from .search import LEAST_COVERAGE, LEAST_MATCH, Pose, find_head
from .target import COARSE, FINE, Level, Target
from .volume import Volume
from .warp import N_COSINES, Transform, fit_warp, sample_warped

# No head lies further than this from the position that its header states, in all and sideways. A
# header with one axis reversed, or two swapped, turns a head by about 90 degrees or more, and also
# mirrors it.
_MOST_DEGREES, _MOST_SIDEWAYS = 80, 65
# The warp may not squeeze any part of the brain to under this share of its volume.
_LEAST_VOLUME = 0.05


class Fit(NamedTuple):
    """A registration.

    Attributes
    ----------
    transform : Transform
        The best attempt, even if it failed.
    match, coverage : float
        Those of the affine fit. The warp's many parameters would flatter a wrong pose.
    fault : {"", "no brain", "too little", "turned", "distorted"}
        Why it failed, if it did.
    """

    transform: Transform
    match: float
    coverage: float
    fault: str


def fit_scan(target: Target, scan: Volume) -> Fit:
    """Register ``scan``, which has the blur of the fine level."""
    coarse = scan.coarsened(COARSE.spacing * 2 / 3, np.sqrt(COARSE.fwhm**2 - FINE.fwhm**2))
    pose = find_head(target, coarse)
    if fault := _fault_of_pose(pose):
        shown = pose.matrix if fault != "turned" else _upright(pose.matrix, target.coarse.centre)
        return Fit(
            Transform(shown, np.zeros((3, 1, 1, 1), np.float32)), pose.match, pose.coverage, fault
        )
    transform = Transform(pose.matrix, np.zeros((3, *N_COSINES), np.float32))
    transform = fit_warp(target.coarse, coarse, transform, n_steps=6)
    transform = fit_warp(target.fine, scan, transform, n_steps=4)
    match = anatomy_match(target.coarse, sample_warped(target.coarse, coarse, transform))
    is_sound = match >= LEAST_MATCH and _least_volume(target.fine, transform) >= _LEAST_VOLUME
    return Fit(transform, pose.match, pose.coverage, "" if is_sound else "distorted")


def _fault_of_pose(pose: Pose) -> str:
    if pose.is_brain:
        is_turned = pose.degrees > _MOST_DEGREES or pose.sideways_degrees > _MOST_SIDEWAYS
        return "turned" if is_turned else ""
    is_partial = pose.match >= LEAST_MATCH and pose.coverage < LEAST_COVERAGE
    return "too little" if is_partial else "no brain"


def _upright(matrix: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """Keep only the head's place, so that a picture shows it as its header has it."""
    shift = np.eye(4)
    shift[:3, 3] = matrix[:3] @ [*centre, 1] - centre
    return shift


def _least_volume(level: Level, transform: Transform) -> float:
    """Return the smallest Jacobian determinant of the warp inside the brain."""
    shifts = transform.displacement(level.region.shape, level.affine)
    slopes = np.array(np.gradient(shifts, level.affine[0, 0], axis=(1, 2, 3)))
    x, y, z = slopes[:, :, level.spread(level.inside) > 0] + np.eye(3)[..., None]
    return float(np.min(np.sum(x * np.cross(y, z, axis=0), axis=0), initial=1))

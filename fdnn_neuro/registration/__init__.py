"""Fit a head to a template, on arrays alone: a search, an affine fit, a warp and a test."""

from .fit import Fit, fit_scan
from .motion import estimate_motions
from .search import Pose, find_head, refine_pose
from .target import FINE, Target
from .volume import Volume
from .warp import Transform

__all__ = [
    "FINE",
    "Fit",
    "Pose",
    "Target",
    "Transform",
    "Volume",
    "estimate_motions",
    "find_head",
    "fit_scan",
    "refine_pose",
]

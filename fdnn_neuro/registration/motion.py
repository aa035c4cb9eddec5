"""Measure how a head moved between the frames of one scan."""

from collections.abc import Sequence

import numpy as np

from .affine import RIGID, fit_affines
from .target import Detail, Level
from .volume import Volume

_DETAIL = Detail(6, 10)
# Frames that correlate less than this after the fit do not show the same thing.
_LEAST_LIKENESS = 0.9
# A smaller movement, in millimetres, is not worth the blur of an interpolation.
_NEGLIGIBLE = 0.1
_FEWEST_POINTS = 500


def estimate_motions(frames: Sequence[np.ndarray], spacing: np.ndarray) -> list[np.ndarray | None]:
    """Return the rigid matrices that take the first frame's voxel indices to each frame's.

    A frame that cannot be matched to the first gets None.
    """
    to_mm = np.diag([*spacing, 1])
    first, *others = (
        Volume(frame, to_mm).coarsened(_DETAIL.spacing / 2, _DETAIL.fwhm) for frame in frames
    )
    values = np.nan_to_num(first.values)
    head = values > values.mean()
    if min(values.shape) < 4 or head.sum() * first.spacing.prod() < _FEWEST_POINTS * 6**3:
        return [np.eye(4)] * len(frames)  # too small an image to show a head's movement
    maps = first.values[None] / values[head].mean()
    level = Level.of(
        maps, Volume(head.astype(np.float32), first.affine), Detail(_DETAIL.spacing, 1)
    )

    motions: list[np.ndarray | None] = [np.eye(4)]
    matrix = np.eye(4)
    for frame in others:
        fitted = fit_affines(level, frame, matrix[None], RIGID, 10)[0]
        if not _likeness(frame.sample(fitted, level.points), level.maps[0]) >= _LEAST_LIKENESS:
            motions.append(None)
            continue
        matrix, change = fitted, (fitted - np.eye(4))[:3]
        shift = np.linalg.norm(change[:, :3] @ level.points + change[:, 3:], axis=0).mean()
        motions.append(np.linalg.solve(to_mm, matrix @ to_mm) if shift > _NEGLIGIBLE else np.eye(4))
    return motions


def _likeness(samples: np.ndarray, reference: np.ndarray) -> float:
    observed = ~np.isnan(samples)
    if observed.mean() < 0.5 or not np.ptp(samples[observed]):
        return 0
    return float(np.corrcoef(samples[observed], reference[observed])[0, 1])

"""Find the head, wherever it lies and however it is turned."""

from collections.abc import Iterator
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from nibabel import affines
from scipy import linalg, ndimage
from scipy.spatial.transform import Rotation

from .affine import AFFINE, SIMILAR, fit_affines
from .quality import anatomy_match
from .target import COARSE, SEARCH, Level, Target
from .volume import Volume

# A pose of this match is taken as right at once.
_SURE_MATCH = 0.65
# Wrong poses of real and simulated heads have reached this, so up to it the search goes on.
_DOUBTFUL_MATCH = 0.55
LEAST_MATCH = 0.4
# A pose that is not sure must stand out. Every other way of turning the head, which moves the brain
# by over this many millimetres, may reach at most this share of its match.
_MOST_RIVALRY = 0.75
_RIVAL_MILLIMETRES = 25
LEAST_COVERAGE = 0.5
# Ventricles and infarcts are dark, but where more of the brain is, the template lies on air.
_MOST_DARK = 0.25

_USUAL_SIZE = 0.92  # of a brain, as a share of the template's
_MOST_PLACES = 8
_PITCHES = Rotation.from_rotvec(np.outer([-40, -20, 0, 20, 40], [1, 0, 0]), degrees=True)
_ALL_TURNS = Rotation.create_group("I")  # 60, evenly spread
# A blob's centre can lie this far from the brain's, if the scalp and face are bright.
_NEARBY = np.array([[0, 0, 25], [0, 0, -25], [0, -25, 15], [0, 25, 15]])


class Pose(NamedTuple):
    """An affine fit.

    Attributes
    ----------
    matrix : ndarray of shape (4, 4)
        From the template's millimetres to the scan's.
    match : float
        See :func:`~.quality.anatomy_match`.
    coverage : float
        The share of the template's brain that the scan covers.
    dark : float
        The share of that in which the scan is nearly empty.
    seen : ndarray of shape (3, n)
        A sample of the points that it covers, in the template.
    is_brain : bool
        Whether a search has accepted it.
    """

    matrix: np.ndarray
    match: float
    coverage: float
    dark: float
    seen: np.ndarray
    is_brain: bool = False

    @property
    def is_plausible(self) -> bool:
        """Whether it has a brain's size, and enough of a brain's anatomy to be considered."""
        sizes = np.linalg.svd(self.matrix[:3, :3], compute_uv=False)
        is_at_limit = np.isclose(sizes[:, None], AFFINE.sizes, atol=0.005).any()
        is_filled = self.coverage >= LEAST_COVERAGE and self.dark <= _MOST_DARK
        return self.match >= LEAST_MATCH and is_filled and not is_at_limit

    @property
    def degrees(self) -> float:
        """How far the head is turned from the position that the header states."""
        turn, _ = linalg.polar(self.matrix[:3, :3])
        return float(np.degrees(Rotation.from_matrix(turn).magnitude()))

    @property
    def sideways_degrees(self) -> float:
        """How far the line between the ears is turned from the header's left-right axis."""
        ears = self.matrix[:3, 0]
        return float(np.degrees(np.arccos(ears[0] / np.linalg.norm(ears))))

    def distance(self, matrix: np.ndarray) -> float:
        """Return how far apart this pose and ``matrix`` put the brain that is seen, on average."""
        change = (self.matrix - matrix)[:3]
        shifts = change[:, :3] @ self.seen + change[:, 3:]
        return float(np.linalg.norm(shifts, axis=0).sum() / max(1, shifts.shape[1]))


def find_head(target: Target, scan: Volume, most_rounds: int | None = None) -> Pose:
    """Try ever more places and turns, until one is clearly right; return the best.

    ``scan`` has the blur of the coarse level.
    """
    blurred = scan.coarsened(SEARCH.spacing * 2 / 3, np.sqrt(SEARCH.fwhm**2 - COARSE.fwhm**2))
    centre = target.search.centre

    def try_poses(turns: Rotation, places: np.ndarray) -> list[Pose]:
        starts = [
            affines.from_matvec(turn, place - turn @ centre)
            for turn, place in product(_USUAL_SIZE * turns.as_matrix(), places)
        ]
        fits = fit_affines(target.search, blurred, np.array(starts), SIMILAR, 8)
        return sorted(_judge(target.search, blurred, fits), key=_merit, reverse=True)

    def stands_out(pose: Pose) -> bool:
        def is_rival(other: Pose) -> bool:
            is_seen = other.coverage >= LEAST_COVERAGE
            return is_seen and pose.distance(other.matrix) > _RIVAL_MILLIMETRES

        others = try_poses(_ALL_TURNS, affines.apply_affine(pose.matrix, centre[None]))
        refined = (
            refine_pose(target, scan, own.matrix) for own in islice(filter(is_rival, others), 6)
        )
        return all(own.match <= _MOST_RIVALRY * pose.match for own in filter(is_rival, refined))

    poses, doubted = [], None
    for turns, places, n_finalists in islice(_rounds(_likely_places(blurred)), most_rounds):
        finalists = try_poses(turns, places)[:n_finalists]
        poses += [_settle(target, scan, pose) for pose in finalists]
        best = max(poses, key=_merit)
        if best.is_plausible and best.match > _DOUBTFUL_MATCH and best is not doubted:
            if best.match >= _SURE_MATCH or stands_out(best):
                return best._replace(is_brain=True)
            doubted = best
    return best._replace(is_brain=best.is_plausible and best is not doubted and stands_out(best))


def refine_pose(target: Target, scan: Volume, start: np.ndarray, n_steps: int = 6) -> Pose:
    """Fit all twelve parameters from one start, on a scan with the blur of the coarse level."""
    fit = fit_affines(target.coarse, scan, start[None], AFFINE, n_steps)
    return _judge(target.coarse, scan, fit)[0]


def _settle(target: Target, scan: Volume, pose: Pose) -> Pose:
    """Refine a pose until it stops moving, or turns out to be no brain."""
    for _ in range(4):
        start, pose = pose.matrix, refine_pose(target, scan, pose.matrix, n_steps=5)
        if pose.match < LEAST_MATCH * 0.75 or pose.distance(start) < 3:
            break
    return pose


def _rounds(places: np.ndarray) -> Iterator[tuple[Rotation, np.ndarray, int]]:
    """Yield the turns and places to try, the likeliest first, and how many fits to refine."""
    yield _PITCHES, places[:1], 1
    yield _PITCHES, places, 3
    for place in places:
        yield _PITCHES, place + _NEARBY, 2
    for place in places[:3]:
        yield _ALL_TURNS, place[None], 3


def _judge(level: Level, scan: Volume, matrices: np.ndarray) -> list[Pose]:
    samples = scan.sample(matrices, level.points)
    points, poses = level.points[:, level.inside], []
    for matrix, match, values in zip(
        matrices, anatomy_match(level, samples), samples[:, level.inside], strict=True
    ):
        seen = np.flatnonzero(~np.isnan(values))
        share = len(seen) / len(values)
        dark = np.mean(values[seen] < 0.15 * values[seen].mean()) if len(seen) else 1
        poses.append(Pose(matrix, float(match), share, float(dark), points[:, seen[::7]]))
    return poses


def _merit(pose: Pose) -> tuple[bool, float]:
    """Rank poses; one that slides the template out of the image cannot win by a few patches."""
    return pose.is_plausible, pose.match * min(1, pose.coverage / 0.6)


def _likely_places(scan: Volume) -> np.ndarray:
    """Return the centres of bright blobs of a head's size, the most striking first."""
    values = np.nan_to_num(scan.values).clip(0)
    # Nothing counts as brighter than the brightest litre, so a bladder cannot outshine the brain.
    litre = min(values.size // 2, int(1e6 / scan.spacing.prod()))
    values = np.sqrt(values.clip(0, np.partition(values, -litre, axis=None)[-litre] or None))
    inner, outer = (
        ndimage.gaussian_filter(values, sigma / scan.spacing, mode="constant", truncate=3)
        for sigma in (32, 55)
    )
    contrast = inner - 1.2 * outer  # the inside of anything as wide as a trunk scores low
    is_peak = (contrast == ndimage.maximum_filter(contrast, 5)) & (contrast >= contrast.max() / 10)
    is_peak.flat[contrast.argmax()] = True
    order = np.argsort(-contrast[is_peak], kind="stable")[:_MOST_PLACES]
    return affines.apply_affine(scan.affine, np.argwhere(is_peak)[order])

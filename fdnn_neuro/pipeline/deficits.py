"""The step that finds a loss of uptake which none of the model's classes would explain.

A scan is blurred, and taken relative to the training mean. Any amount of the differences between
the classes is removed, so a severe case of a known disease leaves nothing. What remains, and its
difference between left and right, is judged by how much it varied among the training people.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..cores import in_threads
from ..imaging.padding import is_uptake
from ..imaging.space import Space
from ..imaging.territories import nearest_territory
from ..registration import Volume
from ..registration.filters import FWHM_PER_SIGMA, filter_axes
from .data import Features, Training
from .gaps import whole_scan
from .step import Method, Observer

# The narrower blur suits a stroke, and the wider one a mild loss across a lobe.
_FWHMS_MM, _SPACING_MM = (20, 35), 8
# Places with under this share of the brightest one's blurred uptake are not judged.
_DIM = 0.4
_FEWEST_PLACES, _FEWEST_PEOPLE, _N_FOLDS = 50, 15, 5
# Each place's variance is drawn towards the usual one, as if that were measured on so many people.
_PRIOR_PEOPLE = 10
# A deficit lies this many deviations beyond the median of held-out people's worst scores, on a log
# scale. Their deviation counts as at least the second number.
_LIMIT_DEVIATIONS, _LEAST_DEVIATION = 2.4, 0.15
_LEAST_LOSS = 0.08
# It is focal if losses make up this share of all that is unusual in the scan.
_FOCAL_SHARE = 0.75


class Deficit(NamedTuple):
    """Where a deficit is clearest, the share of uptake lost there, and what else is known of it."""

    position: np.ndarray
    loss: float
    is_bilateral: bool
    is_focal: bool

    def locate(self, space: Space) -> str:
        """Say where it lies, as in "inferior parietal, left"."""
        x, y, z = self.position
        if not space.is_mni_volume:
            return f"at {x:g}, {y:g}, {z:g} mm"
        side = "both sides" if self.is_bilateral or not x else "left" if x < 0 else "right"
        return f"{nearest_territory(self.position, space.grid).lower()}, {side}"


@dataclass(frozen=True, eq=False)
class DeficitFinder(Observer):
    """What is usual at each place of a coarse lattice. With a ``limit`` of zero, it does nothing.

    Attributes
    ----------
    centre : ndarray of shape (n_places,)
        The mean of the classes.
    patterns : ndarray of shape (n_classes - 1, n_places)
        Unit vectors that span their differences.
    spreads : ndarray of shape (2, n_places)
        Of what remains, and of that less its mirror image.
    limit : float
        In units of those spreads.
    """

    centre: np.ndarray
    patterns: np.ndarray
    spreads: np.ndarray
    limit: float

    @classmethod
    def idle(cls) -> Self:
        """Return the step that finds nothing."""
        return cls(np.zeros(0), np.zeros((0, 0)), np.zeros((2, 0)), 0)

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Learn from one scan of each training person, if those are volumes of uptake."""
        assert features.filler is not None
        grid, firsts = features.volumes.space.grid, np.unique(training.people, return_index=True)[1]
        codes, usual = training.codes[firsts], Volume(features.filler.fill, grid.affine)
        is_enough = len(firsts) >= _FEWEST_PEOPLE and np.bincount(codes).min() > 1
        if grid.is_flat or not (is_enough and is_uptake(usual)):
            return cls.idle()
        lattice = _Lattice.of(features)
        if len(lattice.positions) < _FEWEST_PLACES:
            return cls.idle()
        changes = np.array(list(in_threads(lattice.measure, training.rows[firsts])))
        folds, worst = np.argsort(np.argsort(codes, kind="stable")) % _N_FOLDS, []
        for is_held in folds == np.arange(_N_FOLDS)[:, None]:
            finder = cls._of(changes[~is_held], codes[~is_held], lattice)
            worst += list(-finder._scores(changes[is_held], lattice).min(axis=(1, 2)))
        logs = np.log(np.maximum(worst, 1))
        deviation = max(_LEAST_DEVIATION, 1.4826 * np.median(np.abs(logs - np.median(logs))))
        limit = float(np.exp(np.median(logs) + _LIMIT_DEVIATIONS * deviation))
        return replace(cls._of(changes, codes, lattice), limit=limit)

    def find(self, features: Features) -> list[Deficit | None]:
        """Return each scan's clearest deficit, if it has one."""
        if not self.limit:
            return [None] * len(features.values)
        lattice = _Lattice.of(features)

        def find_one(row: int) -> Deficit | None:
            change = lattice.measure(row)
            (scores,), losses = self._scores(change[None], lattice), self.centre - change
            clearness = np.where(losses >= _LEAST_LOSS, -scores.min(axis=0), 0)
            if clearness[peak := clearness.argmax()] <= self.limit:
                return None
            unusual = np.square(scores[0], where=np.abs(scores[0]) > 3, out=np.zeros_like(losses))
            mirror = lattice.mirrors[peak]
            return Deficit(
                lattice.positions[peak],
                float(losses[peak] / (1 + self.centre[peak])),
                mirror != peak and losses[mirror] > losses[peak] / 2,
                unusual @ (scores[0] < 0) >= _FOCAL_SHARE * unusual.sum(),
            )

        return list(in_threads(find_one, range(len(features.values))))

    @classmethod
    def _of(cls, changes: np.ndarray, codes: np.ndarray, lattice: _Lattice) -> Self:
        """Learn all but the limit."""
        means = np.array([np.nan_to_num(changes[codes == c]).mean(0) for c in np.unique(codes)])
        centre = means.mean(axis=0)
        patterns = np.linalg.svd(means - centre, full_matrices=False).Vh[:-1]
        finder = cls(centre, patterns, np.ones((2, len(centre))), 0)
        squares = np.square(finder._scores(changes, lattice)).sum(axis=0)
        counts = np.isfinite(changes).sum(axis=0)
        usual = np.median(squares / counts.clip(1), axis=1, keepdims=True) + 1e-12
        spreads = np.sqrt((squares + _PRIOR_PEOPLE * usual) / (counts + _PRIOR_PEOPLE))
        return replace(finder, spreads=spreads)

    def _scores(self, changes: np.ndarray, lattice: _Lattice) -> np.ndarray:
        """Return what remains of each row, and its asymmetry, over the spreads. A gap is zero."""
        rest = changes - self.centre
        rest -= np.nan_to_num(rest) @ self.patterns.T @ self.patterns
        both = np.stack([rest, rest - rest[:, lattice.mirrors]], axis=1)
        return np.nan_to_num(both) / self.spreads


class _Lattice(NamedTuple):
    """The places that are judged, each one's mirror image or else itself, and a scan's measure."""

    positions: np.ndarray
    mirrors: np.ndarray
    measure: Callable[[int], np.ndarray]

    @classmethod
    def of(cls, features: Features) -> Self:
        """Join the places of each width of blur."""
        parts = [cls._blurred_by(features, fwhm) for fwhm in _FWHMS_MM]
        starts = np.cumsum([0] + [len(part.mirrors) for part in parts[:-1]])
        return cls(
            np.concatenate([part.positions for part in parts]),
            np.concatenate([part.mirrors + n for part, n in zip(parts, starts, strict=True)]),
            lambda row: np.concatenate([part.measure(row) for part in parts]),
        )

    @classmethod
    def _blurred_by(cls, features: Features, fwhm: float) -> Self:
        assert features.filler is not None
        space, filler = features.volumes.space, features.filler
        axes, kernels = zip(*(_blurring(space, axis, fwhm) for axis in range(3)), strict=True)
        usual = np.where(space.mask & ~filler.withheld, filler.fill, 0)
        expected = filter_axes(usual, kernels)
        is_bright = expected > _DIM * expected.max(initial=0)
        numbers = np.where(is_bright, is_bright.cumsum().reshape(is_bright.shape) - 1, -1)
        mirrors = np.where(space.is_mni_volume & is_bright[::-1], numbers[::-1], numbers)

        def measure(row: int) -> np.ndarray:
            """Return a scan's share above or below the mean; NaN where it lacks most of a place."""
            scan = whole_scan(features, row)
            is_missing = np.isnan(scan)
            found, seen = (
                filter_axes(np.where(is_missing, 0, own), kernels)[is_bright]
                for own in (scan, usual)
            )
            ratios = found / np.where(seen > expected[is_bright] / 2, seen, np.nan)
            level = np.nanmedian(ratios) if np.isfinite(ratios).any() else np.nan
            return (ratios / (level if level > 0 else np.nan) - 1).astype(float)

        positions = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        return cls(positions[is_bright], mirrors[is_bright], measure)


def _blurring(space: Space, axis: int, fwhm: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the lattice's positions along one axis, and the matrix that blurs a volume to them."""
    positions = space.grid.positions(axis)
    first, last = positions[[0, -1]] // _SPACING_MM
    if space.is_mni_volume and axis == 0:
        first, last = -max(-first, last), max(-first, last)
    centres = _SPACING_MM * np.arange(first, last + 1)
    squares = ((centres[:, None] - positions) * FWHM_PER_SIGMA / fwhm) ** 2
    return centres, (np.exp(-squares / 2) * (squares < 25)).astype(np.float32)

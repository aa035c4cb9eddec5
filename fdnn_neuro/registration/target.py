"""What a scan is fitted to: maps whose best mix stands for a template, at three levels of detail.

The mix is estimated for each scan, so one set of tissue maps serves several tracers.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .volume import Volume

# A fit takes in this many millimetres around the brain.
_MARGIN = 12
_N_PATCHES = 32
_FEWEST_IN_PATCH = 50


class Detail(NamedTuple):
    """The spacing of a level's points, and the blur that the scan and the maps both get there."""

    spacing: float
    fwhm: float


SEARCH, COARSE, FINE = Detail(12, 14), Detail(8, 9), Detail(4, 3)


@dataclass(frozen=True, eq=False)
class Level:
    """The maps at one level of detail, on the points in and around the brain.

    Attributes
    ----------
    affine : ndarray of shape (4, 4)
        Of the lattice from which the points come.
    region : ndarray of bool
        Which of the lattice's points are used.
    points : ndarray of shape (3, n)
        Their positions.
    maps : ndarray of shape (n_maps, n)
        The last one is constant.
    slopes : ndarray of shape (n_maps, 3, n)
        The maps' gradients, per millimetre.
    brain : ndarray of shape (n,)
        One inside the brain and zero outside, blurred like the maps.
    """

    affine: np.ndarray
    region: np.ndarray
    points: np.ndarray
    maps: np.ndarray
    slopes: np.ndarray
    brain: np.ndarray

    @classmethod
    def of(cls, maps: np.ndarray, brain: Volume, detail: Detail) -> Level:
        """Blur and thin ``maps``, which lie on the grid of ``brain``. NaN means unknown."""
        outline = brain.coarsened(*detail)
        coarse = [Volume(values, brain.affine).coarsened(*detail).values for values in maps]
        stack = np.array([*coarse, np.ones_like(outline.values)])
        slopes = np.stack(np.gradient(stack, *outline.spacing.tolist(), axis=(1, 2, 3)), axis=1)
        region = ndimage.distance_transform_edt(outline.values < 0.5, outline.spacing) <= _MARGIN
        region &= np.isfinite(stack.sum(axis=0) + slopes.sum(axis=(0, 1)))
        chosen = np.flatnonzero(region)
        return cls(
            outline.affine,
            region,
            outline.positions().take(chosen, axis=1),
            stack.reshape(len(stack), -1).take(chosen, axis=1),
            slopes.reshape(len(stack), 3, -1).take(chosen, axis=2),
            outline.values[region],
        )

    @cached_property
    def inside(self) -> np.ndarray:
        """Which points lie in the brain."""
        return self.brain > 0.5

    @cached_property
    def centre(self) -> np.ndarray:
        """The brain's centre."""
        return self.points[:, self.inside].mean(axis=1, dtype=float)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Each point's position from the centre, in units of about the brain's radius."""
        return ((self.points - self.centre[:, None]) / 60).astype(np.float32)

    @cached_property
    def patches(self) -> np.ndarray:
        """The brain's points in compact patches of equal size, as rows of their numbers."""
        patches = np.flatnonzero(self.inside)[None]
        while len(patches) < _N_PATCHES and patches.shape[1] >= 2 * _FEWEST_IN_PATCH:
            places = self.points[:, patches]
            longest = places.std(axis=2).argmax(axis=0)
            order = np.argsort(places[longest, range(len(patches))], axis=1, kind="stable")
            half = patches.shape[1] // 2
            patches = np.take_along_axis(patches, order[:, : 2 * half], 1).reshape(-1, half)
        return patches

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Put a value for each point back on the lattice, with zero elsewhere."""
        lattice = np.zeros(self.region.shape, np.float32)
        lattice[self.region] = values
        return lattice


@dataclass(frozen=True, eq=False)
class Target:
    """Maps in MNI space.

    Attributes
    ----------
    maps : float32 ndarray of shape (n_maps, x, y, z)
        The first is the one whose level changes most with disease.
    brain : Volume
        One inside the brain and zero outside, on the maps' axis-aligned grid.
    known : ndarray of bool, optional
        Where the maps are measured. Elsewhere they are a guess, which only helps to find the head.
    """

    maps: np.ndarray
    brain: Volume
    known: np.ndarray | None = None

    @cached_property
    def search(self) -> Level:
        """The level on which many poses are tried."""
        return Level.of(self.maps, self.brain, SEARCH)

    @cached_property
    def coarse(self) -> Level:
        """The level of the affine fit."""
        return Level.of(self.maps, self.brain, COARSE)

    @cached_property
    def fine(self) -> Level:
        """The level of the warp."""
        maps = self.maps if self.known is None else np.where(self.known, self.maps, np.nan)
        return Level.of(maps, self.brain, FINE)

    @cached_property
    def checksum(self) -> str:
        """A digest that differs between any two targets."""
        return hashlib.sha256(self.maps.tobytes()).hexdigest()

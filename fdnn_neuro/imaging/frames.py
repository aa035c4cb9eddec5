"""The frames of one scan: their realignment and their average."""

from typing import NamedTuple

import numpy as np

from ..registration import Volume, estimate_motions
from ..registration.filters import divide
from .geometry import Grid
from .scanner import Timing


class Frames(NamedTuple):
    """A scan's voxels, untouched. A static scan has one frame.

    Attributes
    ----------
    volumes : list of Volume
        Each affine includes the head's movement, so the head lies in the same place in all.
    weights : ndarray
        Each frame's share of the average.
    """

    volumes: list[Volume]
    weights: np.ndarray

    def sample(self, matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the average at ``points`` moved by ``matrix``, interpolating each frame once."""
        if len(self.volumes) == 1:
            return self.volumes[0].sample_observed(matrix, points)
        total, weight = np.zeros((2, points.shape[1]), np.float32)
        for volume, share in zip(self.volumes, self.weights, strict=True):
            samples = volume.sample_observed(matrix, points)
            total += share * np.nan_to_num(samples)
            weight += share * ~np.isnan(samples)
        return divide(total, weight, weight >= 0.499)

    def mean(self) -> Volume:
        """Return the average on the first frame's grid."""
        first = self.volumes[0]
        if len(self.volumes) == 1:
            return first
        values = self.sample(np.eye(4), first.positions())
        return Volume(values.reshape(first.values.shape), first.affine)

    def coarsened(self, spacing: float, fwhm: float) -> Frames:
        """Blur and thin every frame."""
        return self._replace(volumes=[own.coarsened(spacing, fwhm) for own in self.volumes])


def realign(values: np.ndarray, grid: Grid, timing: Timing, must_match: bool) -> Frames:
    """Realign the frames of ``values`` (x, y, z, frames) to the first.

    A frame that is unlike the first stays where it is, unless ``must_match`` makes that an error.
    """
    frames = list(np.moveaxis(values, -1, 0))
    motions = estimate_motions(frames, grid.spacing) if grid.in_mm else [np.eye(4)] * len(frames)
    unmatched = [str(number) for number, own in enumerate(motions, start=1) if own is None]
    if unmatched and must_match:
        raise ValueError(
            f"frame {', '.join(unmatched)} cannot be realigned to the first. Leave it out, or "
            "average the frames as they are with average_frames (--average-frames)"
        )
    if all(own is None or np.array_equal(own, np.eye(4)) for own in motions):
        return Frames([Volume(values @ timing.weights, grid.affine)], np.ones(1, np.float32))
    volumes = [
        Volume(frame, grid.affine if own is None else grid.affine @ np.linalg.inv(own))
        for frame, own in zip(frames, motions, strict=True)
    ]
    return Frames(volumes, timing.weights)

"""An image that can be read at any position."""

from typing import NamedTuple

import numpy as np
from nibabel import affines

from .filters import FWHM_PER_SIGMA, divide, filter_observed, gaussian_weights, memory_order


class Volume(NamedTuple):
    """Voxels in place.

    Attributes
    ----------
    values : float32 ndarray of shape (x, y, z)
        NaN where missing.
    affine : ndarray of shape (4, 4)
        From voxel indices to millimetres.
    """

    values: np.ndarray
    affine: np.ndarray

    @property
    def spacing(self) -> np.ndarray:
        """Voxel size on each axis."""
        return affines.voxel_sizes(self.affine)

    def positions(self) -> np.ndarray:
        """Return where each voxel lies, shape (3, n_voxels)."""
        return lattice_points(self.values.shape, self.affine)

    def coarsened(self, spacing: float, fwhm: float) -> Volume:
        """Blur by ``fwhm`` millimetres, and keep voxels no finer than ``spacing``."""
        steps = (spacing / self.spacing).clip(1)
        # Each new axis is centred on the old, so the result does not depend on the voxels' order.
        last = np.array(self.values.shape) - 1
        starts = last % steps / 2
        kernels = [
            gaussian_weights(start + step * np.arange(end // step + 1), end + 1, sigma)
            for start, step, end, sigma in zip(
                starts, steps, last, fwhm / FWHM_PER_SIGMA / self.spacing, strict=True
            )
        ]
        values = np.ascontiguousarray(filter_observed(self.values, kernels))
        return Volume(values, self.affine @ affines.from_matvec(np.diag(steps), starts))

    def sample(self, matrices: np.ndarray, points: np.ndarray, nearest: bool = False) -> np.ndarray:
        """Interpolate at ``points`` moved by each of ``matrices``; outside the image is NaN.

        ``matrices`` has shape (..., 4, 4), ``points`` (3, n), and the result (..., n).
        """
        import torch  # slow to import, and scans in MNI space never come here

        order = memory_order(self.values)
        values = np.require(self.values.transpose(order), np.float32, ["C", "W"])
        # torch wants the fastest axis first, with the image's outer edges at -1 and 1.
        lengths = np.array(self.values.shape)
        to_unit = affines.from_matvec(np.diag(2 / lengths), 1 / lengths - 1)[order[::-1]]
        mapping = (to_unit @ np.linalg.solve(self.affine, matrices)).astype(np.float32)
        places = np.moveaxis(mapping[..., :3] @ points + mapping[..., 3:], -2, 0)
        samples = torch.nn.functional.grid_sample(
            torch.from_numpy(values)[None, None],
            torch.from_numpy(places.reshape(3, -1).T)[None, None, None],
            mode="nearest" if nearest else "bilinear",
            padding_mode="border",
            align_corners=False,
        )
        result = samples.numpy().reshape(places.shape[1:])
        x, y, z = np.abs(places, out=places)
        result[(x > 1) | (y > 1) | (z > 1)] = np.nan
        return result

    def sample_observed(self, matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Like :meth:`sample`, but a point is missing only if most of its neighbours are."""
        samples = self.sample(matrix, points)
        lacking = np.flatnonzero(np.isnan(samples))
        if len(lacking) and (missing := np.isnan(self.values)).any():
            weighted, weight = (
                Volume(part, self.affine).sample(matrix, points[:, lacking])
                for part in (np.where(missing, 0, self.values), ~missing)
            )
            samples[lacking] = divide(weighted, weight, weight >= 0.499)
        return samples


def lattice_points(shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
    """Return the positions of a grid's voxels as float32, shape (3, n_voxels)."""
    indices = np.indices(shape, np.float32).reshape(3, -1)
    return affine[:3, :3].astype(np.float32) @ indices + affine[:3, 3:].astype(np.float32)

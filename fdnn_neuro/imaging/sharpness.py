"""Measure a scan's effective resolution and its noise, and blur it by a known amount."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, special
from scipy.linalg import toeplitz

from ..registration.filters import FWHM_PER_SIGMA, divide, filter_axes, weigh_observed
from .geometry import Grid

# Resolution is read between these wavelengths in millimetres. Longer ones show atrophy, and
# shorter ones mostly noise. On a coarse grid both grow, to keep 2.5 voxels in the shorter.
_SHORTEST_MM, _LONGEST_MM = 16, 35
_N_BANDS = 6
# Without blur, the power of a real brain's Laplacian rises as this power of the frequency.
_OWN_RISE = 0.4
# Only the slices that hold the middle 60% of the mask are read, since few scans lack those.
_SLAB = (0.2, 0.8)
_TAPER_MM = 16
_FINE_VOXEL_MM = 5
# So many samples give the noise to about 1%.
_MOST_STENCILS = 12_000


class Sharpness(NamedTuple):
    """A scan's effective FWHM in millimetres, and its finest grain as a share of its mean.

    Either is NaN if it cannot be measured.
    """

    resolution: float = np.nan
    noise: float = np.nan


class Equalising(NamedTuple):
    """How scans reach a common resolution. Each width is an effective FWHM in millimetres.

    Attributes
    ----------
    sharpest : float
        A scan that is sharper than this is blurred.
    target : float
        The resolution to which it is blurred.
    blurriest : float
        A scan that is blurrier than this cannot be matched. Zero means that there is no limit.
    """

    sharpest: float = 0
    target: float = 0
    blurriest: float = 0

    def widths(self, resolutions: float | np.ndarray) -> np.ndarray:
        """Return the FWHM by which to blur scans of these resolutions."""
        lacking = np.where(resolutions < self.sharpest, self.target**2 - resolutions**2, 0)
        return np.sqrt(lacking.clip(0))

    def cannot_match(self, resolutions: np.ndarray, allowed: np.ndarray) -> np.ndarray:
        """Return whether each scan is too blurry, beyond a blur of the ``allowed`` FWHM."""
        return resolutions > np.hypot(self.blurriest or np.inf, allowed)


def unreliability(grid: Grid) -> float:
    """Return how many times more than usual a squared resolution varies when read on ``grid``."""
    return max(1, grid.spacing[np.array(grid.shape) > 1].max() / _FINE_VOXEL_MM) ** 2


def _coarseness(grid: Grid) -> float:
    """Return how many times longer than usual the wavelengths are at which ``grid`` is read."""
    return max(1, 2.5 * grid.spacing[np.array(grid.shape) > 1].max() / _SHORTEST_MM)


class Gauge:
    """Measures the sharpness of scans on one grid, within one mask."""

    def __init__(self, grid: Grid, mask: np.ndarray) -> None:
        heights = np.quantile(np.nonzero(mask)[2], _SLAB).round().astype(int)
        self._slab = np.s_[:, :, heights[0] : heights[1] + 1]
        self._grid, self._region = grid, mask[self._slab]
        self._axes = [axis for axis, length in enumerate(self._region.shape) if length > 1]
        self._window = self._taper(self._region)
        lengths = [fft.next_fast_len(length, True) for length in self._region.shape]
        edges = (
            2 * np.pi / np.geomspace(_LONGEST_MM, _SHORTEST_MM, _N_BANDS + 1) / _coarseness(grid)
        )
        # Only long waves are read, so three small matrices do the work of a Fourier transform.
        # Along the last axis, half of the waves mirror the others.
        frequencies = [*map(fft.fftfreq, lengths[:2]), fft.rfftfreq(lengths[2])]
        turns = [
            2 * np.pi * own[2 * np.pi * np.abs(own) < edges[-1] * size]
            for own, size in zip(frequencies, grid.spacing, strict=True)
        ]
        self._waves = [
            np.exp(-1j * np.outer(np.arange(length), own)).astype(np.complex64)
            for length, own in zip(self._region.shape, turns, strict=True)
        ]
        waves = np.ix_(*(own / size for own, size in zip(turns, grid.spacing, strict=True)))
        bands = np.digitize(np.sqrt(np.asarray(sum(wave**2 for wave in waves))), edges)
        self._in_bands = (bands > 0) & (bands <= _N_BANDS)
        _, self._bands = np.unique(bands[self._in_bands], return_inverse=True)
        # These are the squared frequencies as a grid sees them, in which ``blur`` is exact.
        squares = sum(
            (2 * np.sin(wave * size / 2) / size) ** 2
            for wave, size in zip(waves, grid.spacing, strict=True)
        )
        self._squares = self._band_means(np.asarray(squares)[self._in_bands])
        self._stencils, self._stencil_weights = self._place_stencils()

    def measure(self, values: np.ndarray) -> Sharpness:
        """Return the sharpness of an image of uptake, which is NaN where it is missing."""
        slab = np.array(values[self._slab], np.float32, order="C")
        inside = slab.take(self._stencils[0])
        inside = inside[~np.isnan(inside)]
        if not (len(inside) and 0 < (level := inside.mean(dtype=float)) < np.inf):
            return Sharpness()
        slab /= np.float32(level)
        return Sharpness(self._resolution(slab) if self._grid.in_mm else np.nan, self._noise(slab))

    def _resolution(self, slab: np.ndarray) -> float:
        """Fit a Gaussian blur to the way in which the power falls from band to band."""
        curvature, part = np.zeros_like(slab), np.empty_like(slab)
        line, sums = slab.ravel(), part.ravel()
        for axis in self._axes:
            # Differences along the flattened slab are quick. Those that wrap round are cleared.
            step = slab.strides[axis] // slab.itemsize
            inner = np.add(line[2 * step :], line[: -2 * step], out=sums[step:-step])
            inner -= line[step:-step]
            inner -= line[step:-step]
            np.moveaxis(part, axis, 0)[[0, -1]] = 0
            part /= np.float32(self._grid.spacing[axis] ** 2)
            curvature += part
        missing, window = np.isnan(curvature), self._window
        if missing.any():
            window = self._taper(self._region & ~missing) if window[missing].any() else window
            curvature[missing] = 0
        curvature *= window
        x, y, z = self._waves
        spectrum = (curvature.reshape(-1, len(z)) @ z.view(np.float32)).view(np.complex64)
        spectrum = y.T @ (x.T @ spectrum.reshape(len(x), -1)).reshape(-1, len(y), z.shape[1])
        power = self._band_means(np.abs(spectrum[self._in_bands]) ** 2)
        if len(power) < 3 or not np.all((power > 0) & np.isfinite(power)):
            return np.nan
        centred = self._squares - self._squares.mean()
        slope = centred @ np.log(power / self._squares ** (_OWN_RISE / 2)) / (centred @ centred)
        return float(FWHM_PER_SIGMA * np.sqrt(max(0, -slope)))

    def _noise(self, slab: np.ndarray) -> float:
        """Return the robust spread of the finest diagonal detail, which no one region can move."""
        neighbours = slab.take(self._stencils)
        sizes = np.abs(self._stencil_weights @ neighbours)[neighbours[0] > 0.5]
        sizes = sizes[~np.isnan(sizes)]
        # This makes the result the standard deviation, if the noise is white.
        gain = special.ndtri(0.75) * np.linalg.norm(self._stencil_weights)
        return float(np.median(sizes) / gain) if len(sizes) else np.nan

    def _place_stencils(self) -> tuple[np.ndarray, np.ndarray]:
        """Return flat indices, in rows, and weights that give a second difference on every axis.

        There is a column for each of a fixed sample of the region's voxels.
        """
        shape = self._region.shape
        kernels = [np.array([1, -2, 1] if length > 2 else [1], np.float32) for length in shape]
        weights = np.einsum("i,j,k->ijk", *kernels)
        corners = self._region[tuple(map(slice, np.subtract(shape, weights.shape) + 1))]
        firsts = np.ravel_multi_index(np.nonzero(corners), shape)
        firsts = np.sort(np.random.default_rng(0).permutation(firsts)[:_MOST_STENCILS])
        offsets = np.ravel_multi_index(np.nonzero(weights), shape)
        return offsets[:, None] + firsts, weights.ravel()

    def _taper(self, region: np.ndarray) -> np.ndarray:
        """Return weights that fall smoothly to zero at the edge of a region."""
        sigmas = _TAPER_MM * _coarseness(self._grid) / FWHM_PER_SIGMA / self._grid.spacing
        kernels = [
            ndimage.gaussian_filter(
                np.eye(length, dtype=np.float32), (sigma * (length > 1), 0), mode="constant"
            )
            for length, sigma in zip(region.shape, sigmas, strict=True)
        ]
        return (2 * filter_axes(region, kernels) - 1).clip(0) ** 2 * region

    def _band_means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._bands, values) / np.bincount(self._bands)


def blur(values: np.ndarray, fwhm: float, spacing: np.ndarray) -> np.ndarray:
    """Add ``fwhm`` squared to the square of an image's resolution. Missing voxels stay missing.

    The kernel is the discrete Gaussian, which has its stated width even if that is under a voxel.
    """
    kernels = []
    for length, variance in zip(values.shape, (fwhm / FWHM_PER_SIGMA / spacing) ** 2, strict=True):
        weights = special.ive(np.arange(length), variance)
        kernels.append(toeplitz(np.where(weights > 1e-7, weights, 0).astype(np.float32)))
    return divide(*weigh_observed(values, kernels), ~np.isnan(values))

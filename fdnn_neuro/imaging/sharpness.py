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
        self._shape = [fft.next_fast_len(length, True) for length in self._region.shape]
        steps = zip(self._shape, grid.spacing, strict=True)
        waves = np.ix_(*(2 * np.pi * fft.fftfreq(length, size) for length, size in steps))
        edges = (
            2 * np.pi / np.geomspace(_LONGEST_MM, _SHORTEST_MM, _N_BANDS + 1) / _coarseness(grid)
        )
        kept = np.s_[:, :, : self._shape[2] // 2 + 1]  # the half that a real transform gives
        bands = np.digitize(np.sqrt(sum(wave**2 for wave in waves))[kept], edges)
        self._in_bands = (bands > 0) & (bands <= _N_BANDS)
        _, self._bands = np.unique(bands[self._in_bands], return_inverse=True)
        # These are the squared frequencies as a grid sees them, in which ``blur`` is exact.
        squares = sum(
            (2 * np.sin(wave * size / 2) / size) ** 2
            for wave, size in zip(waves, grid.spacing, strict=True)
        )
        self._squares = self._band_means(np.asarray(squares)[kept][self._in_bands])

    def measure(self, values: np.ndarray) -> Sharpness:
        """Return the sharpness of an image of uptake, which is NaN where it is missing."""
        slab = np.ascontiguousarray(values[self._slab])
        inside = slab[self._region & ~np.isnan(slab)]
        if not (len(inside) and 0 < (level := inside.mean(dtype=float)) < np.inf):
            return Sharpness()
        slab = slab / np.float32(level)
        return Sharpness(self._resolution(slab) if self._grid.in_mm else np.nan, self._noise(slab))

    def _resolution(self, slab: np.ndarray) -> float:
        """Fit a Gaussian blur to the way in which the power falls from band to band."""
        curvature = np.zeros_like(slab)
        for axis in self._axes:
            inner = np.moveaxis(curvature, axis, 0)[1:-1]
            inner += np.diff(np.moveaxis(slab, axis, 0), 2, axis=0) / self._grid.spacing[axis] ** 2
        missing, window = np.isnan(curvature), self._window
        if window[missing].any():
            window = self._taper(self._region & ~missing)
        curvature[missing] = 0
        spectrum = fft.rfftn(curvature * window, self._shape)[self._in_bands]
        power = self._band_means(np.abs(spectrum) ** 2)
        if len(power) < 3 or not np.all((power > 0) & np.isfinite(power)):
            return np.nan
        slope = np.polyfit(self._squares, np.log(power / self._squares ** (_OWN_RISE / 2)), 1)[0]
        return float(FWHM_PER_SIGMA * np.sqrt(max(0, -slope)))

    def _noise(self, slab: np.ndarray) -> float:
        """Return the robust spread of the finest diagonal detail, which no one region can move."""
        detail, is_bright = slab, self._region & (slab > 0.5)
        for axis in self._axes:
            detail = np.diff(detail, 2, axis=axis)
        sizes = np.abs(detail[is_bright[tuple(map(slice, detail.shape))]])
        sizes = sizes[~np.isnan(sizes)]
        # This makes the result the standard deviation, if the noise is white.
        gain = special.ndtri(0.75) * np.sqrt(6) ** len(self._axes)
        return float(np.median(sizes) / gain) if len(sizes) else np.nan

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

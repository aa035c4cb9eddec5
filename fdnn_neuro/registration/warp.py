"""A smooth warp in a tensor product of cosines, fitted by damped Gauss-Newton steps."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import LinearOperator, cg

from .affine import normalise, regress
from .filters import FWHM_PER_SIGMA, filter_axes, gaussian_weights
from .target import FINE, Level
from .volume import Volume, lattice_points

# The box in MNI millimetres that the cosines span, and how many there are along each axis.
_BOX = np.array([[-88, 88], [-120, 88], [-82, 98]])
N_COSINES = (13, 15, 13)
# The penalty on a cosine grows with this power of its frequency.
_PENALTY_POWER = 4.5
_STIFFNESS = 8.0
_N_SOLVER_STEPS = 8
# Differences between lattice points understate a slope, so a full step would overshoot.
_STEP_LENGTH = 0.8
_MOMENTUM = 0.3
_DAMPING = 0.01
# A change in uptake that is smooth over this many lattice steps does not pull the warp.
_LOCAL_FWHM = 3
_LOCAL_SHRINKAGE = (0.02, 0.01)
# Residuals beyond this many standard deviations lose their weight: outside the brain, where they
# are glands and muscles, and inside it.
_OUTLIERS = (1.5, 8)


class Transform(NamedTuple):
    """Takes a point of the template to the scan: first the warp, then the matrix.

    Attributes
    ----------
    matrix : ndarray of shape (4, 4)
        The affine part.
    cosines : ndarray of shape (3, ...)
        The warp's coefficients for each direction, in millimetres.
    """

    matrix: np.ndarray
    cosines: np.ndarray

    def displacement(self, shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
        """Return the warp on an axis-aligned grid, shape (3, x, y, z)."""
        return _expand(self.cosines, _bases(shape, affine, self.cosines.shape[1:]))

    def warped_points(self, shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
        """Return a grid's positions after the warp and before the matrix, shape (3, n_voxels)."""
        return lattice_points(shape, affine) + self.displacement(shape, affine).reshape(3, -1)


def fit_warp(level: Level, scan: Volume, start: Transform, n_steps: int) -> Transform:
    """Improve the warp of ``start`` on one level. ``scan`` has that level's blur."""
    bases = _bases(level.region.shape, level.affine, N_COSINES)
    matrix, cosines = start.matrix, start.cosines.copy()
    # A coarser level has fewer points, so each must count for more against the penalty.
    penalty = _penalty() * np.float32(FINE.spacing / level.affine[0, 0]) ** 2
    step = np.zeros_like(cosines)
    local_levels = _LocalLevels(level)
    outlier = np.interp(level.brain, (0, 1), _OUTLIERS).astype(np.float32)
    for _ in range(n_steps):
        samples = sample_warped(level, scan, Transform(matrix, cosines))
        values, observed = normalise(samples, level)
        mix = regress(level.maps * observed, values)
        gain, residuals = local_levels.remove(values, mix @ level.maps, observed)
        in_brain = observed & level.inside
        variance = residuals**2 @ in_brain / max(1, int(in_brain.sum())) + 1e-3
        weights = np.sqrt(observed / (variance + (residuals / outlier) ** 2))
        slopes = np.tensordot(mix, level.slopes, 1) * (gain * weights)
        step = _MOMENTUM * step + _STEP_LENGTH * _solve_step(
            np.array([level.spread(direction) for direction in slopes]),
            level.spread(residuals * weights),
            bases,
            penalty,
            cosines,
        )
        cosines -= step
    return Transform(matrix, cosines)


def sample_warped(level: Level, scan: Volume, transform: Transform) -> np.ndarray:
    """Return the scan's values at the places to which ``transform`` takes a level's points."""
    shifts = transform.displacement(level.region.shape, level.affine).reshape(3, -1)
    return scan.sample(transform.matrix, level.points + shifts.compress(level.region.ravel(), 1))


class _LocalLevels:
    """Explains a smooth part of the residual as a change in uptake, so that disease stays.

    Around each point, the whole model and its first map may each be scaled.
    """

    def __init__(self, level: Level) -> None:
        self.level = level
        # Half of the smoothing is done on the way to a lattice of twice the spacing, and half back.
        sigma = _LOCAL_FWHM / FWHM_PER_SIGMA / np.sqrt(2)
        shape = level.region.shape
        self.down = [gaussian_weights(np.arange(0, n, 2), n, sigma) for n in shape]
        self.up = [gaussian_weights(np.arange(n) / 2, (n + 1) // 2, sigma / 2) for n in shape]

    def remove(
        self, values: np.ndarray, model: np.ndarray, observed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the model's local gain, and the residuals that remain."""
        a, b, residuals = model * observed, self.level.maps[0] * observed, values - model
        aa, ab, bb, ar, br = (
            filter_axes(self.level.spread(product), self.down)
            for product in (a * a, a * b, b * b, a * residuals, b * residuals)
        )
        aa, bb = aa + _LOCAL_SHRINKAGE[0], bb + _LOCAL_SHRINKAGE[1]
        more_a, more_b = (
            filter_axes(solved / (aa * bb - ab * ab), self.up)[self.level.region]
            for solved in (bb * ar - ab * br, aa * br - ab * ar)
        )
        return 1 + more_a, residuals - more_a * a - more_b * b


def _solve_step(
    slopes: np.ndarray,
    residuals: np.ndarray,
    bases: list[np.ndarray],
    penalty: np.ndarray,
    cosines: np.ndarray,
) -> np.ndarray:
    """Solve one step's normal equations by conjugate gradients, without forming their matrix."""
    projections = [basis.T for basis in bases]
    diagonal = _expand(slopes**2, [projection**2 for projection in projections])
    restraint = penalty + _DAMPING * diagonal

    def curvature(direction: np.ndarray) -> np.ndarray:
        direction = direction.reshape(cosines.shape)
        change = np.einsum("dxyz,dxyz->xyz", slopes, _expand(direction, bases))
        return (_expand(slopes * change, projections) + restraint * direction).ravel()

    step, _ = cg(
        LinearOperator((cosines.size,) * 2, curvature, dtype=np.float32),
        (_expand(slopes * residuals, projections) + penalty * cosines).ravel(),
        maxiter=_N_SOLVER_STEPS,
        M=diags_array(1 / (diagonal + restraint).ravel()),
    )
    return step.reshape(cosines.shape)


def _expand(fields: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    """Multiply each of the last three axes of ``fields`` by its own matrix."""
    x, y, z = matrices
    partial = (y @ (fields @ z.T)).reshape(len(fields), x.shape[1], -1)
    return (x @ partial).reshape(len(fields), len(x), len(y), len(z))


def _bases(shape: tuple[int, ...], affine: np.ndarray, counts: tuple[int, ...]) -> list[np.ndarray]:
    """Return each axis's cosines at a grid's positions, shape (length, count)."""
    bases = []
    for axis, (low, high) in enumerate(_BOX):
        positions = affine[axis, 3] + affine[axis, axis] * np.arange(shape[axis])
        phases = np.pi * ((positions - low) / (high - low)).clip(0, 1)
        bases.append(np.cos(np.outer(phases, np.arange(counts[axis]))).astype(np.float32))
    return bases


def _penalty() -> np.ndarray:
    """Return the penalty on each cosine's squared coefficient."""
    orders = np.indices(N_COSINES)
    half_waves_in_100_mm = np.linalg.norm(orders.T * 100 / np.ptp(_BOX, axis=1), axis=-1).T
    mean_square = 0.5 ** np.count_nonzero(orders, axis=0)
    roughness = 0.01 + half_waves_in_100_mm**_PENALTY_POWER
    return (_STIFFNESS * mean_square * roughness).astype(np.float32)

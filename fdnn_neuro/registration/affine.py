"""Gauss-Newton steps for affine maps, from many starts at once.

Each step fits the mix of the target's maps and a small motion of them in one linear regression.
"""

from typing import NamedTuple

import numpy as np
from nibabel import affines

from .target import Level
from .volume import Volume

# Values over these multiples of the brain's mean, outside it and inside it, are hot spots. They
# are cut down to that level.
_BRIGHTEST_OUTSIDE, _BRIGHTEST_INSIDE = 1.2, 2.5
_DAMPING = 0.01
_STARTS_AT_ONCE = 20


class Freedom(NamedTuple):
    """What a fit may change.

    Attributes
    ----------
    motions : ndarray of shape (n_motions, 3, 4)
        The small motions that it combines, each as the top rows of an affine matrix.
    sizes : tuple of float
        The least and the most that it may stretch the target along any direction.
    has_trends : bool
        Whether uptake may also slope across the brain, as it does in a one-sided disease.
    """

    motions: np.ndarray
    sizes: tuple[float, float]
    has_trends: bool = True


_ENTRIES = np.eye(12).reshape(3, 4, 3, 4)  # _ENTRIES[i, j] has a single one, in row i and column j
_TURNS = [_ENTRIES[i, j] - _ENTRIES[j, i] for i, j in ((0, 1), (0, 2), (1, 2))]
RIGID = Freedom(np.array([*_ENTRIES[:, 3], *_TURNS]), (1, 1), has_trends=False)
SIMILAR = Freedom(np.array([*RIGID.motions, np.eye(3, 4)]), (0.75, 1.1))
AFFINE = Freedom(_ENTRIES.reshape(12, 3, 4), (0.66, 1.2))


def fit_affines(
    level: Level, scan: Volume, starts: np.ndarray, freedom: Freedom, n_steps: int
) -> np.ndarray:
    """Improve ``starts``, of shape (n, 4, 4), which take the target's points to the scan's."""
    motions = freedom.motions @ affines.from_matvec(np.eye(3), -level.centre)
    fields = motions[..., :3].astype(np.float32) @ level.points
    fields += motions[..., 3:].astype(np.float32)
    fitted = []
    for matrices in np.split(starts, range(_STARTS_AT_ONCE, len(starts), _STARTS_AT_ONCE)):
        for _ in range(n_steps):
            samples = scan.sample(matrices, level.points)
            amounts = _amounts_of_motion(level, fields, samples, freedom.has_trends)
            steps = np.tile(np.eye(4), (len(matrices), 1, 1))
            steps[:, :3] += np.tensordot(amounts, motions, 1)
            unseen = np.isnan(samples) @ level.inside.astype(np.float32) / level.inside.sum()
            matrices = _limit_size(
                matrices @ np.linalg.inv(steps), level.centre, freedom.sizes, unseen
            )
        fitted.append(matrices)
    return np.concatenate(fitted)


def normalise(samples: np.ndarray, level: Level) -> tuple[np.ndarray, np.ndarray]:
    """Return samples in units of their mean in the brain, with zero where they are missing.

    The second array marks the samples that were observed.
    """
    observed = ~np.isnan(samples)
    values, in_brain = np.where(observed, samples, 0), level.inside.astype(np.float32)
    mean = np.abs(values) @ in_brain / (observed @ in_brain).clip(1)
    values /= np.where(mean > 0, mean, 1)[..., None]
    brightest = _BRIGHTEST_OUTSIDE + (_BRIGHTEST_INSIDE - _BRIGHTEST_OUTSIDE) * level.brain
    return values.clip(-brightest, brightest), observed


def regress(rows: np.ndarray, values: np.ndarray, n_damped: int = 0) -> np.ndarray:
    """Return the least-squares mix of ``rows`` (..., k, n) for ``values`` (..., n).

    The last ``n_damped`` coefficients are shrunk, which keeps a step short where the image says
    little about it.
    """
    normal = (rows @ rows.swapaxes(-1, -2)).astype(float)
    n_rows = rows.shape[-2]
    damping = np.where(np.arange(n_rows) < n_rows - n_damped, 1e-5, _DAMPING)
    normal += normal * np.diag(damping) + 1e-4 * np.eye(n_rows)
    products = rows @ values[..., None]
    solution = np.linalg.solve(normal, products)
    return solution[..., 0].astype(np.float32)


def _amounts_of_motion(
    level: Level, fields: np.ndarray, samples: np.ndarray, has_trends: bool
) -> np.ndarray:
    """Return how much of each of ``fields`` moves the maps onto each row of ``samples``."""
    values, observed = normalise(samples, level)
    maps = level.maps * observed[:, None]
    mix = regress(maps, values)
    slopes = np.tensordot(mix, level.slopes, 1) * observed[:, None]
    trends = (mix[:, None] @ maps) * level.offsets[: 3 * has_trends]
    changes = np.einsum("sdn,pdn->spn", slopes, fields)
    rows = np.concatenate([maps, trends, changes], axis=1)
    return regress(rows, values, n_damped=len(fields))[:, -len(fields) :]


def _limit_size(
    matrices: np.ndarray, centre: np.ndarray, sizes: tuple[float, float], unseen: np.ndarray
) -> np.ndarray:
    """Keep each matrix's stretching within ``sizes``, and undo any mirroring.

    A cut-off brain says little about its height, so its stretches are drawn towards their mean, by
    more as more of it is ``unseen``.
    """
    left, stretches, right = np.linalg.svd(matrices[:, :3, :3])
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[:, None]
    doubt = (3 * unseen).clip(0, 0.8)[:, None]
    stretches += doubt * (stretches.mean(axis=1, keepdims=True) - stretches)
    linear = left * stretches.clip(*sizes)[:, None] @ right
    matrices[:, :3, 3] += (matrices[:, :3, :3] - linear) @ centre
    matrices[:, :3, :3] = linear
    return matrices

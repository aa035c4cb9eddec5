"""ComBat's estimates of site effects (Johnson, Li & Rabinovic 2007), on plain arrays."""

from typing import NamedTuple

import numpy as np

from ..cores import in_threads

_VOXELS_AT_ONCE = 2048
_N_ITERATIONS = 8
_FULL_EXCESS = 0.5


class SiteModel(NamedTuple):
    """A linear model of every voxel, on the sites and on the columns that are protected.

    Attributes
    ----------
    voxels : ndarray of bool
        Those that vary. The other arrays have a column for each.
    centre, spread : ndarray of shape (n_voxels,)
        The mean over sites, and the pooled standard deviation of the residuals.
    slopes : ndarray of shape (n_protected, n_voxels)
    means, squares : ndarray of shape (n_sites, n_voxels)
        Each site's mean less ``centre``, and the sum of its squared residuals.
    """

    voxels: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    slopes: np.ndarray
    means: np.ndarray
    squares: np.ndarray


def fit_site_model(
    voxels: np.ndarray,
    rows: np.ndarray,
    sites: np.ndarray,
    protected: np.ndarray,
    weights: np.ndarray,
) -> SiteModel:
    """Fit some ``rows`` of voxels, given each one's site number, protected columns and weight."""
    members = sites[:, None] == np.arange(sites.max() + 1)
    design, roots = np.hstack([members, protected]), np.sqrt(weights)
    solver = np.linalg.pinv(design * roots[:, None], rcond=1e-8) * roots
    solver, design, summing = (m.astype(np.float32) for m in (solver, design, members.T * weights))

    def fit_block(start: int) -> np.ndarray:
        block = voxels[rows, start : start + _VOXELS_AT_ONCE]
        first = block[0].copy()
        block -= first  # a voxel that never varies then has no rounding error
        coefficients = solver @ block
        block -= design @ coefficients
        coefficients[: len(summing)] += first
        return np.vstack([summing @ np.square(block, out=block), coefficients])

    fitted = np.hstack(list(in_threads(fit_block, range(0, voxels.shape[1], _VOXELS_AT_ONCE))))
    varies = fitted[: len(summing)].sum(axis=0) > 0
    squares, means, slopes = np.split(fitted.compress(varies, 1), [len(summing), 2 * len(summing)])
    centre = summing.sum(axis=1) / np.float32(weights.sum()) @ means
    spread = np.sqrt(squares.sum(axis=0) / np.float32(weights.sum()))
    return SiteModel(varies, centre, spread, slopes, means - centre, squares)


def shift_share(model: SiteModel, sizes: np.ndarray) -> float:
    """Return how much of ComBat's shifts to apply: none if sites differ only as chance has it.

    ComBat keeps about half of a small site's sampling error, which blurs a small deficit. So the
    share rises from 0 to 1 as the sites' F statistic, averaged over voxels, goes from chance to
    one and a half times that.
    """
    freedom = sizes.sum() - len(sizes) - len(model.slopes) + 1
    if len(sizes) < 2 or freedom <= 2 or not model.voxels.any():
        return 1
    between = sizes @ np.square(model.means / model.spread).mean(axis=1)
    excess = between / (len(sizes) - 1) * (freedom - 2) / sizes.sum() - 1
    return float(np.clip(excess / _FULL_EXCESS, 0, 1))


def shrink(means: np.ndarray, variances: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """Return one site's shifts and variances, each drawn towards those of its other voxels.

    Parameters
    ----------
    means, variances : ndarray of shape (n_voxels,)
        Of the site's standardised values.
    size : float
        The site's people.
    """
    if len(means) < 2:  # a single value has no others to be drawn towards
        return means, np.ones_like(variances)
    usual_mean, between = means.mean(), size * means.var(ddof=1)
    # The variances have an inverse gamma prior, which is fitted by its moments.
    usual, scatter = variances.mean(), max(variances.var(ddof=1), 1e-12)
    shape, scale = 2 + usual**2 / scatter, usual + usual**3 / scatter
    deviations, divisor = means - usual_mean, size / 2 + shape - 1
    least, most_added = ((size - 1) * variances / 2 + scale) / divisor, size / 2 / divisor
    most_added, shrunk = most_added * np.square(deviations), variances
    for _ in range(_N_ITERATIONS):
        lost = shrunk / (shrunk + (between + 1e-12))  # the share of a deviation that is not kept
        shrunk = least + most_added * np.square(lost)
    return means - lost * deviations, shrunk

"""The step that takes each site's own shift and scale out of the images."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ..cohort.people import person_weights
from ..cores import in_threads
from .combat import fit_site_model, shift_share, shrink
from .covariates import (
    Coding,
    design_matrix,
    places_among,
    read_covariate,
    require_covariate,
    unknown_among,
)
from .data import Features, Training
from .step import CodedStep, Method

# With fewer people a site's effect is mostly their own brains, which a model must not hold.
FEWEST_AT_A_SITE = 3


@dataclass(frozen=True, eq=False)
class Harmoniser(CodedStep):
    """Applies ComBat's correction for each scan's site. With no sites, it does nothing.

    The class and the other covariates are protected while the effects are estimated. A scan is
    then corrected without them, since a new scan has no class.

    Attributes
    ----------
    sites : list of str
        Those that are corrected.
    small_sites : list of str
        Those that had too few training people, and are left as they are.
    voxels : ndarray of bool
        Those of the flattened view that vary. The arrays below have a column for each.
    centre, spread : ndarray
        The mean over sites, and the standard deviation within them.
    shifts, gains : ndarray with a row for each site
        A value becomes ``centre + (value - centre - shift) * gain``.
    codings : list of Coding
        The other covariates.
    slopes : ndarray
        The effect of each class, and then of each column of those covariates.
    """

    sites: list[str]
    small_sites: list[str]
    voxels: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    shifts: np.ndarray
    gains: np.ndarray
    codings: list[Coding]
    slopes: np.ndarray

    @classmethod
    def idle(cls) -> Self:
        """Return the step that knows no site."""
        row, rows = np.zeros(0, np.float32), np.zeros((0, 0), np.float32)
        return cls([], [], np.zeros(0, bool), row, row, rows, rows, [], rows)

    @property
    def is_used(self) -> bool:
        """Whether the model was asked to adjust for the site."""
        return bool(self.sites or self.small_sites)

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Estimate each site's effect from the training rows."""
        if "site" not in method.adjust:
            return cls.idle()
        covariates, rows = features.volumes.covariates, training.rows
        numbers, names = pd.factorize(covariates["site"].iloc[rows], use_na_sentinel=False)
        codings, design = features.volumes.design(method.regressed, training)
        weights = person_weights(training.people)
        classes = np.eye(training.codes.max() + 1)[training.codes]
        shares = np.average(classes, 0, weights)
        protected = np.hstack([classes - shares, design[rows]])
        values = features.values.reshape(len(features.values), -1)
        model = fit_site_model(values, rows, numbers, protected, weights)

        sizes, slopes = np.bincount(numbers, weights), model.slopes
        slopes[: len(shares)] -= (shares @ slopes[: len(shares)]).astype(np.float32)
        voxels, centre, spread = model.voxels, model.centre, model.spread
        is_large = sizes.round(6) >= FEWEST_AT_A_SITE

        def estimate(site: int) -> tuple[np.ndarray, np.ndarray]:
            return _effects(model.means[site], model.squares[site], sizes[site], spread)

        effects = list(in_threads(estimate, np.flatnonzero(is_large & names.notna()).tolist()))
        shifts, gains = np.reshape(effects, (len(effects), 2, len(spread))).swapaxes(0, 1)
        shifts = shifts * np.float32(shift_share(model, sizes))
        sites, small = (list(names[which].dropna()) for which in (is_large, ~is_large))
        return cls(sites, small, voxels, centre, spread, shifts, gains, codings, slopes)

    def transform(self, features: Features) -> Features:
        """Correct the scans of the known sites, and leave any others as they are."""
        if not self.sites:
            return features
        places = places_among(features.volumes.covariates["site"], self.sites)
        corrected = features.destination()
        before, after = (own.values.reshape(len(places), -1) for own in (features, corrected))

        def correct(site: int) -> None:
            gain, offset = np.ones_like(before[0]), np.zeros_like(before[0])
            if site >= 0:
                gain[self.voxels] = self.gains[site]
                centre = self.centre
                offset[self.voxels] = centre - (centre + self.shifts[site]) * self.gains[site]
            for row in np.flatnonzero(places == site):
                np.multiply(before[row], gain, out=after[row])
                after[row] += offset

        list(in_threads(correct, set(places)))
        return corrected

    def with_site(self, name: str, features: Features, code: int, people: np.ndarray) -> Self:
        """Return the step with one more site, learned from scans that are all of class ``code``."""
        design = design_matrix(self.codings, features.volumes.covariates)
        n_classes, weights = len(self.slopes) - design.shape[1], person_weights(people)
        expected = self.centre + self.slopes[code] + design @ self.slopes[n_classes:]
        residuals = features.values.reshape(len(people), -1)[:, self.voxels] - expected
        means = np.average(residuals, 0, weights)
        shifts, gains = _effects(
            means, weights @ (residuals - means) ** 2, weights.sum(), self.spread
        )
        return replace(
            self,
            sites=[*self.sites, name],
            small_sites=[
                site for site in self.small_sites if places_among(pd.Series([name]), [site]) < 0
            ],
            shifts=np.vstack([self.shifts, shifts]),
            gains=np.vstack([self.gains, gains]),
        )

    def read(self, table: pd.DataFrame, n_scans: int) -> dict[str, pd.Series]:
        """Return new scans' sites, refusing any that training never saw."""
        if not self.is_used:
            return {}
        require_covariate(table, "site", n_scans)
        cells, known = read_covariate(table, "site"), self.sites + self.small_sites
        if unknown := unknown_among(cells, known):
            raise ValueError(
                f"This model adjusts for site, and has never seen {unknown}, so "
                f"it cannot correct those scans. It knows {', '.join(sorted(known))}. Teach it a "
                "new site from healthy scans with add_site (fdnn-neuro add-site), or fit without "
                "adjusting."
            )
        return {"site": cells}


def _effects(
    means: np.ndarray, squares: np.ndarray, size: float, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a site's shifts and gains, given its mean residuals and the squares about them."""
    size = float(size)
    variances = squares / spread**2 / (size - 1)
    shifts, variances = shrink(means / spread, variances, size)
    gains = 1 / np.sqrt(np.where(variances > 1e-6, variances, 1))
    return (shifts * spread).astype(np.float32), gains.astype(np.float32)

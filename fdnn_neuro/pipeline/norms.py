"""The step that keeps the healthiest class's norms, against which a new scan gets its z-scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..cores import in_threads
from ..imaging.cortex import sample_cortex
from ..imaging.space import Space
from ..imaging.territories import N_TERRITORIES, TERRITORIES, sum_territories
from .data import Features, Training
from .gaps import whole_scan
from .single_case import FEWEST_FOR_AGE, FEWEST_PEOPLE, Norm
from .step import Method, Observer

# Age is used if this share of the group has one. The others count as being of the mean age.
_LEAST_WITH_AGE = 0.8
# A region or a vertex is measured if the norms cover the first share of it, and a scan has the
# second share of that.
_LEAST_COVERED, _LEAST_OBSERVED = 0.5, 0.8


class Comparison(NamedTuple):
    """One scan against the norms. Whatever cannot be compared is NaN.

    Attributes
    ----------
    voxels : ndarray
        The z-scores on the whole grid, with zero outside the mask.
    regions : DataFrame or None
        For each territory, the uptake and the z on each side. Its ``asymmetry`` is left less right
        over their mean, beyond what is usual in the group.
    surface : ndarray of shape (2, n_vertices), or None
        The uptake and the z on the cortex.
    age : float
        The age for which the z-scores are adjusted, or NaN.
    """

    voxels: np.ndarray
    regions: pd.DataFrame | None
    surface: np.ndarray | None
    age: float


@dataclass(frozen=True, eq=False)
class Norms(Observer):
    """The reference group's means and spreads, from one scan of each person.

    Attributes
    ----------
    reference : int or None
        The group's place among the sorted labels. If it is None, there are no norms.
    norms : dict of Norm
        Of the ``voxels`` in the mask; and in MNI space, of the ``regions`` and the ``surface``.
    """

    reference: int | None
    norms: dict[str, Norm]

    @classmethod
    def idle(cls) -> Self:
        """Return the step that has no norms."""
        return cls(None, {})

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Learn from the training rows of the healthiest class, if it is known and large enough."""
        is_healthy, space = training.codes == method.healthiest, features.volumes.space
        rows = training.rows[is_healthy]
        rows = rows[np.unique(training.people[is_healthy], return_index=True)[1]]
        if len(rows) < FEWEST_PEOPLE:
            return cls.idle()
        ages = _ages(features)[rows]
        if np.isfinite(ages).sum() < max(FEWEST_FOR_AGE, _LEAST_WITH_AGE * len(ages)):
            ages = np.zeros(len(rows))
        ages = np.where(np.isfinite(ages), ages, np.nanmean(ages))
        voxels = Norm.fit(in_threads(lambda r: whole_scan(features, r)[space.mask], rows), ages)
        norms = {"voxels": voxels}
        if space.is_mni_volume:
            measure = _measurer(voxels, space)
            measured = list(in_threads(lambda row: measure(whole_scan(features, row)), rows))
            norms |= {name: Norm.fit((own[name] for own in measured), ages) for name in measured[0]}
        return cls(method.healthiest, norms)

    @property
    def uses_age(self) -> bool:
        """Whether a scan of known age is compared with what is usual at that age."""
        return bool(self.norms and self.norms["voxels"].age_spread.any())

    def compare(self, features: Features, row: int, as_read: np.ndarray) -> Comparison | None:
        """Return one scan's z-scores. Its uptake is taken from it ``as_read``, unadjusted."""
        if not self.norms:
            return None
        space, scan = features.volumes.space, whole_scan(features, row)
        age = float(_ages(features)[row]) if self.uses_age else np.nan
        voxels = np.zeros_like(scan)
        voxels[space.mask] = self.norms["voxels"].z_scores(scan[space.mask], age)
        if "regions" not in self.norms:
            return Comparison(voxels, None, None, age)
        measure = _measurer(self.norms["voxels"], space)
        uptake, adjusted = measure(as_read), measure(scan)
        z = {name: self.norms[name].z_scores(own, age) for name, own in adjusted.items()}
        # Paired regions are not mirror images, so some asymmetry is usual.
        beyond = adjusted["regions"] - self.norms["regions"].mean
        uptake["regions"][N_TERRITORIES:] = np.where(np.isnan(z["regions"]), np.nan, beyond)[
            N_TERRITORIES:
        ]
        regions = pd.DataFrame({"region": list(TERRITORIES)})
        parts = np.split(uptake["regions"], 3), np.split(z["regions"], 3)
        for name, values, scores in zip(("left", "right", "asymmetry"), *parts, strict=True):
            regions[name], regions[f"{name}_z"] = values, scores
        return Comparison(voxels, regions, np.array([uptake["surface"], z["surface"]]), age)

    def state(self) -> dict[str, Any]:
        """Return the group and its norms."""
        return vars(self) | {"norms": {name: norm._asdict() for name, norm in self.norms.items()}}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Make the step that gave ``state``."""
        return cls(state["reference"], {name: Norm(**n) for name, n in state["norms"].items()})


def _ages(features: Features) -> np.ndarray:
    """Return each scan's age, or NaN."""
    ages = features.volumes.covariates.get("age")
    is_known = ages is not None and ages.dtype.kind == "f"
    return ages.to_numpy() if is_known else np.full(len(features.values), np.nan)


def _measurer(voxels: Norm, space: Space) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """Return a function that gives a scan's means in the regions and on the surface.

    The regions are those on the left, those on the right, and then left less right over their mean.
    The group's mean stands in for a small gap.
    """
    usual, covered = np.zeros((2, *space.grid.shape), np.float32)
    usual[space.mask], covered[space.mask] = voxels.mean, voxels.count > 0
    adders = [partial(add, grid=space.grid) for add in (sum_territories, sample_cortex)]
    # The surface lies at the mask's edge, so it is judged against all that a vertex would sample.
    wholes = adders[0](space.mask), np.ones(1)
    sizes = [add(covered) for add in adders]
    sizes = [
        np.where(s > _LEAST_COVERED * w, s, np.nan) for s, w in zip(sizes, wholes, strict=True)
    ]

    def measure(scan: np.ndarray) -> dict[str, np.ndarray]:
        is_missing = np.isnan(scan)
        filled, observed = np.where(is_missing, usual, scan) * covered, covered * ~is_missing
        regions, surface = (
            np.where(add(observed) >= _LEAST_OBSERVED * size, add(filled) / size, np.nan)
            for add, size in zip(adders, sizes, strict=True)
        )
        left, right = np.split(regions, 2)
        asymmetry = 2 * (left - right) / np.where(left + right > 0, left + right, np.nan)
        return {"regions": np.concatenate([regions, asymmetry]), "surface": surface}

    return measure

"""Compare one person with a small group (Crawford & Howell 1998), on plain arrays."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy import special

# A value needs this many people to be compared, and this many to be adjusted for age. With fewer,
# a saved model would also come close to holding their own values.
FEWEST_PEOPLE, FEWEST_FOR_AGE = 5, 10
_LARGEST_Z = 30


class Norm(NamedTuple):
    """What a group has in each of many values. Every attribute has one entry for each value.

    Attributes
    ----------
    count : ndarray
        The people who have it. Where that is zero, there is no norm.
    mean, spread : ndarray
        Its mean, and its standard deviation about that.
    age_mean, age_spread : ndarray
        The same for those people's ages. A spread of zero means that age is not used.
    correlation : ndarray
        Of the value with age.
    """

    count: np.ndarray  # type: ignore[assignment]
    mean: np.ndarray
    spread: np.ndarray
    age_mean: np.ndarray
    age_spread: np.ndarray
    correlation: np.ndarray

    @classmethod
    def fit(cls, people: Iterable[np.ndarray], ages: np.ndarray) -> Self:
        """Learn from each person's values, in which NaN is missing."""
        sums = np.zeros((6, 1))
        for values, age in zip(people, ages - ages.mean(), strict=True):
            is_seen = ~np.isnan(values)
            seen = np.where(is_seen, values, 0).astype(float)
            sums = sums if sums.shape[1] == len(values) else np.zeros((6, len(values)))
            terms = is_seen, seen, seen**2, age * is_seen, age**2 * is_seen, age * seen
            for total, term in zip(sums, terms, strict=True):
                total += term
        sums[:, sums[0] < FEWEST_PEOPLE] = 0
        count, (mean, square, age, age_square, product) = sums[0], sums[1:] / sums[0].clip(1)
        # Differences this small are rounding error.
        variance = np.where(square > mean**2 * (1 + 1e-12), square - mean**2, 0)
        uses_age = (count >= FEWEST_FOR_AGE) & (age_square > age**2 + 1e-6)
        age_variance = np.where(uses_age, age_square - age**2, 0)
        scale = np.sqrt(variance * age_variance)
        correlation = (product - age * mean) / np.where(scale > 0, scale, np.inf)
        spread, age_spread = np.sqrt(
            np.array([variance, age_variance]) * count / (count - 1).clip(1)
        )
        parts = count, mean, spread, (age + ages.mean()) * uses_age, age_spread, correlation
        return cls(*(part.astype(np.float32) for part in parts))

    def z_scores(self, values: np.ndarray, age: float) -> np.ndarray:
        """Return the z with the tail of each value's t, or NaN. An age of NaN is not used.

        The t allows for the error in the group's mean, spread and slope on age, so a healthy person
        has the same chance of a low z whatever the group's size.
        """
        uses_age, count = (self.age_spread > 0) & np.isfinite(age), self.count.clip(3)
        years = np.where(uses_age, age - self.age_mean, 0) / np.where(uses_age, self.age_spread, 1)
        correlation, freedom = self.correlation * uses_age, count - 1 - uses_age
        expected = self.mean + correlation * self.spread * years
        variance = (1 - correlation**2) * (count - 1) / freedom
        variance *= 1 + 1 / count + years**2 / (count - 1)
        error = self.spread * np.sqrt(variance.clip(0))
        t = (values - expected) / np.where(error > 0, error, np.nan)
        tail = special.stdtr(freedom, -np.abs(t), dtype=float)
        return (np.sign(t) * np.minimum(-special.ndtri(tail), _LARGEST_Z)).astype(np.float32)

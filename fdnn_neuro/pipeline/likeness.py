"""Find scans that are cut off, unlike the others, or present twice."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from ..imaging.space import Space

# A scan is flagged as cut off when it covers this much less of the mask than the best tenth.
COVERAGE_SHORTFALL = 0.02
# It is flagged as unlike the others when 1 - likeness is both this many times the median,
# and this many robust standard deviations above it on a log scale.
UNLIKE_RATIO = 1.8
UNLIKE_DEVIATIONS = 5
# Two people's scans are too alike at this share of the first decile of strangers' distances.
ALIKE_SHARE = 0.3
# So are a few scans whose distances from each other are that share of those from any other scan.
# Where the table may not name people, the share is this, since registration moves repeats apart.
LOOSELY_ALIKE_SHARE = 0.5
_MOST_USUAL_REPEATS = 11

_SAMPLED_VOXELS = 30_000
_SAMPLED_VALUES = 6_000_000  # in all, unless that leaves too few voxels
# Below this median likeness the images share no anatomy, as with lesion maps.
_LEAST_USUAL_LIKENESS = 0.5


def measure_scans(
    volumes: np.ndarray, subjects: np.ndarray, space: Space, are_people_known: bool = True
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Measure each scan, and compare every pair. No label is used.

    Returns
    -------
    scans : DataFrame
        ``coverage``, the share of the mask observed; ``likeness``, the correlation with the
        cohort's median scan; and the flags ``cut_off`` and ``unlike``.
    pairs : DataFrame
        Row numbers ``first`` and ``second``, and whether they are ``identical``, for scans that
        are identical or, though of two people, far more alike than is usual.
    """
    voxels = np.flatnonzero(space.mask)
    missing = np.array([np.count_nonzero(np.isnan(volume) & space.mask) for volume in volumes])
    coverage = 1 - missing / len(voxels)
    count = min(_SAMPLED_VOXELS, max(5000, _SAMPLED_VALUES // len(volumes)))
    chosen = np.sort(np.random.default_rng(0).permutation(voxels)[:count])
    sample = _standardise(volumes.reshape(len(volumes), -1).take(chosen, axis=1))

    typical = _median(sample)
    likeness = np.array([_correlation(row, typical) for row in sample])
    has_anatomy = np.median(likeness) >= _LEAST_USUAL_LIKENESS
    scans = pd.DataFrame(
        {
            "coverage": coverage,
            "likeness": likeness if has_anatomy else np.nan,
            "cut_off": coverage < np.quantile(coverage, 0.9) - COVERAGE_SHORTFALL,
            "unlike": has_anatomy & (1 - likeness > unlike_limit(1 - likeness)),
        }
    )
    filled = np.where(np.isnan(sample), typical, sample)
    gram = filled @ filled.T / filled.shape[1]
    distances = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    strangers = subjects[:, None] != subjects
    is_close = has_anatomy & _are_close(np.where(strangers, distances, np.inf), are_people_known)
    return scans, _alike_pairs(distances, is_close, strangers, volumes, space.mask)


def join_repeats(
    volumes: np.ndarray, subjects: np.ndarray, codes: np.ndarray, space: Space
) -> np.ndarray:
    """Return a number for each scan's person, joining subjects of one class who look the same."""
    people = pd.factorize(subjects)[0]
    _, pairs = measure_scans(volumes, people, space, are_people_known=False)
    first, second = pairs[["first", "second"]].to_numpy(int).T
    is_link = codes[first] == codes[second]
    links = np.zeros((people.max() + 1,) * 2, bool)
    links[people[first[is_link]], people[second[is_link]]] = True
    joined = connected_components(links, directed=False)[1][people]
    # A whole class that looks like one person is a strong effect, and no set of repeats.
    return joined if pd.Series(joined).groupby(codes).nunique().min() > 1 else people


def unlike_limit(distances: np.ndarray) -> float:
    """Return the squared distance beyond which a scan is unlike those that gave ``distances``."""
    logs = np.log(distances.clip(1e-30))
    spread = 1.4826 * np.median(np.abs(logs - np.median(logs)))
    return float(np.exp(np.median(logs) + max(np.log(UNLIKE_RATIO), UNLIKE_DEVIATIONS * spread)))


def _are_close(distances: np.ndarray, are_people_known: bool) -> np.ndarray:
    """Mark the pairs that are too alike to be two people. One subject's pairs are infinite here."""
    finite = distances[np.isfinite(distances)]
    is_close = distances < ALIKE_SHARE * (np.quantile(finite, 0.1) if len(finite) else 0)
    # With few people and many visits that decile is itself a repeat, so look for a jump instead.
    nearest = np.sort(distances, axis=1)[:, : len(distances) // 4 + 1]
    shares = np.full(nearest.shape[1] - 1, ALIKE_SHARE)
    if not are_people_known:
        shares[:_MOST_USUAL_REPEATS] = LOOSELY_ALIKE_SHARE
    is_jump = (nearest[:, :-1] < shares * nearest[:, 1:]) & np.isfinite(nearest[:, 1:])
    limits = nearest[:, :-1].max(axis=1, where=is_jump, initial=-np.inf)
    return is_close | (distances <= np.minimum(limits, limits[:, None]))


def _alike_pairs(
    distances: np.ndarray,
    is_close: np.ndarray,
    strangers: np.ndarray,
    volumes: np.ndarray,
    mask: np.ndarray,
) -> pd.DataFrame:
    nearest = np.median(distances.min(axis=1, where=strangers, initial=np.inf))
    rounding = np.clip(1e-3 * nearest, 1e-12, 1e-4)  # a copy in 8 bits moves less than this
    pairs, copies = [], set()
    for first, second in np.argwhere(np.triu(is_close | (distances <= rounding), 1)):
        if first in copies:  # its original has been paired with the same scans
            continue
        one, other = _standardise(volumes[[first, second]][:, mask])  # a sample can miss a lesion
        identical = np.mean(np.nan_to_num(one - other) ** 2) <= rounding and bool(one.any())
        if identical:
            copies.add(second)
        if identical or is_close[first, second]:
            pairs.append((first, second, identical))
    return pd.DataFrame(pairs, columns=["first", "second", "identical"]).astype({"identical": bool})


def _standardise(rows: np.ndarray) -> np.ndarray:
    """Give each row's observed values mean zero and variance one, in double precision."""
    rows = rows.astype(float)
    for row in rows:
        observed = row[~np.isnan(row)]
        if len(observed):
            row -= observed.mean()
            row /= observed.std() or 1
    return rows


def _median(rows: np.ndarray) -> np.ndarray:
    """Return the lower median of each column's observed values, or zero if it has none."""
    middle = (np.count_nonzero(~np.isnan(rows), axis=0) - 1) // 2
    return np.nan_to_num(np.take_along_axis(np.sort(rows, axis=0), middle[None], axis=0)[0])


def _correlation(row: np.ndarray, typical: np.ndarray) -> float:
    observed = ~np.isnan(row)
    one, other = _standardise(np.array([row[observed], typical[observed]]))
    return float(one @ other / max(1, len(one)))

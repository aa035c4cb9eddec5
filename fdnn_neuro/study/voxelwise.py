"""Test the difference between two classes in every voxel, with family-wise correction.

This is the maximum statistic test of nilearn's ``permuted_ols``. Here all shuffles are one matrix
product, which is quick enough to run by default, and they stay within strata.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from ..cohort import Cohort
from ..cohort.people import person_weights
from ..cores import in_threads
from ..pipeline.data import Volumes
from .folds import permute_labels

N_SHUFFLES = 999
_VOXELS_AT_ONCE = 1024


def difference_maps(
    cohort: Cohort, volumes: Volumes, strata: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """Return t of the last class against the first, and its corrected two-sided −log10 p.

    Each person's scans are averaged. The volumes must have no gaps.
    """
    labels, mask = np.asarray(cohort.labels), volumes.space.mask
    rows = np.flatnonzero((labels == cohort.classes[0]) | (labels == cohort.classes[-1]))
    people = pd.factorize(np.asarray(cohort.subjects)[rows])[0]
    firsts = rows[np.unique(people, return_index=True)[1]]
    codes, strata = 1 * (labels[firsts] == cohort.classes[-1]), pd.factorize(strata[firsts])[0]
    averaging = sparse.csr_array(
        (person_weights(people), (people, rows)), (len(firsts), len(labels)), np.float32
    )
    members = (strata == np.arange(strata.max() + 1)[:, None]).astype(np.float32)
    stratum_means = members / members.sum(axis=1, keepdims=True)

    def standardise(columns: np.ndarray) -> np.ndarray:
        columns = columns - columns[np.unique(strata, return_index=True)[1]][strata]
        columns -= (stratum_means @ columns)[strata]
        lengths = np.linalg.norm(columns, axis=0)
        return columns / np.where(lengths > 0, lengths, np.inf)

    shuffles = permute_labels(codes, np.arange(len(codes)), strata, [], N_SHUFFLES, seed)
    contrasts, scans = (
        standardise(shuffles.T.astype(np.float32)).T,
        volumes.values.reshape(len(labels), -1),
    )

    def correlate(voxels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        correlations = contrasts @ standardise(averaging @ scans.take(voxels, axis=1))
        return correlations[0].copy(), np.abs(correlations, out=correlations).max(axis=1)

    blocks = np.array_split(np.flatnonzero(mask), 1 + mask.sum() // _VOXELS_AT_ONCE)
    parts, largest = zip(*in_threads(correlate, blocks), strict=True)
    observed, null = np.concatenate(parts).astype(float), np.sort(np.array(largest).max(axis=0)[1:])
    t, log_p = np.zeros((2, *mask.shape), np.float32)
    t[mask] = observed * np.sqrt(
        max(0, len(codes) - len(members) - 1) / (1 - observed**2).clip(1e-12)
    )
    n_larger = len(null) - np.searchsorted(null, np.abs(observed) - 1e-6)
    log_p[mask] = np.log10((1 + len(null)) / (1 + n_larger))
    return {"difference_t": t, "difference_logp": log_p}

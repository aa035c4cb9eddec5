"""Maps of the cohort, and of where each view's classifier finds its evidence."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..cohort.people import person_weights
from ..decomposition import TensorFPCA
from ..imaging.geometry import Grid
from ..imaging.memory import Allocator
from ..imaging.resampling import resample
from ..imaging.space import Space
from ..imaging.views import View, cut_in_waves
from .atlas import Atlas, find_peaks, region_means
from .scoring import Scorer

N_EIGENIMAGES = 3


def cohort_maps(
    cohort: Cohort, volumes: np.ndarray, people: np.ndarray, space: Space
) -> dict[str, np.ndarray]:
    """Return the mask, and each class's mean over people of the voxels that they have."""
    totals, counts = np.zeros((2, 2, *space.grid.shape), np.float32)
    sides = (np.asarray(cohort.labels) == cohort.classes[1]).astype(int)
    weights = person_weights(people).astype(np.float32)
    for volume, side, weight in zip(volumes, sides, weights, strict=True):
        observed = ~np.isnan(volume)
        np.add(totals[side], weight * volume, out=totals[side], where=observed)
        counts[side] += weight * observed
    negative, positive = np.where(space.mask, totals / np.where(counts > 0, counts, np.nan), 0)
    maps = {
        "mask": space.mask,
        "mean_negative": negative,
        "mean_positive": positive,
        "difference": positive - negative,
    }
    if (planted := getattr(cohort, "deficit_img", None)) is not None and space.grid.in_mm:
        source = Grid(planted.shape, planted.affine)
        maps["planted_deficit"] = resample(np.asarray(planted.dataobj), source, space.grid)
    return maps


def evidence_maps(
    volumes: np.ndarray, log_odds: Mapping[View, np.ndarray], scorer: Scorer, allocator: Allocator
) -> dict[str, np.ndarray]:
    """Return each view's pattern, stability and eigenimages; slices share one map for each axis.

    The pattern (Haufe et al. 2014) is each voxel's covariance with the held-out decision, per
    standard deviation of it. Its stability is the share of splits whose own test scans give
    that voxel the same sign. ``volumes`` must have no gaps.
    """
    grid, weights = volumes.shape[1:], scorer.weights / scorer.weights.sum()
    maps: dict[str, np.ndarray] = {}
    for view, images in chain.from_iterable(cut_in_waves(volumes, list(log_odds), allocator)):
        rows, decisions = images.reshape(len(images), -1), log_odds[view]
        centred = decisions - weights @ decisions
        by_split = np.zeros((scorer.splits.max() + 1, len(images)))
        np.add.at(by_split, (scorer.splits, scorer.rows), weights * centred)
        by_split /= np.sqrt(weights @ centred**2) or 1
        # Taking the mean image out of the coefficients saves centring the images.
        by_split -= np.outer(by_split.sum(axis=1), np.bincount(scorer.rows, weights, len(images)))
        parts = by_split.astype(np.float32) @ rows
        pattern = parts.sum(axis=0) * (np.ptp(rows, axis=0) > 0)
        eigenimages = TensorFPCA(min(N_EIGENIMAGES, rows.shape[1])).fit(images).components_
        layers = {
            "pattern": pattern[None],
            "stability": np.mean(parts * pattern > 0, axis=0)[None],
            "eigenimages": eigenimages,
        }
        for kind, values in layers.items():
            name = f"{kind}_{view.map_name}"
            if name not in maps:
                maps[name] = np.zeros((len(values), *grid), np.float32)
            view.cut(maps[name])[:] = values.reshape(-1, *images.shape[1:])
    return {name: m[0] if len(m) == 1 else np.moveaxis(m, 0, -1) for name, m in maps.items()}


def evidence_tables(
    maps: Mapping[str, np.ndarray], views: list[View], space: Space, atlas: Atlas | None
) -> dict[str, pd.DataFrame]:
    """Return the ``peaks`` and ``regions`` of each pattern map."""
    covered: dict[str, np.ndarray] = defaultdict(lambda: np.zeros_like(space.mask))
    for view in views:
        covered[view.map_name][view.box] = space.mask[view.box]
    peaks, regions = [], []
    for name, inside in covered.items():
        layers = {kind: maps[f"{kind}_{name}"] for kind in ("pattern", "stability")}
        if space.grid.in_mm:
            voxels, positions = find_peaks(layers["pattern"], space.grid)
            at = tuple(voxels.T)
            table = pd.DataFrame(positions.round(2), columns=["x", "y", "z"])
            table = table.assign(**{kind: values[at] for kind, values in layers.items()})
            if atlas:
                table["region"] = [atlas.names.get(label, "") for label in atlas.labels[at]]
            peaks.append(table.assign(map=name))
        if atlas:
            means = region_means(atlas, inside, layers | {"difference": maps["difference"]})
            regions.append(means.assign(map=name))
    return {"peaks": _stack(peaks), "regions": _stack(regions)}


def _stack(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).set_index("map").reset_index() if tables else pd.DataFrame()

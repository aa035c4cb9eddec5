"""Maps of the cohort, and of where each view's classifier finds its evidence."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import chain, product
from typing import Any

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..cohort.people import person_weights
from ..cores import in_threads
from ..decomposition import TensorFPCA
from ..imaging.geometry import Grid
from ..imaging.resampling import resample
from ..imaging.space import Space
from ..imaging.synthetic import SYNTHETIC_MARK
from ..imaging.views import View
from ..pipeline.data import Volumes
from ..pipeline.gaps import fill_by_themselves
from .atlas import Atlas, find_peaks, region_means
from .checks import CohortCheck
from .metrics import Answers
from .voxelwise import difference_maps

N_EIGENIMAGES = 3
_VOXELS_AT_ONCE = 4096


def describe_evidence(
    cohort: Cohort,
    volumes: Volumes,
    answers: Mapping[View, Answers],
    rows: np.ndarray,
    groups: np.ndarray,
    atlas: Atlas | None,
    check: CohortCheck,
    strata: np.ndarray,
    seed: int,
) -> dict[str, Any]:
    """Return a Study's ``maps``, ``peaks`` and ``regions``. The gaps in ``volumes`` get filled.

    ``rows`` and ``groups`` give the scan behind each answer, and the split in which it was tested.
    """
    space, maps = volumes.space, _cohort_maps(cohort, volumes.values, volumes.space)
    if volumes.need_filling:
        fill_by_themselves(volumes, View("volume"), np.asarray(cohort.labels))
    maps |= _evidence_maps(volumes, answers, rows, groups)
    if any(view.axis is None for view in answers):
        maps |= difference_maps(cohort, volumes, strata, seed)
    description = SYNTHETIC_MARK * check.is_synthetic
    images = {name: space.grid.to_image(values, description) for name, values in maps.items()}
    suffixes = list(_directions(next(iter(answers.values()))))
    return _evidence_tables(maps, list(answers), suffixes, space, atlas) | {"maps": images}


def _cohort_maps(cohort: Cohort, volumes: np.ndarray, space: Space) -> dict[str, np.ndarray]:
    """Return the mask, and each class's mean over people of the voxels that they have."""
    totals, counts = np.zeros((2, len(cohort.classes), *space.grid.shape), np.float32)
    places = map(list(cohort.classes).index, cohort.labels)
    weights = person_weights(cohort.subjects).astype(np.float32)
    for volume, place, weight in zip(volumes, places, weights, strict=True):
        observed = ~np.isnan(volume)
        np.add(totals[place], weight * volume, out=totals[place], where=observed)
        counts[place] += weight * observed
    means = np.where(space.mask, totals / np.where(counts > 0, counts, np.nan), 0)
    maps = {
        "mask": space.mask,
        "mean_negative": means[0],
        "mean_positive": means[-1],
        "difference": means[-1] - means[0],
    }
    if len(means) > 2:
        maps |= {f"mean_class{number}": mean for number, mean in enumerate(means, start=1)}
    if (planted := getattr(cohort, "deficit_img", None)) is not None and space.grid.in_mm:
        source = Grid(planted.shape, planted.affine)
        maps["planted_deficit"] = resample(np.asarray(planted.dataobj), source, space.grid)
    return maps


def _directions(answers: Answers) -> dict[str, np.ndarray]:
    """Return the decisions that get a pattern, by the ending of its name.

    One is for the last class against the first. Of more than two, each also has its own.
    """
    directions = {"": answers.scores[:, -1] - answers.scores[:, 0]}
    if (n_classes := answers.scores.shape[1]) > 2:
        directions |= {f"_class{place + 1}": answers.log_odds(place) for place in range(n_classes)}
    return directions


def _evidence_maps(
    volumes: Volumes, answers: Mapping[View, Answers], rows: np.ndarray, groups: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each view's patterns and eigenimages; slices share one map for each axis."""
    maps: dict[str, np.ndarray] = {}
    for features in chain.from_iterable(volumes.cut_in_waves(list(answers))):
        view, images, layers = features.view, features.values, {}
        voxels = images.reshape(len(images), -1)
        for suffix, decisions in _directions(answers[view]).items():
            pattern, stability = _pattern(voxels, decisions, answers[view].weights, rows, groups)
            layers[f"pattern_{view.map_name}{suffix}"] = pattern[None]
            layers[f"stability_{view.map_name}{suffix}"] = stability[None]
        fpca = TensorFPCA(min(N_EIGENIMAGES, *voxels.shape)).fit(images)
        layers[f"eigenimages_{view.map_name}"] = fpca.components_
        for name, values in layers.items():
            if name not in maps:
                maps[name] = np.zeros((len(values), *volumes.space.grid.shape), np.float32)
            view.cut(maps[name])[:] = values.reshape(-1, *images.shape[1:])
    return {name: m[0] if len(m) == 1 else np.moveaxis(m, 0, -1) for name, m in maps.items()}


def _pattern(
    voxels: np.ndarray,
    decisions: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    groups: np.ndarray,
) -> np.ndarray:
    """Return a row for the pattern, and one for its stability.

    The pattern (Haufe et al. 2014) is each voxel's covariance with the held-out decision, per
    standard deviation of it. Its stability is the share of groups that give that voxel its sign.
    """
    weights = weights / weights.sum()
    centred = decisions - weights @ decisions
    by_group = np.zeros((groups.max() + 1, len(voxels)))
    np.add.at(by_group, (groups, rows), weights * centred)
    by_group /= np.sqrt(weights @ centred**2) or 1
    # Taking the mean image out of the coefficients saves centring the images.
    by_group -= np.outer(by_group.sum(axis=1), np.bincount(rows, weights, len(voxels)))
    coefficients = by_group.astype(np.float32)

    def measure(block: np.ndarray) -> np.ndarray:
        parts = coefficients @ block
        pattern = parts.sum(axis=0) * (np.ptp(block, axis=0) > 0)
        return np.array([pattern, np.count_nonzero(parts * pattern > 0, axis=0) / len(parts)])

    blocks = np.array_split(voxels, 1 + voxels.shape[1] // _VOXELS_AT_ONCE, axis=1)
    return np.hstack(list(in_threads(measure, blocks)))


def _evidence_tables(
    maps: Mapping[str, np.ndarray],
    views: list[View],
    suffixes: list[str],
    space: Space,
    atlas: Atlas | None,
) -> dict[str, Any]:
    """Return the ``peaks`` and ``regions`` of each pattern map."""
    covered: dict[str, np.ndarray] = defaultdict(lambda: np.zeros_like(space.mask))
    for view, suffix in product(views, suffixes):
        covered[view.map_name + suffix][view.box] = space.mask[view.box]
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

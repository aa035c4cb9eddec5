"""Name the peaks and regions of a map."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from nibabel import affines
from scipy import ndimage

from .filenames import stem
from .geometry import Grid
from .resampling import resample_nearest
from .scans import Scan, open_scan
from .tables.columns import simplify, whole_number
from .tables.reading import read_table

MOST_PEAKS = 10
PEAK_DISTANCE_MM = 12
# A peak has at least this share of the map's largest absolute value.
PEAK_SHARE = 1 / 3

_NAME_COLUMNS = dict.fromkeys(["index", "id", "value", "number"], "index")
_NAME_COLUMNS |= dict.fromkeys(["name", "region", "label"], "label")


class Atlas(NamedTuple):
    """Label values on the cohort's grid, the name of each, and the files they came from."""

    labels: np.ndarray
    names: dict[int, str]
    scan: Scan
    names_file: Path | None


def load_atlas(atlas: Any, grid: Grid) -> Atlas:
    """Read a label image, an (image, names) pair or a nilearn atlas; see ``run_study``."""
    if isinstance(atlas, Mapping):
        image, names = atlas["maps"], atlas["lut"] if "lut" in atlas else atlas.get("labels")
    else:
        image, names = atlas if isinstance(atlas, tuple) else (atlas, None)
    scan = open_scan(image, "the atlas")
    values = np.nan_to_num(scan.read())
    if scan.grid.in_mm != grid.in_mm or np.abs(values - values.round()).max() > 0.01:
        raise ValueError(f"{scan.name}: an atlas needs whole-number labels, in the scans' space.")
    values = values.round().astype(np.int32)
    if names is None and isinstance(image, str | os.PathLike):
        beside = (Path(image).with_name(stem(Path(image)) + end) for end in (".csv", ".tsv"))
        names = next((path for path in beside if path.is_file()), None)

    known = {value: str(value) for value in np.unique(values).tolist()}
    known |= _read_names(names, sorted(known))
    known.pop(0, None)
    labels = resample_nearest(values, scan.grid, grid)
    if not labels.any():
        raise ValueError(f"{scan.name}: has no region where the scans lie. Check its space.")
    names_file = Path(names) if isinstance(names, str | os.PathLike) else None
    return Atlas(labels, dict(sorted(known.items())), scan, names_file)


def find_peaks(values: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return the voxel indices and positions of the strongest separate peaks, of either sign."""
    size = np.abs(values)
    is_peak = (size == ndimage.maximum_filter(size, 3)) & (size > PEAK_SHARE * size.max())
    voxels = np.argwhere(is_peak)[np.argsort(-size[is_peak], kind="stable")]
    kept: list[np.ndarray] = []
    while len(voxels) and len(kept) < MOST_PEAKS:
        kept.append(voxels[0])
        voxels = voxels[
            np.linalg.norm((voxels - voxels[0]) * grid.spacing, axis=1) >= PEAK_DISTANCE_MM
        ]
    indices = np.array(kept, int).reshape(-1, 3)
    return indices, affines.apply_affine(grid.affine, indices)


def region_means(atlas: Atlas, inside: np.ndarray, maps: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return each region's means over ``inside``; one with no voxel there keeps an empty row."""
    voxels = pd.DataFrame({name: values[inside] for name, values in maps.items()})
    groups = voxels.groupby(atlas.labels[inside])
    table = pd.DataFrame({"region": atlas.names}).rename_axis("label")
    table["voxels"] = groups.size().reindex(table.index, fill_value=0)
    return table.join(groups.mean()).reset_index()


def _read_names(names: Any, values: list[int]) -> dict[int, str]:
    if names is None or isinstance(names, Mapping):
        return {int(value): str(name) for value, name in (names or {}).items()}
    if isinstance(names, str | os.PathLike | pd.DataFrame):
        try:
            table = read_table(names, _NAME_COLUMNS).rename(columns=simplify)
            index, label = (
                next(name for name, own in _NAME_COLUMNS.items() if own == role and name in table)
                for role in ("index", "label")
            )
            return dict(zip(table[index].map(whole_number).map(int), table[label], strict=True))
        except (ValueError, StopIteration) as error:
            raise ValueError(
                "The atlas's names need a table with the columns index (whole numbers) and name."
            ) from error
    regions = [value for value in values if value]
    if len(names) not in (len(regions), len(regions) + 1):
        raise ValueError(
            f"The atlas has {len(regions)} regions and {len(names)} names. Give them by label."
        )
    return dict(zip(regions, map(str, names[-len(regions) :]), strict=True))  # less any background

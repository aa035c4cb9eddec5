"""Name the peaks and regions of a map."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from nibabel import affines
from scipy import ndimage

from ..cohort.columns import simplify, whole_number
from ..cohort.reading import read_table
from ..imaging.filenames import stem
from ..imaging.geometry import Grid
from ..imaging.levels import read_levels
from ..imaging.regions import ATLAS_NAME, built_in_atlas
from ..imaging.resampling import resample_nearest
from ..imaging.scans import Scan, open_scan
from ..imaging.space import Space

# The atlases that nilearn downloads on request, with the arguments that choose a variant.
NILEARN_ATLASES: dict[str, tuple] = {
    "aal": (),
    "destrieux_2009": (),
    "harvard_oxford": ("cort-maxprob-thr25-2mm",),
    "juelich": ("maxprob-thr25-2mm",),
    "schaefer_2018": (100,),
    "talairach": ("gyrus",),
}
MOST_PEAKS = 10
PEAK_DISTANCE_MM = 12
# A peak has at least this share of the map's largest absolute value.
PEAK_SHARE = 1 / 3

# The usual columns of a table of names, in order of preference. ``label`` can be either.
_VALUE_COLUMNS = ("roivalue", "index", "id", "value", "number", "labelid", "label")
_NAME_COLUMNS = ("roiname", "name", "region", "labelname", "label")
_BACKGROUND = re.compile(
    "|0|bg|none|null|air|outside|unknown|(clear|no)label|unlabell?ed|unclassified|medialwall|.*background.*"
)


class Atlas(NamedTuple):
    """Label values on the cohort's grid, the name of each, and any files that a user gave."""

    labels: np.ndarray
    names: dict[int, str]
    scan: Scan | None
    names_file: Path | None


def choose_atlas(atlas: Any, space: Space) -> Atlas | None:
    """Return the atlas that a user asked for; by default the built-in one, if it fits the space."""
    name = atlas.lower() if isinstance(atlas, str) else ""
    if name == ATLAS_NAME.lower() or (atlas is None and space.is_mni_volume):
        return Atlas(*built_in_atlas(space.grid), None, None)
    if atlas is None or name == "none":
        return None
    if name in NILEARN_ATLASES:
        from nilearn import datasets  # slow to import

        atlas = getattr(datasets, f"fetch_atlas_{name}")(*NILEARN_ATLASES[name])
    return load_atlas(atlas, space.grid)


def load_atlas(atlas: Any, grid: Grid) -> Atlas:
    """Read a label image, an (image, names) pair or a nilearn atlas; see ``run_study``."""
    if isinstance(atlas, Mapping):
        image, names = atlas["maps"], atlas["lut"] if "lut" in atlas else atlas.get("labels")
        if "lut" not in atlas and "indices" in atlas:
            names = dict(zip(atlas["indices"], atlas["labels"], strict=True))
    else:
        image, names = atlas if isinstance(atlas, tuple) else (atlas, None)
    scan = open_scan(image, "the atlas")
    values, is_whole = read_levels(scan)
    if scan.grid.in_mm != grid.in_mm or (values.any() and not is_whole):
        raise ValueError(f"{scan.name}: an atlas needs whole-number labels, in the scans' space.")
    values = values.astype(np.int32)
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
    if isinstance(names, pd.Series) and not isinstance(names.index, pd.RangeIndex):
        return _read_names(names.to_dict(), values)
    if isinstance(names, str | os.PathLike | pd.DataFrame):
        return _names_from_table(names, values)
    return _names_from_list(
        np.array(names).astype(str).tolist(), [value for value in values if value]
    )


def _names_from_table(
    source: str | os.PathLike | pd.DataFrame, present: list[int]
) -> dict[int, str]:
    try:
        known = {name: name for name in _VALUE_COLUMNS + _NAME_COLUMNS}
        table = read_table(source, known).rename(columns=simplify).map(whole_number)
        numeric = [name for name in table if table[name].str.fullmatch(r"\d+").all()]
        options = [table[name].map(int) for name in _VALUE_COLUMNS if name in numeric]
        # A column of row numbers may stand beside that of the labels, which covers the image.
        values = max(options, key=lambda column: len(set(column) & set(present) - {0}))
        names = table[next(name for name in _NAME_COLUMNS if name in table and name != values.name)]
        if values.is_unique:
            return dict(zip(values, names, strict=True))
    except ValueError, AttributeError, StopIteration:
        pass
    raise ValueError(
        f"{'The table' if isinstance(source, pd.DataFrame) else source}: an atlas's names need the "
        "columns index and name, or roi_value and roi_name, with one row for each whole number."
    )


def _names_from_list(names: list[str], regions: list[int]) -> dict[int, str]:
    """Match a list to the regions in the image, which need not have all of them."""
    if has_background := bool(names and _BACKGROUND.fullmatch(simplify(names[0]))):
        names = names[1:]
    if len(names) == len(regions):
        return dict(zip(regions, names, strict=True))
    # A spare name is either that of an absent last region, or an unknown word for the background.
    is_clear = has_background or len(names) in regions
    if is_clear and all(1 <= value <= len(names) for value in regions):
        return dict(enumerate(names, start=1))
    raise ValueError(
        f"The atlas has {len(regions)} regions and {len(names)} names, so it is not clear which is "
        "which. Give the names as a dict by label."
    )

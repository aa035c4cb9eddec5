"""A study's tables and maps as plain values and arrays, for ``study.fdnn``, and back."""

from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

FORMAT_VERSION = 3


def migrate(parts: dict[str, Any]) -> dict[str, Any]:
    """Bring an unpacked study of format 1, which registered nothing, to the present format."""
    if "pictures" not in parts["check"]:
        parts["check"] |= {"pictures": None, "outline": None}
        parts["check"]["scans"] = parts["check"]["scans"].assign(registered=False, quality=np.nan)
        parts["run"]["settings"] |= {"registered": False, "template": None, "realigned": False}
    if "people_unnamed" not in parts["check"]:  # these facts were known only by their wording
        scans = parts["check"]["scans"]
        scans["alike"] = scans["flags"].str.contains("perhaps the same person as")
        is_unnamed = scans["subject"].astype(str).str.fullmatch(r"row \d+")
        parts["check"]["people_unnamed"] = bool(is_unnamed.any())
        parts["run"]["settings"]["fdnn"] |= {"basis": "fpca", "smoothing": 0}
    return parts


def pack(value: Any) -> Any:
    """Replace each table and image, at any depth, by plain values and arrays."""
    if isinstance(value, pd.DataFrame):
        return {"$table": {name: _pack_column(cells) for name, cells in value.items()}}
    if isinstance(value, nib.Nifti1Image):
        description = value.header["descrip"].item().decode()
        return {"$image": [np.asarray(value.dataobj), value.affine, description]}
    if isinstance(value, dict):
        return {name: pack(item) for name, item in value.items()}
    return value


def unpack(value: Any) -> Any:
    """Undo :func:`pack`."""
    if not isinstance(value, dict):
        return value
    if value.keys() == {"$table"}:
        return pd.DataFrame(
            {name: _unpack_column(column) for name, column in value["$table"].items()}
        )
    if value.keys() == {"$image"}:
        values, affine, description = value["$image"]
        image = nib.Nifti1Image(values, affine)
        image.header["descrip"] = description
        return image
    return {name: unpack(item) for name, item in value.items()}


def _pack_column(cells: pd.Series) -> Any:
    if cells.dtype.kind in "biuf":
        return cells.to_numpy()
    codes, levels = pd.factorize(cells, use_na_sentinel=False)
    return {"codes": codes, "levels": levels.tolist()}


def _unpack_column(column: Any) -> Any:
    if isinstance(column, np.ndarray):
        return column
    return np.array(column["levels"], object)[column["codes"]].tolist()

"""The container of saved models and studies: a zip of one JSON manifest and NumPy arrays.

Nothing in it is pickled, so opening one runs no code. docs/formats.md describes it.
"""

import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from .files import is_present, staged

MAX_UNPACKED_BYTES = 8 * 10**9
_MANIFEST = "manifest.json"


def write_archive(path: Path, kind: str, version: int, content: dict[str, Any]) -> None:
    """Write ``content``, which may hold arrays at any depth, in one atomic step."""
    with (
        staged(path.parent) as staging,
        zipfile.ZipFile(staging / path.name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):

        def store(value: np.ndarray | np.generic) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            name = f"{len(archive.namelist())}.npy"
            with archive.open(name, "w", force_zip64=True) as member:
                np.lib.format.write_array(member, value, allow_pickle=False)
            return {"$array": name}

        manifest = {"format": f"fdnn-neuro {kind}", "version": version, "content": content}
        archive.writestr(_MANIFEST, json.dumps(manifest, default=store))


def read_archive[Loaded](
    path: str | os.PathLike, kind: str, version: int, build: Callable[[dict[str, Any]], Loaded]
) -> Loaded:
    """Return ``build(content)``, or say why the file is not a ``kind`` that can be read."""
    if not (is_present(path) and Path(path).is_file()):
        raise FileNotFoundError(f"{path}: no such file.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES / 1e9:.0f} GB")

            def load(entry: dict[str, Any]) -> Any:
                if entry.keys() != {"$array"}:
                    return entry
                with archive.open(entry["$array"]) as member:
                    return np.lib.format.read_array(member, allow_pickle=False)

            text = archive.read(_MANIFEST)
            header = json.loads(text)
            is_wanted = header["format"] == f"fdnn-neuro {kind}"
            if is_wanted and header["version"] <= version:
                return build(json.loads(text, object_hook=load)["content"])
    except Exception as error:  # damage can surface anywhere, as any kind of error
        raise ValueError(
            f"{path}: is damaged, or is not a saved {kind} ({error}). Copy or save it again."
        ) from error
    if not is_wanted:
        raise ValueError(f"{path}: is marked {header['format']!r}, and is not a saved {kind}.")
    raise ValueError(
        f"{path}: has {kind} format {header['version']}, and this release reads up to {version}. "
        "Upgrade fdnn_neuro."
    )

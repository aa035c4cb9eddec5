"""Read the JSON files that describe an image, with BIDS's inheritance."""

import json
import os
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from .filenames import split_bids_name, stem
from .scanner import Timing

MAX_SIDECAR_BYTES = 10_000_000
# Each subset of a name's entities could name a sidecar, so their number is limited.
_MOST_ENTITIES = 10


def read_sidecars(image: Path, if_empty: bytes = b"{}") -> dict[str, Any]:
    """Return what an image's sidecars state. A nearer one overrides one further up.

    An empty file is read as ``if_empty``.
    """
    stated: dict[str, Any] = {}
    for file in dict.fromkeys(filter(os.path.lexists, _possible_sidecars(image.absolute()))):
        try:
            if Path(file).stat().st_size > MAX_SIDECAR_BYTES:
                raise ValueError(f"it is over {MAX_SIDECAR_BYTES / 1e6:.0f} MB")
            stated |= {**json.loads(Path(file).read_bytes() or if_empty)}
        except FileNotFoundError:
            raise ValueError(
                f"{file}: is a link to a file that is not here. Fetch it, as with datalad get."
            ) from None
        except (OSError, ValueError, TypeError, RecursionError) as error:
            raise ValueError(f"{file}: is not a valid sidecar ({error}). Correct it.") from None
    return stated


def _possible_sidecars(image: Path) -> Iterator[str]:
    """Yield the paths at which a sidecar would apply to the image, the most general first.

    In BIDS that is any file with the image's suffix and some of its entities, in the image's
    folder or one above it, up to the top of the dataset.
    """
    _, parts = split_bids_name(image)
    if 2 <= len(parts) <= _MOST_ENTITIES + 1 and all("-" in part for part in parts[:-1]):
        *entities, suffix = parts
        subsets = (subset for n in range(len(parts)) for subset in combinations(entities, n))
        names = ["_".join([*subset, suffix]) for subset in subsets]
        levels = [folder.name for folder in image.parents][:3]
        depth = levels.index(parts[0]) + 2 if parts[0] in levels else 1
        for folder in reversed(image.parents[:depth]):
            yield from (f"{folder}{os.sep}{name}.json" for name in names)
    yield f"{image.parent}{os.sep}{stem(image)}.json"


def sidecar_timing(image: Path, n_frames: int) -> Timing | None:
    """Return the times of an image's frames, or None if no sidecar states them."""
    stated = read_sidecars(image, if_empty=b"")  # an emptied one has lost the weights
    if "FrameDuration" not in stated:
        return None
    try:
        durations = np.array(stated["FrameDuration"], float)
        start = np.array(stated.get("FrameTimesStart", np.nan), float).min()
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{image}: the times in its sidecar are no numbers ({error}).") from None
    if durations.shape != (n_frames,) or not np.all((durations > 0) & np.isfinite(durations)):
        raise ValueError(
            f"{image}: in its sidecar, FrameDuration needs {n_frames} positive numbers. Correct it."
        )
    injection = stated.get("InjectionStart")
    return Timing(
        durations, float(start - (injection if isinstance(injection, int | float) else 0))
    )

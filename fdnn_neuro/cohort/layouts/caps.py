"""Clinica's CAPS, whose names continue those of their BIDS source.

pet-volume writes ``<source>_space-Ixi549Space[_pvc-rbv][_suvr-<region>][_mask-brain][_fwhm-<n>mm]``
in a folder ``group-<label>``, and pet-linear writes
``<source>_space-<name>[_desc-Crop]_res-<size>_suvr-<region>``. PET images then end in ``_pet``.
"""

from pathlib import Path

from ...imaging.filenames import split_bids_name
from . import bids
from .facts import PET, Facts

_SOURCES = ("pet", "T1w", "FLAIR", "dwi")


def read(path: Path) -> Facts | None:
    """Return what a CAPS path states, or None if it is not one."""
    _, parts = split_bids_name(path)
    source = next((part for part in parts[:-1] if part in _SOURCES), None)
    has_space = any(part.startswith("space-") for part in parts)
    if not (source and has_space and (facts := bids.read(path))):
        return None
    groups = (folder.name for folder in path.parents[:2] if folder.name.startswith("group-"))
    steps = {**facts.processing, "source": source, "group": next(groups, "").removeprefix("group-")}
    # The usual image is one that Clinica has cropped, but not masked, smoothed or corrected.
    is_bare = not steps.keys() & {"pvc", "mask", "fwhm"}
    is_usual = is_bare and ("res" not in steps or steps.get("desc") == "Crop")
    return facts._replace(
        layout="CAPS",
        modality=PET if source == parts[-1] == "pet" else parts[-1],
        processing=steps,
        merits=facts.merits + is_usual,
    )

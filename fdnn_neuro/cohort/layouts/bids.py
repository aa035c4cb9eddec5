"""Raw and derivative BIDS: ``sub-<label>/[ses-<label>/]pet/<entities>_pet``."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from ...imaging.filenames import PICTURE_SUFFIXES, extension, split_bids_name
from ...imaging.tracers import is_known_tracer, sole_tracer, tracer_name
from .facts import PET, PREFIX, Facts

# These say who, when, which run and which tracer. Any other entity is a step of processing.
_NOT_PROCESSING = ("sub", "ses", "run", "trc")
# Outside BIDS's own folders, a last word that is none of these may be the user's own.
_OTHER_SUFFIXES = ("T1w", "T2w", "FLAIR", "bold", "dwi", "ct", "mask", "dseg", "probseg")


def read(path: Path) -> Facts | None:
    """Return what a BIDS path states, or None if its name is not one."""
    prefix, parts = split_bids_name(path)
    if not parts:
        return None
    entities = dict(part.split("-", 1) for part in parts if re.match("[a-z]+-", part))
    own_words = [part for part in parts if part.partition("-")[0] not in entities]
    suffix = "" if "-" in parts[-1] else parts[-1]
    processing = {key: value for key, value in entities.items() if key not in _NOT_PROCESSING}
    if "trc" not in entities and is_known_tracer(tracer_name(entities.get("acq", ""))):
        entities["trc"] = processing.pop("acq")  # where the tracer stood before BIDS 1.6
    folders = [folder.name for folder in path.parents]
    is_stated = (
        suffix in ("pet", *_OTHER_SUFFIXES)
        or (parts[0] in folders[1:] and not folders[0].startswith("ses-"))
        or "space" in entities
    )
    if is_stated:
        processing["suffix"] = suffix
    if "derivatives" in folders[1:]:
        pipeline = folders[folders.index("derivatives", 1) - 1]
        processing["pipeline"] = "" if pipeline == parts[0] else pipeline
    sessions = (name[4:] for name in folders[:2] if name.startswith("ses-"))
    is_standard = entities.get("space", "").startswith(("MNI", "Ixi549"))
    is_finished = "suvr" in entities or entities.get("desc") == "preproc"
    is_other = suffix in _OTHER_SUFFIXES or path.parent.name in ("pet", "anat", "func", "dwi")
    merits = 8 * (suffix == "pet") + 4 * is_standard + 2 * is_finished
    return Facts(
        layout="BIDS",
        person=parts[0],
        session=entities.get("ses") or next(sessions, ""),
        modality=PET if suffix == "pet" else suffix * is_other,
        tracer=tracer_name(entities.get("trc", "")) or sole_tracer(" ".join(own_words)),
        processing={PREFIX: prefix} | processing,
        merits=-1 if extension(path.name) in PICTURE_SUFFIXES else merits,
    )


def find_sessions_table(image: Path, person: str, roots: Iterable[Path]) -> Path | None:
    """Return a person's ``sessions.tsv``: the nearest above the image, or one under a root.

    A derivative usually has none of its own, and the raw dataset around it has.
    """
    folders = (*image.parents, *roots)
    places = (folder / person / f"{person}_sessions.tsv" for folder in folders)
    return next(filter(os.path.lexists, places), None)

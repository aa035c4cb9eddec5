"""The files of ADNI and AIBL, as their archive names them.

A download holds ``<person>/<description>/<date>_<time>/I<image>/``, and in that folder
``<study>_<person>_<modality>_<description>_Br_<made on>_S<series>_I<image>``. A raw scan has
``br_raw`` for ``Br``, and a file counter after the date.
"""

import re
from datetime import date
from pathlib import Path, PurePath

from ...imaging.filenames import extension, stem
from ...imaging.tracers import find_tracer
from .facts import PET, PREFIX, SPM_LETTERS, Facts

_PARTICIPANT = r"[0-9]{3}_S_[0-9]{4,5}"
_NAME = re.compile(
    rf".*?(?P<prefix>{SPM_LETTERS})_?(?:ADNI_(?P<ptid>{_PARTICIPANT})|(?P<aibl>AIBL_[0-9]{{1,9}}))"
    r"_(?P<modality>PT|MR|CT)_(?P<description>.*?)"
    r"(?:_(?:Br|br_raw)_(?P<made>[0-9]*)(?:_[0-9]+)*)?(?:(?:_S[0-9]+)?_I[0-9]+(?P<ending>.*))?"
)
_FOLDERS = re.compile(
    rf"/(?:(?P<ptid>{_PARTICIPANT})|AIBL/(?P<rid>[0-9]{{1,9}})|[^/]+)/(?P<description>[^/]+)"
    r"/(?P<date>[0-9]{4}-[0-9]{2}-[0-9]{2})_[0-9_.]+/[IS][0-9]+(?:/|$)"
)
_MRI = re.compile(r"MP-?RAGE|SPGR|FLAIR|(?<![A-Z])(MPR|MT1|T1|T2|DTI|fMRI)(?![A-Z0-9])", re.I)


def read(path: Path) -> Facts | None:
    """Return what an archive's path states, or None if it is not one."""
    name = _NAME.fullmatch(stem(named_file(path)))
    folders = _FOLDERS.search("/" + (path.parent if extension(path.name) else path).as_posix())
    if name:
        person, description = name["ptid"] or name["aibl"], name["description"]
        modality = PET if name["modality"] == "PT" else name["modality"]
        processing = {PREFIX: name["prefix"], "ending": name["ending"] or ""}
    elif folders and (folders["ptid"] or folders["rid"]):
        person, description = folders["ptid"] or f"AIBL_{folders['rid']}", folders["description"]
        modality, processing = "MR" if _MRI.search(description) else "", {}
    else:
        return None
    is_pet = modality == PET or (not modality and description.startswith("Co"))  # Co-registered
    tracer, level = split_description(description, is_pet and not person.startswith("AIBL"))
    return Facts(
        layout="ADNI",
        person=person,
        image_id=find_image_id(named_file(path)),
        date=as_date(folders["date"]) if folders else "",
        latest_date=as_date((name["made"] or "")[:8]) if name else "",
        modality=modality,
        tracer=tracer,
        processing=processing | {"description": level},
    )


def named_file(path: Path) -> Path:
    """Return the path whose name describes a scan. For a DICOM folder that is a file in it."""
    return path if extension(path.name) else next(path.glob("A[DI][NB][IL]_*.dcm"), path)


def split_description(description: str, is_adni_pet: bool) -> tuple[str, str]:
    """Return the tracer and the processing level of a description. In ADNI, FDG goes unnamed."""
    tracer, level = find_tracer(description.replace("_", " "))
    target = re.search(r"\b(tau|amyloid)\b", level, re.IGNORECASE)
    return tracer or (target[0].upper() if target else "FDG" * is_adni_pet), " ".join(level.split())


def find_participant(text: str) -> str:
    """Return the first ADNI participant ID in ``text``, such as 002_S_0295, or ""."""
    match = re.search(rf"(?<!\d){_PARTICIPANT}(?!\d)", text.upper())
    return match[0] if match else ""


def find_image_id(path: PurePath) -> str:
    """Return the digits of the whole image ID that ends the name, or names the folder."""
    match = re.search(r"(?:_|^[a-z]*)I(\d+)$", stem(path)) or re.fullmatch(
        r"I(\d+)", path.parent.name
    )
    return match[1] if match else ""


def as_date(text: str) -> str:
    """Return a whole, valid date as YYYY-MM-DD, or ""."""
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        return ""

"""What the names of ADNI, BIDS and Clinica files say about their content."""

import re
from pathlib import Path, PurePath

from .scans import PICTURE_SUFFIXES
from .tracers import find_tracer, is_known_tracer, tracer_name

_SUFFIXES = (".nii", ".hdr", ".img", ".mgz", ".mgh", ".mnc", ".npy", ".dcm", ".ima", ".v")
_EXTENSION = re.compile(
    f"({'|'.join(map(re.escape, _SUFFIXES + PICTURE_SUFFIXES))})(\\.gz)?$", re.IGNORECASE
)
# What SPM puts before a name: smoothed, modulated, warped, resliced, averaged.
SPM_PREFIX = r"(?:s\d*)?(?:m?w)?r?(?:mean)?"
_MODALITIES = ("pet", "T1w", "T2w", "FLAIR", "bold", "dwi", "ct", "mask")
_PROCESSING = ("space", "desc", "pvc", "suvr", "mask", "fwhm")


def extension(name: str) -> str:
    """Return the image extension of ``name`` in lower case, or "" if it has none."""
    match = _EXTENSION.search(name)
    return match[0].lower() if match else ""


def stem(path: PurePath) -> str:
    """Return the file's name without its image extension."""
    return _EXTENSION.sub("", path.name)


def entities(path: PurePath) -> dict[str, str]:
    """Return a BIDS name's key-value pairs, whatever letters SPM has put before ``sub``."""
    match = re.fullmatch(r"([a-z\d]*?)(sub-[a-zA-Z0-9]+(?:_.*)?)", stem(path))
    if not match:
        return {}
    parts = match[2].split("_")
    pairs = dict(part.split("-", 1) for part in parts if "-" in part)
    return pairs | {"prefix": match[1], "suffix": "" if "-" in parts[-1] else parts[-1]}


def adni_subject(text: str) -> str:
    """Return the first ADNI participant ID in ``text``, such as 002_S_0295, or ""."""
    match = re.search(r"(?<!\d)\d{3}_S_\d{4,5}(?!\d)", text.upper())
    return match[0] if match else ""


def named_subject(path: PurePath) -> str:
    """Return the person that a BIDS or ADNI file name states, or ""."""
    pairs = entities(path)
    return f"sub-{pairs['sub']}" if pairs else adni_subject(path.name)


def words(text: str) -> list[str]:
    """Return the runs of letters and digits in ``text``, without case."""
    return re.findall(r"[^\W_]+", text.casefold())


def adni_image_id(path: PurePath) -> str:
    """Return the digits of the whole ADNI image ID that ends the name, or names the folder."""
    match = re.search(r"(?:_|^[a-z]*)I(\d+)$", stem(path)) or re.fullmatch(
        r"I(\d+)", path.parent.name
    )
    return match[1] if match else ""


def named_file(path: Path) -> Path:
    """Return the path whose name describes a scan: for ADNI's DICOM, a file in the folder."""
    return next(path.glob("ADNI_*.dcm"), path) if not extension(path.name) else path


def split_description(description: str) -> tuple[str, str]:
    """Return the tracer and processing level of an ADNI description; FDG goes unnamed."""
    tracer, level = find_tracer(description)
    return tracer or "FDG", " ".join(level.split())


def file_tracer(path: PurePath) -> str:
    """Return the tracer that a BIDS or ADNI file name states, or ""."""
    if "ADNI_" in path.name and "_PT_" in path.name:
        return split_description(path.name.partition("_PT_")[2])[0]
    pairs = entities(path)
    if "trc" in pairs:
        return tracer_name(pairs["trc"])
    # Before BIDS had ``trc``, Clinica used ``acq``; other names just hold the word.
    names = map(tracer_name, words(pairs.get("acq", "") if pairs else stem(path)))
    return next((name for name in names if is_known_tracer(name)), "")


def file_processing(path: PurePath) -> str:
    """Return the part of a name that says how the file was processed, as a file pattern."""
    if match := re.match(r"([a-z\d]*)ADNI_(?:.*?_PT_(.*?)_(?:[Bb]r_|S\d+_I))?", path.name):
        return f"{match[1]}ADNI_*{match[2] or ''}*"
    if pairs := entities(path):
        steps = [f"{key}-{value}" for key, value in pairs.items() if key in _PROCESSING]
        steps += [pairs["suffix"]] * (pairs["suffix"] in _MODALITIES)
        return "*".join([f"{pairs['prefix']}sub-", *steps, ""])
    if not extension(path.name):  # SPM does not rename a folder of DICOM files
        return ""
    # In any other name, a prefix can be told from the ID only by what follows it.
    match = re.match(f"(?=[smw]){SPM_PREFIX}(?=[A-Z_])|(?:s\\d*)?m?w(?=\\d)", path.name)
    return f"{match[0]}*" if match else ""

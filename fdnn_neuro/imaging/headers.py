"""What a scan's headers and sidecars say of how it was made, found without reading its voxels."""

import re
from math import hypot
from pathlib import Path
from typing import Any

import nibabel as nib

from .problems import attempt, naming
from .scanner import Acquisition, describe, is_from_scanner
from .sidecars import read_sidecars
from .tracers import find_tracer, tracer_name

# BIDS's keys, then those that dcm2niix copies from DICOM.
_RECONSTRUCTION_KEYS = (
    "ReconMethodName ReconMethodParameterValues ReconFilterType ReconFilterSize "
    "AttenuationCorrection ReconstructionMethod ConvolutionKernel"
).split()
_SMOOTHING_KEYS = ("SmoothingFWHM", "FWHM")


def read_acquisition(path: Path) -> Acquisition:
    """Return what is stated about the scan in a file or DICOM folder.

    A damaged sidecar is refused here. A damaged image is left for its reading to report.
    """
    if is_from_scanner(path):
        return describe(path) or Acquisition(modality="other DICOM")
    image = attempt(naming(str(path))(nib.load), path)
    return acquisition_of_image(image, path)


def acquisition_of_image(image: object, path: Path | None) -> Acquisition:
    """Return what the sidecars of ``path`` say, and the smoothing that SPM notes in a header."""
    stated = read_sidecars(path) if path else {}

    def text(*keys: str) -> str:
        return " ".join(filter(None, (_as_text(stated.get(key)) for key in keys)))

    name, modality = text("TracerName"), text("Modality").upper()
    return Acquisition(
        tracer=find_tracer(name or text("Radiopharmaceutical"))[0] or tracer_name(name),
        scanner=text("Manufacturer", "ManufacturersModelName"),
        modality="PET" if modality == "PT" else modality,
        reconstruction={key: text(key) for key in _RECONSTRUCTION_KEYS if text(key)},
        smoothing=_smoothing_by_spm(image)
        or "×".join(dict.fromkeys(text(*_SMOOTHING_KEYS).split())),
    )


def _as_text(value: Any) -> str:
    """Spell a sidecar's value in one way, so that 5, 5.0 and [5] agree."""
    if isinstance(value, list):
        return " ".join(map(_as_text, value))
    text = re.sub(r"\.0$", "", " ".join(str("" if value is None else value).split()))
    return "" if text.casefold() in ("n/a", "na", "unknown") else text[:100]


def _smoothing_by_spm(image: object) -> str:
    """Return the total width of SPM's smoothings, which it adds to the header's description."""
    if not isinstance(image, nib.AnalyzeImage):  # NIfTI is a kind of Analyze
        return ""
    description = image.header["descrip"].item()
    if kernels := re.findall(
        rb"conv\((\d+(?:\.\d+)?),(\d+(?:\.\d+)?),(\d+(?:\.\d+)?)\)", description
    ):
        widths = [hypot(*map(float, axis)) for axis in zip(*kernels, strict=True)]
        return "×".join(dict.fromkeys(f"{width:.3g}" for width in widths))
    return "0" if description in (b"Warped", b"spm - 3D normalized") else ""

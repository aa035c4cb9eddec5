"""Read one DICOM file: where its slices lie, when they were taken, and their values.

Only the tags listed here are ever parsed. pydicom's own errors and warnings are never passed on,
since they can quote a damaged header, with the patient's name in it.
"""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom.dataelem import RawDataElement, convert_raw_data_element
from pydicom.pixels import get_decoder
from pydicom.tag import Tag
from pydicom.uid import UID

from ..synthetic import SYNTHETIC_MARK
from ..tracers import find_tracer
from .recording import Acquisition

_PIXEL_OPTIONS = {
    "Rows": "rows",
    "Columns": "columns",
    "SamplesPerPixel": "samples_per_pixel",
    "BitsAllocated": "bits_allocated",
    "BitsStored": "bits_stored",
    "PixelRepresentation": "pixel_representation",
    "PhotometricInterpretation": "photometric_interpretation",
}
_KEYWORDS = (
    "Modality SOPInstanceUID SeriesInstanceUID SeriesNumber NumberOfSlices NumberOfFrames "
    "NumberOfTimeSlices "
    "ImagePositionPatient ImageOrientationPatient PixelSpacing RescaleSlope RescaleIntercept "
    "AcquisitionDate AcquisitionTime SeriesDate StudyDate FrameReferenceTime ActualFrameDuration "
    "Manufacturer ManufacturerModelName RadiopharmaceuticalInformationSequence CorrectedImage "
    "ImageComments SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence PixelData"
).split()
_RECONSTRUCTION = ("ReconstructionMethod", "ConvolutionKernel")
_WARNINGS_LOCK = threading.Lock()
_TAGS = {keyword: Tag(keyword) for keyword in (*_KEYWORDS, *_RECONSTRUCTION, *_PIXEL_OPTIONS)}
# In an enhanced file, which holds many slices, these groups describe each of them.
_GROUPS = (
    "PlanePositionSequence PlaneOrientationSequence PixelMeasuresSequence "
    "PixelValueTransformationSequence FrameContentSequence"
).split()


class Slice(NamedTuple):
    """One plane of one frame.

    Attributes
    ----------
    file : DicomFile
    number : int
        Its place in that file.
    geometry : tuple of float
        The position of its first pixel (3), the directions of its rows and columns (6), and its
        pixel spacing (2), as DICOM states them. Shorter if any is missing.
    slope, intercept : float
        From stored numbers to values.
    date, time : str
        Of the acquisition.
    reference_time, duration : float
        In milliseconds, or zero if not stated.
    """

    file: DicomFile
    number: int
    geometry: tuple[float, ...]
    slope: float
    intercept: float
    date: str
    time: str
    reference_time: float
    duration: float

    @property
    def is_placed(self) -> bool:
        """Whether its geometry is complete."""
        return len(self.geometry) == 11 and bool(np.isfinite(self.geometry).all())


class DicomFile:
    """The header of one file. Its pixels stay on disk until :meth:`read_pixels`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with _parsing(path):
            header = self._header(defer_size=256)
            self.is_pet = _value(header, "Modality") == "PT"
            if not self.is_pet:
                return
            self.series = _identifier(header, "SeriesInstanceUID")
            self.instance = _identifier(header, "SOPInstanceUID") or path
            self._syntax = UID(header.file_meta.TransferSyntaxUID)
            self._options = {name: _value(header, key) for key, name in _PIXEL_OPTIONS.items()}
            self._options["pixel_keyword"] = "PixelData"
            self._options["number_of_frames"] = int(_value(header, "NumberOfFrames") or 1)
            pixels: Any = header.get_item(_TAGS["PixelData"], keep_deferred=True)
            self._pixels_start = None if pixels is None else pixels.value_tell
            self.slices = list(self._slices(header))

    @property
    def shape(self) -> tuple[int, int]:
        """Columns and rows of each slice."""
        return self._options["columns"] or 0, self._options["rows"] or 0

    def read_pixels(self) -> np.ndarray:
        """Return the stored numbers, of shape (n_slices, rows, columns)."""
        if self._syntax.is_transfer_syntax and self._syntax.is_deflated:
            self._refuse_compression()
        with _damage_named(self.path):
            decoder = get_decoder(self._syntax)
        if not decoder.is_available:
            self._refuse_compression()
        if self._pixels_start is None:
            raise _damaged(self.path)
        with _damage_named(self.path), self.path.open("rb") as file:
            file.seek(self._pixels_start)
            values, _ = decoder.as_array(file, **self._options)
            return values.reshape(len(self.slices), *self.shape[::-1])

    def about(self) -> About:
        """Read what holds for the whole series."""
        with _parsing(self.path):
            header = self._header(stop_before_pixels=True)
            dose = (header.get("RadiopharmaceuticalInformationSequence") or [{}])[0]
            code = (dose.get("RadiopharmaceuticalCodeSequence") or [{}])[0]
            tracer = f"{dose.get('Radiopharmaceutical') or ''} {code.get('CodeMeaning') or ''}"
            model = [
                str(header.get(key) or "") for key in ("Manufacturer", "ManufacturerModelName")
            ]
            settings = {key: str(header.get(key) or "") for key in _RECONSTRUCTION}
            date = str(self.slices[0].date or header.get("SeriesDate") or header.get("StudyDate"))
            is_date = len(date) == 8 and date.isdigit()
            return About(
                Acquisition(
                    find_tracer(tracer)[0],
                    " ".join(filter(_is_short_text, model)).strip(),
                    f"{date[:4]}-{date[4:6]}-{date[6:]}" if is_date else "",
                    reconstruction={k: v for k, v in settings.items() if v and _is_short_text(v)},
                ),
                str(
                    dose.get("RadiopharmaceuticalStartTime")
                    or str(dose.get("RadiopharmaceuticalStartDateTime") or "")[8:]
                ),
                int(header.get("SeriesNumber") or 0),
                int(header.get("NumberOfSlices") or 0),
                int(header.get("NumberOfTimeSlices") or 0),
                "ATTN" not in (header.get("CorrectedImage") or "ATTN"),
                SYNTHETIC_MARK in str(header.get("ImageComments")),
            )

    def _header(self, **options: Any) -> pydicom.FileDataset:
        return pydicom.dcmread(self.path, specific_tags=list(_TAGS.values()), **options)

    def _slices(self, header: pydicom.Dataset) -> Iterator[Slice]:
        groups = _value(header, "PerFrameFunctionalGroupsSequence")
        if not groups:
            yield self._slice(0, lambda keyword: _value(header, keyword))
        shared = _value(header, "SharedFunctionalGroupsSequence") or []
        for number, own in enumerate(groups or []):
            stated = {
                element.keyword: element.value
                for holder in (*shared, own)
                for name in _GROUPS
                for item in holder.get(name) or []
                for element in item
            }
            moment = str(stated.get("FrameAcquisitionDateTime") or "")
            stated |= {"AcquisitionDate": moment[:8], "AcquisitionTime": moment[8:]}
            stated["ActualFrameDuration"] = stated.get("FrameAcquisitionDuration")
            yield self._slice(number, stated.get)

    def _slice(self, number: int, stated: Callable[[str], Any]) -> Slice:
        placing = ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing")
        slope = stated("RescaleSlope")
        return Slice(
            self,
            number,
            tuple(float(value) for keyword in placing for value in stated(keyword) or ()),
            1.0 if slope is None else float(slope),
            float(stated("RescaleIntercept") or 0),
            str(stated("AcquisitionDate") or ""),
            str(stated("AcquisitionTime") or ""),
            float(stated("FrameReferenceTime") or 0),
            float(stated("ActualFrameDuration") or 0),
        )

    def _refuse_compression(self) -> None:
        remedy = "" if self._syntax.is_deflated else ", or install python-gdcm, which decodes it"
        raise ValueError(
            f"{self.path}: is compressed as {self._syntax.name}. Export it uncompressed{remedy}."
        )


class About(NamedTuple):
    """What one file says of its series. ``injection`` is a time of day, as DICOM writes it."""

    acquisition: Acquisition
    injection: str
    series_number: int
    n_slices: int
    n_frames: int
    lacks_attenuation_correction: bool
    is_synthetic: bool


def _is_short_text(text: str) -> bool:
    """Whether a value is what the standard allows. One with a damaged length holds other tags."""
    return len(text) <= 64 and text.isprintable()


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    # The filters of warnings are shared by all threads, so only one may change them at a time.
    with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore"), _damage_named(path):
        yield


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except OSError as error:
        if error.errno:  # from the system, not from the reader
            raise ValueError(f"{path}: cannot be opened ({error.strerror}).") from None
        raise _damaged(path) from None
    except Exception:
        raise _damaged(path) from None


def _damaged(path: Path) -> ValueError:
    return ValueError(f"{path}: is damaged, or is not DICOM. Copy or export the series again.")


def _identifier(header: pydicom.Dataset, keyword: str) -> Any:
    """Return a UID's bytes. They are only compared, so they need no conversion."""
    element = header.get_item(_TAGS[keyword], keep_deferred=True)
    return None if element is None else element.value


def _value(header: pydicom.Dataset, keyword: str) -> Any:
    element = header.get_item(_TAGS[keyword], keep_deferred=True)
    if isinstance(element, RawDataElement) and element.value and "Sequence" not in keyword:
        return _convert(element._replace(value_tell=0))
    return None if element is None else header[element.tag].value


@lru_cache(4096)
def _convert(element: RawDataElement) -> Any:
    """Convert an element once; most are the same in every file of a series."""
    return convert_raw_data_element(element).value

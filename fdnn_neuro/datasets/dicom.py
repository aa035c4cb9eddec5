"""Write a phantom scan as a PET scanner would: one DICOM file, and one slope, for each slice."""

from pathlib import Path

import nibabel as nib
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from ..imaging.synthetic import SYNTHETIC_MARK

_LARGEST_STORED = 32767


def write_series(image: nib.Nifti1Image, files: Path, date: str, site: str) -> None:
    """Write an axis-aligned image to ``files``, in whose name "{}" stands for the slice."""
    # DICOM's axes run to the patient's left, back and top.
    turn = nib.orientations.ornt_transform(
        nib.io_orientation(image.affine), nib.orientations.axcodes2ornt("LPS")
    )
    image = image.as_reoriented(turn)
    values, affine = np.asarray(image.dataobj), np.diag([-1, -1, 1, 1]) @ image.affine
    series = uid.generate_uid(entropy_srcs=[files.name, date, str(values.sum())])
    header = _series_header(values.shape, nib.affines.voxel_sizes(affine), date, site, series)
    for number, plane in enumerate(values.T, start=1):
        slope = float(f"{plane.max() / _LARGEST_STORED or 1:.6g}")
        header.SOPInstanceUID = uid.generate_uid(entropy_srcs=[series, str(number)])
        header.file_meta.MediaStorageSOPInstanceUID = header.SOPInstanceUID
        header.InstanceNumber = header.ImageIndex = number
        header.ImagePositionPatient = (affine[:3] @ [0, 0, number - 1, 1]).round(4).tolist()
        header.RescaleSlope = slope
        header.PixelData = (plane / slope).round().astype("<i2").tobytes()
        file = files.with_name(files.name.format(number))
        header.save_as(file, enforce_file_format=True)


def _series_header(
    shape: tuple[int, ...], spacing: np.ndarray, date: str, site: str, series: str
) -> Dataset:
    dose = Dataset()
    dose.Radiopharmaceutical, dose.RadiopharmaceuticalStartTime = "Fluorodeoxyglucose", "083000"
    header = Dataset()
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    values = {
        "SOPClassUID": uid.PositronEmissionTomographyImageStorage,
        "Modality": "PT",
        "ImageComments": SYNTHETIC_MARK,
        "PatientName": "Synthetic^Phantom",
        "PatientPosition": "HFS",
        "Manufacturer": "Simulated",
        "ManufacturerModelName": f"scanner {site}",
        "StudyInstanceUID": uid.generate_uid(entropy_srcs=[series]),
        "SeriesInstanceUID": series,
        "SeriesNumber": 1,
        "AcquisitionDate": date,
        "AcquisitionTime": "090000",
        "ActualFrameDuration": 1_800_000,
        "RadiopharmaceuticalInformationSequence": [dose],
        "Units": "BQML",
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "PixelSpacing": spacing[1::-1].round(4).tolist(),
        "SliceThickness": round(spacing[2], 4),
        "Columns": shape[0],
        "Rows": shape[1],
        "NumberOfSlices": shape[2],
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 1,
        "RescaleIntercept": 0,
    }
    for keyword, value in values.items():
        setattr(header, keyword, value)
    return header

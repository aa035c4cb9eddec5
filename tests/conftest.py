from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from hypothesis import settings
from nibabel.affines import from_matvec, voxel_sizes
from pydicom import Dataset
from pydicom.uid import PositronEmissionTomographyImageStorage, generate_uid
from scipy import ndimage
from scipy.spatial.transform import Rotation

from fdnn_neuro import run_study
from fdnn_neuro.datasets import make_pet_cohort

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def cache_of_its_own(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FDNN_NEURO_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def outside_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sample files are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def cohort():
    return make_pet_cohort(24, 16, effect=1.5, voxel_size=6)


@pytest.fixture(scope="session")
def three_classes():
    """Sixty people in unequal classes by their severity, with two visits each."""
    phantom = make_pet_cohort(36, 24, effect=2.5, n_visits=2, voxel_size=8, random_state=4)
    severity, classes = phantom.table["severity"], ("CN", "MCI", "AD")
    labels = np.array(classes)[np.digitize(severity, np.quantile(severity, [0.4, 0.72]))]
    return replace(
        phantom, labels=labels, classes=classes, table=phantom.table.assign(label=labels)
    )


@pytest.fixture(scope="session")
def study(cohort):
    return run_study(
        cohort, ["z=-32", "z=34", "z=10:40", "volume"], cv=4, n_permutations=0, progress=False
    )


@pytest.fixture(scope="session")
def altered():
    """Return a function that copies an image with ``values[where] = value``."""

    def alter(image, where, value):
        values = np.array(image.dataobj)
        values[where] = value
        return nib.Nifti1Image(values, image.affine)

    return alter


@pytest.fixture(scope="session")
def blurred():
    """Return a function that copies an image with a Gaussian blur of some millimetres."""

    def blur(image, fwhm):
        sigmas = fwhm / 2.355 / voxel_sizes(image.affine)
        values = ndimage.gaussian_filter(np.asarray(image.dataobj), sigmas)
        return nib.Nifti1Image(values, image.affine, image.header)

    return blur


@pytest.fixture(scope="session")
def native():
    """The people of a small cohort, as they would leave a scanner."""
    return make_pet_cohort(6, 6, effect=2, voxel_size=4, space="scanner", random_state=5)


@pytest.fixture(scope="session")
def moved():
    """Return a function that turns an image by degrees about x, y and z, and shifts it."""

    def move(image, degrees=(0, 0, 0), shift=(0, 0, 0), size=1):
        turn = size * Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
        return nib.Nifti1Image(np.asarray(image.dataobj), from_matvec(turn, shift) @ image.affine)

    return move


@pytest.fixture(scope="session")
def write_dicom():
    """Return a function that writes a 3D or 4D image as DICOM, in its own voxel order.

    It follows the standard, and shares no code with the package's reader or the phantom's writer.
    """

    def write(image, folder, minutes=(30,), durations=None, suffix=".dcm", **tags):
        values = np.asarray(image.dataobj).reshape(*image.shape[:3], -1)
        affine, sizes = np.diag([-1, -1, 1, 1]) @ image.affine, voxel_sizes(image.affine)
        series, files = generate_uid(), []
        folder.mkdir(parents=True, exist_ok=True)
        for frame, number in np.ndindex(values.shape[3], values.shape[2]):
            plane, header, dose = values[:, :, number, frame].T, Dataset(), Dataset()
            slope = float(f"{np.abs(plane).max() / 30000 or 1:.6g}")
            dose.Radiopharmaceutical = tags.get("Radiopharmaceutical", "FDG -- fluorodeoxyglucose")
            dose.RadiopharmaceuticalStartTime = "100000"
            stated = {
                "SOPClassUID": PositronEmissionTomographyImageStorage,
                "SOPInstanceUID": generate_uid(),
                "SeriesInstanceUID": series,
                "SeriesNumber": 3,
                "InstanceNumber": len(files) + 1,
                "Modality": "PT",
                "PatientName": "Secret^Name",
                "PatientID": "SecretID",
                "PatientBirthDate": "19370912",
                "InstitutionName": "Secret Hospital",
                "SeriesDescription": "Secret description",
                "Manufacturer": "Maker",
                "ManufacturerModelName": "Model 1",
                "AcquisitionDate": "20120304",
                "AcquisitionTime": f"{10 + minutes[frame] // 60}{minutes[frame] % 60:02d}00",
                "ActualFrameDuration": 300_000 if durations is None else durations[frame],
                "RadiopharmaceuticalInformationSequence": [dose],
                "ImagePositionPatient": list((affine @ [0, 0, number, 1])[:3].round(5)),
                "ImageOrientationPatient": list((affine[:3, :2] / sizes[:2]).T.ravel().round(8)),
                "PixelSpacing": list(sizes[1::-1].round(5)),
                "SliceThickness": round(sizes[2], 5),
                "RescaleSlope": slope,
                "RescaleIntercept": 0,
            }
            for keyword, value in (stated | tags).items():
                setattr(header, keyword, value)
            stored = np.ascontiguousarray((plane / slope).round(), np.int16)
            header.set_pixel_data(stored, "MONOCHROME2", 16, generate_instance_uid=False)
            files.append(folder / f"{header.SOPInstanceUID[-12:]}{suffix}")  # in no order
            header.save_as(files[-1], enforce_file_format=True)
        return files

    return write


@pytest.fixture(scope="session")
def write_ecat():
    """Return a function that writes frames in RAS order as ECAT 7, lying head first and supine."""

    def write(values, size, path, orientation=3, minutes=(30,)):
        frames = np.moveaxis(values.reshape(*values.shape[:3], -1), 3, 0)
        main = np.zeros((), nib.ecat.hdr_dtype.newbyteorder(">"))
        stated = {"magic_number": b"MATRIX72v", "sw_version": 72, "file_type": 7}
        stated |= {"system_type": 962, "radiopharmaceutical": b"FDG", "patient_name": b"Secret"}
        stated |= {"scan_start_time": 1330855200, "ecat_calibration_factor": 1}
        stated |= {"patient_orientation": orientation, "num_frames": len(frames)}
        for name, value in stated.items():
            main[name] = value
        directory, blocks = np.zeros((32, 4), ">i4"), b""
        directory[0] = 31 - len(frames), 2, 0, len(frames)
        for number, frame in enumerate(frames, start=1):
            sub, scale = np.zeros((), nib.ecat.subhdr_dtype.newbyteorder(">")), frame.max() / 30000
            sub["data_type"], sub["num_dimensions"], sub["scale_factor"] = 6, 3, scale
            sub["frame_duration"], sub["frame_start_time"] = 300_000, 60_000 * minutes[number - 1]
            for axis, length in zip("xyz", frame.shape, strict=True):
                sub[f"{axis}_dimension"], sub[f"{axis}_pixel_size"] = length, size / 10
            # The file runs from the right to the left, the front to the back, and the top down.
            content = (np.flip(frame) / scale).round().astype(">i2").tobytes(order="F")
            first = 3 + len(blocks) // 512
            blocks += sub.tobytes().ljust(512, b"\0") + content + bytes(-len(content) % 512)
            directory[number] = 0x01010000 + number, first, 2 + len(blocks) // 512, 1
        path.write_bytes(main.tobytes() + directory.tobytes() + blocks)
        return path

    return write

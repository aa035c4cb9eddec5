"""Read ECAT 7 volumes whose header says how the patient lay."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy.spatial.transform import Rotation

from ..problems import naming
from ..tracers import find_tracer
from .recording import Acquisition, Recording, Timing

# For a patient who lay head first, nibabel orders the voxels as if supine in RAS. These are the
# degrees by which the head was turned from that, by the header's code: prone, supine, on the right
# side, on the left. For feet first, programs disagree on left and right.
_HEAD_FIRST = {1: 180, 3: 0, 5: 90, 7: 270}


def open_ecat(path: Path) -> Recording:
    """Read the headers of a ``.v`` file."""
    with naming(str(path)), path.open("rb") as file:
        image = _load(file)
        header, subheaders = image.header, image.get_subheaders()
        affine, shape = subheaders.get_frame_affine(), image.shape
        order = nib.ecat.get_frame_order(image.get_mlist())
        frames = [subheaders.subheaders[order[number][0]] for number in sorted(order)]
    code = int(header["patient_orientation"])
    if code not in _HEAD_FIRST:
        raise ValueError(
            f"{path}: does not say that the patient lay head first, so left and right are unknown. "
            "Export it as DICOM, or save it as NIfTI with its true affine."
        )
    turn = Rotation.from_euler("z", _HEAD_FIRST[code], degrees=True).as_matrix().round()

    start, injection = int(header["scan_start_time"]), int(header["dose_start_time"])
    waited = start - injection if injection and 0 < start - injection < 12 * 3600 else 0
    timing = Timing(
        np.array([frame["frame_duration"] for frame in frames], float),
        waited + min(float(frame["frame_start_time"]) for frame in frames) / 1000,
    )
    acquisition = Acquisition(
        find_tracer(header["radiopharmaceutical"].item().decode("latin-1"))[0],
        f"ECAT {int(header['system_type'])}",
        f"{datetime.fromtimestamp(start, UTC):%Y-%m-%d}" if start > 0 else "",
    )
    affine = nib.affines.from_matvec(turn) @ affine
    return Recording(shape, affine, timing, acquisition, [path], partial(_read, path))


def _read(path: Path) -> np.ndarray:
    with naming(str(path)), path.open("rb") as file:
        return np.asarray(_load(file).dataobj, np.float32)


def _load(file: object) -> nib.ecat.EcatImage:
    """Open through our own file object, since nibabel would keep its own open."""
    holder = nib.FileHolder(fileobj=file)  # type: ignore[arg-type]
    return nib.ecat.EcatImage.from_file_map({"header": holder, "image": holder})

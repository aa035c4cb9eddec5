"""Read a dynamic MINC file, in which time is usually the first axis and not the last."""

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.openers import Opener
from scipy.io import netcdf_file

from .problems import naming
from .scanner import Acquisition, Recording, Timing


def open_dynamic_minc(image: nib.Minc1Image) -> Recording:
    """Return a MINC 1 or 2 image of four axes with its frames last, and their durations."""
    path = Path(image.get_filename() or "")
    with naming(str(path)):
        axes, widths = _axes_of_minc2(path) if isinstance(image, nib.Minc2Image) else _axes(path)
        time = axes.index("time")
        shape = (*np.delete(image.shape, time).tolist(), image.shape[time])
        # nibabel reads only evenly spaced frames, so without widths they weigh the same.
        durations = np.broadcast_to(1.0 if widths is None else widths, shape[3])

    def read() -> np.ndarray:
        with naming(str(path)):
            return np.moveaxis(np.asarray(image.dataobj), time, 3)

    return Recording(shape, image.affine, Timing(durations), Acquisition(), [path], read)


def _axes(path: Path) -> tuple[list[str], Any]:
    with Opener(str(path)) as stream, netcdf_file(stream.fobj, mmap=False) as file:
        widths = file.variables.get("time-width")
        return list(
            file.variables["image"].dimensions
        ), widths.data if widths and widths.shape else None


def _axes_of_minc2(path: Path) -> tuple[list[str], Any]:
    import h5py  # slow to import

    with h5py.File(path, "r") as file:
        order = file["minc-2.0/image/0/image"].attrs["dimorder"]
        widths = file.get("minc-2.0/dimensions/time-width")
        return order.decode().split(","), widths[()] if widths and widths.shape else None

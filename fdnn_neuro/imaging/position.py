"""Where an image's header says that its voxels lie."""

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.spatialimages import SpatialImage

from .geometry import Grid
from .scanner import Recording

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns


def locate(source: Any, shape: tuple[int, ...], name: str) -> Grid:
    """Return the image's grid, never trusting the affine that nibabel invents for want of one."""
    affine = _stated_affine(source) if isinstance(source, SpatialImage | Recording) else None
    # For a 2D image the identity is what people write when they have no affine.
    if 1 in shape and (affine is None or np.array_equal(affine, np.eye(4))):
        return Grid.of_picture([length for length in shape if length > 1])
    if affine is None:
        raise ValueError(
            f"{name}: does not say where its voxels lie, so left and right are unknown. Save it "
            "as NIfTI with its true affine: nibabel.Nifti1Image(values, affine).to_filename(...)."
        )
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise ValueError(f"{name}: its affine is singular or not finite. Export it again.")
    if isinstance(source, nib.Nifti1Pair) and _forms_are_mirrored(source.header):
        raise ValueError(
            f"{name}: its sform and qform disagree on left and right, so programs will too. "
            "Find out which is true, and copy it over the other."
        )
    return Grid(shape, affine)


def _forms_are_mirrored(header: Any) -> bool:
    has_both = header["sform_code"] and header["qform_code"]
    # A qform is a rotation, so the sign of the first pixdim is its handedness.
    return bool(has_both and np.linalg.det(header.get_sform()) * (header["pixdim"][0] or 1) < 0)


def _stated_affine(image: Any) -> np.ndarray | None:
    if isinstance(image, Recording):
        return image.affine
    header, affine = image.header, image.affine
    if affine is None or isinstance(image, nib.ecat.EcatImage):
        return None
    if isinstance(image, nib.Nifti1Pair):
        scale = _MM_PER_UNIT.get(int(header["xyzt_units"]) % 8, 1.0)
        is_stated = header["sform_code"] or header["qform_code"]
        return np.diag([scale, scale, scale, 1]) @ affine if is_stated else None
    if isinstance(image, nib.AnalyzeImage):
        has_origin = "origin" in header and header["origin"][:3].any()
        file = image.get_filename()
        has_mat = file and Path(file.removesuffix(".gz")).with_suffix(".mat").is_file()
        return affine if has_origin or has_mat else None
    return affine

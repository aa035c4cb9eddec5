"""Where an image's header says that its voxels lie."""

from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError, SpatialImage

from .geometry import Grid
from .scanner import Recording

_MM_PER_UNIT = {1: 1000.0, 3: 0.001}  # NIfTI's codes for metres and microns
_LEAST_COSINE = 0.5  # 60 degrees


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
    if isinstance(source, nib.Nifti1Pair) and _forms_disagree(source.header):
        raise ValueError(
            f"{name}: its sform and qform disagree on left and right, or on the direction of "
            "another axis, so programs will too. Copy the true one over the other."
        )
    return Grid(shape, affine)


def _forms_disagree(header: Any) -> bool:
    """Whether the two forms mirror, reverse or exchange axes. A registration only tilts them."""
    if not (header["sform_code"] and header["qform_code"]):
        return False
    try:
        sform, qform = header.get_sform()[:3, :3], header.get_qform()[:3, :3]
    except ValueError, HeaderDataError:  # no program could use such a qform
        return False
    products = (sform * qform).sum(axis=0)
    lengths = np.linalg.norm(sform, axis=0) * np.linalg.norm(qform, axis=0)
    is_mirrored = np.linalg.det(sform) * np.linalg.det(qform) < 0
    return bool(is_mirrored or np.any(products < _LEAST_COSINE * lengths))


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
        return affine if _analyze_has_position(image) else None
    if isinstance(image, nib.MGHImage):
        return affine if _mgh_has_position(image) else None
    return affine


def _analyze_has_position(image: nib.AnalyzeImage) -> bool:
    """Whether a pair has a ``.mat`` with content, or an origin that nibabel does not replace."""
    if file := image.get_filename():
        mat = Path(file.removesuffix(".gz")).with_suffix(".mat")
        if mat.is_file() and mat.stat().st_size:
            return True
    origin = image.header["origin"][:3] if "origin" in image.header else np.zeros(3)
    lengths = image.header["dim"][1:4].astype(int)
    return bool(origin.any() and np.all((origin > -lengths) & (origin < 2 * lengths)))


def _mgh_has_position(image: nib.MGHImage) -> bool:
    """Read ``goodRASFlag`` from the file, since nibabel sets it when it invents a position."""
    if not (file := image.get_filename()):
        return True
    layout = nib.freesurfer.mghformat.header_dtype
    with ImageOpener(file) as stream:
        return bool(np.frombuffer(stream.read(layout.itemsize), layout)["goodRASFlag"][0] > 0)

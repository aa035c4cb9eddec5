"""Register one scan to MNI space, as a step of its own."""

from collections.abc import Callable
from functools import cache

import nibabel as nib
import numpy as np

from ..cores import using_cores
from ..registration import Fit, Target, Volume, fit_scan
from .alignment import read_usable, register, warp
from .cuts import Cuts
from .faults import Alignment, describe_faults
from .mni import HEAD_GRID, MNI_GRID, brain_fraction
from .problems import refuse
from .resampling import resample
from .scans import ImageLike, Scan, open_scan
from .synthetic import SYNTHETIC_MARK
from .templates import load_template

MNI_CUTS = Cuts(MNI_GRID)


class Registration:
    """A scan brought to MNI space, as :func:`register_to_mni` returns it.

    Attributes
    ----------
    img : Nifti1Image
        The scan in its own units, on SPM12's box of 79×95×79 voxels of 2 mm. Brain that the scan
        does not cover is NaN.
    quality : float
        How well the scan shows the template's anatomy, up to 1. Over 0.65 is beyond doubt.
    coverage : float
        The share of the brain that the scan covers.

    Examples
    --------
    >>> from fdnn_neuro import register_to_mni
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> scan = make_pet_cohort(1, 1, voxel_size=6, space="scanner").imgs[0]
    >>> register_to_mni(scan).img.shape
    (79, 95, 79)
    """

    def __init__(self, scan: Scan, target: Target, fit: Callable[[Target, Volume], Fit]) -> None:
        if scan.grid.is_flat:
            raise ValueError(f"{scan.name}: is a 2D image, and registration needs a volume.")
        frames, found = register(read_usable(scan), target, fit)
        values = warp(frames, found.transform, MNI_GRID)
        self._transform = found.transform
        self._description = SYNTHETIC_MARK * scan.is_synthetic
        self.alignment = Alignment(True, found.match, found.fault, picture=MNI_CUTS.picture(values))
        values[np.isnan(values) & ~_brain()] = 0
        self.img = self._to_image(values)
        self.quality, self.coverage = found.match, found.coverage

    def apply(self, other: ImageLike, interpolation: str = "linear") -> nib.Nifti1Image:
        """Bring another image in the scan's space to MNI space by the same transform.

        Parameters
        ----------
        other : path or image
            A volume that lies where the scan does, such as a lesion mask. Its grid may differ.
        interpolation : {"linear", "nearest"}, default="linear"
            "nearest" keeps the values of labels.

        Returns
        -------
        Nifti1Image
            On the grid of ``img``, with zero where ``other`` has no value.
        """
        if interpolation not in ("linear", "nearest"):
            raise ValueError(f"interpolation must be 'linear' or 'nearest', not {interpolation!r}.")
        scan = open_scan(other, "the image")
        if scan.grid.is_flat:
            raise ValueError(f"{scan.name}: is a 2D image. Give a volume in the scan's space.")
        frames = scan.read_frames()
        if interpolation == "linear":
            values = warp(frames, self._transform, MNI_GRID)
        else:
            points = self._transform.warped_points(MNI_GRID.shape, MNI_GRID.affine)
            values = frames.mean().sample(self._transform.matrix, points, nearest=True)
        if np.isnan(values).all():
            raise ValueError(f"{scan.name}: does not overlap the scan. Give an image in its space.")
        return self._to_image(np.nan_to_num(values).reshape(MNI_GRID.shape))

    def _to_image(self, values: np.ndarray) -> nib.Nifti1Image:
        image = MNI_GRID.to_image(values, self._description)
        image.set_sform(MNI_GRID.affine, "mni")
        return image

    def __repr__(self) -> str:
        return f"<Registration with quality {self.quality:.2f}, covering {self.coverage:.0%}>"


@cache
def _brain() -> np.ndarray:
    return resample(brain_fraction(), HEAD_GRID, MNI_GRID) > 0


def register_to_mni(
    img: ImageLike, template: ImageLike | None = None, *, average_frames: bool = False
) -> Registration:
    """Bring a PET scan to MNI space by an affine map and a smooth warp, without an MRI.

    Parameters
    ----------
    img : path or image
        One scan: an image, its file, or the folder of a DICOM series. Late frames are realigned
        and averaged.
    template : path or image, optional
        An image in MNI space to fit the scan to. By default a mix of tissue maps, estimated for
        each scan, which serves FDG and amyloid tracers.
    average_frames : bool, default=False
        Average the frames of a dynamic scan even if they are not known to be late.

    Returns
    -------
    Registration

    Raises
    ------
    ValueError
        If the scan cannot be read or the result fails its test. The message names a picture of
        the best attempt.

    See Also
    --------
    PETMasker : Registers a cohort's scans when they need it, and keeps the work.

    Examples
    --------
    >>> from fdnn_neuro import register_to_mni
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> scan = make_pet_cohort(1, 1, space="scanner").imgs[0]
    >>> registration = register_to_mni(scan)
    >>> scan.shape, registration.img.shape
    ((160, 160, 96), (79, 95, 79))
    >>> registration.quality > 0.7
    True
    """
    scan = open_scan(img, "the image", average_frames)
    with using_cores():
        registration = Registration(scan, load_template(template).target, fit_scan)
    refuse(describe_faults([scan.name], [registration.alignment], MNI_CUTS))
    return registration

"""The transformer from images to arrays."""

from collections.abc import Sequence
from typing import Any, Self

import nibabel as nib
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from .gaps import complete_in_place, rescaling
from .preprocessing import read_volumes
from .problems import refuse
from .scans import ImageLike, Images, Scan, open_scans
from .space import Space, make_space
from .views import resolve_views


class PETMasker(TransformerMixin, BaseEstimator):
    """Orient, resample, smooth, mask and scale images, and cut one view from them.

    A scan's array never depends on the other scans in the same call to ``transform``.

    Parameters
    ----------
    mask : {"mni", "all"}, path or image, default="mni"
        Voxels to keep. "mni" is nilearn's MNI brain mask, or the whole of a 2D image that has
        no geometry.
    reference : {"global", "pons", "none"}, path or image, default="global"
        Each scan is divided by its own mean in this region, before the view is cut. "global"
        is the mask.
    smoothing_fwhm : float, optional
        Width of a Gaussian filter in millimetres; in pixels for images without geometry.
    target_affine : array-like of shape (4, 4) or (3, 3), optional
        The grid to resample to. By default the most common one among the images given to
        ``fit``, no finer than 2 mm.
    target_shape : tuple of int, optional
        That grid's shape. Without ``target_affine`` the field of view is kept.
    view : str, optional
        One slice such as "z=-12", one slab such as "z=-50:-2", or "volume". By default the
        whole image.
    average_frames : bool, default=False
        Average dynamic scans, by ``FrameDuration`` where a sidecar has it, and do not refuse them.
    n_jobs : int, default=-1
        Threads that read files; -1 is one for each core.

    Attributes
    ----------
    mask_img_ : Nifti1Image
        The mask on the whole grid, in RAS order.
    space_, view_, repair_
        The grid with its mask and reference, the view on it, and what fills gaps.

    Notes
    -----
    Voxels that a scan lacks take their mean over the scans given to ``fit``. If ``fit`` is
    also given labels, voxels that one class lacks more often than another are set to zero in
    every scan, so that the gap cannot be learned.
    """

    def __init__(
        self,
        *,
        mask: ImageLike | None = "mni",
        reference: ImageLike | None = "global",
        smoothing_fwhm: float | None = None,
        target_affine: ArrayLike | None = None,
        target_shape: Sequence[int] | None = None,
        view: str | None = None,
        average_frames: bool = False,
        n_jobs: int | None = -1,
    ) -> None:
        self.mask = mask
        self.reference = reference
        self.smoothing_fwhm = smoothing_fwhm
        self.target_affine = target_affine
        self.target_shape = target_shape
        self.view = view
        self.average_frames = average_frames
        self.n_jobs = n_jobs

    def fit(self, X: Images, y: ArrayLike | None = None) -> Self:
        """Choose the grid, and learn what stands in for missing voxels.

        Parameters
        ----------
        X : list of paths or images, one of them, or a 4D stack of subjects
            The scans.
        y : array-like of shape (n,), optional
            Their classes.

        Returns
        -------
        self
        """
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Images, y: ArrayLike | None = None) -> np.ndarray:
        """Fit and transform, reading each file once."""
        scans, space = open_in_space(X, self)
        labels = np.zeros(len(scans)) if y is None else np.ravel(y)
        check_consistent_length(scans, labels)
        whole = "slice" if space.grid.is_flat else "volume"
        view, *others = resolve_views(self.view or whole, space.grid, space.mask)
        if others:
            raise ValueError(f"{self.view!r} is several views. Give one, or use run_study.")
        volumes = self._read(scans, space)
        self.space_, self.view_ = space, view
        self.repair_ = complete_in_place(volumes, labels, space)
        return np.ascontiguousarray(view.cut(volumes))

    def transform(self, X: Images) -> np.ndarray:
        """Return the scans ``X`` as float32 ``(n, *grid)`` in RAS order, zero outside the mask."""
        check_is_fitted(self)
        volumes = self._read(open_scans(X, self.average_frames), self.space_)
        scales = rescaling(volumes, self.repair_.withheld, self.space_)
        return self.repair_.apply(np.ascontiguousarray(self.view_.cut(volumes)), scales, self.view_)

    def inverse_transform(self, X: ArrayLike) -> Any:
        """Put arrays back in place on the whole grid, with zero outside the view and the mask.

        Parameters
        ----------
        X : array-like of shape ``(n, *grid)`` or grid
            Arrays of the view, such as scans or eigenfunctions.

        Returns
        -------
        list of Nifti1Image, or one Nifti1Image for one array without a leading axis
        """
        check_is_fitted(self)
        arrays, mask = np.asarray(X), self.view_.cut(self.space_.mask)
        if arrays.shape != mask.shape and arrays.shape[1:] != mask.shape:
            raise ValueError(f"Expected arrays on a grid of {mask.shape}, got {arrays.shape}.")
        images = []
        for array in arrays.reshape(-1, *mask.shape):
            volume = np.zeros(self.space_.grid.shape, np.float32)
            np.copyto(self.view_.cut(volume), array, where=mask)
            images.append(self.space_.grid.to_image(volume))
        return images[0] if arrays.shape == mask.shape else images

    @property
    def mask_img_(self) -> nib.Nifti1Image:
        """The mask on the whole grid."""
        return self.space_.grid.to_image(self.space_.mask)

    def _read(self, scans: list[Scan], space: Space) -> np.ndarray:
        reading = read_volumes(scans, space, self.n_jobs)
        refuse(list(reading.misplaced.values()))
        return reading.volumes


def open_in_space(imgs: Images, masker: PETMasker) -> tuple[list[Scan], Space]:
    """Check the images' headers, and work out where ``masker`` would put them."""
    scans = open_scans(imgs, masker.average_frames)
    return scans, make_space(
        scans,
        masker.mask,
        masker.reference,
        masker.smoothing_fwhm,
        masker.target_affine,
        masker.target_shape,
    )

"""The transformer from images to arrays."""

from collections.abc import Sequence
from typing import Any, Self

import nibabel as nib
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from ..cores import using_cores
from ..imaging.problems import refuse
from ..imaging.scans import ImageLike, Images, open_scans
from ..imaging.settings import Preprocessing
from ..imaging.views import resolve_one_view
from .data import Training, Volumes, masked_rows
from .equalising import Equaliser
from .gaps import fill_by_themselves
from .reading import open_in_space, read_alike, read_new_scans


class PETMasker(TransformerMixin, BaseEstimator):
    """Register, resample, equalise, mask and scale images, and cut one view from them.

    A scan's array never depends on the other scans in the same call to ``transform``.

    Parameters
    ----------
    mask : {"mni", "all"}, path or image, default="mni"
        Voxels to keep. "mni" is nilearn's MNI brain mask, or the whole of a 2D image that has
        no geometry.
    reference : {"global", "pons", "cerebellum", "none"}, path or image, default="global"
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
        Average the frames of dynamic scans even if they are not known to be late.
    register : {"auto", "always", "never"}, default="auto"
        Whether scans are brought to MNI space, as by :func:`register_to_mni`. "auto" registers
        all scans given to ``fit`` if the voxels of any lie outside that space. A mask other than
        "mni" declares a space of your own, in which "auto" registers nothing.
    template : path or image, optional
        An image in MNI space to register to, in place of the built-in tissue maps.
    equalise : bool, default=True
        If the scans given to ``fit`` differ in resolution, grid or scanner, blur every scan to
        the resolution of their blurriest tenth. Otherwise blur only a far sharper scan, to theirs.
    flatten : bool, default=False
        Give a row of the mask's voxels for each scan, as nilearn's maskers do, so that any
        scikit-learn estimator can follow. By default the arrays keep the view's grid.
    n_jobs : int, default=-1
        Threads that read and register scans; -1 is one for each core.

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

    If ``fit`` registered its scans, ``transform`` registers every scan in the same way. If they
    came normalised, it registers a scan that is not to their mean.

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> imgs = make_pet_cohort(2, 1, voxel_size=8).imgs
    >>> PETMasker(view="z=30").fit_transform(imgs).shape
    (3, 20, 24)
    >>> PETMasker(view="z=30", flatten=True).fit_transform(imgs).ndim
    2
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
        register: str = "auto",
        template: ImageLike | None = None,
        equalise: bool = True,
        flatten: bool = False,
        n_jobs: int | None = -1,
    ) -> None:
        self.mask = mask
        self.reference = reference
        self.smoothing_fwhm = smoothing_fwhm
        self.target_affine = target_affine
        self.target_shape = target_shape
        self.view = view
        self.average_frames = average_frames
        self.register = register
        self.template = template
        self.equalise = equalise
        self.flatten = flatten
        self.n_jobs = n_jobs

    def fit(self, X: Images, y: ArrayLike | None = None) -> Self:
        """Choose the grid and the resolution, and learn what stands in for missing voxels.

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
        settings = Preprocessing.of(self)
        with using_cores(self.n_jobs):
            scans, space = open_in_space(X, settings)
            labels = np.zeros(len(scans)) if y is None else np.ravel(y)
            check_consistent_length(scans, labels)
            resolve_one_view(self.view, space.grid, space.mask)  # refuses a bad view early
            reading = read_alike(scans, space, settings)
            refuse(reading.faults(scans))
            training = Training.of(labels, np.arange(len(labels)))
            volumes = Equaliser(scans, reading, self.equalise).volumes(training)
        self.space_ = space = volumes.space
        self.view_ = resolve_one_view(self.view, space.grid, space.mask)
        self.repair_, arrays = fill_by_themselves(volumes, self.view_, labels)
        return self._shaped(arrays)

    def transform(self, X: Images) -> np.ndarray:
        """Return the scans ``X`` as float32 ``(n, *grid)`` in RAS order, zero outside the mask.

        With ``flatten``, the shape is (n, n_voxels).
        """
        check_is_fitted(self)
        scans = open_scans(X, self.average_frames)
        with using_cores(self.n_jobs):
            reading = read_new_scans(scans, self.space_, self.repair_)
        refuse(reading.faults(scans))
        features = Volumes(reading.volumes, self.space_).consume(self.view_)
        return self._shaped(self.repair_.transform(features).values)

    def inverse_transform(self, X: ArrayLike) -> Any:
        """Put arrays back in place on the whole grid, with zero outside the view and the mask.

        Parameters
        ----------
        X : array-like of shape ``(n, *grid)`` or grid
            Arrays of the view, such as scans or eigenfunctions. With ``flatten``, rows of voxels,
            such as a linear model's coefficients.

        Returns
        -------
        list of Nifti1Image, or one Nifti1Image for one array without a leading axis
        """
        check_is_fitted(self)
        arrays, mask = np.asarray(X), self.view_.cut(self.space_.mask)
        shape = (int(mask.sum()),) if self.flatten else mask.shape
        if shape not in (arrays.shape, arrays.shape[1:]):
            raise ValueError(f"Expected arrays on a grid of {shape}, got {arrays.shape}.")
        images = []
        for array in arrays.reshape(-1, *shape):
            volume = np.zeros(self.space_.grid.shape, np.float32)
            self.view_.cut(volume)[mask] = array if self.flatten else array[mask]
            images.append(self.space_.grid.to_image(volume))
        return images[0] if arrays.shape == shape else images

    @property
    def mask_img_(self) -> nib.Nifti1Image:
        """The mask on the whole grid."""
        return self.space_.grid.to_image(self.space_.mask)

    def _shaped(self, arrays: np.ndarray) -> np.ndarray:
        return masked_rows(arrays, self.view_.cut(self.space_.mask)) if self.flatten else arrays

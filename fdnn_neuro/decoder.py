"""One pipeline from images to labels."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from .classifiers.base import Priors, check_priors, encode_labels
from .classifiers.fdnn import N_COMPONENTS, FDNNClassifier
from .classifiers.recipe import make_recipe
from .imaging import PETMasker
from .imaging.people import people_of
from .imaging.scans import ImageLike, Images


class FDNNDecoder(ClassifierMixin, BaseEstimator):
    """Classify images: a :class:`PETMasker`, then an :class:`FDNNClassifier`.

    For the classifier's other parameters, join the two with ``sklearn.pipeline.make_pipeline``.

    Parameters
    ----------
    view, mask, reference, smoothing_fwhm, target_affine, target_shape, average_frames, n_jobs
        As in :class:`PETMasker`.
    n_components, selection, priors, device, random_state
        As in :class:`FDNNClassifier`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Sorted labels, as everywhere in scikit-learn. With two, a positive decision means the
        second, which between "AD" and "EMCI" is "EMCI".
    masker_ : PETMasker
        The fitted first step.
    classifier_ : FDNNClassifier
        The fitted second step.
    mask_img_ : Nifti1Image
        The mask.
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        *,
        view: str | None = None,
        mask: ImageLike | None = "mni",
        reference: ImageLike | None = "global",
        smoothing_fwhm: float | None = None,
        target_affine: ArrayLike | None = None,
        target_shape: Sequence[int] | None = None,
        average_frames: bool = False,
        n_components: int | Sequence[int] = N_COMPONENTS,
        selection: str = "average",
        priors: Priors = None,
        device: str = "cpu",
        n_jobs: int | None = -1,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.view = view
        self.mask = mask
        self.reference = reference
        self.smoothing_fwhm = smoothing_fwhm
        self.target_affine = target_affine
        self.target_shape = target_shape
        self.average_frames = average_frames
        self.n_components = n_components
        self.selection = selection
        self.priors = priors
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Images, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Read the scans and train on them.

        Parameters
        ----------
        X : list of paths or images, or a 4D stack of subjects
            The scans.
        y : array-like of shape (n,)
            Labels of two or more classes.
        groups : array-like of shape (n,), optional
            The person of each scan. A person's scans share one weight and are never split.
            By default it is the subject that a cohort gave the scan, or that its file name holds.

        Returns
        -------
        self
        """
        settings = self.get_params()
        masker, classifier = (
            step.set_params(
                **{name: settings[name] for name in settings.keys() & step.get_params()}
            )
            for step in (PETMasker(), FDNNClassifier())
        )
        # Refuse bad settings and labels before any file is read.
        make_recipe(classifier.get_params())
        check_priors(self.priors, encode_labels(np.ravel(y))[0])
        groups = people_of(X) if groups is None else groups
        self.classifier_ = classifier.fit(masker.fit_transform(X, y), y, groups)
        self.masker_, self.mask_img_, self.classes_ = masker, masker.mask_img_, classifier.classes_
        return self

    def decision_function(self, X: Images) -> np.ndarray:
        """Return each scan's log odds of ``classes_[1]``; with more classes, a score for each."""
        check_is_fitted(self)
        return self.classifier_.decision_function(self.masker_.transform(X))

    def predict(self, X: Images) -> np.ndarray:
        """Return the class of each scan."""
        check_is_fitted(self)
        return self.classifier_.predict(self.masker_.transform(X))

    def predict_proba(self, X: Images) -> np.ndarray:
        """Return each scan's calibrated probability of each class, in the order of ``classes_``."""
        check_is_fitted(self)
        return self.classifier_.predict_proba(self.masker_.transform(X))

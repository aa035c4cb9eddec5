"""One pipeline from images to labels."""

import os
import warnings
from collections.abc import Sequence
from copy import copy
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar, Self, TypeVar

import nibabel as nib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from ..classifiers.base import Priors, check_priors, encode_labels
from ..classifiers.fdnn import N_COMPONENTS, FDNNClassifier
from ..classifiers.recipe import make_recipe
from ..cohort.diagnoses import order_classes
from ..cohort.people import people_of
from ..cores import using_cores
from ..imaging import PETMasker
from ..imaging.masker import transform_scans
from ..imaging.scans import ImageLike, Images, open_scans
from ..imaging.synthetic import SYNTHETIC_MARK
from ..network import resolve_device
from ..report import Report, render_scan
from ..storage import check_not_input, read_archive, write_archive
from . import model_file
from .explanation import summarise_training, weigh_evidence
from .model_limits import check_content
from .screening import Screen, tracer_flags

_FEWEST_TO_SAVE = 3

Step = TypeVar("Step", PETMasker, FDNNClassifier)


class FDNNDecoder(ClassifierMixin, BaseEstimator):
    """Classify images: a :class:`PETMasker`, then an :class:`FDNNClassifier`.

    For the classifier's other parameters, join the two with ``sklearn.pipeline.make_pipeline``.

    Parameters
    ----------
    view, mask, reference, smoothing_fwhm, target_affine, target_shape
        As in :class:`PETMasker`.
    average_frames, register, template, n_jobs
        The same. A new scan is registered as the training scans were, or to their mean.
    n_components, selection, priors, device, random_state
        As in :class:`FDNNClassifier`. New ``priors`` apply at once, without another ``fit``.
    positive : label, optional
        Of two classes, the one whose probability :meth:`assess` and the reports give. By default
        the more severe diagnosis, such as AD over EMCI. If the labels do not say which that is,
        they give the probability of the predicted class.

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
    training_ : dict
        Aggregates of the training set, for reports.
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
        register: str = "auto",
        template: ImageLike | None = None,
        n_components: int | Sequence[int] = N_COMPONENTS,
        selection: str = "average",
        priors: Priors = None,
        positive: Any = None,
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
        self.register = register
        self.template = template
        self.n_components = n_components
        self.selection = selection
        self.priors = priors
        self.positive = positive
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
        masker, classifier = self._step(PETMasker()), self._step(FDNNClassifier())
        # Refuse bad settings and labels before any file is read.
        resolve_device(make_recipe(classifier.get_params()).device)
        classes, codes = encode_labels(np.ravel(y))
        check_priors(self.priors, classes)
        if self.positive is not None and self.positive not in classes.tolist():
            raise ValueError(
                f"positive must be one of {classes.tolist()}, not {self.positive!r}. Leave it out "
                "under cross_val_predict, which numbers the labels."
            )
        scans = open_scans(X, self.average_frames)
        check_consistent_length(scans, codes)
        groups = people_of(scans, codes) if groups is None else groups
        with using_cores(self.n_jobs):
            arrays = masker.fit_transform(scans, y)
            self.masker_, self.classifier_ = masker, classifier.fit(arrays, y, groups)
        self._screen = Screen.fit(arrays, self._mean)
        self._inputs = [file for scan in scans for file in scan.files]
        self.training_ = summarise_training(classifier, scans, codes, np.ravel(groups))
        return self

    @property
    def classes_(self) -> np.ndarray:
        """Sorted labels."""
        return self.classifier_.classes_

    @property
    def mask_img_(self) -> nib.Nifti1Image:
        """The mask."""
        return self.masker_.mask_img_

    def decision_function(self, X: Images) -> np.ndarray:
        """Return each scan's log odds of ``classes_[1]``; with more classes, a score for each."""
        arrays, _ = self._read(X)
        return self._under_priors.decision_function(arrays)

    def predict(self, X: Images) -> np.ndarray:
        """Return the class of each scan. For a flagged one it is a guess; see :meth:`assess`."""
        arrays, _ = self._read(X)
        return self._under_priors.predict(arrays)

    def predict_proba(self, X: Images) -> np.ndarray:
        """Return each scan's calibrated probability of each class, in the order of ``classes_``.

        A scan unlike the training set gets the priors, and a warning.
        """
        arrays, flags = self._read(X)
        probabilities = self._under_priors.predict_proba(arrays)
        return np.where(flags[:, None] == "", probabilities, self._under_priors.priors_)

    def assess(self, X: Images) -> pd.DataFrame:
        """Classify scans, giving no label to those that are unlike the training set.

        Parameters
        ----------
        X : list of paths or images, or one of them
            The scans.

        Returns
        -------
        DataFrame
            ``image``, ``predicted``, ``probability``, ``probability_of`` (the positive class; if
            there is none, the predicted) and ``flag``, which says why a scan has no label.
        """
        scans = open_scans(X, self.average_frames)
        arrays, flags = self._read(scans, warn=False)
        return self._assess(
            self._under_priors.predict_proba(arrays), flags, [s.name for s in scans]
        )

    def explain(self, img: ImageLike) -> dict[str, nib.Nifti1Image]:
        """Map what drove the decision on one scan.

        Parameters
        ----------
        img : path or image
            The scan.

        Returns
        -------
        dict of Nifti1Image
            The preprocessed ``scan``, the training ``mean``, the view's ``mask``, and the
            ``attribution``. That adds up to the scan's log odds less the mean's, for the class
            that :meth:`assess` reports against its likeliest rival.
        """
        return self._account(img)["maps"]

    def generate_report(self, img: ImageLike) -> Report:
        """Return a page on one scan: its probability, its place among the groups, and why."""
        return render_scan(self._account(img))

    def save(self, path: str | os.PathLike) -> None:
        """Write the model, with its preprocessing, to one file that :func:`load_model` opens.

        The file holds no pickle, and no subject's ID, path or image.
        """
        check_is_fitted(self)
        check_not_input([Path(path)], [*self._inputs, self.mask, self.reference, self.template])
        if min(self.training_["people"]) < _FEWEST_TO_SAVE:
            raise ValueError(
                f"A model of under {_FEWEST_TO_SAVE} people in a class would give their scans "
                "away, so it is not saved."
            )
        classifier = self._under_priors
        content = {
            "written_by": version("fdnn-neuro"),
            "parameters": model_file.pack_parameters(self.get_params(), classifier.priors_),
            "preprocessing": model_file.pack_masker(self.masker_),
            "classifier": model_file.pack_classifier(classifier),
            "screen": self._screen._asdict(),
            "training": self.training_,
        }
        write_archive(Path(path), "model", model_file.FORMAT_VERSION, content)

    def _account(self, img: ImageLike) -> dict[str, Any]:
        """Return everything that is said about one scan."""
        (scan,) = open_scans([img], self.average_frames)
        arrays, flags = self._read([scan], warn=False)
        probabilities = self._under_priors.predict_proba(arrays)
        ranking = np.argsort(-probabilities[0])
        own = self._reported_classes(ranking[:1])[0]
        rival = ranking[ranking != own][0]
        shares, standing = weigh_evidence(self._under_priors, self.training_, arrays[0], own, rival)

        is_synthetic = scan.is_synthetic or self.training_["synthetic"]
        layers = {"scan": arrays[0], "mean": self._mean, "attribution": shares}
        layers["mask"] = np.ones_like(shares)
        maps = {name: self.masker_.inverse_transform(values) for name, values in layers.items()}
        for image in maps.values():
            image.header["descrip"] = SYNTHETIC_MARK * is_synthetic
        return {
            **self._assess(probabilities, flags, [scan.name]).iloc[0],
            **standing,
            "view": self.masker_.view_.name,
            "position": self.masker_.view_.position,
            "maps": maps,
            "synthetic": is_synthetic,
        }

    @classmethod
    def _restore(cls, content: dict[str, Any]) -> Self:
        check_content(content := model_file.migrate(content))
        decoder, saved = cls(**content["parameters"]), content["preprocessing"]
        decoder.masker_ = model_file.restore_masker(decoder._step(PETMasker()), saved)
        for name in ("mask", "reference", "template"):
            if getattr(decoder, name) == model_file.STORED:
                for owner in (decoder, decoder.masker_):
                    owner.set_params(**{name: model_file.stored_image(decoder.masker_, name)})
        classifier = decoder._step(FDNNClassifier())
        decoder.classifier_ = model_file.restore_classifier(classifier, content["classifier"])
        decoder._screen, decoder._inputs = Screen(**content["screen"]), []
        decoder.training_ = content["training"]
        decoder._under_priors.predict(decoder._mean[None])  # fails now if the parts do not fit
        return decoder

    def _step(self, step: Step) -> Step:
        """Hand a step the parameters that it shares with the decoder."""
        settings = self.get_params()
        return step.set_params(**{n: settings[n] for n in settings.keys() & step.get_params()})

    @property
    def _under_priors(self) -> FDNNClassifier:
        """The classifier under the present ``priors``, which play no part in training."""
        classifier = copy(self.classifier_)
        classifier.priors_ = check_priors(self.priors, self.classes_)
        return classifier

    @property
    def _mean(self) -> np.ndarray:
        repair = self.masker_.repair_
        return self.masker_.view_.cut(np.where(repair.unused, np.float32(0), repair.fill))

    def _read(self, X: Images, warn: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """Return the scans' arrays and flags."""
        check_is_fitted(self)
        scans = open_scans(X, self.average_frames)
        arrays, is_turned = transform_scans(self.masker_, scans, tolerated="turned")
        flags = tracer_flags(scans, self.training_["tracers"])
        flags = np.where(flags == "", self._screen.flags(arrays, self._mean, is_turned), flags)
        listed = "".join(f"\n  {s.name}: {f}" for s, f in zip(scans, flags, strict=True) if f)
        if warn and listed:
            warnings.warn(f"The model cannot be trusted on these scans:{listed}", stacklevel=3)
        return arrays, flags

    def _reported_classes(self, predicted: np.ndarray) -> np.ndarray:
        """Return the class whose probability is reported for each prediction, as its number."""
        names = self.classes_.tolist()
        if len(names) > 2:
            return predicted
        if self.positive is not None:
            return np.full_like(predicted, names.index(self.positive))
        ordered = order_classes(names) if self.classes_.dtype.kind in "OU" else names
        return np.full_like(predicted, names.index(ordered[1])) if ordered else predicted

    def _assess(
        self, probabilities: np.ndarray, flags: np.ndarray, names: list[str]
    ) -> pd.DataFrame:
        predicted = probabilities.argmax(axis=1)
        reported, labels = self._reported_classes(predicted), self.classes_.astype(object)
        return pd.DataFrame(
            {
                "image": names,
                "predicted": np.where(flags == "", labels[predicted], None),
                "probability": np.where(
                    flags == "", probabilities[range(len(names)), reported], np.nan
                ),
                "probability_of": labels[reported],
                "flag": flags,
            }
        )


def load_model(path: str | os.PathLike) -> FDNNDecoder:
    """Open a model that :meth:`FDNNDecoder.save` or ``fdnn-neuro fit`` wrote.

    Parameters
    ----------
    path : path
        The model's file. Opening it runs none of its content as code.

    Returns
    -------
    FDNNDecoder
        Fitted, and ready to predict on a CPU.
    """
    return read_archive(path, "model", model_file.FORMAT_VERSION, FDNNDecoder._restore)

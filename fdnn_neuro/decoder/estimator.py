"""The pipeline as a scikit-learn estimator, from images to labels."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Self, cast

import nibabel as nib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from ..classifiers.base import Priors, check_priors, encode_labels
from ..classifiers.fdnn import N_COMPONENTS, FDNNClassifier, as_fitted, configure
from ..cohort import Cohort
from ..cohort.container import as_cohort
from ..cores import using_cores
from ..imaging.problems import refuse
from ..imaging.scans import ImageLike, Images, Scan, open_scans
from ..imaging.settings import Preprocessing
from ..imaging.views import resolve_one_view
from ..pipeline import PETMasker, Pipeline
from ..pipeline.data import Training, Volumes
from ..pipeline.equalising import Equaliser
from ..pipeline.reading import open_in_space, read_alike
from ..report import Report, render_scan
from ..storage import check_not_input, read_archive, write_archive
from . import model_file
from .examining import examine_scan
from .judging import Judgement, judge, read_for, tabulate
from .model_limits import check_content, try_parts
from .sites import learn_sites
from .training import check_settings, find_people, order_of, train, training_covariates

_SHORTCUTS = ("n_components", "selection", "priors", "device", "random_state")

type Covariates = pd.DataFrame | Mapping[str, Any] | None


class FDNNDecoder(ClassifierMixin, BaseEstimator):
    """Classify images: the steps that a study cross-validates, fitted on one training set.

    Wherever images are taken, so is a :class:`Cohort`, which brings its labels, people and
    covariates. :func:`fit_model` also checks the cohort, and estimates the model's accuracy.

    Parameters
    ----------
    view, mask, reference, smoothing_fwhm, target_affine, target_shape
        As in :class:`PETMasker`.
    average_frames, register, template, equalise, n_jobs
        The same. A new scan is registered as the training scans were, or to their mean.
    adjust, adjust_on
        As in :func:`run_study`. The model then needs those columns for each new scan.
    covariates : list of str, optional
        Columns whose evidence is added to the scan's, with that of age, sex and site. The model is
        then a study's ``fdnn+covariates``, and needs them for each new scan.
    classifier : FDNNClassifier, optional
        For the depth, the width and its other settings. Its basis must be FPCA without smoothing.
    n_components, selection, priors, device, random_state
        As in :class:`FDNNClassifier`, which they override unless they are at their defaults.
        New ``priors`` apply at once, without another ``fit``.
    positive : label, optional
        Of two classes, the one whose probability :meth:`assess` and the reports give. By default
        a cohort's positive class, or the more severe diagnosis, such as AD over EMCI. If the
        labels do not say which that is, they give the probability of the predicted class.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Sorted labels, as everywhere in scikit-learn. With two, a positive decision means the
        second, which between "AD" and "EMCI" is "EMCI".
    ordered_classes_ : tuple or None
        The same with the healthiest first, if that order is known.
    accuracy_ : dict or None
        From :func:`fit_model`: each metric of ``Study.scores`` with its interval, and the ``cv``.
        It assumes equally common classes, whatever the ``priors``.
    pipeline_ : Pipeline
        The fitted steps.
    masker_, classifier_ : PETMasker, FDNNClassifier
        The steps before and after any adjustment, as fitted estimators.
    mask_img_ : Nifti1Image
        The mask.
    training_ : dict
        Aggregates of the training set, for reports.

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(12, 12, effect=3, voxel_size=8)
    >>> decoder = FDNNDecoder(view="z=30", adjust=["sex"]).fit(cohort[:20])
    >>> decoder.predict(cohort[20:]).tolist() == cohort[20:].labels.tolist()
    True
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
        equalise: bool = True,
        adjust: str | Sequence[str] = (),
        adjust_on: str = "all",
        covariates: str | Sequence[str] = (),
        classifier: FDNNClassifier | None = None,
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
        self.equalise = equalise
        self.adjust = adjust
        self.adjust_on = adjust_on
        self.covariates = covariates
        self.classifier = classifier
        self.n_components = n_components
        self.selection = selection
        self.priors = priors
        self.positive = positive
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Images | Cohort,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        covariates: Covariates = None,
    ) -> Self:
        """Read the scans and train on them.

        Parameters
        ----------
        X : Cohort, list of paths or images, or a 4D stack of subjects
            The scans.
        y : array-like of shape (n,)
            Labels of two or more classes. A cohort has its own.
        groups : array-like of shape (n,), optional
            The person of each scan. A person's scans share one weight and are never split.
            By default it is the subject that a cohort gave the scan, or that its file name holds.
            Where neither does, scans that look like one person's are kept together.
        covariates : DataFrame or dict, optional
            The columns that the parameters ``adjust`` and ``covariates`` name, by scan. With an
            ``age``, the norms are adjusted for that.

        Returns
        -------
        self
        """
        cohort = as_cohort(X)
        imgs, table = _unpack(cohort or X, covariates)
        if y is None and cohort is None:
            raise ValueError("fit needs the labels y, unless X is a Cohort.")
        labels = np.ravel(cohort.labels if cohort and y is None else np.asarray(y))
        groups = cohort.subjects if cohort and groups is None else groups
        # Bad settings and labels are refused before any file is read.
        _, codes = encode_labels(labels)
        method, settings = check_settings(self, labels, table, cohort), Preprocessing.of(self)
        table = training_covariates(table, method, len(codes))
        with using_cores(self.n_jobs):
            scans, space = open_in_space(imgs, settings)
            check_consistent_length(scans, codes, groups, table if method.columns else None)
            resolve_one_view(self.view, space.grid, space.mask)
            reading = read_alike(scans, space, settings)
            refuse(reading.faults(scans))
            volumes = Volumes(reading.volumes, space := reading.space)
            subjects = find_people(scans, volumes, codes) if groups is None else np.ravel(groups)
            equaliser = Equaliser(scans, reading, self.equalise, table)
            volumes = equaliser.volumes(Training.of(codes, subjects))
            features = volumes.consume(resolve_one_view(self.view, space.grid, space.mask))
            train(self, method, scans, features, labels, subjects, cohort)
        return self

    def add_site(self, X: Images | Cohort, covariates: Covariates = None) -> Self:
        """Learn the effect of new sites, for a model that adjusts for site. Nothing else changes.

        Parameters
        ----------
        X : Cohort, or list of paths or images
            At least three people from each new site, and better ten or more. Only scans of the
            model's healthiest class are used; without labels, all are taken to be of that class.
        covariates : DataFrame or dict, optional
            The ``site`` of each scan, and any other column that the model adjusts for.

        Returns
        -------
        self
        """
        check_is_fitted(self)
        imgs, table = _unpack(X, covariates)
        if cohort := as_cohort(X):
            table = table.assign(label=cohort.labels, subject=cohort.subjects)
        with using_cores(self.n_jobs):
            learn_sites(self, open_scans(imgs, self.average_frames), table)
        return self

    @property
    def classes_(self) -> np.ndarray:
        """Sorted labels."""
        return self.classifier_.classes_

    @property
    def ordered_classes_(self) -> tuple | None:
        """The labels with the healthiest first, or None if that order is not known."""
        return order_of(self.classes_, self.training_["order"], self.positive)

    @property
    def priors_(self) -> np.ndarray:
        """The share of each of ``classes_`` that is assumed now, whatever it was in training."""
        return check_priors(self._configured().priors, self.classes_)

    @property
    def accuracy_(self) -> dict[str, Any] | None:
        """The cross-validated accuracy, if :func:`fit_model` made this model."""
        return self.training_["accuracy"]

    @property
    def mask_img_(self) -> nib.Nifti1Image:
        """The mask."""
        return self.masker_.mask_img_

    def decision_function(self, X: Images | Cohort, covariates: Covariates = None) -> np.ndarray:
        """Return each scan's log odds of ``classes_[1]``; with more classes, a score for each."""
        scores = self._judge(X, covariates)[1].scores
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Images | Cohort, covariates: Covariates = None) -> np.ndarray:
        """Return the class of each scan. For a flagged one it is a guess; see :meth:`assess`."""
        scores = self._judge(X, covariates)[1].scores
        return self.classes_[scores.argmax(axis=1)]

    def predict_proba(self, X: Images | Cohort, covariates: Covariates = None) -> np.ndarray:
        """Return each scan's calibrated probability of each class, in the order of ``classes_``.

        A scan unlike the training set gets the priors, and a warning.
        """
        _, (_, scores, flags, *_) = self._judge(X, covariates)
        return np.where(flags[:, None] == "", softmax(scores, axis=1), self.priors_)

    def assess(self, X: Images | Cohort, covariates: Covariates = None) -> pd.DataFrame:
        """Classify scans, giving no label to those that the model cannot be trusted on.

        Parameters
        ----------
        X : Cohort, list of paths or images, or one of them
            The scans.
        covariates : DataFrame or dict, optional
            As in :meth:`fit`, for a model that adjusts.

        Returns
        -------
        DataFrame
            ``image``, ``predicted``, ``probability``, ``probability_of`` (the positive class; if
            there is none, the predicted) and ``flag``, which says why a scan has no label.
        """
        return tabulate(*self._judge(X, covariates, warn=False), self.classes_, self._positive)

    def explain(self, img: ImageLike, covariates: Covariates = None) -> dict[str, nib.Nifti1Image]:
        """Map what drove the decision on one scan.

        Parameters
        ----------
        img : path or image
            The scan.
        covariates : dict, optional
            Its values, such as ``{"age": 71}``, for a model that adjusts.

        Returns
        -------
        dict of Nifti1Image
            The preprocessed ``scan``, which is NaN where it is missing; the training ``mean``; the
            view's ``mask``; and the ``attribution``. That adds up to the scan's log odds less the
            mean's, for the class that :meth:`assess` reports against its likeliest rival.
        """
        return self._account(img, covariates)["maps"]

    def examine(self, img: ImageLike, covariates: Covariates = None) -> dict[str, Any]:
        """Compare one scan with the healthiest class, and classify each of its slices.

        Parameters
        ----------
        img, covariates
            As in :meth:`explain`. With an ``age``, the z-scores are adjusted for it.

        Returns
        -------
        dict
            ``z_map`` is an image in which lost uptake is negative. ``regions`` is a table of uptake
            and z on each side, and ``slices`` one of each slice's probability and accuracy. Those
            that the model cannot give are None.

        Examples
        --------
        >>> from fdnn_neuro.datasets import make_pet_cohort
        >>> decoder = FDNNDecoder().fit(make_pet_cohort(6, 6, voxel_size=12))
        >>> scan = make_pet_cohort(1, 1, voxel_size=12, random_state=1).imgs[0]
        >>> list(decoder.examine(scan)["regions"])
        ['region', 'left', 'left_z', 'right', 'right_z', 'asymmetry', 'asymmetry_z']
        """
        account = self._account(img, covariates)
        regions = account["comparison"] and account["comparison"].regions
        return {"z_map": account["z_map"], "regions": regions, "slices": account["slices"]}

    def generate_report(self, img: ImageLike, covariates: Covariates = None) -> Report:
        """Return a page on one scan: its probability, its z-scores and its slices, and why."""
        return render_scan(self._account(img, covariates))

    def save(self, path: str | os.PathLike) -> None:
        """Write the model, with its preprocessing, to one file that :func:`load_model` opens.

        The file holds no pickle, and no subject's ID, path or image.
        """
        check_is_fitted(self)
        check_not_input([Path(path)], [*self._inputs, self.mask, self.reference, self.template])
        write_archive(Path(path), "model", model_file.FORMAT_VERSION, model_file.pack(self))
        self._name = Path(path).name

    def _account(self, img: ImageLike, covariates: Covariates) -> dict[str, Any]:
        (scan,), table = self._open([img], covariates)
        with using_cores(self.n_jobs):
            return examine_scan(self, scan, table)

    def _open(self, X: Images | Cohort, covariates: Covariates) -> tuple[list[Scan], pd.DataFrame]:
        """Check new scans' headers, and return them with the covariates that the steps read."""
        check_is_fitted(self)
        imgs, table = _unpack(X, covariates)
        scans = open_scans(imgs, self.average_frames)
        return scans, self.pipeline_.read_covariates(table, len(scans))

    @classmethod
    def _restore(cls, content: dict[str, Any]) -> Self:
        check_content(content := model_file.migrate(content))
        pipeline = Pipeline.restore(content)
        decoder = cls(**model_file.unpack_parameters(content["parameters"], pipeline.space))
        decoder._adopt(pipeline, np.array(content["classes"]), content["training"], [])
        try_parts(pipeline)
        return decoder

    def _configured(self) -> FDNNClassifier:
        return configure(self.classifier, **{name: getattr(self, name) for name in _SHORTCUTS})

    def _adopt(
        self, pipeline: Pipeline, classes: np.ndarray, training: dict[str, Any], inputs: list[Path]
    ) -> None:
        """Become fitted, and offer the pipeline's steps as a fitted masker and classifier too."""
        self.pipeline_, self.training_, self._inputs = pipeline, training, inputs
        steps, self._name = pipeline.steps, ""
        self.masker_ = PETMasker(**vars(Preprocessing.of(self)), view=self.view, n_jobs=self.n_jobs)
        self.masker_.space_, self.masker_.view_ = pipeline.space, pipeline.view
        self.masker_.repair_ = steps["gaps"]
        self.classifier_ = as_fitted(
            self._configured(),
            classes,
            steps["basis"].fpca,
            steps["scaling"].scaler,
            steps["networks"].ensembles,
        )

    def _judge(
        self, X: Images | Cohort, covariates: Covariates, warn: bool = True
    ) -> tuple[list[Scan], Judgement]:
        """Read scans, and put them through the pipeline."""
        (scans, table), pipeline = self._open(X, covariates), self.pipeline_
        with using_cores(self.n_jobs):
            reading = read_for(pipeline, scans)
            features = Volumes(reading.volumes, pipeline.space, table).consume(pipeline.view)
            judgement = judge(
                pipeline, features, scans, reading, self.priors_, self.training_["tracers"]
            )
        flagged = [f"\n  {s.name}: {f}" for s, f in zip(scans, judgement.flags, strict=True) if f]
        if warn and flagged:
            message = f"The model cannot be trusted on these scans:{''.join(flagged)}"
            warnings.warn(message, stacklevel=3)
        return scans, judgement

    @property
    def _positive(self) -> Any:
        """The class whose probability is always the one reported, or None if there is none."""
        if len(self.classes_) > 2:
            return None
        order = self.ordered_classes_
        return order[-1] if order and self.positive is None else self.positive


def _unpack(X: Images | Cohort, covariates: Covariates) -> tuple[Images, pd.DataFrame]:
    """Return the images and their covariates, which a cohort has unless others are given."""
    cohort = as_cohort(X)
    if covariates is None:
        table = pd.DataFrame() if cohort is None else cohort.table
    else:
        table = pd.DataFrame({name: np.ravel(cells) for name, cells in covariates.items()})
    return cast(Images, X) if cohort is None else cohort.imgs, table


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

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> decoder = FDNNDecoder(view="z=30").fit(make_pet_cohort(4, 4, voxel_size=12))
    >>> with TemporaryDirectory() as folder:
    ...     decoder.save(f"{folder}/model.fdnn")
    ...     load_model(f"{folder}/model.fdnn").ordered_classes_
    ('EMCI', 'AD')
    """
    decoder = read_archive(path, "model", model_file.FORMAT_VERSION, FDNNDecoder._restore)
    decoder._name = Path(path).name
    return decoder

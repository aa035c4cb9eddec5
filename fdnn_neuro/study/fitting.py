"""Train a model on a whole cohort, and find out how accurate it is."""

import numpy as np
from sklearn.base import clone

from ..classifiers.base import encode_labels
from ..cohort import Cohort
from ..cores import using_cores
from ..decoder import FDNNDecoder
from ..decoder.training import check_settings, train, training_covariates
from ..imaging.settings import Preprocessing
from ..imaging.views import resolve_one_view
from ..pipeline.equalising import Equaliser
from ..pipeline.reading import open_in_space, read_alike
from ..pipeline.slices import slices_within
from .checks import check_reading, enforce
from .crossvalidation import COMBINED, CrossValidation
from .folds import N_FOLDS, as_seed, check_design, make_folds, uncorrected_share
from .scoring import Scorer

# With fewer, no training set would have two people of the class.
_FEWEST_PER_CLASS = 3


def fit_model(
    cohort: Cohort,
    decoder: FDNNDecoder | None = None,
    *,
    cv: object = None,
    allow_confounded: bool = False,
    progress: bool = True,
) -> FDNNDecoder:
    """Check a cohort, cross-validate a decoder on it, and then train that on all of it.

    This is what ``fdnn-neuro fit`` does. The scans are read once.

    Parameters
    ----------
    cohort : Cohort
        Two or more classes, with at least three people in each.
    decoder : FDNNDecoder, optional
        The settings to use. It is copied, and not changed.
    cv : int, "site" or splitter, optional
        As in :func:`run_study`. By default five folds, once.
    allow_confounded : bool, default=False
        As in :func:`run_study`. The model remembers it, and each scan's page says so.
    progress : bool, default=True
        Show progress bars.

    Returns
    -------
    FDNNDecoder
        Fitted, with the estimate in ``accuracy_``, which is saved with it. Its ``slices`` has the
        same for each axial slice on a scan's page.

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(10, 10, effect=3, voxel_size=8)
    >>> model = fit_model(cohort, FDNNDecoder(view="z=30"), progress=False)
    >>> model.accuracy_["balanced_accuracy"] > 0.8
    True
    """
    check_design(cohort, _FEWEST_PER_CLASS)
    decoder = FDNNDecoder() if decoder is None else clone(decoder)
    labels, subjects = np.asarray(cohort.labels), np.asarray(cohort.subjects)
    classes, codes = encode_labels(labels)
    method, settings = (
        check_settings(decoder, labels, cohort.table, cohort),
        Preprocessing.of(decoder),
    )
    n_folds = min(N_FOLDS, *(len(set(subjects[labels == name])) for name in classes))
    folds, splits = make_folds(cohort, n_folds if cv is None else cv, as_seed(decoder.random_state))
    uncorrected = uncorrected_share(cohort, folds) if "site" in method.adjust else 0
    with using_cores(decoder.n_jobs):
        scans, space = open_in_space(cohort.imgs, settings, progress)
        resolve_one_view(decoder.view, space.grid, space.mask)  # refuses a bad view early
        reading = read_alike(scans, space, settings, progress)
        enforce(check := check_reading(cohort, scans, reading, allow_confounded))
        covariates = training_covariates(cohort.table, method, len(cohort))
        equaliser = Equaliser(scans, reading, settings.equalise, covariates, progress=progress)
        view = resolve_one_view(decoder.view, reading.space.grid, reading.space.mask)
        validation = CrossValidation(method, subjects, codes[None], folds)
        views = [view, *slices_within(view, reading.space)]
        outcomes, volumes = validation.run(equaliser, views, [], "Cross-validating", progress)
        train(decoder, method, scans, volumes.consume(view), labels, subjects, cohort)
    scorer = Scorer(cohort, codes[None], folds, check.scans["stratum"].to_numpy())
    decoder.training_["accuracy"] = scorer.summary(
        outcomes[view][COMBINED if method.covariates else "fdnn"]
    ) | {
        "cv": splits,
        "confounders": check.confounders,
        "is_confounded": bool(check.confounded_by),
        "uncorrected_share": uncorrected,
        "slices": {own.name: scorer.summary(outcomes[own]["fdnn"]) for own in views[1:]},
    }
    return decoder

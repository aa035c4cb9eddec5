"""The study, from a cohort to its tables."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_scalar

from ..classifiers.base import encode_labels
from ..classifiers.fdnn import FDNNClassifier, configure
from ..classifiers.recipe import make_recipe
from ..classifiers.splits import number_people
from ..cohort import Cohort
from ..cores import within_n_jobs
from ..imaging.scans import ImageLike
from ..imaging.settings import Preprocessing
from ..imaging.views import View, resolve_views
from ..pipeline.baselines import AddedModel
from ..pipeline.chunks import training_device
from ..pipeline.covariates import choose_predictors, read_covariates
from ..pipeline.equalising import Equaliser
from ..pipeline.memory import Allocator
from ..pipeline.reading import open_in_space, read_alike
from ..pipeline.step import make_method
from .checks import check_reading, enforce
from .crossvalidation import CrossValidation
from .evidence import describe_evidence
from .folds import as_seed, check_design, make_folds, permute_labels, uncorrected_share
from .inference import check_prevalence
from .learning import trace_learning
from .models import choose_baselines, resolve_models
from .provenance import describe_run
from .regional import Regions
from .results import Study
from .scoring import Scorer

DEFAULT_PERMUTATIONS = 99
MAX_PERMUTATIONS = 100_000


@within_n_jobs
def run_study(
    cohort: Cohort,
    views: str | Iterable[str] | None = None,
    *,
    cv: Any = None,
    n_permutations: int | None = None,
    models: Any = None,
    adjust: str | Iterable[str] = (),
    adjust_on: str = "all",
    allow_confounded: bool = False,
    covariates: str | Iterable[str] = (),
    atlas: Any = None,
    meta_roi: ImageLike | None = None,
    prevalence: float | None = None,
    learning_curve: bool = False,
    classifier: FDNNClassifier | None = None,
    selection: str = "average",
    memory_budget: float | None = None,
    cache_dir: str | os.PathLike | None = None,
    n_jobs: int | None = -1,
    device: str = "cpu",
    random_state: int | np.random.RandomState | None = 0,
    progress: bool = True,
    **preprocessing: Any,
) -> Study:
    """Cross-validate FDNN and a tuned linear model on every view of a cohort.

    Each person stays on one side of every split, and everything is learned inside the fold. The
    same folds test the table's covariates, alone and with FDNN; regional baselines, for volumes in
    MNI space; and the acquisition, if that varies. Where acquisition or site goes with the class,
    accuracy is also given among scans that are alike in it, and labels are shuffled only there.

    Parameters
    ----------
    cohort : Cohort
        Two or more classes, with at least five people in each.
    views : str or list of str, optional
        Such as "z=-12", "z=-50:-2", "z=*", "volume" or "paper". By default each axial slice
        with enough brain in it, and the volume; for 2D images, "slice".
    cv : int, "site", splitter or list of (train, test) rows, optional
        By default stratified 5-fold, repeated 3 times. A scikit-learn splitter that takes
        groups gets the subjects, and any other splits people instead of scans. "site" tests
        on each site in turn.
    n_permutations : int, optional
        Refit every view this many times with labels shuffled between people, for p-values that
        are corrected across views. By default only the whole image is tested, with 99.
    models : list or dict, optional
        More classifiers to run on the same folds: scikit-learn estimators, by name if in a dict;
        or "qda", "bayes", "centroid", "dlda", an index and rule such as "rho0-bf", or a class such
        as "sklearn.svm.SVC". They are permuted only if ``n_permutations`` is given.
    adjust : list of str, optional
        Columns to take out of every voxel, as fitted on each training set. The site is harmonised
        by ComBat, and any other column is regressed out.
    adjust_on : {"all", "healthiest"}, default="all"
        The classes in which that regression is fitted. The healthiest alone keeps the disease out
        of it, where patients are older, and makes it noisier.
    allow_confounded : bool, default=False
        Run even if acquisition or site alone tells the classes apart. The report opens with that.
    covariates : list of str, optional
        Columns to use beside age, sex and site, such as ``["MMSE", "APOE4"]``.
    atlas : str, image, (image, names) or nilearn atlas, optional
        The regions; by default AAL3, for volumes in MNI space. "none" gives none. nilearn downloads
        "aal", "destrieux_2009", "harvard_oxford", "juelich", "schaefer_2018" and "talairach". A
        label image's names are a dict by label value, or a table with ``index`` and ``name``; by
        default a CSV or TSV file named like the image.
    meta_roi : path or image, optional
        A region whose mean is the ``meta_roi`` model, in place of the usual FDG marker.
    prevalence : float, optional
        Add predictive values, for a population with this share of the last class.
    learning_curve : bool, default=False
        Also train on a quarter, half and three quarters of the people. It needs the whole image,
        a slab, or a single slice.
    classifier : FDNNClassifier, optional
        The settings of FDNN, such as ``FDNNClassifier(n_components=10, depth=3)``.
    selection, device
        As in :class:`FDNNClassifier`, which they override unless they are at their defaults.
    memory_budget : float, optional
        Gigabytes for image arrays. A cohort too large for that is mapped from a file on disk.
    cache_dir : path, optional
        Keep finished training here, so that the same call resumes after an interruption. Delete
        it when you are done. The mapped file goes here too.
    n_jobs : int, default=-1
        Threads; -1 is one for each core that the process may use. Training takes no more than
        torch is allowed, or goes to the backend of an enclosing ``joblib.parallel_config``.
    random_state : int, RandomState or None, default=0
        Seeds the default splits, the permutations and the networks. An ``FDNNDecoder`` with
        the same integer, fitted on a fold, gives that fold's decisions.
    progress : bool, default=True
        Show progress bars.
    **preprocessing
        ``mask``, ``reference``, ``smoothing_fwhm``, ``target_affine``, ``target_shape``,
        ``average_frames``, ``register``, ``template`` and ``equalise``, as in :class:`PETMasker`.

    Returns
    -------
    Study

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(10, 10, voxel_size=8)
    >>> study = run_study(cohort, "z=30", classifier=FDNNClassifier(5), cv=3, progress=False)
    >>> study.scores["model"].tolist()
    ['fdnn', 'linear', 'covariates', 'meta_roi', 'regions', 'fdnn+covariates']
    """
    check_design(cohort)
    if unknown := preprocessing.keys() - vars(Preprocessing()):
        raise TypeError(
            f"run_study has no parameter {min(unknown)!r}. FDNN's own go in classifier."
        )
    settings, seed = Preprocessing(**preprocessing), as_seed(random_state)
    views = list(views) if isinstance(views, Iterator) else views
    configured = configure(classifier, selection=selection, device=device, random_state=seed)
    if configured.priors is not None:
        raise ValueError("A study weighs its classes equally, so its classifier takes no priors.")
    classes, codes = encode_labels(np.asarray(cohort.labels))
    recipe = make_recipe(configured.get_params())
    method = make_method(recipe, cohort.table, adjust, adjust_on, classes, cohort.classes)
    predictors = choose_predictors(cohort.table, covariates, np.asarray(cohort.labels))
    method = replace(method, covariates=predictors)
    check_prevalence(prevalence)
    training_device(method.recipe.device)  # refuses a GPU that is not there
    cache = None if cache_dir is None else Path(cache_dir)
    allocator = Allocator(memory_budget, cache)
    folds, splits = make_folds(cohort, cv, seed)
    uncorrected = uncorrected_share(cohort, folds) if "site" in method.adjust else 0
    people = number_people(np.asarray(cohort.subjects))
    added = resolve_models(models, len(classes), seed)
    extras = {
        n: AddedModel(model, classes, n_permutations is not None) for n, model in added.items()
    }
    scans, space = open_in_space(cohort.imgs, settings, progress)
    # Bad views, regions and numbers of permutations are refused before the scans are read.
    chosen = resolve_views(views, space.grid, space.mask)
    regions = Regions.of(atlas, meta_roi, space, scans)
    _plan_tests(chosen, n_permutations)
    if learning_curve:
        _view_to_learn(chosen)

    reading = read_alike(scans, space, settings, progress, allocator)
    check = check_reading(cohort, scans, reading, allow_confounded)
    enforce(check)
    if reading.space is not space:
        chosen = resolve_views(views, reading.space.grid, reading.space.mask)
        regions = Regions.of(atlas, meta_roi, reading.space, scans)
    tested, n_permutations = _plan_tests(chosen, n_permutations)
    strata = check.scans["stratum"].to_numpy()
    labellings = permute_labels(codes, people, strata, folds, n_permutations, seed)

    table = read_covariates(cohort.table, method.columns)
    equaliser = Equaliser(scans, reading, settings.equalise, table, allocator, progress)
    acquisitions, regional = (
        equaliser.acquisitions.with_table(cohort.table),
        regions.baselines(method),
    )
    baselines = choose_baselines(predictors, acquisitions) | regional | extras
    for_volume = list(regional) if any(view.name == "volume" for view in chosen) else []
    validation = CrossValidation(method, people, labellings, folds, baselines, cache, for_volume)
    scorer, curve = Scorer(cohort, labellings, folds, strata, prevalence=prevalence), pd.DataFrame()
    if learning_curve:
        curve = trace_learning(
            validation, equaliser, _view_to_learn(chosen), scorer, seed, progress
        )
    outcomes, volumes = validation.run(equaliser, chosen, tested, "Training", progress)
    uptake = regions.tabulate(cohort, volumes)  # before the maps fill the gaps
    answers = {view: scorer.answers(by_model["fdnn"]) for view, by_model in outcomes.items()}
    design = {
        "views": [view.name for view in chosen],
        "cv": splits,
        "n_splits": len(folds),
        "n_permutations": n_permutations,
        "tested_views": [view.name for view in tested if n_permutations],
        "variance_inflation": scorer.inflation,
        "classifier": " ".join(repr(configured).split()) if classifier is not None else None,
        "covariates": list(predictors),
        "own_meta_roi": meta_roi is not None,
        "lacks_pons": regions.lacks_pons(volumes),
        "prevalence": prevalence and float(prevalence),
        "adjust": list(method.adjust),
        "adjust_on": adjust_on,
        "uncorrected_share": uncorrected,
        "models": {name: " ".join(repr(model).split()) for name, model in added.items()},
    }
    judged = answers, scorer.rows, scorer.splits
    files = [meta_roi] if isinstance(meta_roi, str | os.PathLike) else []
    return Study(
        **scorer.tables(outcomes),
        **describe_evidence(cohort, volumes, *judged, regions.atlas, check, strata, seed),
        uptake=uptake,
        learning_curve=curve,
        classes=tuple(cohort.classes),
        folds=folds,
        check=check,
        run=describe_run(
            cohort, scans, volumes.space, settings, recipe, seed, design, regions.atlas, files
        ),
    )


def _view_to_learn(views: list[View]) -> View:
    """Return the view whose learning curve is wanted: the whole image, a slab or the only slice."""
    solids = [view for view in views if not np.isfinite(view.position)]
    if not solids and len(views) > 1:
        raise ValueError("A learning curve needs the volume, a slab or a single slice as a view.")
    return min(solids or views, key=lambda view: view.name != "volume")


def _plan_tests(views: list[View], n_permutations: int | None) -> tuple[list[View], int]:
    """Return the views that get a permutation test, and its size."""
    if n_permutations is None:
        whole = [view for view in views if view.axis is None]
        return whole, DEFAULT_PERMUTATIONS if whole else 0
    check_scalar(n_permutations, "n_permutations", Integral, min_val=0, max_val=MAX_PERMUTATIONS)
    return views, int(n_permutations)

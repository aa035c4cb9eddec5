"""The study, from a cohort to its tables."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar

from ..classifiers import FDNNClassifier
from ..classifiers.base import encode_labels
from ..classifiers.recipe import make_recipe
from ..classifiers.splits import number_people
from ..cohort import Cohort
from ..cores import within_n_jobs
from ..imaging import PETMasker
from ..imaging.gaps import complete_in_place
from ..imaging.memory import Allocator
from ..imaging.planning import open_in_space, read_alike
from ..imaging.progress import progress_bar
from ..imaging.scans import ImageLike
from ..imaging.space import Space
from ..imaging.synthetic import SYNTHETIC_MARK
from ..imaging.views import View, resolve_views
from .atlas import Atlas, load_atlas
from .checks import check_reading, enforce
from .chunks import training_device
from .covariates import choose_covariates, varying_covariates
from .crossvalidation import CrossValidation, ViewOutcomes, fit_repairs
from .evidence import cohort_maps, evidence_maps, evidence_tables
from .folds import check_design, make_folds, permute_labels
from .models import resolve_models
from .provenance import describe_run
from .results import Study
from .scoring import VARIANCE_INFLATION, Scorer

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
    atlas: Any = None,
    mask: ImageLike | None = "mni",
    reference: ImageLike | None = "global",
    smoothing_fwhm: float | None = None,
    target_affine: ArrayLike | None = None,
    target_shape: Sequence[int] | None = None,
    average_frames: bool = False,
    register: str = "auto",
    template: ImageLike | None = None,
    selection: str = "average",
    memory_budget: float | None = None,
    cache_dir: str | os.PathLike | None = None,
    n_jobs: int | None = -1,
    device: str = "cpu",
    random_state: int | np.random.RandomState | None = 0,
    progress: bool = True,
) -> Study:
    """Cross-validate FDNN and a tuned linear model on every view of a cohort.

    Each person stays on one side of every split, and everything is learned inside the fold.
    If the table has age, sex or site, a model of those alone runs on the same folds.

    Parameters
    ----------
    cohort : Cohort
        Two classes, with at least five people in each.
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
    adjust : list of {"age", "sex", "site"}, optional
        Regress these out of every voxel, as fitted on each training set.
    atlas : image, (image, names) or nilearn atlas, optional
        A label image, for a table of regions. Names are a dict by label value, or a table with
        ``index`` and ``name``; by default a CSV or TSV file named like the image.
    mask, reference, smoothing_fwhm, target_affine, target_shape, average_frames, register, template
        As in :class:`PETMasker`.
    selection, device
        As in :class:`FDNNClassifier`.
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

    Returns
    -------
    Study
    """
    check_design(cohort)
    views = list(views) if isinstance(views, Iterator) else views
    if isinstance(random_state, int | np.integer):
        seed = int(random_state)
    else:
        seed = check_random_state(random_state).randint(2**31 - 1)
    classifier = FDNNClassifier(selection=selection, device=device, random_state=seed)
    recipe = make_recipe(classifier.get_params())
    training_device(recipe.device)  # refuses a GPU that is not there
    added, permute_added = resolve_models(models, seed), n_permutations is not None
    cache = None if cache_dir is None else Path(cache_dir)
    allocator = Allocator(memory_budget, cache)
    folds, splits = make_folds(cohort, cv, seed)
    people = number_people(np.asarray(cohort.subjects))
    classes, codes = encode_labels(np.asarray(cohort.labels))
    adjusted = choose_covariates(cohort.table, adjust or ())
    masker = PETMasker(
        mask=mask,
        reference=reference,
        smoothing_fwhm=smoothing_fwhm,
        target_affine=target_affine,
        target_shape=target_shape,
        average_frames=average_frames,
        register=register,
        template=template,
        n_jobs=n_jobs,
    )
    scans, space = open_in_space(cohort.imgs, masker, progress)
    # Bad views, atlases and numbers of permutations are refused before the scans are read.
    chosen, regions = _lay_out(space, views, atlas)
    labellings = permute_labels(codes, people, folds, _plan_tests(chosen, n_permutations)[1], seed)

    reading = read_alike(scans, space, masker, progress, allocator)
    volumes, check = reading.volumes, check_reading(cohort, scans, reading)
    enforce(check)
    if reading.space is not space:
        space = reading.space
        chosen, regions = _lay_out(space, views, atlas)
    tested, n_permutations = _plan_tests(chosen, n_permutations)

    covariates = varying_covariates(cohort.table)
    validation = CrossValidation(
        volumes=volumes,
        mask=space.mask,
        allocator=allocator,
        people=people,
        classes=classes,
        labellings=labellings,
        folds=folds,
        repairs=fit_repairs(volumes, space, codes, folds),
        covariates=covariates,
        adjusted=adjusted,
        recipe=recipe,
        models=added,
        permute_models=permute_added,
        cache=cache,
    )
    outcomes = _cross_validate(validation, chosen, tested, progress)
    scorer = Scorer(cohort, people, labellings, folds)

    maps = cohort_maps(cohort, volumes, people, space)
    if validation.repairs:
        complete_in_place(volumes, codes, space)
    log_odds = {view: scorer.decisions(own["fdnn"]) for view, own in outcomes.items()}
    maps |= evidence_maps(volumes, log_odds, scorer, allocator)
    design = {
        "views": [view.name for view in chosen],
        "cv": splits,
        "n_splits": len(folds),
        "n_permutations": n_permutations,
        "tested_views": [view.name for view in tested if n_permutations],
        "variance_inflation": VARIANCE_INFLATION,
        "covariates": list(covariates),
        "adjust": list(adjusted),
        "models": {name: " ".join(repr(model).split()) for name, model in added.items()},
    }
    description = SYNTHETIC_MARK * check.is_synthetic
    return Study(
        **scorer.tables(outcomes),
        **evidence_tables(maps, chosen, space, regions),
        classes=tuple(cohort.classes),
        folds=folds,
        maps={name: space.grid.to_image(values, description) for name, values in maps.items()},
        check=check,
        run=describe_run(cohort, scans, space, masker, recipe, seed, design, regions),
    )


def _lay_out(
    space: Space, views: str | Iterable[str] | None, atlas: Any
) -> tuple[list[View], Atlas | None]:
    """Put the views and the atlas on the cohort's grid."""
    chosen = resolve_views(views, space.grid, space.mask)
    return chosen, None if atlas is None else load_atlas(atlas, space.grid)


def _plan_tests(views: list[View], n_permutations: int | None) -> tuple[list[View], int]:
    """Return the views that get a permutation test, and its size."""
    if n_permutations is None:
        whole = [view for view in views if view.axis is None]
        return whole, DEFAULT_PERMUTATIONS if whole else 0
    check_scalar(n_permutations, "n_permutations", Integral, min_val=0, max_val=MAX_PERMUTATIONS)
    return views, int(n_permutations)


def _cross_validate(
    validation: CrossValidation, views: list[View], tested: list[View], progress: bool
) -> dict[View, ViewOutcomes]:
    unshuffled = replace(validation, labellings=validation.labellings[:1])
    plans = [(unshuffled, [view for view in views if view not in tested]), (validation, tested)]
    total = sum(len(plan.labellings) * len(plan.folds) * len(own) for plan, own in plans)
    outcomes: dict[View, ViewOutcomes] = {}
    with progress_bar(None, "Training", total, progress) as bar:
        for plan, own in plans:
            outcomes |= dict(zip(own, plan.run(own, bar.update), strict=True))
    return {view: outcomes[view] for view in views}

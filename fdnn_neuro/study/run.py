"""The study, from a cohort to its tables."""

import warnings
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar

from ..classifiers import FDNNClassifier
from ..classifiers.base import encode_labels
from ..classifiers.recipe import make_recipe
from ..classifiers.splits import number_people
from ..imaging import Cohort, PETMasker
from ..imaging.geometry import Grid
from ..imaging.masker import open_in_space
from ..imaging.preprocessing import Space, read_volumes
from ..imaging.problems import refuse
from ..imaging.progress import track
from ..imaging.resampling import resample
from ..imaging.scans import SYNTHETIC_MARK, ImageLike
from ..imaging.views import View, resolve_views
from . import metrics
from .checks import inspect
from .crossvalidation import MODELS, CrossValidation
from .folds import check_design, make_folds, permute_labels
from .provenance import describe_run
from .results import Study

MAX_PERMUTATIONS = 100_000


def run_study(
    cohort: Cohort,
    views: str | Iterable[str] | None = None,
    *,
    cv: Any = None,
    n_permutations: int = 0,
    mask: ImageLike | None = "mni",
    reference: ImageLike | None = "global",
    smoothing_fwhm: float | None = None,
    target_affine: ArrayLike | None = None,
    target_shape: Sequence[int] | None = None,
    average_frames: bool = False,
    selection: str = "average",
    n_jobs: int | None = -1,
    device: str = "cpu",
    random_state: int | np.random.RandomState | None = 0,
    progress: bool = True,
) -> Study:
    """Cross-validate FDNN and a tuned linear model on every view of a cohort.

    Each person stays on one side of every split, and everything is learned inside the fold.

    Parameters
    ----------
    cohort : Cohort
        Two classes, with at least five people in each.
    views : str or list of str, optional
        Such as "z=-12", "z=-50:-2", "z=*", "volume" or "paper". By default each axial slice
        with enough brain in it, and the volume; for 2D images, "slice".
    cv : int, splitter or list of (train, test) rows, optional
        By default stratified 5-fold, repeated 3 times. A scikit-learn splitter that takes
        groups gets the subjects, and any other splits people instead of scans.
    n_permutations : int, default=0
        Refit this many times with labels shuffled between people, for p-values that are
        corrected across the views. Each costs nearly as much as the study's own training.
    mask, reference, smoothing_fwhm, target_affine, target_shape, average_frames
        As in :class:`PETMasker`.
    selection, device
        As in :class:`FDNNClassifier`.
    n_jobs : int, default=-1
        Threads for reading and FPCA; -1 is one for each core. Training uses torch's threads.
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
    check_scalar(n_permutations, "n_permutations", Integral, min_val=0, max_val=MAX_PERMUTATIONS)
    if isinstance(random_state, int | np.integer):
        seed = int(random_state)
    else:
        seed = check_random_state(random_state).randint(2**31 - 1)
    classifier = FDNNClassifier(selection=selection, device=device, random_state=seed)
    recipe = make_recipe(classifier.get_params())
    folds, splits = make_folds(cohort, cv, seed)
    people = number_people(np.asarray(cohort.subjects))
    _, codes = encode_labels(np.asarray(cohort.labels))
    labellings = permute_labels(codes, people, folds, n_permutations, seed)
    masker = PETMasker(
        mask=mask,
        reference=reference,
        smoothing_fwhm=smoothing_fwhm,
        target_affine=target_affine,
        target_shape=target_shape,
        average_frames=average_frames,
    )
    scans, space = open_in_space(cohort.imgs, masker)
    chosen = resolve_views(views, space.grid, space.mask)

    reading = read_volumes(scans, space, n_jobs, progress)
    volumes, check = reading.volumes, inspect(cohort, scans, reading, space)
    refuse(check.problems)
    if len(check.flagged):
        listed = "".join(f"\n  {s['subject']}: {s['flags']}" for _, s in check.flagged.iterrows())
        warnings.warn(f"These scans are flagged, and stay in the study:{listed}", stacklevel=2)

    validation = CrossValidation(volumes, space, people, labellings, folds, recipe)
    decisions = track(validation.run(chosen, n_jobs), "Training views", len(chosen), progress)
    scores, predictions = _tabulate(cohort, validation, chosen, decisions)
    design = {
        "views": [view.name for view in chosen],
        "cv": splits,
        "n_splits": len(folds),
        "n_permutations": int(n_permutations),
    }
    return Study(
        scores=scores,
        predictions=predictions,
        classes=tuple(cohort.classes),
        folds=folds,
        maps=_maps(cohort, volumes, people, space, check.is_synthetic),
        check=check,
        run=describe_run(cohort, scans, space, masker, recipe, seed, design, n_jobs),
    )


def _tabulate(
    cohort: Cohort,
    validation: CrossValidation,
    views: list[View],
    decisions: Iterable[dict[str, np.ndarray]],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the scores and the predictions, with decisions turned towards the positive class."""
    tests = [fold.test for fold in validation.folds]
    rows, labels = np.concatenate(tests), np.asarray(cohort.labels)
    positive = labels[rows] == cohort.classes[1]
    is_second = validation.labellings[:, rows] > 0
    towards_positive = 1 if is_second[0, 0] == positive[0] else -1
    weights = metrics.person_weights(validation.people[rows])
    tested = pd.DataFrame(
        {
            "split": np.repeat(np.arange(len(tests)), [len(test) for test in tests]),
            "subject": np.asarray(cohort.subjects)[rows],
            "image": cohort.table["image"].to_numpy()[rows],
            "label": labels[rows],
        }
    )

    scores, predictions = [], []
    statistics: dict[str, list] = {model: [] for model in MODELS}
    for view, by_model in zip(views, decisions, strict=True):
        for model, values in by_model.items():
            correct = (values > 0) == is_second
            turned = towards_positive * values[0]
            name = {"view": view.name, "model": model}
            scores.append(
                name
                | metrics.summarise(turned, correct[0], positive, weights)
                | {"p_value": np.nan, "position_mm": view.position}
            )
            statistics[model].append(metrics.balanced_accuracy(correct, is_second, weights))
            predicted = np.unique(labels)[(values[0] > 0).astype(int)]
            predictions.append(
                pd.DataFrame({**name, **tested, "predicted": predicted, "decision": turned})
            )
    table = pd.DataFrame(scores)
    for model, own in statistics.items():
        table.loc[table["model"] == model, "p_value"] = metrics.max_statistic_p_values(
            np.array(own)
        )
    return table, pd.concat(predictions, ignore_index=True)


def _maps(
    cohort: Cohort, volumes: np.ndarray, people: np.ndarray, space: Space, is_synthetic: bool
) -> dict[str, nib.Nifti1Image]:
    """Return the mask, and each class's mean over people of the voxels that they have."""
    totals, counts = np.zeros((2, 2, *space.grid.shape), np.float32)
    sides = (np.asarray(cohort.labels) == cohort.classes[1]).astype(int)
    weights = metrics.person_weights(people).astype(np.float32)
    for volume, side, weight in zip(volumes, sides, weights, strict=True):
        observed = ~np.isnan(volume)
        np.add(totals[side], weight * volume, out=totals[side], where=observed)
        counts[side] += weight * observed
    negative, positive = np.where(space.mask, totals / np.where(counts > 0, counts, np.nan), 0)
    maps = {
        "mask": space.mask,
        "mean_negative": negative,
        "mean_positive": positive,
        "difference": positive - negative,
    }
    if (planted := getattr(cohort, "deficit_img", None)) is not None and space.grid.in_mm:
        source = Grid(planted.shape, planted.affine)
        maps["planted_deficit"] = resample(np.asarray(planted.dataobj), source, space.grid)
    description = SYNTHETIC_MARK * is_synthetic
    return {name: space.grid.to_image(values, description) for name, values in maps.items()}

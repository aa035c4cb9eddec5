"""Test a saved model on a labelled cohort that it never saw. Nothing is refitted."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from ..classifiers.recipe import make_recipe
from ..cohort import Cohort
from ..cohort.columns import label_key, tally
from ..cores import within_n_jobs
from ..decoder import FDNNDecoder, load_model
from ..decoder.judging import Judgement, judge
from ..decoder.training import fingerprint
from ..imaging.scans import open_scans
from ..imaging.settings import Preprocessing
from ..pipeline import Pipeline
from ..pipeline.covariates import design_matrix, places_among
from ..pipeline.data import Volumes
from ..pipeline.outcome import Outcome
from ..pipeline.reading import read_new_scans
from .checks import check_reading, refuse_problems
from .crossvalidation import COMBINED
from .evidence import describe_evidence
from .folds import Fold, check_design, permute_labels
from .inference import check_prevalence
from .provenance import describe_run
from .regional import Regions
from .results import Study
from .scoring import Scorer

N_PERMUTATIONS = 999
# The pattern's stability is judged between this many separate groups of people.
_N_GROUPS = 5


@within_n_jobs
def run_validation(
    model: FDNNDecoder | str | os.PathLike,
    cohort: Cohort,
    *,
    atlas: Any = None,
    prevalence: float | None = None,
    average_frames: bool = False,
    n_jobs: int | None = -1,
    random_state: int = 0,
    progress: bool = True,
) -> Study:
    """Score a fitted model on new people.

    Each scan gets the answer that :meth:`FDNNDecoder.assess` gives it. Those that the model flags
    get no label, and are counted apart.

    Parameters
    ----------
    model : FDNNDecoder or path
        A fitted model, or its file.
    cohort : Cohort
        As many classes as the model has. They stand for the model's in order, healthiest first,
        unless they have the same names. A scan that the model knows from training is refused.
    atlas, prevalence, n_jobs, progress
        As in :func:`run_study`.
    average_frames : bool, default=False
        As in :class:`PETMasker`.
    random_state : int, default=0
        Seeds the permutation test.

    Returns
    -------
    Study
        With one split, whose training side is empty, and with ``flagged``. A model with covariates
        is ``fdnn+covariates``, beside each of its two parts.

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> old, new = (make_pet_cohort(9, 9, effect=3, voxel_size=8, random_state=n) for n in (0, 1))
    >>> study = run_validation(FDNNDecoder().fit(old), new, progress=False)
    >>> bool(study.scores["balanced_accuracy"][0] > 0.8)
    True
    """
    check_design(cohort, 1)
    decoder = model if isinstance(model, FDNNDecoder) else load_model(model)
    check_is_fitted(decoder)
    stand_ins, pipeline = _match_classes(decoder, cohort), decoder.pipeline_
    covariates = pipeline.read_covariates(cohort.table, len(cohort))
    check_prevalence(prevalence)
    settings = replace(
        Preprocessing.of(decoder), average_frames=average_frames or decoder.average_frames
    )
    scans = open_scans(cohort.imgs, settings.average_frames, progress)
    regions = Regions.of(atlas, None, pipeline.space, scans)
    reading = read_new_scans(scans, pipeline.space, pipeline.steps["gaps"], progress)
    _refuse_training_scans(decoder, cohort, reading.volumes)
    check = check_reading(cohort, scans, reading, allow_confounded=True, is_for_model=True)
    refuse_problems(check)

    volumes = Volumes(reading.volumes, pipeline.space, covariates)
    uptake = regions.tabulate(cohort, volumes)
    ((features,),) = volumes.cut_in_waves([pipeline.view])
    priors = decoder.priors_
    judgement = judge(pipeline, features, scans, reading, priors, decoder.training_["tracers"])
    is_scored = judgement.flags == ""
    flagged = cohort.table[["subject", "image"]].assign(label=cohort.labels, flag=judgement.flags)
    flagged = flagged[~is_scored].reset_index(drop=True)
    if len((scored := cohort[is_scored]).classes) < len(cohort.classes):
        raise ValueError(
            f"The model flags every scan of a class, so it cannot be scored: "
            f"{tally(flagged['flag'])}. Compare their tracer, coverage and processing with those "
            "of its training scans."
        )
    if not is_scored.all():
        volumes = Volumes(reading.volumes[is_scored], pipeline.space)

    columns = np.searchsorted(decoder.classes_, stand_ins)
    strata = check.scans["stratum"].to_numpy()[is_scored]
    codes, people = (
        np.unique(of, return_inverse=True)[1] for of in (scored.labels, scored.subjects)
    )
    labellings = permute_labels(codes, people, strata, [], N_PERMUTATIONS, random_state)
    outcomes = {
        name: [_outcome(scored, scores[is_scored], columns, len(labellings))]
        for name, scores in _scores_by_model(decoder, judgement, covariates).items()
    }
    whole = Fold(np.arange(0), np.arange(len(scored)))
    scorer = Scorer(scored, labellings, [whole], strata, priors[columns], prevalence)
    answers, tables = scorer.answers(outcomes["fdnn"]), scorer.tables({pipeline.view: outcomes})
    by_model = tables["predictions"].groupby("model", sort=False)
    whole_tables = [
        _with_flagged_rows(rows.reset_index(drop=True), cohort, is_scored) for _, rows in by_model
    ]
    tables["predictions"] = pd.concat(whole_tables, ignore_index=True)
    groups = pd.factorize(np.asarray(scored.subjects))[0] % _N_GROUPS
    judged = {pipeline.view: answers}, scorer.rows, groups
    evidence = describe_evidence(
        scored, volumes, *judged, regions.atlas, check, strata, random_state
    )
    design = _describe_design(decoder, columns, covariates) | {
        "prevalence": prevalence and float(prevalence)
    }
    recipe = make_recipe(decoder.classifier_.get_params())
    files = [] if isinstance(model, FDNNDecoder) else [model]
    run = describe_run(
        cohort, scans, pipeline.space, settings, recipe, random_state, design, regions.atlas, files
    )
    return Study(
        **tables,
        **evidence,
        uptake=uptake,
        flagged=flagged,
        classes=tuple(cohort.classes),
        folds=[Fold(np.arange(0), np.flatnonzero(is_scored))],
        check=check,
        run=run | {"synthetic": run["synthetic"] or decoder.training_["synthetic"]},
    )


def _describe_design(
    decoder: FDNNDecoder, columns: np.ndarray, covariates: pd.DataFrame
) -> dict[str, Any]:
    """Return the settings of ``run.json`` that are a validation's own."""
    pipeline, view = decoder.pipeline_, decoder.pipeline_.view.name
    return {
        "views": [view],
        "cv": None,
        "n_splits": 1,
        "n_permutations": N_PERMUTATIONS,
        "tested_views": [view],
        "variance_inflation": 1,
        "covariates": pipeline.combined,
        "adjust": pipeline.adjusted,
        "adjust_on": decoder.adjust_on,
        "uncorrected_share": _uncorrected_share(pipeline, covariates),
        "models": {},
        "validation": {
            "classes": decoder.classes_[columns].tolist(),
            "people": np.array(decoder.training_["people"])[columns].tolist(),
            "priors": decoder.priors_[columns].tolist(),
            "accuracy": decoder.accuracy_,
            "knows_its_scans": bool(decoder.training_["fingerprints"]),
        },
    }


def _match_classes(decoder: FDNNDecoder, cohort: Cohort) -> list[Any]:
    """Return the model's class for which each of the cohort's stands."""
    by_key = {label_key(name): name for name in decoder.classes_.tolist()}
    if set(map(label_key, cohort.classes)) == set(by_key):
        return [by_key[label_key(name)] for name in cohort.classes]
    ours, theirs = (", ".join(map(str, names)) for names in (by_key.values(), cohort.classes))
    if len(by_key) != len(cohort.classes):
        raise ValueError(
            f"The model has the classes {ours}, and the cohort has {theirs}. Choose or pool as "
            "many with classes (--class NAME=LABEL,LABEL)."
        )
    if decoder.ordered_classes_ is None:
        raise ValueError(
            f"The model does not know which of {ours} is the healthiest, so {theirs} cannot stand "
            "for them in order. Give the cohort's classes the model's names (--class NAME=LABEL)."
        )
    return list(decoder.ordered_classes_)


def _refuse_training_scans(decoder: FDNNDecoder, cohort: Cohort, volumes: np.ndarray) -> None:
    known = set(decoder.training_["fingerprints"].split())
    seen = np.asarray(cohort.subjects)[[fingerprint(volume) in known for volume in volumes]]
    if len(seen):
        raise ValueError(
            f"The model was trained on {len(seen)} of these scans, so they cannot test it. Leave "
            f"out these people: {', '.join(map(str, dict.fromkeys(seen)))}."
        )


def _scores_by_model(
    decoder: FDNNDecoder, judgement: Judgement, covariates: pd.DataFrame
) -> dict[str, np.ndarray]:
    """Return the model's scores; if it has covariates, also those of each part alone."""
    step = decoder.pipeline_.steps["combination"]
    if not step.codings:
        return {"fdnn": judgement.scores}
    alone = step.without_scan().combine(judgement.by_scan, design_matrix(step.codings, covariates))
    alone += np.log(decoder.priors_)
    return {"fdnn": judgement.by_scan, "covariates": alone, COMBINED: judgement.scores}


def _outcome(scored: Cohort, scores: np.ndarray, columns: np.ndarray, n_labellings: int) -> Outcome:
    """Return a model's answers, which all labellings share, in the order of the sorted labels."""
    in_sorted_order = columns[[scored.classes.index(c) for c in np.unique(scored.labels).tolist()]]
    calls = np.argsort(in_sorted_order)[scores.argmax(axis=1)]  # ties fall as in ``assess``
    scores = scores[:, in_sorted_order]
    calls = np.broadcast_to(calls, (n_labellings, len(calls)))
    return Outcome(calls, scores, softmax(scores, axis=1))


def _with_flagged_rows(
    predictions: pd.DataFrame, cohort: Cohort, is_scored: np.ndarray
) -> pd.DataFrame:
    """Return a row for every scan. Those that were flagged have no answer."""
    if is_scored.all():
        return predictions
    table = predictions.astype({"predicted": object}).set_axis(np.flatnonzero(is_scored))
    constant = {name: predictions[name][0] for name in ("view", "model", "split")}
    known = {
        "subject": cohort.subjects,
        "image": list(cohort.table["image"]),
        "label": cohort.labels,
    }
    return table.reindex(range(len(cohort))).assign(**constant, **known)


def _uncorrected_share(pipeline: Pipeline, covariates: pd.DataFrame) -> float:
    """Return the share of scans from sites that had too few training people to be harmonised."""
    small = pipeline.steps["sites"].small_sites
    return float(np.mean(places_among(covariates["site"], small) >= 0)) if small else 0

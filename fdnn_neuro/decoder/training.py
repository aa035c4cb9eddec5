"""Fit a decoder on scans that have been read, and note what it must remember of them."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from isal.isal_zlib import crc32

from ..classifiers.base import check_priors, encode_labels
from ..classifiers.calibration import class_pairs
from ..classifiers.ensemble import Ensemble
from ..classifiers.recipe import make_recipe
from ..cohort import Cohort
from ..cohort.diagnoses import order_classes
from ..cohort.people import people_of
from ..imaging.scans import Scan
from ..network import resolve_device
from ..pipeline import Pipeline
from ..pipeline.covariates import choose_predictors, read_age, read_covariates
from ..pipeline.data import Features, Training, Volumes
from ..pipeline.likeness import join_repeats
from ..pipeline.step import Method, make_method

if TYPE_CHECKING:
    from .estimator import FDNNDecoder

_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


def check_settings(
    decoder: FDNNDecoder, labels: np.ndarray, table: pd.DataFrame, cohort: Cohort | None
) -> Method:
    """Return the settings of a decoder's learned steps, refusing any that do not suit the data."""
    classifier, classes = decoder._configured(), np.unique(labels)
    recipe = make_recipe(classifier.get_params())
    resolve_device(recipe.device)
    check_priors(classifier.priors, classes)
    if recipe.basis != "fpca" or recipe.smoothing:
        raise ValueError("A decoder's basis is FPCA without smoothing. Use smoothing_fwhm instead.")
    if decoder.positive is not None and decoder.positive not in classes.tolist():
        raise ValueError(
            f"positive must be one of {classes.tolist()}, not {decoder.positive!r}. Leave it out "
            "under cross_val_predict, which numbers the labels."
        )
    order = order_of(classes, _cohort_order(cohort, classes), decoder.positive)
    method = make_method(recipe, table, decoder.adjust, decoder.adjust_on, classes, order)
    if not len(decoder.covariates or ()):
        return method
    return replace(method, covariates=choose_predictors(table, decoder.covariates, labels))


def training_covariates(table: pd.DataFrame, method: Method, n_scans: int) -> pd.DataFrame:
    """Return the columns that the steps read, with any age for the norms."""
    ages = {} if "age" in method.columns else read_age(table, n_scans)
    return read_covariates(table, method.columns).assign(**ages)


def order_of(classes: np.ndarray, stated: Sequence[Any] | None, positive: Any) -> tuple | None:
    """Return the labels with the healthiest first, or None if nothing says which that is."""
    names, are_words = classes.tolist(), classes.dtype.kind in "OU"
    if stated:
        return tuple(stated)
    if are_words and (order := order_classes(names)):
        return order
    if len(names) == 2 and positive is not None:
        return names[1 - names.index(positive)], positive
    return None if are_words else tuple(names)


def _cohort_order(cohort: Cohort | None, classes: np.ndarray) -> list[Any] | None:
    is_same = cohort is not None and set(cohort.classes) == set(classes.tolist())
    return np.array(cohort.classes).tolist() if cohort and is_same else None


def train(
    decoder: FDNNDecoder,
    method: Method,
    scans: list[Scan],
    features: Features,
    labels: np.ndarray,
    subjects: np.ndarray,
    cohort: Cohort | None,
) -> None:
    """Fit a decoder on scans that have been read. Their cohort, if any, orders the classes."""
    classes, codes = encode_labels(labels)
    training = Training.of(codes, subjects)
    fingerprints = " ".join(sorted(map(fingerprint, features.volumes.values)))  # before any change
    pipeline = Pipeline.fit(features, training, method)
    summary = _summarise(pipeline.steps["networks"].ensembles, scans, training)
    summary |= {"fingerprints": fingerprints, "accuracy": None, "order": None, "pools": None}
    if cohort and (order := _cohort_order(cohort, classes)):
        summary["order"] = order
        if pools := cohort.selection.get("pools"):
            summary["pools"] = {str(name): pools[str(name)] for name in cohort.classes}
    decoder._adopt(pipeline, classes, summary, [file for scan in scans for file in scan.files])


def find_people(scans: list[Scan], volumes: Volumes, codes: np.ndarray) -> np.ndarray:
    """Return each scan's person, even if ``Path()`` or ``np.array()`` has stripped its subject."""
    subjects, are_stated = people_of(scans, codes)
    if are_stated:
        return subjects
    people = join_repeats(volumes.values, subjects, codes, volumes.space)
    if (n_people := len(set(people))) < len(set(subjects)):
        warnings.warn(
            f"These {len(scans)} scans look like those of {n_people} people, and are grouped so. "
            "Give groups, or the Cohort itself, which also keeps your own splits from leaking.",
            stacklevel=3,
        )
    return people


def _summarise(ensembles: list[Ensemble], scans: list[Scan], training: Training) -> dict[str, Any]:
    """Return what a scan's page says of the training set. It is too coarse to be anyone's."""
    quantiles = []
    for (_, sides), ensemble in zip(class_pairs(training.codes), ensembles, strict=True):
        by_class = pd.Series(ensemble.held_out).groupby(sides)
        quantiles.append(by_class.quantile(_QUANTILES).round(1).to_numpy().reshape(2, -1))
    return {
        "people": pd.Series(training.people).groupby(training.codes).nunique().tolist(),
        "synthetic": any(scan.is_synthetic for scan in scans),
        "tracers": sorted({scan.acquisition.tracer for scan in scans} - {""}),
        "held_out_quantiles": quantiles,
        "date": date.today().isoformat(),
    }


def fingerprint(volume: np.ndarray) -> str:
    """Return a short checksum of a preprocessed scan, by which a model can know it again."""
    content = np.ascontiguousarray(volume).ravel()
    return "".join(f"{crc32(half):08x}" for half in np.array_split(content, 2))

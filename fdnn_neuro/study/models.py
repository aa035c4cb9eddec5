"""The classifiers that a study runs beside FDNN, by name."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import get_tags

from .. import classifiers
from ..classifiers.dissimilarity import RULES, DissimilarityClassifier
from ..classifiers.indices import INDICES
from ..pipeline.acquisition import Acquisitions
from ..pipeline.baselines import Baseline, LinearModel, TableModel
from ..pipeline.covariates import design_matrix, fit_codings
from ..pipeline.data import Training, Volumes

BUILT_IN = ("fdnn", "linear", "covariates", "acquisition", "meta_roi", "regions", "fdnn+covariates")
NAMED = {
    "qda": classifiers.FunctionalQDA(),
    "bayes": classifiers.FunctionalBayes(),
    "centroid": classifiers.CentroidClassifier(),
    "dlda": classifiers.DiagonalLDA(),
    **{f"{i}-{rule}": DissimilarityClassifier(i, rule) for i, rule in product(INDICES, RULES)},
}


def choose_baselines(covariates: Sequence[str], acquisitions: Acquisitions) -> dict[str, Baseline]:
    """Return the classifiers that run beside FDNN without being asked for, by name."""
    baselines: dict[str, Baseline] = {"linear": LinearModel()}

    def code_kinds(_: Volumes, training: Training) -> np.ndarray:
        kinds = acquisitions.kinds(training.rows)
        return design_matrix(fit_codings(kinds, training.rows), kinds)

    if covariates:
        baselines["covariates"] = TableModel(lambda scans, own: scans.design(covariates, own)[1])
    if acquisitions.vary:
        baselines["acquisition"] = TableModel(code_kinds)
    return baselines


def resolve_models(models: Any, n_classes: int, seed: int) -> dict[str, BaseEstimator]:
    """Return the added classifiers by name, each with a seed; see ``run_study``."""
    if isinstance(models, Mapping):
        pairs = list(models.items())
    else:
        listed = [models] if isinstance(models, str) or hasattr(models, "fit") else models or []
        pairs = [(m.split(".")[-1] if isinstance(m, str) else type(m).__name__, m) for m in listed]
        pairs = [(name, model) for name, model in pairs if model not in BUILT_IN]
    names = [str(name) for name, _ in pairs]
    if len({*names, *BUILT_IN}) < len(names) + len(BUILT_IN):
        raise ValueError(f"Models need distinct names, other than {BUILT_IN}. Give them as a dict.")
    resolved = {}
    for name, (_, model) in zip(names, pairs, strict=True):
        estimator = _by_name(model) if isinstance(model, str) else model
        if not isinstance(estimator, BaseEstimator) or not is_classifier(estimator):
            raise ValueError(f"Model {name!r} is not a scikit-learn classifier.")
        if n_classes > 2 and not get_tags(estimator).classifier_tags.multi_class:
            raise ValueError(f"Model {name!r} takes only two classes. Leave it out.")
        unseeded = [
            k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None
        ]
        resolved[name] = clone(estimator).set_params(**dict.fromkeys(unseeded, seed))
    return resolved


def _by_name(name: str) -> Any:
    if name.lower() in NAMED:
        return NAMED[name.lower()]
    module, _, kind = name.rpartition(".")
    try:
        return getattr(import_module(module), kind)()
    except ImportError, AttributeError, TypeError, ValueError:
        raise ValueError(
            f"Unknown model {name!r}. Give one of {', '.join(NAMED)}; or a class that needs no "
            "arguments, such as sklearn.svm.SVC."
        ) from None

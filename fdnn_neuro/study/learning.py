"""The learning curve: the same test sets, after training on fewer people."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..imaging.views import View
from ..pipeline.equalising import Equaliser
from .crossvalidation import CrossValidation
from .folds import Fold
from .scoring import Scorer

_SHARES = (0.25, 0.5, 0.75, 1)
_FEWEST_PER_CLASS = 3


def trace_learning(
    validation: CrossValidation,
    equaliser: Equaliser,
    view: View,
    scorer: Scorer,
    seed: int,
    progress: bool,
) -> pd.DataFrame:
    """Return the scores of FDNN and the linear model at each size, and what all people add."""
    codes, people = validation.labellings[0], validation.subjects
    plan = replace(
        validation,
        method=replace(validation.method, covariates=()),
        labellings=codes[None],
        baselines={"linear": validation.baselines["linear"]},
    )
    results = {}
    for share in _SHARES:
        rng = np.random.default_rng(seed)  # so that each training set holds the smaller ones
        folds = [Fold(_thin(train, codes, people, share, rng), test) for train, test in plan.folds]
        size = float(np.mean([len(set(people[fold.train])) for fold in folds]))
        outcomes, _ = replace(plan, folds=folds).run(equaliser, [view], [], "Learning", progress)
        results[size] = outcomes[view]
    return pd.DataFrame(
        {"view": view.name, "model": model, "people": size}
        | scorer.summary(by_model[model])
        | scorer.gain(results[max(results)][model], by_model[model])
        for model in ("fdnn", "linear")
        for size, by_model in results.items()
    )


def _thin(
    rows: np.ndarray, codes: np.ndarray, people: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Keep a share of each class's people."""
    kept, people, codes = [], people[rows], codes[rows]
    for code in np.unique(codes):
        own = people[codes == code]
        members = rng.permutation(np.unique(own))
        kept.append(members[: max(_FEWEST_PER_CLASS, round(share * len(members)))])
    return rows[np.isin(people, np.concatenate(kept))]

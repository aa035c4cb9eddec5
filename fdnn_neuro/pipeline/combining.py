"""The step that adds what a table says of each person to what the networks make of the scan."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from ..classifiers.calibration import class_pairs, couple_pairs, fit_logistic
from ..classifiers.ridge import ridge_decisions
from ..classifiers.splits import class_weights, number_people
from .covariates import Coding, design_matrix, find_covariate, require_covariate
from .data import Features, Training, Volumes
from .step import CodedStep, Method

# Log odds from independent evidence add. Each one's weight is drawn towards 1 with this precision.
_FIRMNESS = 4


@dataclass(frozen=True, eq=False)
class Combiner(CodedStep):
    """Weighs the networks' log odds against those of a ridge model of the covariates.

    The weights are learned on held-out scores of both. With no covariates, it does nothing.

    Attributes
    ----------
    codings : list of Coding
    coefficients : ndarray of shape (n_pairs, 1 + n_columns)
        The ridge model's intercept and slopes, for each pair of classes.
    weights : ndarray of shape (n_pairs, 2)
        Of the networks, and of the ridge model.
    """

    codings: list[Coding]
    coefficients: np.ndarray
    weights: np.ndarray

    @classmethod
    def idle(cls) -> Self:
        """Return the step that knows no covariate."""
        return cls([], np.zeros((0, 1)), np.zeros((0, 2)))

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Fit on what the networks made of the training rows when they were held out."""
        if not method.covariates:
            return cls.idle()
        return cls.of_held_out(features.held_out, features.volumes, training, method)

    @classmethod
    def of_held_out(
        cls, held_out: tuple[np.ndarray, ...], volumes: Volumes, training: Training, method: Method
    ) -> Self:
        """Fit on each pair's held-out log odds. The views of a fold share the ridge model."""
        codings, design = volumes.design(method.covariates, training)
        coefficients, left_out = volumes.shared(
            (cls, training), lambda: _fit_table(design[training.rows], training)
        )
        weights = []
        for (rows, codes), *scores in zip(
            class_pairs(training.codes), held_out, left_out, strict=True
        ):
            people, is_seen = number_people(training.people[rows]), ~np.isnan(scores[0])
            shares = class_weights(codes, people, is_seen) * len(set(people[is_seen]))
            both = np.column_stack([np.where(is_seen, scores[0], 0), scores[1]])
            weights.append(fit_logistic(both, codes, shares, np.ones(2), _FIRMNESS)[0].clip(0))
        return cls(codings, coefficients, np.array(weights))

    def transform(self, features: Features) -> Features:
        """Return a log likelihood for each class, from the scan and the covariates."""
        if not self.codings:
            return features
        design = design_matrix(self.codings, features.volumes.covariates)
        return features.with_values(self.combine(features.values, design))

    def combine(self, scores: np.ndarray, design: np.ndarray) -> np.ndarray:
        """Return the same from the networks' log likelihoods, and the rows of the design."""
        pairs = combinations(range(scores.shape[1]), 2)
        log_odds = [scores[:, second] - scores[:, first] for first, second in pairs]
        by_scan = np.array(log_odds)
        by_table = self.coefficients[:, :1] + self.coefficients[:, 1:] @ design.T
        return couple_pairs(list(self.weights[:, :1] * by_scan + self.weights[:, 1:] * by_table))

    def without_scan(self) -> Self:
        """Return the step that gives the covariates' own log likelihoods."""
        return replace(self, weights=np.tile([0.0, 1], (len(self.weights), 1)))

    def read(self, table: pd.DataFrame, n_scans: int) -> dict[str, pd.Series]:
        """Return new scans' covariates. A gap, or a new category, counts as the training mean."""
        covariates = {}
        for coding in self.codings:
            if coding.name == "site" and find_covariate(table, "site") is None:
                covariates["site"] = pd.Series(None, table.index, object)
                continue
            require_covariate(table, coding.name, n_scans, "uses")
            covariates[coding.name] = coding.read(table)
        return covariates


def _fit_table(design: np.ndarray, training: Training) -> tuple[np.ndarray, list]:
    """Return each pair's ridge coefficients and left-out log odds."""
    # The model is linear, so its answers at zero and at each unit vector give its coefficients.
    points = np.vstack([design, np.eye(1 + design.shape[1], design.shape[1], k=-1)])
    probes, coefficients, left_out = np.arange(len(design), len(points)), [], []
    for rows, codes in class_pairs(training.codes):
        people = number_people(training.people[rows])
        (answers,), (own,) = ridge_decisions(
            points @ points.T, np.flatnonzero(rows), probes, codes[None], people
        )
        coefficients.append([answers[0], *(answers[1:] - answers[0])])
        left_out.append(own)
    return np.array(coefficients), left_out

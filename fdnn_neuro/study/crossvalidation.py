"""Held-out decisions of every model, for every view, fold and labelling.

Work runs in two phases, numpy and then torch, because their thread pools slow each other down.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from ..classifiers.calibration import held_out_loss
from ..classifiers.ensemble import Problem, fit_ensembles
from ..classifiers.recipe import Recipe
from ..classifiers.ridge import ridge_decisions
from ..classifiers.scaling import ScoreScaler
from ..classifiers.splits import number_people
from ..decomposition import centred_gram, scores_by_fold
from ..imaging.gaps import Repair, find_gaps, fit_repair
from ..imaging.preprocessing import Space
from ..imaging.views import View
from .covariates import design_matrix, regress_out
from .folds import Fold

_PROBLEMS_AT_ONCE = 120


class Outcome(NamedTuple):
    """One model on one fold: test log odds by labelling, and its loss within the training set."""

    decisions: np.ndarray
    inner_loss: float


class FoldFeatures(NamedTuple):
    """One view in one fold: what the networks need, and the other models' finished outcomes."""

    train: np.ndarray
    test: np.ndarray
    spreads: np.ndarray
    outcomes: dict[str, Outcome]


# Each model's outcome on each fold.
ViewOutcomes = dict[str, list[Outcome]]


def fit_repairs(
    volumes: np.ndarray, space: Space, codes: np.ndarray, folds: list[Fold]
) -> list[tuple[Repair, np.ndarray]]:
    """Return what each training set says about gaps, or nothing if there is nothing to repair."""
    gaps = find_gaps(volumes)
    if not gaps and np.array_equal(space.support, space.mask):
        return []
    return [fit_repair(volumes, gaps, train, codes[train], space) for train, _ in folds]


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """A cohort in memory, and how to test on it.

    Attributes
    ----------
    volumes : ndarray
        From ``read_volumes``.
    people : ndarray of shape (n,)
        A number for each scan's person.
    labellings : ndarray of shape (1 + n_permutations, n)
        Classes, 0 or 1; the true ones come first.
    folds : list of Fold
    repairs : list
        From :func:`fit_repairs`.
    covariates, adjusted : DataFrame
        The columns for the covariates-only model, and those to take out of the images.
    recipe : Recipe
    """

    volumes: np.ndarray
    people: np.ndarray
    labellings: np.ndarray
    folds: list[Fold]
    repairs: list[tuple[Repair, np.ndarray]]
    covariates: pd.DataFrame
    adjusted: pd.DataFrame
    recipe: Recipe

    def run(
        self, views: list[View], n_jobs: int | None, advance: Callable[[int], object]
    ) -> Iterator[ViewOutcomes]:
        """Yield each view's outcomes, telling ``advance`` how many classifiers have been fitted."""
        n_threads = effective_n_jobs(n_jobs)
        without_images = self._covariates_only()
        for wave in _waves(views, self.volumes[0], 2 * n_threads):
            with threadpool_limits(max(1, n_threads // len(wave)), "blas"):
                features = Parallel(min(n_threads, len(wave)), require="sharedmem")(
                    delayed(self._features)(view) for view in wave
                )
            networks = self._network_outcomes(features, advance)
            for own in features:
                others = {name: [fold.outcomes[name] for fold in own] for name in own[0].outcomes}
                yield {"fdnn": list(islice(networks, len(own)))} | others | without_images

    def _ridge(self, gram: np.ndarray, fold: Fold) -> Outcome:
        codes, people = self.labellings[:, fold.train], self.people[fold.train]
        decisions, left_out = ridge_decisions(gram, *fold, codes, people)
        return Outcome(decisions, held_out_loss(left_out[0], codes[0], people))

    def _covariates_only(self) -> ViewOutcomes:
        if self.covariates.columns.empty:
            return {}
        designs = (design_matrix(self.covariates, fold.train) for fold in self.folds)
        pairs = zip(designs, self.folds, strict=True)
        return {"covariates": [self._ridge(design @ design.T, fold) for design, fold in pairs]}

    def _features(self, view: View) -> list[FoldFeatures]:
        features = []
        for images, folds in self._prepared_images(view):
            rows = images.reshape(len(images), -1)
            gram = centred_gram(rows, rows.mean(axis=0, dtype=float))
            trains = [fold.train for fold in folds]
            all_scores = scores_by_fold(images, trains, self.recipe.n_components, self.recipe.seed)
            for fold, scores in zip(folds, all_scores, strict=True):
                scaler = ScoreScaler.fit(scores[fold.train])
                train, test = (scaler(scores[side]) for side in fold)
                outcomes = {"linear": self._ridge(gram, fold)}
                features.append(FoldFeatures(train, test, scaler.spreads, outcomes))
        return features

    def _prepared_images(self, view: View) -> Iterator[tuple[np.ndarray, list[Fold]]]:
        """Yield the view as models see it, and the folds it serves: all, unless they alter it."""
        images = np.ascontiguousarray(view.cut(self.volumes))
        needs_repair = bool(self.repairs) and (
            any(view.cut(fix.unused).any() or (scales != 1).any() for fix, scales in self.repairs)
            or np.isnan(images.sum())
        )
        if not needs_repair and self.adjusted.columns.empty:
            yield images, self.folds
            return
        working = np.empty_like(images)
        for number, fold in enumerate(self.folds):
            np.copyto(working, images)
            if needs_repair:
                repair, scales = self.repairs[number]
                repair.apply(working, scales, view)
            if not self.adjusted.columns.empty:
                regress_out(working, design_matrix(self.adjusted, fold.train), fold.train)
            yield working, [fold]

    def _network_outcomes(
        self, features: list[list[FoldFeatures]], advance: Callable[[int], object]
    ) -> Iterator[Outcome]:
        """Yield FDNN's outcomes by view, then fold."""
        people = [number_people(self.people[fold.train]) for fold in self.folds]
        cases = (
            (Problem(own.train, own.spreads, codes[fold.train], persons), own.test)
            for view in features
            for (own, fold, persons), codes in product(
                zip(view, self.folds, people, strict=True), self.labellings
            )
        )

        def fitted() -> Iterator[tuple[np.ndarray, float]]:
            while batch := list(islice(cases, _PROBLEMS_AT_ONCE)):
                ensembles = fit_ensembles([problem for problem, _ in batch], self.recipe)
                advance(len(batch))
                for ensemble, (problem, test) in zip(ensembles, batch, strict=True):
                    yield ensemble(test), held_out_loss(ensemble.held_out, *problem[2:])

        results = fitted()
        while fold_results := list(islice(results, len(self.labellings))):
            yield Outcome(np.array([own for own, _ in fold_results]), fold_results[0][1])


def _waves(views: list[View], volume: np.ndarray, size: int) -> Iterator[list[View]]:
    """Group slices to be worked on together. A 3D view goes alone, to bound memory."""
    wave: list[View] = []
    for view in views:
        is_solid = view.cut(volume).ndim == 3
        if wave and (is_solid or len(wave) == size):
            yield wave
            wave = []
        if is_solid:
            yield [view]
        else:
            wave.append(view)
    if wave:
        yield wave

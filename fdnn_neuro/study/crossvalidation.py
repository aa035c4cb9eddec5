"""Held-out decisions of every model, for every view, fold and labelling.

Work runs in two phases, numpy and then torch, because their thread pools slow each other down.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from ..classifiers.ensemble import Problem, fit_ensembles
from ..classifiers.recipe import Recipe
from ..classifiers.ridge import ridge_decisions
from ..classifiers.scaling import ScoreScaler
from ..classifiers.splits import number_people
from ..decomposition import centred_gram, scores_by_fold
from ..imaging.gaps import Repair, find_gaps, fit_repair
from ..imaging.preprocessing import Space
from ..imaging.views import View
from .folds import Fold

MODELS = ("fdnn", "linear")
_PROBLEMS_AT_ONCE = 120


class FoldFeatures(NamedTuple):
    """One view in one fold: what the networks need, and the linear model's finished decisions."""

    train: np.ndarray
    test: np.ndarray
    spreads: np.ndarray
    linear: np.ndarray


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """A cohort in memory, and how to test on it.

    Attributes
    ----------
    volumes, space
        As ``read_volumes`` gives and takes them.
    people : ndarray of shape (n,)
        A number for each scan's person.
    labellings : ndarray of shape (1 + n_permutations, n)
        Classes, 0 or 1; the true ones come first.
    folds : list of Fold
    recipe : Recipe
    """

    volumes: np.ndarray
    space: Space
    people: np.ndarray
    labellings: np.ndarray
    folds: list[Fold]
    recipe: Recipe

    def run(self, views: list[View], n_jobs: int | None) -> Iterator[dict[str, np.ndarray]]:
        """Yield each view's decisions by model: a row for each labelling, the folds end to end."""
        n_threads = effective_n_jobs(n_jobs)
        self.repairs  # noqa: B018  (once, before the threads ask for it)
        for wave in _waves(views, self.space, 2 * n_threads):
            with threadpool_limits(max(1, n_threads // len(wave)), "blas"):
                features = Parallel(min(n_threads, len(wave)), require="sharedmem")(
                    delayed(self._features)(view) for view in wave
                )
            decisions = self._network_decisions(features)
            for own in features:
                rows = [np.concatenate(list(islice(decisions, len(own)))) for _ in self.labellings]
                yield {"fdnn": np.array(rows), "linear": np.hstack([f.linear for f in own])}

    @cached_property
    def repairs(self) -> list[tuple[Repair, np.ndarray]]:
        """What each training set says about gaps; empty if there is nothing to repair."""
        gaps = find_gaps(self.volumes)
        if not gaps and np.array_equal(self.space.support, self.space.mask):
            return []
        codes = self.labellings[0]
        return [
            fit_repair(self.volumes, gaps, train, codes[train], self.space)
            for train, _ in self.folds
        ]

    def _features(self, view: View) -> list[FoldFeatures]:
        features = []
        for images, folds in self._complete_images(view):
            rows = images.reshape(len(images), -1)
            gram = centred_gram(rows, rows.mean(axis=0, dtype=float))
            trains, count = [fold.train for fold in folds], self.recipe.n_components
            all_scores = scores_by_fold(images, trains, count, self.recipe.seed)
            for (train, test), scores in zip(folds, all_scores, strict=True):
                scaler = ScoreScaler.fit(scores[train])
                inputs = scaler(scores)
                signs, people = 2.0 * self.labellings[:, train] - 1, self.people[train]
                linear = ridge_decisions(gram, train, test, signs, people)
                features.append(FoldFeatures(inputs[train], inputs[test], scaler.spreads, linear))
        return features

    def _complete_images(self, view: View) -> Iterator[tuple[np.ndarray, list[Fold]]]:
        """Yield the view without gaps, and the folds it serves: all, unless they repair it."""
        images = np.ascontiguousarray(view.cut(self.volumes))
        is_intact = not self.repairs or not (
            any(view.cut(fix.unused).any() or (scales != 1).any() for fix, scales in self.repairs)
            or np.isnan(images.sum())
        )
        if is_intact:
            yield images, self.folds
            return
        working = np.empty_like(images)
        for fold, (repair, scales) in zip(self.folds, self.repairs, strict=True):
            np.copyto(working, images)
            yield repair.apply(working, scales, view), [fold]

    def _network_decisions(self, features: list[list[FoldFeatures]]) -> Iterator[np.ndarray]:
        """Yield test decisions by view, then labelling, then fold."""
        people = [number_people(self.people[fold.train]) for fold in self.folds]
        cases = (
            (Problem(own.train, own.spreads, codes[fold.train], persons), own.test)
            for view, codes in product(features, self.labellings)
            for own, fold, persons in zip(view, self.folds, people, strict=True)
        )
        while batch := list(islice(cases, _PROBLEMS_AT_ONCE)):
            ensembles = fit_ensembles([problem for problem, _ in batch], self.recipe)
            yield from (
                ensemble(test) for ensemble, (_, test) in zip(ensembles, batch, strict=True)
            )


def _waves(views: list[View], space: Space, size: int) -> Iterator[list[View]]:
    """Group slices to be worked on together. A 3D view goes alone, to bound memory."""
    wave: list[View] = []
    for view in views:
        is_solid = view.cut(space.mask).ndim == 3
        if wave and (is_solid or len(wave) == size):
            yield wave
            wave = []
        if is_solid:
            yield [view]
        else:
            wave.append(view)
    if wave:
        yield wave

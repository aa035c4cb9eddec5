"""Held-out decisions of every model, for every view, fold and labelling."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from ..classifiers.calibration import held_out_loss
from ..classifiers.recipe import Recipe
from ..classifiers.ridge import ridge_decisions
from ..classifiers.scaling import ScoreScaler
from ..classifiers.splits import number_people
from ..cores import in_threads
from ..decomposition import scores_by_fold
from ..imaging.gaps import Repair, find_gaps, fit_repair
from ..imaging.memory import Allocator
from ..imaging.space import Space
from ..imaging.views import View, cut_in_waves
from .chunks import Block, network_outcomes
from .covariates import design_matrix, regress_out
from .folds import Fold
from .outcomes import Outcome, ViewData, fit_and_test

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
    """A cohort that has been read, and how to test on it.

    Attributes
    ----------
    volumes, mask : ndarray
        From ``read_volumes``, and the voxels to analyse.
    allocator : Allocator
        Where working copies of ``volumes`` go.
    people : ndarray of shape (n,)
        A number for each scan's person.
    classes : ndarray of shape (2,)
        The sorted labels.
    labellings : ndarray of shape (1 + n_permutations, n)
        Classes, 0 or 1; the true ones come first.
    folds : list of Fold
    repairs : list
        From :func:`fit_repairs`.
    covariates, adjusted : DataFrame
        The columns for the covariates-only model, and those to take out of the images.
    recipe : Recipe
    models : dict
        Added classifiers, by name.
    permute_models : bool
        Whether those are refitted for every labelling too.
    cache : Path or None
        Where finished chunks are kept.
    """

    volumes: np.ndarray
    mask: np.ndarray
    allocator: Allocator
    people: np.ndarray
    classes: np.ndarray
    labellings: np.ndarray
    folds: list[Fold]
    repairs: list[tuple[Repair, np.ndarray]]
    covariates: pd.DataFrame
    adjusted: pd.DataFrame
    recipe: Recipe
    models: dict[str, BaseEstimator]
    permute_models: bool
    cache: Path | None

    def run(self, views: list[View], advance: Callable[[int], object]) -> Iterator[ViewOutcomes]:
        """Yield each view's outcomes, telling ``advance`` how many classifiers have been fitted."""
        without_images = self._covariates_only()
        for wave in cut_in_waves(self.volumes, views, self.allocator):
            prepared = list(in_threads(lambda cut: self._prepare(*cut), wave))
            blocks = [block for own, _ in prepared for block in own]
            networks = iter(network_outcomes(blocks, self.recipe, self.cache, advance))
            for own, others in prepared:
                first = {"fdnn": list(islice(networks, len(own))), "linear": others["linear"]}
                yield first | without_images | others

    def _ridge(self, gram: np.ndarray, fold: Fold) -> Outcome:
        codes, people = self.labellings[:, fold.train], self.people[fold.train]
        decisions, left_out = ridge_decisions(gram, *fold, codes, people)
        return Outcome.of_log_odds(decisions, held_out_loss(left_out[0], codes[0], people))

    def _covariates_only(self) -> ViewOutcomes:
        if self.covariates.columns.empty:
            return {}
        designs = (design_matrix(self.covariates, fold.train) for fold in self.folds)
        pairs = zip(designs, self.folds, strict=True)
        return {"covariates": [self._ridge(design @ design.T, fold) for design, fold in pairs]}

    def _prepare(self, view: View, images: np.ndarray) -> tuple[list[Block], ViewOutcomes]:
        """Return what the networks need in each fold, and every other model's outcomes."""
        blocks = []
        outcomes: ViewOutcomes = {name: [] for name in ("linear", *self.models)}
        for seen, folds in self._as_models_see(view, images):
            data, trains = ViewData(seen, view.cut(self.mask)), [fold.train for fold in folds]
            all_scores = scores_by_fold(seen, trains, self.recipe.n_components, self.recipe.seed)
            for fold, scores in zip(folds, all_scores, strict=True):
                codes = self.labellings[:, fold.train]
                people = number_people(self.people[fold.train])
                scaler = ScoreScaler.fit(scores[fold.train])
                train, test = (scaler(scores[side]) for side in fold)
                blocks.append(Block(train, test, scaler.spreads, people, codes))
                outcomes["linear"].append(self._ridge(data.gram, fold))
                for name, model in self.models.items():
                    own = self.classes[codes if self.permute_models else codes[:1]]
                    outcomes[name].append(fit_and_test(model, data, fold, own, people))
        return blocks, outcomes

    def _as_models_see(
        self, view: View, images: np.ndarray
    ) -> Iterator[tuple[np.ndarray, list[Fold]]]:
        """Yield the view, and the folds that it serves: all of them, unless they alter it."""
        needs_repair = bool(self.repairs) and (
            any(view.cut(fix.unused).any() or (scales != 1).any() for fix, scales in self.repairs)
            or np.isnan(images.sum())
        )
        if not needs_repair and self.adjusted.columns.empty:
            yield images, self.folds
            return
        working = self.allocator.zeros(images.shape)
        for number, fold in enumerate(self.folds):
            np.copyto(working, images)
            if needs_repair:
                repair, scales = self.repairs[number]
                repair.apply(working, scales, view)
            if not self.adjusted.columns.empty:
                regress_out(working, design_matrix(self.adjusted, fold.train), fold.train)
            yield working, [fold]

"""Held-out outcomes of every model, for every view, fold and labelling."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from ..cores import in_threads
from ..imaging.progress import progress_bar
from ..imaging.views import View
from ..pipeline.assembly import IMAGE_STEPS, SCORE_STEPS, run_in_fold, sketch_for_folds
from ..pipeline.baselines import AddedModel, Baseline
from ..pipeline.chunks import Block, network_outcomes
from ..pipeline.combining import Combiner
from ..pipeline.data import Features, Training, Volumes
from ..pipeline.equalising import Equaliser
from ..pipeline.outcome import Outcome
from ..pipeline.step import Method
from .folds import Fold

COMBINED = "fdnn+covariates"

# Each model's outcome on each fold.
ViewOutcomes = dict[str, list[Outcome]]


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """How the pipeline, and any baselines beside it, are tested.

    Attributes
    ----------
    method : Method
    subjects : ndarray of shape (n,)
    labellings : ndarray of shape (1 + n_permutations, n)
        Each scan's place among the sorted labels. The true ones come first.
    folds : list of Fold
    baselines : dict
        The other classifiers, by name.
    cache : Path or None
        Where finished chunks of training are kept.
    for_volume : collection of str
        The baselines that run only beside the whole volume.
    """

    method: Method
    subjects: np.ndarray
    labellings: np.ndarray
    folds: list[Fold]
    baselines: dict[str, Baseline] = field(default_factory=dict)
    cache: Path | None = None
    for_volume: Collection[str] = ()

    def run(
        self,
        equaliser: Equaliser,
        views: list[View],
        tested: list[View],
        title: str,
        progress: bool,
    ) -> tuple[dict[View, ViewOutcomes], Volumes]:
        """Return each view's outcomes, and the scans as the whole cohort would equalise them.

        Only the ``tested`` views are refitted on the shuffled labellings.
        """
        plans = [
            (1, [view for view in views if view not in tested]),
            (len(self.labellings), tested),
        ]
        total = len(self.folds) * sum(count * len(part) for count, part in plans)
        found: dict[View, dict[str, dict[int, Outcome]]] = {v: defaultdict(dict) for v in views}
        everyone = Training.of(self.labellings[0], self.subjects)
        with progress_bar(None, title, total, progress) as bar:
            for volumes, numbers in equaliser.by_fold(self._trainings, everyone):
                folds = [self.folds[number] for number in numbers]
                for count, part in plans:
                    plan = replace(self, labellings=self.labellings[:count], folds=folds)
                    results = plan._run_waves(volumes.cut_in_waves(part), bar.update)
                    for view, by_model in zip(part, results, strict=True):
                        for model, outcomes in by_model.items():
                            found[view][model] |= dict(zip(numbers, outcomes, strict=True))
        in_order = {
            view: {
                model: [by_fold[n] for n in sorted(by_fold)] for model, by_fold in models.items()
            }
            for view, models in found.items()
        }
        return in_order, equaliser.volumes(everyone)

    def _run_waves(
        self, waves: Iterable[list[Features]], advance: Callable[[int], object]
    ) -> Iterator[ViewOutcomes]:
        """Yield each view's outcomes, telling ``advance`` how many classifiers have been fitted.

        The networks of all views in a wave are trained together.
        """
        for wave in waves:
            prepared = list(in_threads(self._prepare, wave))
            blocks = [block for view_blocks, _ in prepared for block in view_blocks]
            networks = iter(network_outcomes(blocks, self.method.recipe, self.cache, advance))
            for features, (_, baseline_outcomes) in zip(wave, prepared, strict=True):
                outcomes = {"fdnn": list(islice(networks, len(self.folds)))} | baseline_outcomes
                if self.method.covariates:
                    outcomes[COMBINED] = list(self._combine(outcomes["fdnn"], features.volumes))
                yield outcomes

    def _combine(self, outcomes: list[Outcome], volumes: Volumes) -> Iterator[Outcome]:
        """Yield each fold's outcome of the networks together with the covariates."""
        for outcome, training, (_, test) in zip(outcomes, self._trainings, self.folds, strict=True):
            step = Combiner.of_held_out(outcome.held_out, volumes, training, self.method)
            _, design = volumes.design(self.method.covariates, training)
            yield Outcome.of_log_likelihoods(step.combine(outcome.scores, design[test])[None])

    def _prepare(self, features: Features) -> tuple[list[Block], ViewOutcomes]:
        """Return what the networks need of one view in each fold, and the baselines' outcomes."""
        if not any(isinstance(baseline, AddedModel) for baseline in self.baselines.values()):
            features = sketch_for_folds(features, self._trainings, self.method)
        blocks = []
        baselines = {
            name: baseline
            for name, baseline in self.baselines.items()
            if features.view.name == "volume" or name not in self.for_volume
        }
        outcomes: ViewOutcomes = {name: [] for name in baselines}
        for training, (_, test) in zip(self._trainings, self.folds, strict=True):
            images = run_in_fold(IMAGE_STEPS, features, training, self.method)
            scores = run_in_fold(SCORE_STEPS, images, training, self.method)
            blocks.append(Block.of(scores, training, test))
            for name, baseline in baselines.items():
                outcomes[name].append(baseline.fit_and_test(images, training, test))
        return blocks, outcomes

    @cached_property
    def _trainings(self) -> list[Training]:
        return [Training.of(self.labellings, self.subjects, fold.train) for fold in self.folds]

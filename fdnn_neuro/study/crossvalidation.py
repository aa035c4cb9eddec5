"""Held-out outcomes of every model, for every view, fold and labelling."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from ..cores import in_threads
from ..pipeline.assembly import IMAGE_STEPS, SCORE_STEPS, run_in_fold
from ..pipeline.baselines import Baseline
from ..pipeline.chunks import Block, network_outcomes
from ..pipeline.data import Features, Training
from ..pipeline.outcome import Outcome
from ..pipeline.step import Method
from .folds import Fold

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
    """

    method: Method
    subjects: np.ndarray
    labellings: np.ndarray
    folds: list[Fold]
    baselines: dict[str, Baseline] = field(default_factory=dict)
    cache: Path | None = None

    def run(
        self, waves: Iterable[list[Features]], advance: Callable[[int], object]
    ) -> Iterator[ViewOutcomes]:
        """Yield each view's outcomes, telling ``advance`` how many classifiers have been fitted.

        The networks of all views in a wave are trained together.
        """
        for wave in waves:
            prepared = list(in_threads(self._prepare, wave))
            blocks = [block for view_blocks, _ in prepared for block in view_blocks]
            networks = iter(network_outcomes(blocks, self.method.recipe, self.cache, advance))
            for _, baseline_outcomes in prepared:
                yield {"fdnn": list(islice(networks, len(self.folds)))} | baseline_outcomes

    def _prepare(self, features: Features) -> tuple[list[Block], ViewOutcomes]:
        """Return what the networks need of one view in each fold, and the baselines' outcomes."""
        blocks = []
        outcomes: ViewOutcomes = {name: [] for name in self.baselines}
        for training, (_, test) in zip(self._trainings, self.folds, strict=True):
            images = run_in_fold(IMAGE_STEPS, features, training, self.method)
            scores = run_in_fold(SCORE_STEPS, images, training, self.method)
            blocks.append(Block.of(scores, training, test))
            for name, baseline in self.baselines.items():
                outcomes[name].append(baseline.fit_and_test(images, training, test))
        return blocks, outcomes

    @cached_property
    def _trainings(self) -> list[Training]:
        return [Training.of(self.labellings, self.subjects, fold.train) for fold in self.folds]

"""The step that trains a small model on each of some axial slices, for a scan's page."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..cores import in_threads
from ..imaging.space import Space
from ..imaging.views import View, spaced_slices
from .basis import SCORE_STEPS
from .data import Features, Training
from .networks import NetworkClassifier
from .step import Method, Observer


def slices_within(view: View, space: Space) -> list[View]:
    """Return the slices that get a model: those of a whole volume, or of an axial slab."""
    if space.grid.is_flat or np.isfinite(view.position) or view.axis not in (None, 2):
        return []
    held = range(space.grid.shape[2])[view.box[2]]
    return [own for own in spaced_slices(space.grid, space.mask) if own.box[2].start in held]


@dataclass(frozen=True, eq=False)
class SliceModels(Observer):
    """The fitted score steps and networks of each slice, by its name. They see adjusted images."""

    models: dict[str, dict[str, Any]]

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Train the networks of all slices together."""

        def reduce(view: View) -> tuple[dict[str, Any], Features]:
            steps, scores = {}, _cut(features, view)
            for name, kind in SCORE_STEPS.items():
                steps[name], scores = kind.fit_transform(scores, training, method)
            return steps, scores

        views = slices_within(features.view, features.volumes.space)
        reduced = list(in_threads(reduce, views))
        trained = NetworkClassifier.fit_each([scores for _, scores in reduced], training, method)
        parts = zip(views, reduced, trained, strict=True)
        return cls({view.name: steps | {"networks": last} for view, (steps, _), last in parts})

    def log_likelihoods(self, features: Features) -> dict[str, np.ndarray]:
        """Return each slice's (n, n_classes) scores, which assume equally common classes."""
        results = {}
        for view in slices_within(features.view, features.volumes.space) if self.models else ():
            scores = _cut(features, view)
            for step in self.models[view.name].values():
                scores = step.transform(scores)
            results[view.name] = scores.values
        return results

    def state(self) -> dict[str, Any]:
        """Return the states of each slice's steps."""
        return {
            view: {name: step.state() for name, step in steps.items()}
            for view, steps in self.models.items()
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Make the step that gave ``state``."""
        kinds = SCORE_STEPS | {"networks": NetworkClassifier}
        return cls(
            {
                view: {name: kind.restore(steps[name]) for name, kind in kinds.items()}
                for view, steps in state.items()
            }
        )


def _cut(features: Features, view: View) -> Features:
    """Return one slice of the images of a volume or a slab."""
    index = view.box[2].start - (features.view.box[2].start or 0)
    images = np.ascontiguousarray(features.values[..., index])
    return Features(images, view, features.volumes, filler=features.filler)

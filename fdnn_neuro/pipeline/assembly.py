"""The order of the steps, which a study's folds and a saved model both follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..classifiers.linear_scores import LinearScores
from ..imaging.space import Space
from ..imaging.views import View, resolve_views
from .adjustment import Adjuster
from .basis import SCORE_STEPS
from .combining import Combiner
from .covariates import read_age
from .data import Features, Training
from .deficits import DeficitFinder
from .gaps import GapFiller
from .harmonising import Harmoniser
from .networks import NetworkClassifier
from .norms import Norms
from .reliance import map_reliance
from .screening import Screen
from .sketch import Sketch
from .slices import SliceModels
from .step import Method, Step

# Every model sees what the image steps give. Only the networks go on through the score steps.
IMAGE_STEPS: dict[str, type[Step]] = {
    "gaps": GapFiller,
    "sites": Harmoniser,
    "screen": Screen,
    "adjustment": Adjuster,
    "norms": Norms,
    "deficits": DeficitFinder,
    "slices": SliceModels,
}
_LAST_STEPS: dict[str, type[Step]] = {"networks": NetworkClassifier, "combination": Combiner}
STEPS = IMAGE_STEPS | SCORE_STEPS | _LAST_STEPS


def sketch_for_folds(features: Features, trainings: Sequence[Training], method: Method) -> Features:
    """Return a sketch in place of images that each fold would otherwise copy and change."""
    volumes, view = features.volumes, features.view
    are_changed = len(trainings) > 1 and (volumes.need_filling or method.adjust)
    if not are_changed or any(kind.needs_voxels(method) for kind in STEPS.values()):
        return features

    def find_changing_voxels() -> np.ndarray:
        if "site" in method.adjust:  # each voxel gets its own gain
            return volumes.space.support
        voxels = np.zeros_like(volumes.space.mask)
        for gaps in volumes.gaps.values():
            voxels.flat[gaps] = True
        for training in trainings if volumes.need_filling else ():
            voxels |= GapFiller.fit(features, training).unused
        return voxels

    voxels = view.cut(volumes.shared(("changing", *trainings), find_changing_voxels))
    if not (method.adjust or voxels.any()) or voxels.size < 4 * len(features.values):
        return features
    sketch, values = Sketch.of(
        features.values, voxels, features.mask, method.recipe, volumes.allocator
    )
    return Features(values, view, volumes, sketch=sketch)


def run_in_fold(
    kinds: Mapping[str, type[Step]], features: Features, training: Training, method: Method
) -> Features:
    """Fit some steps on a fold's training rows, and return their output for every scan."""
    for kind in kinds.values():
        if kind.affects_decisions(features):
            features = kind.apply_in_fold(features, training, method)
    return features


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Every step, fitted on one training set, with the space and the view that it serves."""

    space: Space
    view: View
    steps: dict[str, Any]

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Fit each step on the output of the one before."""
        steps = {}
        for name, kind in STEPS.items():
            steps[name], features = kind.fit_transform(features, training, method)
        return cls(features.volumes.space, features.view, steps)

    def transform(self, features: Features) -> dict[str, Features]:
        """Return each step's output. A later image step may overwrite an earlier one's values."""
        outputs = {}
        for name, step in self.steps.items():
            features = outputs[name] = step.transform(features)
        return outputs

    @property
    def adjusted(self) -> list[str]:
        """The covariates that are taken out of the images."""
        regressed = [coding.name for coding in self.steps["adjustment"].codings]
        return regressed + ["site"] * self.steps["sites"].is_used

    def read_covariates(self, table: pd.DataFrame, n_scans: int) -> pd.DataFrame:
        """Return the covariates of new scans, refusing any that the steps cannot apply."""
        steps = (self.steps[name] for name in ("combination", "sites", "adjustment"))
        needed = {k: v for step in steps for k, v in step.read(table, n_scans).items()}
        is_wanted = self.steps["norms"].uses_age and "age" not in needed
        return pd.DataFrame(needed | (read_age(table, n_scans) if is_wanted else {}))

    @property
    def combined(self) -> list[str]:
        """The covariates whose evidence is added to that of the scan."""
        return [coding.name for coding in self.steps["combination"].codings]

    @cached_property
    def reliance(self) -> np.ndarray:
        """Each voxel's share of the evidence on which the networks rely, on the whole grid."""
        shares, steps = np.zeros(self.space.grid.shape, np.float32), self.steps
        fpca, scaler = steps["basis"].fpca, steps["scaling"].scaler
        self.view.cut(shares)[...] = map_reliance(
            [LinearScores(fpca, scaler, pair) for pair in steps["networks"].ensembles]
        )
        return shares

    def state(self) -> dict[str, Any]:
        """Return the ``preprocessing`` and the ``steps`` of a model's file."""
        return {
            "preprocessing": self.space.state() | {"view": self.view.name},
            "steps": {name: step.state() for name, step in self.steps.items()},
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Make the pipeline that gave ``state``."""
        space = Space.restore(state["preprocessing"])
        (view,) = resolve_views(state["preprocessing"]["view"], space.grid, space.mask)
        steps = {name: kind.restore(state["steps"][name]) for name, kind in STEPS.items()}
        return cls(space, view, steps)

"""The steps that reduce images to scores, and put those on the networks' scale."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..classifiers.basis import fit_basis, reduce_images, score_fold, score_images
from ..classifiers.focus import local_means
from ..classifiers.recipe import Recipe
from ..classifiers.scaling import ScoreScaler
from ..decomposition import Cores, TensorFPCA, centred_gram, fpca_state, restore_fpca
from .data import Features, Training
from .step import Method, Step

# Up to this many training scans, a fold's scores come soonest from their inner products.
_MOST_BY_GRAM = 600


@dataclass(frozen=True, eq=False)
class Basis(Step):
    """Tensor-product FPCA; or, if ``fpca`` is None, the fixed Fourier basis."""

    fpca: TensorFPCA | None
    n_scores: int

    @classmethod
    def fit_transform(
        cls, features: Features, training: Training, method: Method
    ) -> tuple[Self, Features]:
        """Fit the basis and score every scan."""
        recipe = method.recipe
        if recipe.basis == "fourier":
            step = cls(None, recipe.n_components)
            return step, features.shared(cls, lambda: step.transform(features))
        cores, local = _reduce(features, recipe)
        # Only a saved model needs the mean image, and only there are gaps always filled first.
        mean = np.broadcast_to(0.0, cores.grid) if (mean := features.mean) is None else mean
        fpca, scores = fit_basis(cores, training.rows, mean, recipe)
        return cls(fpca, recipe.n_components), features.with_values(scores, local=local)

    @classmethod
    def apply_in_fold(cls, features: Features, training: Training, method: Method) -> Features:
        """Score every scan without making the eigenimages, unless there are many scans."""
        if method.recipe.basis == "fourier" or len(training.rows) > _MOST_BY_GRAM:
            return super().apply_in_fold(features, training, method)
        cores, local = _reduce(features, method.recipe)
        gram = features.shared(
            (cls, "gram"), lambda: centred_gram(cores.values, cores.values[0].astype(float))
        )
        scores = score_fold(cores, gram, training.rows, method.recipe)
        return features.with_values(scores, local=local)

    @classmethod
    def needs_voxels(cls, method: Method) -> bool:
        """Whether this is the Fourier basis, whose coefficients a sketch does not hold."""
        return method.recipe.basis == "fourier"

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Fit the basis on the training rows."""
        return cls.fit_transform(features, training, method)[0]

    def transform(self, features: Features) -> Features:
        """Return every scan's scores."""
        scores, local = score_images(self.fpca, features.values, self.n_scores)
        return features.with_values(scores, local=local)

    def state(self) -> dict[str, Any]:
        """Return the eigenimages in their factored form."""
        assert self.fpca is not None  # a model that is saved always uses FPCA
        return fpca_state(self.fpca)

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Make the step that gave ``state``."""
        return cls(fpca := restore_fpca(state), fpca.n_components_)


def _reduce(features: Features, recipe: Recipe) -> tuple[Cores, np.ndarray]:
    """Return every scan's core and local means. Folds with the same images share them."""

    def reduce() -> tuple[Cores, np.ndarray]:
        sketch, values = features.sketch, features.values
        cores = sketch.cores(values) if sketch else reduce_images(values, features.mask, recipe)
        return cores, local_means(cores.values, cores.factors)

    return features.shared(Basis, reduce)


@dataclass(frozen=True, eq=False)
class Scaler(Step):
    """Centres and whitens the scores, and tames their tails."""

    scaler: ScoreScaler

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Learn each score's median and spread among the training rows."""
        return cls(ScoreScaler.fit(features.values[training.rows]))

    def transform(self, features: Features) -> Features:
        """Return the scaled scores, with the spreads that they had."""
        return features.with_values(self.scaler(features.values), spreads=self.scaler.spreads)

    def state(self) -> dict[str, np.ndarray]:
        """Return which scores are used, with their centres and spreads."""
        return self.scaler._asdict()

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Make the step that gave ``state``."""
        return cls(ScoreScaler(**state))


# These steps turn images into the networks' inputs, in this order.
SCORE_STEPS: dict[str, type[Step]] = {"basis": Basis, "scaling": Scaler}

"""The steps that reduce images to scores, and put those on the networks' scale."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..classifiers.basis import fit_basis, reduce_images, score_images
from ..classifiers.focus import local_means
from ..classifiers.scaling import ScoreScaler
from ..decomposition import Cores, TensorFPCA, fpca_state, restore_fpca
from .data import Features, Training
from .step import Method, Step


@dataclass(frozen=True, eq=False)
class Basis(Step):
    """Tensor-product FPCA; or, if ``fpca`` is None, the fixed Fourier basis."""

    fpca: TensorFPCA | None
    n_scores: int

    @classmethod
    def fit_transform(
        cls, features: Features, training: Training, method: Method
    ) -> tuple[Self, Features]:
        """Fit the basis and score every scan. Folds with the same images share their cores."""
        recipe, values = method.recipe, features.values
        if recipe.basis == "fourier":
            step = cls(None, recipe.n_components)
            return step, features.shared(cls, lambda: step.transform(features))

        def reduce() -> tuple[Cores, np.ndarray]:
            sketch = features.sketch
            cores = sketch.cores(values) if sketch else reduce_images(values, features.mask, recipe)
            return cores, local_means(cores.values, cores.factors)

        cores, local = features.shared(cls, reduce)
        # Only a saved model needs the mean image, and only there are gaps always filled first.
        mean = np.broadcast_to(0.0, cores.grid) if features.mean is None else features.mean
        fpca, scores = fit_basis(cores, training.rows, mean, recipe)
        return cls(fpca, recipe.n_components), features.with_values(scores, local=local)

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

"""What every learned step has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

from ..classifiers.recipe import Recipe
from .data import Features, Training


@dataclass(frozen=True)
class Method:
    """The settings of all learned steps.

    Attributes
    ----------
    recipe : Recipe
        The basis and the networks.
    adjust : tuple of str
        The covariates to regress out of the images.
    """

    recipe: Recipe
    adjust: tuple[str, ...] = ()


class Step(ABC):
    """Something that is learned from training scans, and then applied to any scan alone.

    A step is a dataclass of what it has learned. If its fields are arrays or plain values, it
    needs no code of its own to be saved.
    """

    @classmethod
    @abstractmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Learn from the training rows of ``features``, and from no others."""

    @abstractmethod
    def transform(self, features: Features) -> Features:
        """Return what the next step sees of every scan."""

    @classmethod
    def fit_transform(
        cls, features: Features, training: Training, method: Method
    ) -> tuple[Self, Features]:
        """Return the fitted step and its output. A step may do both in less time than each."""
        step = cls.fit(features, training, method)
        return step, step.transform(features)

    @classmethod
    def affects_decisions(cls, features: Features) -> bool:
        """Whether the step can change a decision on these scans. If not, a fold leaves it out."""
        return True

    def state(self) -> dict[str, Any]:
        """Return what was learned, as arrays and plain values."""
        return dict(vars(self))

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Make the step that gave ``state``."""
        return cls(**state)

"""What every learned step has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from ..classifiers.recipe import Recipe
from .covariates import Coding, choose_covariates
from .data import Features, Training


@dataclass(frozen=True)
class Method:
    """The settings of all learned steps.

    Attributes
    ----------
    recipe : Recipe
        The basis and the networks.
    adjust : tuple of str
        The covariates to take out of the images. The site is harmonised, and others are regressed.
    healthiest : int or None
        That class's place among the sorted labels, if it is known. It gives the norms.
    adjust_on : {"all", "healthiest"}
        The classes in which the regression is fitted.
    covariates : tuple of str
        The columns whose evidence is added to that of the scan.
    """

    recipe: Recipe
    adjust: tuple[str, ...] = ()
    healthiest: int | None = None
    adjust_on: str = "all"
    covariates: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        """Every column of the table that some step reads."""
        return list(dict.fromkeys(self.adjust + self.covariates))

    @property
    def regressed(self) -> list[str]:
        """The covariates other than the site."""
        return [name for name in self.adjust if name != "site"]


def make_method(
    recipe: Recipe,
    table: pd.DataFrame,
    adjust: str | Iterable[str],
    adjust_on: str,
    classes: np.ndarray,
    order: Sequence[Any] | None,
) -> Method:
    """Check a user's settings, given the sorted ``classes`` and their ``order`` by health."""
    if adjust_on not in ("all", "healthiest"):
        raise ValueError(f"adjust_on must be 'all' or 'healthiest', not {adjust_on!r}.")
    if adjust_on == "healthiest" and not order:
        raise ValueError(
            "The labels do not say which class is the healthiest. Give a Cohort, or positive."
        )
    healthiest = classes.tolist().index(order[0]) if order else None
    return Method(recipe, choose_covariates(table, adjust), healthiest, adjust_on)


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
    def apply_in_fold(cls, features: Features, training: Training, method: Method) -> Features:
        """Return that output alone, which is all that a study's fold needs."""
        return cls.fit_transform(features, training, method)[1]

    @classmethod
    def needs_voxels(cls, method: Method) -> bool:
        """Whether the step cannot work on a ``Sketch`` of the images."""
        return False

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


class Observer(Step):
    """A step that changes nothing. A saved model consults it about new scans."""

    @classmethod
    def affects_decisions(cls, features: Features) -> bool:
        """Return False, so that a study's folds leave the step out."""
        return False

    def transform(self, features: Features) -> Features:
        """Hand the features on."""
        return features


class CodedStep(Step):
    """A step that has ``codings`` among its fields."""

    codings: list[Coding]

    def state(self) -> dict[str, Any]:
        """Return what was learned."""
        return vars(self) | {"codings": [coding._asdict() for coding in self.codings]}

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Make the step that gave ``state``."""
        return super().restore(state | {"codings": [Coding(**own) for own in state["codings"]]})

"""The last step: an ensemble of networks for each pair of classes."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from ..classifiers.ensemble import Ensemble, Member, Problem, fit_pairs, log_likelihoods
from ..classifiers.focus import Focus, Places
from ..network import Architecture, Networks
from .data import Features, Training
from .step import Method, Step


@dataclass(frozen=True, eq=False)
class NetworkClassifier(Step):
    """Turns scaled scores into a log likelihood for each class.

    A study fits this step for thousands of folds, views and labellings at once; see ``chunks``.
    """

    ensembles: list[Ensemble]

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Train on the true classes of the training rows."""
        return cls.fit_each([features], training, method)[0]

    @classmethod
    def fit_each(cls, views: list[Features], training: Training, method: Method) -> list[Self]:
        """Do the same for the scores of several views, in shared batches."""
        problems = []
        for features in views:
            assert features.spreads is not None
            inputs = features.values[training.rows]
            local = None if features.local is None else Places(features.local[training.rows])
            problems += [Problem(inputs, features.spreads, training.codes, training.people, local)]
        return list(map(cls, fit_pairs(problems, method.recipe)))

    def transform(self, features: Features) -> Features:
        """Return an (n, n_classes) matrix, which assumes equally common classes."""
        scores = log_likelihoods(self.ensembles, features.values, features.local)
        return features.with_values(
            scores, held_out=tuple(pair.held_out for pair in self.ensembles)
        )

    def state(self) -> dict[str, Any]:
        """Return the networks. What they made of the training scans is not kept."""
        return {
            "pairs": [list(map(_member_state, pair.members)) for pair in self.ensembles],
            "focuses": [pair.focus and pair.focus._asdict() for pair in self.ensembles],
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Make the step that gave ``state``."""
        pairs = zip(state["pairs"], state["focuses"], strict=True)
        return cls(
            [
                Ensemble([*map(_member, stacks)], np.empty(0), focus and Focus(**focus))
                for stacks, focus in pairs
            ]
        )


def _member_state(member: Member) -> dict[str, Any]:
    arrays = {"parameters": member.networks.parameters, "columns": member.columns}
    return (
        asdict(member.networks.architecture)
        | arrays
        | {"gains": member.gains, "weights": member.weights}
    )


def _member(state: dict[str, Any]) -> Member:
    architecture = Architecture(state["depth"], state["n_inputs"], state["width"], state["bound"])
    networks = Networks(architecture, state["parameters"])
    return Member(networks, state["columns"], state["gains"], state["weights"])

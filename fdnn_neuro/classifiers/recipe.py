"""The candidate networks that a classifier's parameters imply."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from ..network import Architecture, check_device

_DEFAULTS: dict[str, dict[str, Any]] = {
    "average": {"depth": 2, "width": 16, "bound": 1.0},
    "holdout": {"depth": (1, 2, 3), "width": (16, 32), "bound": (0.5, 2.0)},
}
# One hidden layer under this much more weight decay is nearly a linear classifier.
_NEAR_LINEAR_DECAY = 7.5
# A focused basis weighs each place by one of these powers of its squared t statistic. The first
# suits a wide deficit, and the second a small one.
EMPHASES = (0.5, 2.0)
_MOST_FOCUSED_SCORES = 5


class Family(NamedTuple):
    """Candidates that differ only in how far their scores are whitened, or else focused."""

    depth: int
    n_components: int
    width: int
    bound: float
    weight_decay: float
    whitenings: tuple[float, ...]
    is_focused: bool = False

    def architecture(self, n_scores: int) -> Architecture:
        """Return the networks' shape, with J cut down to the scores that exist."""
        return Architecture(self.depth, min(self.n_components, n_scores), self.width, self.bound)


@dataclass(frozen=True)
class Recipe:
    """Everything that decides how problems are solved; see ``FDNNClassifier``."""

    basis: str
    smoothing: float | None  # None leaves it to the data
    selection: str
    families: tuple[Family, ...]
    n_steps: int | None  # None leaves it to the size of the training set
    device: str
    seed: int

    @property
    def n_components(self) -> int:
        """The most scores that any candidate reads."""
        return max(family.n_components for family in self.families)

    @property
    def n_focused(self) -> int:
        """The scores of each focused basis, or zero if there is none."""
        return max(family.n_components * family.is_focused for family in self.families)


def make_recipe(parameters: Mapping[str, Any]) -> Recipe:
    """Check an ``FDNNClassifier``'s parameters, and fill in those that its selection implies."""
    selection = parameters["selection"]
    if selection not in _DEFAULTS:
        raise ValueError(f"selection must be 'average' or 'holdout', not {selection!r}.")
    if parameters["basis"] not in ("fpca", "fourier"):
        raise ValueError(f"basis must be 'fpca' or 'fourier', not {parameters['basis']!r}.")
    settings = _DEFAULTS[selection] | {k: v for k, v in parameters.items() if v is not None}

    def positives(name: str, kind: type) -> list[Any]:
        values = sorted(np.ravel(settings.get(name, [])).tolist()) or [None]
        return [
            check_scalar(v, name, kind, min_val=0, include_boundaries="neither") for v in values
        ]

    counts, depths = positives("n_components", Integral), positives("depth", Integral)
    sizes = positives("width", Integral), positives("bound", Real)
    decay = check_scalar(parameters["weight_decay"], "weight_decay", Real, min_val=0)
    if selection == "holdout":
        grid: list[tuple] = list(product(depths, counts, *sizes, [decay], [(0.5,)]))
    elif parameters["depth"] is not None:
        grid = list(product(depths, counts, *sizes, [decay], [(1.0, 0.5, 0.0)]))
    else:
        # Whitening helps among a few scores. Among many, it would mostly magnify noise.
        fewest, *more = counts[:-1] or counts
        grid = [
            *product(depths, [fewest], *sizes, [decay], [(1.0, 0.5) if more else (1.0, 0.5, 0.0)]),
            *product(depths, more, *sizes, [decay], [(0.5, 0.0)]),
            *product([1], counts[-1:], *sizes, [_NEAR_LINEAR_DECAY * decay], [(0.5, 0.0)]),
        ]
    families = [Family(*values) for values in grid]
    if parameters["focus"] and (selection, parameters["basis"]) == ("average", "fpca"):
        count, halves = min(counts[0], _MOST_FOCUSED_SCORES), (0.5,) * len(EMPHASES)
        shapes = product(depths, *sizes)
        families += [Family(d, count, p, bound, decay, halves, True) for d, p, bound in shapes]
    steps = settings.get("n_steps")
    return Recipe(
        basis=parameters["basis"],
        smoothing=None if parameters["smoothing"] == "auto" else float(parameters["smoothing"]),
        selection=selection,
        families=tuple(families),
        n_steps=None if steps is None else check_scalar(steps, "n_steps", Integral, min_val=1),
        device=check_device(parameters["device"]),
        seed=check_random_state(parameters["random_state"]).randint(2**31 - 1),
    )

"""The network of Wang, Cao & Shang, equation 3: its shape, forward pass and gradient.

Every tensor is a stack with one entry per network, and observations lie in columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from .devices import one_torch_thread


@dataclass(frozen=True)
class Architecture:
    """The class F(L, J, p, B) from which a network is drawn.

    Attributes
    ----------
    depth : int
        Number of hidden layers, L.
    n_inputs : int
        Number of scores read, J.
    width : int
        Units in each hidden layer, p.
    bound : float
        Largest absolute value of any weight or shift, B.
    """

    depth: int
    n_inputs: int
    width: int
    bound: float

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """Shapes of the L + 1 weight matrices, then of the L shifts."""
        units = [self.n_inputs, *[self.width] * self.depth, 1]
        return [(after, before) for before, after in pairwise(units)] + [
            (self.width, 1)
        ] * self.depth

    @cached_property
    def sizes(self) -> list[int]:
        """Number of entries in each of ``shapes``."""
        return [rows * columns for rows, columns in self.shapes]


class Layers(NamedTuple):
    """Weights and shifts of a stack of networks."""

    weights: list[torch.Tensor]
    shifts: list[torch.Tensor]


def as_layers(parts: Sequence[torch.Tensor], architecture: Architecture) -> Layers:
    """View one tensor for each of ``architecture.shapes`` as stacked layers."""
    stacks = [part.view(-1, *shape) for part, shape in zip(parts, architecture.shapes, strict=True)]
    return Layers(stacks[: architecture.depth + 1], stacks[architecture.depth + 1 :])


def allocate_activations(layers: Layers, inputs: torch.Tensor) -> list[torch.Tensor]:
    """Return the inputs, then an empty buffer for the output of each layer."""
    return [inputs, *(inputs.new_empty(*w.shape[:2], inputs.shape[2]) for w in layers.weights)]


def forward(layers: Layers, activations: list[torch.Tensor]) -> torch.Tensor:
    """Fill ``activations`` from its first entry, and return its last: f(x)."""
    for level, shift in enumerate(layers.shifts):
        hidden = torch.bmm(layers.weights[level], activations[level], out=activations[level + 1])
        hidden.sub_(shift).relu_()
    return torch.bmm(layers.weights[-1], activations[-2], out=activations[-1])


def backward(
    layers: Layers, activations: list[torch.Tensor], spare: torch.Tensor, gradient: Layers
) -> None:
    """Write the loss gradient, given its derivative by f(x) in ``activations[-1]``.

    The hidden activations are overwritten. Autograd would allocate every intermediate
    at every step, which costs more than the arithmetic at these sizes.
    """
    delta = activations[-1]
    for level in range(len(layers.shifts), 0, -1):
        hidden, weights = activations[level], layers.weights[level]
        torch.bmm(delta, hidden.mT, out=gradient.weights[level])
        hidden.sign_()  # the slope of the ReLU
        if weights.shape[1] == 1:  # an outer product, for which bmm is slow
            delta = hidden.mul_(delta).mul_(weights.mT)
        else:
            delta = hidden.mul_(torch.bmm(weights.mT, delta, out=spare))
        torch.sum(delta, dim=2, keepdim=True, out=gradient.shifts[level - 1]).neg_()
    torch.bmm(delta, activations[0].mT, out=gradient.weights[0])


@dataclass(frozen=True, eq=False)
class Networks:
    """A stack of trained networks of one architecture.

    Attributes
    ----------
    architecture : Architecture
        Their shape and bound.
    parameters : ndarray of shape (n_networks, n_parameters)
        Weights, then shifts, in the order of ``architecture.shapes``.
    """

    architecture: Architecture
    parameters: np.ndarray

    @one_torch_thread()
    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Return f(x) by network and row, on the CPU in double precision.

        ``inputs`` has the shape (n_networks, J, n), so each network reads its own.
        """
        parameters = torch.from_numpy(self.parameters.astype(float))
        layers = as_layers(
            parameters.split_with_sizes(self.architecture.sizes, 1), self.architecture
        )
        columns = torch.from_numpy(np.asarray(inputs, float))
        return forward(layers, allocate_activations(layers, columns)).numpy()[:, 0]

"""Minimise the hinge loss (equation 4) for many small networks at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from .layers import Architecture, Network, allocate_activations, as_layers, backward, forward

N_STEPS = 100
LEARNING_RATE = 0.01
BETAS = (0.9, 0.99)
EPSILON = 1e-8

# Rows are padded to a multiple of this, so that folds of nearly equal size share a batch.
_ROW_BLOCK = 8
# Floats in one batch: about a core's cache for each CPU thread, and 1 GiB on a GPU.
_FLOATS_PER_THREAD = 2**20
_FLOATS_PER_GPU = 2**28


@dataclass(frozen=True, eq=False)
class TrainingJob:
    """One network to train.

    Attributes
    ----------
    architecture : Architecture
        Its shape and bound.
    inputs : ndarray of shape (n, architecture.n_inputs)
        Training rows.
    signs : ndarray of shape (n,)
        Class of each row, -1 or +1.
    row_weights : ndarray of shape (n,)
        Weight of each row in the loss; they sum to one.
    weight_decay : float
        The loss gains half of this times the sum of the squared parameters.
    seed : int
        Sets the initial weights, the only random part of training.
    """

    architecture: Architecture
    inputs: np.ndarray
    signs: np.ndarray
    row_weights: np.ndarray
    weight_decay: float
    seed: int


def check_device(device: str) -> None:
    """Raise ValueError unless networks can train on ``device``."""
    if device not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'cpu' or 'cuda', not {device!r}.")
    if device == "cuda" and not torch.cuda.is_available():
        raise ValueError("torch finds no CUDA device on this machine. Use device 'cpu'.")


def train_networks(
    jobs: Sequence[TrainingJob], *, n_steps: int = N_STEPS, device: str = "cpu"
) -> list[Network]:
    """Train independent networks, stacking those of one shape.

    Each takes full-batch Adam steps and is clipped to its bound after every step.
    Its result does not depend on the other jobs, beyond rounding.

    Parameters
    ----------
    jobs : sequence of TrainingJob
        Any mix of architectures and numbers of rows.
    n_steps : int
        Steps for each network.
    device : {"cpu", "cuda"}
        Where to train.

    Returns
    -------
    list of Network
        In the order of ``jobs``.
    """
    check_device(device)
    alike = defaultdict(list)
    for job in jobs:
        alike[job.architecture, -(-len(job.signs) // _ROW_BLOCK) * _ROW_BLOCK].append(job)

    budget = _FLOATS_PER_GPU if device == "cuda" else _FLOATS_PER_THREAD * torch.get_num_threads()
    trained = {}
    for (architecture, n_rows), group in alike.items():
        per_row = architecture.n_inputs + (architecture.depth + 1) * architecture.width
        n_batches = -(-len(group) * (n_rows * per_row + 5 * architecture.n_parameters) // budget)
        for first in range(min(n_batches, len(group))):
            batch = group[first::n_batches]
            for job, row in zip(batch, _train_batch(batch, n_rows, n_steps, device), strict=True):
                trained[job] = Network(architecture, row)
    return [trained[job] for job in jobs]


@lru_cache(maxsize=256)
def initial_parameters(architecture: Architecture, seed: int) -> tuple[np.ndarray, ...]:
    """Draw starting values, one array for each of ``architecture.shapes``.

    The last layer starts at zero. An untrained network then favours neither class, and
    swapping the class names flips the sign of the trained network and nothing else.
    """
    rng = np.random.default_rng(seed)
    start = [np.zeros(shape, np.float32) for shape in architecture.shapes]
    for weights in start[: architecture.depth]:
        limit = min(weights.shape[1] ** -0.5, architecture.bound)
        weights[:] = rng.uniform(-limit, limit, weights.shape)
    return tuple(start)


def _train_batch(jobs: list[TrainingJob], n_rows: int, n_steps: int, device: str) -> np.ndarray:
    """Train jobs of one architecture, and return a row of parameters for each."""
    architecture = jobs[0].architecture
    inputs, signs, slopes = (torch.from_numpy(a).to(device) for a in _pad(jobs, n_rows))
    starts = zip(*(initial_parameters(architecture, job.seed) for job in jobs), strict=True)
    flat = torch.from_numpy(np.concatenate([np.ravel(layer) for layer in starts])).to(device)
    decays = np.array([job.weight_decay for job in jobs], np.float32)
    decay = torch.from_numpy(
        np.concatenate([decays.repeat(rows * columns) for rows, columns in architecture.shapes])
    ).to(device)

    flat_gradient, mean, square = (torch.zeros_like(flat) for _ in range(3))
    layers, gradient = as_layers(flat, architecture), as_layers(flat_gradient, architecture)
    activations = allocate_activations(layers, inputs)
    spare = torch.empty_like(activations[1])
    for step in range(1, n_steps + 1):
        forward(layers, activations).mul_(signs).lt_(1).mul_(slopes)
        backward(layers, activations, spare, gradient)
        flat_gradient.addcmul_(flat, decay)

        # Adam. torch.optim would add seconds of imports and allocate at each step.
        mean.lerp_(flat_gradient, 1 - BETAS[0])
        square.lerp_(flat_gradient.square_(), 1 - BETAS[1])
        inverse_scale = torch.add(square, EPSILON**2, out=flat_gradient).rsqrt_()
        rate = learning_rate(step, n_steps) * (1 - BETAS[1] ** step) ** 0.5 / (1 - BETAS[0] ** step)
        flat.addcmul_(mean, inverse_scale, value=-rate)
        flat.clamp_(-architecture.bound, architecture.bound)
    return (
        torch.cat([stack.flatten(1) for stack in layers.weights + layers.shifts], 1).cpu().numpy()
    )


def learning_rate(step: int, n_steps: int) -> float:
    """Fall linearly to zero, since a fixed step would jump about the hinge's kink for ever."""
    return 2 * LEARNING_RATE * (1 - (step - 1) / n_steps)


def _pad(jobs: list[TrainingJob], n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Stack inputs, signs and the slope of the loss inside the margin; added rows weigh nothing."""
    inputs = np.zeros((len(jobs), jobs[0].architecture.n_inputs, n_rows), np.float32)
    signs, slopes = np.zeros((2, len(jobs), 1, n_rows), np.float32)
    for index, job in enumerate(jobs):
        rows = slice(len(job.signs))
        inputs[index, :, rows] = job.inputs.T
        signs[index, 0, rows] = job.signs
        slopes[index, 0, rows] = -job.signs * job.row_weights
    return inputs, signs, slopes

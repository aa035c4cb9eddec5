"""Minimise the hinge loss (equation 4) for many small networks at once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, islice

import numpy as np
import torch

from ..cores import in_threads
from .devices import one_torch_thread, resolve_device
from .layers import Architecture, Networks, allocate_activations, as_layers, backward, forward

# By default a network takes one step for every few training rows, within these limits. On few rows,
# more steps would only fit their noise.
_ROWS_PER_STEP = 3
_STEP_RANGE = (20, 32)
# The first learning rate is the first number over the steps, but no more than the second. A network
# with several hidden layers needs longer steps than one with a single layer.
_SHALLOW_RATE, _DEEP_RATE = (2.0, 0.08), (3.6, 0.15)
_LEAST_RATE = 0.02
BETAS = (0.7, 0.99)
EPSILON = 1e-8

# Rows are padded to a multiple of this, so that folds of nearly equal size share a batch.
_ROW_BLOCK = 8
# One batch fills about a core's cache, or part of a GPU's free memory.
_FLOATS_PER_CORE = 2**20
_GPU_MEMORY_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class TrainingJob:
    """A stack of independent networks to train, each with its own rows.

    Attributes
    ----------
    architecture : Architecture
        Their shape and bound.
    inputs : ndarray of shape (n_networks, n, architecture.n_inputs)
        Training rows.
    signed_weights : ndarray of shape (n_networks, n)
        Each row's class, -1 or +1, times its weight in the loss. Zero leaves a row out.
    weight_decays : ndarray of shape (n_networks,)
        The loss gains half of this times the sum of the squared parameters.
    seeds : tuple of int
        They set the initial weights, the only random part of training.
    """

    architecture: Architecture
    inputs: np.ndarray
    signed_weights: np.ndarray
    weight_decays: np.ndarray
    seeds: tuple[int, ...]


def _floats_per_batch(device: str) -> int:
    if device == "cpu":
        return _FLOATS_PER_CORE
    free_bytes, _ = torch.cuda.mem_get_info(torch.device(device).index)
    return max(_FLOATS_PER_CORE, int(_GPU_MEMORY_SHARE * free_bytes / 4))


@one_torch_thread()
def train_networks(
    jobs: Sequence[TrainingJob], *, n_steps: int | None = None, device: str = "cpu"
) -> list[Networks]:
    """Train independent networks, stacking those of one shape.

    Each takes full-batch Adam steps and is clipped to its bound after every step.
    Its result does not depend on the other networks, beyond rounding.

    Parameters
    ----------
    jobs : sequence of TrainingJob
        Any mix of architectures and numbers of rows.
    n_steps : int, optional
        Steps for each network. By default 20 to 32, rising with its rows.
    device : str
        Where to train: "cpu", "cuda", one GPU such as "cuda:1", or "auto".

    Returns
    -------
    list of Networks
        In the order of ``jobs``.
    """
    device = resolve_device(device)
    alike = defaultdict(list)
    for job in jobs:
        alike[job.architecture, _padded(job.inputs.shape[1])].append(job)

    budget = _floats_per_batch(device)
    batches = []
    for (architecture, n_rows), group in alike.items():
        arrays = _join(group, n_rows)
        per_row = architecture.n_inputs + (architecture.depth + 1) * architecture.width
        floats = len(arrays[0]) * (n_rows * per_row + 5 * sum(architecture.sizes))
        n_batches = min(len(arrays[0]), -(-floats // budget))
        parts = zip(*(np.array_split(array, n_batches) for array in arrays), strict=True)
        batches += [(architecture, part) for part in parts]

    @one_torch_thread()
    def train(batch: tuple[Architecture, tuple[np.ndarray, ...]]) -> np.ndarray:
        architecture, arrays = batch
        tensors = (torch.from_numpy(array).to(device) for array in arrays)
        return _train_batch(architecture, n_steps or usual_steps(arrays[0].shape[2]), *tensors)

    # The batches do not depend on the number of threads, so neither do the results.
    rows = chain.from_iterable(list(in_threads(train, batches, -1 if device == "cpu" else 1)))
    trained = {
        job: Networks(job.architecture, np.array(list(islice(rows, len(job.seeds)))))
        for group in alike.values()
        for job in group
    }
    return [trained[job] for job in jobs]


@lru_cache(maxsize=64)
def initial_parameters(architecture: Architecture, seeds: tuple[int, ...]) -> np.ndarray:
    """Draw a row of starting values for each seed.

    The last layer starts at zero. An untrained network then favours neither class, and
    swapping the class names flips the sign of the trained network and nothing else.
    """
    by_layer = np.zeros(len(architecture.shapes))
    for level, (_, fan_in) in enumerate(architecture.shapes[: architecture.depth]):
        by_layer[level] = min(fan_in**-0.5, architecture.bound)
    limits = by_layer.repeat(architecture.sizes)
    return np.array([np.random.default_rng(s).uniform(-limits, limits) for s in seeds], np.float32)


def usual_steps(n_rows: int) -> int:
    """Return the default number of steps for a network that trains on so many rows."""
    return int(np.clip(_padded(n_rows) // _ROWS_PER_STEP, *_STEP_RANGE))


def learning_rate(step: int, n_steps: int, depth: int) -> float:
    """Stay level for half of the steps, and then fall to zero to settle in the hinge's kink."""
    total, most = _DEEP_RATE if depth > 1 else _SHALLOW_RATE
    return min(max(total / n_steps, _LEAST_RATE), most) * min(1, 2 * (1 - (step - 1) / n_steps))


def _padded(n_rows: int) -> int:
    return -(-n_rows // _ROW_BLOCK) * _ROW_BLOCK


def _join(jobs: list[TrainingJob], n_rows: int) -> tuple[np.ndarray, ...]:
    """Stack jobs' inputs, signed weights, decays and starts; added rows weigh nothing."""
    count = sum(len(job.seeds) for job in jobs)
    inputs = np.zeros((count, jobs[0].architecture.n_inputs, n_rows), np.float32)
    signed_weights = np.zeros((count, 1, n_rows), np.float32)
    first = 0
    for job in jobs:
        own, rows = slice(first, first + len(job.seeds)), slice(job.inputs.shape[1])
        inputs[own, :, rows] = job.inputs.swapaxes(1, 2)
        signed_weights[own, 0, rows] = job.signed_weights
        first = own.stop
    decays = np.concatenate([job.weight_decays for job in jobs], dtype=np.float32)
    starts = np.concatenate([initial_parameters(job.architecture, job.seeds) for job in jobs])
    return inputs, signed_weights, decays, starts


def _train_batch(
    architecture: Architecture,
    n_steps: int,
    inputs: torch.Tensor,
    signed_weights: torch.Tensor,
    decays: torch.Tensor,
    starts: torch.Tensor,
) -> np.ndarray:
    """Train one batch, and return a row of parameters for each network."""
    # One buffer holds all parameters, layer by layer, so that one operation updates them all.
    sizes = architecture.sizes
    flat = torch.cat([part.flatten() for part in starts.split(sizes, dim=1)])
    decay = torch.cat([decays.repeat_interleave(size) for size in sizes])
    flat_gradient, mean, square = (torch.zeros_like(flat) for _ in range(3))
    layers, gradient = (
        as_layers(buffer.split([len(starts) * size for size in sizes]), architecture)
        for buffer in (flat, flat_gradient)
    )
    activations = allocate_activations(layers, inputs)
    spare = torch.empty_like(activations[1])
    signs, slopes = signed_weights.sign(), -signed_weights
    for step in range(1, n_steps + 1):
        forward(layers, activations).mul_(signs).lt_(1).mul_(slopes)
        backward(layers, activations, spare, gradient)
        flat_gradient.addcmul_(flat, decay)

        # Adam. torch.optim would add seconds of imports and allocate at each step.
        mean.lerp_(flat_gradient, 1 - BETAS[0])
        square.lerp_(flat_gradient.square_(), 1 - BETAS[1])
        inverse_scale = torch.add(square, EPSILON**2, out=flat_gradient).rsqrt_()
        correction = (1 - BETAS[1] ** step) ** 0.5 / (1 - BETAS[0] ** step)
        rate = learning_rate(step, n_steps, architecture.depth)
        flat.addcmul_(mean, inverse_scale, value=-correction * rate)
        flat.clamp_(-architecture.bound, architecture.bound)
    stacks = layers.weights + layers.shifts
    return torch.cat([stack.flatten(1) for stack in stacks], dim=1).cpu().numpy()

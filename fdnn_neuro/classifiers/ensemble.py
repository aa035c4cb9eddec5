"""Turn classification problems into network jobs, and trained networks into decisions.

``FDNNClassifier`` calls :func:`fit_ensembles` with one problem, and a study with thousands.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..network import Architecture, Network, TrainingJob, train_networks
from .scaling import gains

HELD_OUT_SHARE = 0.2


class Candidate(NamedTuple):
    """An architecture, and how far its scores are whitened: 0 (raw) to 1."""

    architecture: Architecture
    whitening: float


@dataclass(frozen=True)
class Recipe:
    """Everything that decides how problems are solved; see ``FDNNClassifier``."""

    selection: str
    n_components: tuple[int, ...]
    depths: tuple[int, ...]
    widths: tuple[int, ...]
    bounds: tuple[float, ...]
    whitenings: tuple[float, ...]
    weight_decay: float
    n_steps: int
    device: str
    seed: int

    def candidates(self, n_scores: int) -> list[Candidate]:
        """Return every combination, with J cut down to the scores that exist."""
        grid = product(self.n_components, self.depths, self.widths, self.bounds, self.whitenings)
        return [
            Candidate(Architecture(depth, min(count, n_scores), width, bound), whitening)
            for count, depth, width, bound, whitening in grid
        ]


class Problem(NamedTuple):
    """A training set: a ``ScoreScaler``'s output and spreads, classes (-1 or +1) and people."""

    inputs: np.ndarray
    spreads: np.ndarray
    signs: np.ndarray
    people: np.ndarray

    def take(self, rows: np.ndarray) -> "Problem":
        """Return the problem on some of its rows."""
        return Problem(self.inputs[rows], self.spreads, self.signs[rows], self.people[rows])


class Ensemble(NamedTuple):
    """Networks whose outputs are averaged, each with the factors on its inputs."""

    networks: list[Network]
    gains: list[np.ndarray]

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Return the mean f(x) for each row of scaled scores."""
        pairs = zip(self.networks, self.gains, strict=True)
        return np.mean([network(inputs[:, : len(g)] * g) for network, g in pairs], axis=0)


def number_people(groups: np.ndarray) -> np.ndarray:
    """Give each person a number, by first appearance, so that their names play no part."""
    return pd.factorize(groups, use_na_sentinel=False)[0]


def fit_ensembles(problems: Sequence[Problem], recipe: Recipe) -> list[Ensemble]:
    """Train an ensemble for each problem, all in shared batches."""
    candidates = [recipe.candidates(problem.inputs.shape[1]) for problem in problems]
    if recipe.selection == "holdout":
        candidates = [[best] for best in _select(problems, candidates, recipe)]
    return _train(list(zip(problems, candidates, strict=True)), recipe)


def _train(tasks: list[tuple[Problem, list[Candidate]]], recipe: Recipe) -> list[Ensemble]:
    jobs = []
    factors: list[list[np.ndarray]] = []
    for problem, candidates in tasks:
        factors.append([])
        for number, (rows, weights) in enumerate(
            _balanced_draws(problem, len(candidates), recipe.seed)
        ):
            architecture, whitening = candidates[number % len(candidates)]
            factor = gains(problem.spreads[: architecture.n_inputs], whitening)
            inputs = problem.inputs[rows, : architecture.n_inputs] * factor
            signs, seed = problem.signs[rows], recipe.seed + number
            jobs.append(
                TrainingJob(architecture, inputs, signs, weights, recipe.weight_decay, seed)
            )
            factors[-1].append(factor)
    networks = iter(train_networks(jobs, n_steps=recipe.n_steps, device=recipe.device))
    return [Ensemble(list(islice(networks, len(own))), own) for own in factors]


def _shuffled_classes(problem: Problem, seed: int) -> list[np.ndarray]:
    """Return each class's people, in an order that does not depend on which class is which."""
    order = np.random.default_rng(seed).permutation(problem.people.max() + 1)
    return [order[np.isin(order, problem.people[problem.signs == sign])] for sign in (-1, 1)]


def _balanced_draws(
    problem: Problem, multiple: int, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield rows and weights for a multiple of ``multiple`` networks, with equal classes.

    Weighting the classes is not enough: a network that fits its training set perfectly ignores
    weights, and still leans to the larger class. So each network sees all of the smaller class
    and as many people of the larger one, in turns that leave nobody out.
    """
    classes = _shuffled_classes(problem, seed)
    size, largest = sorted(map(len, classes))
    keys = 2 * problem.people + (problem.signs > 0)  # a person may have scans in both classes
    n_scans = np.bincount(keys)
    for number in range(-(-largest // (size * multiple)) * multiple):
        drawn = np.zeros(2 * problem.people.max() + 2, dtype=bool)
        for side, people in enumerate(classes):
            drawn[2 * people.take(number * size + np.arange(size), mode="wrap") + side] = True
        rows = np.flatnonzero(drawn[keys])
        yield rows, 1 / (2 * size * n_scans[keys[rows]])


def _select(
    problems: Sequence[Problem], candidates: list[list[Candidate]], recipe: Recipe
) -> list[Candidate]:
    """Choose each problem's candidate by its error on a fifth of the people (equation 8)."""
    held_out = [_hold_out(problem, recipe.seed) for problem in problems]
    tasks = [
        (problem.take(~held), [candidate])
        for problem, held, own in zip(problems, held_out, candidates, strict=True)
        for candidate in own
    ]
    ensembles = iter(_train(tasks, recipe))
    chosen = []
    for problem, held, own in zip(problems, held_out, candidates, strict=True):
        losses = [_losses(ensemble, problem.take(held)) for ensemble in islice(ensembles, len(own))]
        chosen.append(own[losses.index(min(losses))])
    return chosen


def _hold_out(problem: Problem, seed: int) -> np.ndarray:
    classes = _shuffled_classes(problem, seed)
    people = [own[: max(1, round(HELD_OUT_SHARE * len(own)))] for own in classes]
    held = np.isin(problem.people, np.concatenate(people))
    if len(set(problem.signs[~held])) < 2:
        raise ValueError("selection='holdout' needs at least two people in each class.")
    return held


def _losses(ensemble: Ensemble, problem: Problem) -> tuple[float, float]:
    """Return the class-balanced error and, to break its many ties, the hinge loss."""
    margins = ensemble(problem.inputs) * problem.signs
    classes = [margins[problem.signs == sign] for sign in (-1, 1)]
    error = sum(np.mean(own <= 0) for own in classes)
    return round(float(error), 9), float(sum(np.mean((1 - own).clip(0)) for own in classes))

"""Turn problems into network jobs, and trained networks into log odds.

``FDNNClassifier`` calls :func:`fit_pairs` with one problem, and a study with thousands.
"""

from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ..network import Networks, TrainingJob, one_torch_thread, train_networks
from .calibration import class_pairs, couple_pairs, fit_slope, held_out_loss, weigh_candidates
from .recipe import Family, Recipe
from .scaling import gains
from .splits import N_INNER_FOLDS, balanced_draws, class_weights, inner_folds, number_people

# Weight decay is stated for this many people, and falls as the root of their number.
_DECAY_PEOPLE = 64
# A held-out row is scored by one fold's networks, and a new row by all five, with less noise.
# Over simulated and real sets the best slope for new rows was 1.0 to 1.3 times the fitted one.
_NEW_ROW_SLOPE = 1.15


class Problem(NamedTuple):
    """A training set: a ``ScoreScaler``'s output and spreads, classes from 0, and people."""

    inputs: np.ndarray
    spreads: np.ndarray
    codes: np.ndarray
    people: np.ndarray

    def pairs(self) -> list["Problem"]:
        """Split the problem into one of two classes for each pair."""
        return [
            Problem(self.inputs[rows], self.spreads, codes, number_people(self.people[rows]))
            for rows, codes in class_pairs(self.codes)
        ]


class Member(NamedTuple):
    """One family's networks, with the factors on each one's inputs and on its output."""

    networks: Networks
    gains: np.ndarray
    weights: np.ndarray

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return f(x) by network and row of scaled scores."""
        return self.networks(inputs[:, : self.gains.shape[1]], self.gains)


class Ensemble(NamedTuple):
    """A trained classifier of two classes, and the log odds it gave its rows when held out."""

    members: list[Member]
    held_out: np.ndarray

    @one_torch_thread()
    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """Return the log odds of class 1, under equal priors, for each row of scaled scores."""
        return np.sum([member.weights @ member.outputs(inputs) for member in self.members], axis=0)


class _Task(NamedTuple):
    """Train these families on a problem, once for each row of ``available`` rows."""

    problem: Problem
    families: Sequence[Family]
    available: np.ndarray


@one_torch_thread()
def fit_pairs(problems: Sequence[Problem], recipe: Recipe) -> list[list[Ensemble]]:
    """Train an ensemble for each pair of classes in each problem, all in shared batches."""
    pairs = [problem.pairs() for problem in problems]
    ensembles = iter(_fit_ensembles(list(chain.from_iterable(pairs)), recipe))
    return [list(islice(ensembles, len(problem_pairs))) for problem_pairs in pairs]


@one_torch_thread()
def log_likelihoods(ensembles: list[Ensemble], inputs: np.ndarray) -> np.ndarray:
    """Return a score for each row and class, from the ensembles of all pairs."""
    return couple_pairs([ensemble(inputs) for ensemble in ensembles])


def inner_loss(ensembles: list[Ensemble], problem: Problem) -> float:
    """Return the held-out loss within the training set, averaged over the pairs of classes."""
    pairs = zip(ensembles, problem.pairs(), strict=True)
    return float(np.mean([held_out_loss(fit.held_out, p.codes, p.people) for fit, p in pairs]))


def _fit_ensembles(problems: Sequence[Problem], recipe: Recipe) -> list[Ensemble]:
    n_folds = N_INNER_FOLDS if recipe.selection == "average" else 1
    tasks = [
        _Task(p, recipe.families, inner_folds(p.codes, p.people, recipe.seed) != np.c_[:n_folds])
        for p in problems
    ]
    trained = zip(tasks, _train(tasks, recipe), strict=True)
    if recipe.selection == "average":
        return [_average(task, members) for task, members in trained]

    choices = [_choose(task, members) for task, members in trained]
    refitted = _train([task for task, _, _ in choices], recipe)
    return [
        Ensemble([member._replace(weights=slope * member.weights)], held_out)
        for (_, slope, held_out), (member,) in zip(choices, refitted, strict=True)
    ]


def _train(tasks: list[_Task], recipe: Recipe) -> list[list[Member]]:
    """Return each task's members. A member's networks run by whitening, then by fold."""
    jobs, factors = [], []
    for problem, families, available in tasks:
        whitenings = np.repeat(recipe.whitenings, len(available))
        every = np.tile(available, (len(families) * len(recipe.whitenings), 1))
        rows, signed_weights, n_people = _draw_rows(problem, every, recipe.seed)
        for number, family in enumerate(families):
            networks = range(number * len(whitenings), (number + 1) * len(whitenings))
            architecture = family.architecture(problem.inputs.shape[1])
            factor = gains(problem.spreads[: architecture.n_inputs], whitenings)
            inputs = problem.inputs[:, : architecture.n_inputs].astype(np.float32)[rows[networks]]
            inputs *= factor[:, None].astype(np.float32)
            decays = family.weight_decay * np.sqrt(_DECAY_PEOPLE / n_people[networks])
            seeds = tuple(recipe.seed + place for place in networks)
            jobs.append(TrainingJob(architecture, inputs, signed_weights[networks], decays, seeds))
            factors.append(factor)
    stacks = train_networks(jobs, n_steps=recipe.n_steps, device=recipe.device)
    members = (
        Member(stack, factor, np.full(len(factor), 1 / len(factor)))
        for stack, factor in zip(stacks, factors, strict=True)
    )
    return [list(islice(members, len(task.families))) for task in tasks]


def _draw_rows(problem: Problem, available: np.ndarray, seed: int) -> tuple[np.ndarray, ...]:
    """Return each network's row numbers, their signed weights, and its number of people."""
    drawn = balanced_draws(problem.codes, problem.people, available, seed)
    signed_weights = class_weights(problem.codes, problem.people, drawn) * (2 * problem.codes - 1)
    rows = np.argsort(~drawn, axis=1, kind="stable")[:, : drawn.sum(axis=1).max()]
    n_people = drawn @ (1 / np.bincount(problem.people)[problem.people])
    return rows, np.take_along_axis(signed_weights, rows, axis=1), n_people


def _held_out(task: _Task, members: list[Member]) -> tuple[np.ndarray, np.ndarray, int]:
    """Return margins by candidate and row where it was held out, row weights, and the people."""
    problem, held = task.problem, ~task.available
    outputs = np.concatenate([member.outputs(problem.inputs) for member in members])
    margins = (outputs.reshape(-1, *held.shape) * held).sum(axis=1) * (2 * problem.codes - 1)
    seen = held.sum(axis=0) > 0
    weights = class_weights(problem.codes, problem.people, seen)
    return margins, weights, len(np.unique(problem.people[seen]))


def _log_odds(margins: np.ndarray, task: _Task) -> np.ndarray:
    return np.where(task.available.all(axis=0), np.nan, margins * (2 * task.problem.codes - 1))


def _average(task: _Task, members: list[Member]) -> Ensemble:
    """Weigh candidates by their held-out loss; each is the mean of its folds' networks."""
    margins, weights, n_people = _held_out(task, members)
    shares = weigh_candidates(margins, weights, n_people)
    shares *= _NEW_ROW_SLOPE * fit_slope(shares @ margins, weights, n_people)
    n_folds = len(task.available)
    by_member = np.split(shares.repeat(n_folds) / n_folds, len(members))
    weighted = [member._replace(weights=w) for member, w in zip(members, by_member, strict=True)]
    return Ensemble(weighted, _log_odds(shares @ margins, task))


def _choose(task: _Task, members: list[Member]) -> tuple[_Task, float, np.ndarray]:
    """Return the task that retrains the candidate of least error (equation 8), and its slope."""
    margins, weights, n_people = _held_out(task, members)
    errors = ((margins <= 0) @ weights).round(9)
    best = np.lexsort(((1 - margins).clip(0) @ weights, errors))[0]  # the hinge loss breaks ties
    slope = fit_slope(margins[best], weights, n_people)
    # Unequal classes need several networks, so that most of the larger class is seen.
    sizes = np.bincount(task.problem.codes)
    everyone = np.ones((1 + int(np.ceil(3 * (sizes.max() / sizes.min() - 1))), len(weights)), bool)
    refit = _Task(task.problem, [task.families[best]], everyone)
    return refit, slope, _log_odds(slope * margins[best], task)

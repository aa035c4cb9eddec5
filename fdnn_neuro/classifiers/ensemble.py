"""Turn problems into network jobs, and trained networks into log odds.

``FDNNClassifier`` calls :func:`fit_pairs` with one problem, and a study with thousands.
"""

from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from ..network import Networks, TrainingJob, one_torch_thread, train_networks
from .calibration import class_pairs, couple_pairs, fit_slope, held_out_loss, weigh_candidates
from .focus import Focus, Places
from .recipe import EMPHASES, Family, Recipe
from .scaling import gains, tame
from .splits import N_INNER_FOLDS, balanced_draws, class_weights, inner_folds, number_people

# Weight decay is stated for this many people, and falls as the root of their number.
_DECAY_PEOPLE = 64
# A held-out row is scored by one fold's networks, and a new row by all five, with less noise.
# Over simulated and real sets the best slope for new rows was 1.0 to 1.3 times the fitted one.
_NEW_ROW_SLOPE = 1.15


class Problem(NamedTuple):
    """A training set: a ``ScoreScaler``'s output and spreads, classes from 0, and people.

    A basis can be focused only if it has ``local`` means.
    """

    inputs: np.ndarray
    spreads: np.ndarray
    codes: np.ndarray
    people: np.ndarray
    local: Places | None = None

    def pairs(self) -> list[Problem]:
        """Split the problem into one of two classes for each pair."""
        if self.codes.max() == 1:
            return [self]
        return [
            Problem(
                self.inputs[rows],
                self.spreads,
                codes,
                number_people(self.people[rows]),
                self.local and self.local[rows],
            )
            for rows, codes in class_pairs(self.codes)
        ]


class Member(NamedTuple):
    """One family's networks: the inputs that each reads, and factors on those and on its output."""

    networks: Networks
    columns: np.ndarray
    gains: np.ndarray
    weights: np.ndarray

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return f(x) by network and row of inputs."""
        return self.networks(inputs.T[self.columns] * self.gains[..., None])


class Ensemble(NamedTuple):
    """A trained classifier of two classes, and the log odds it gave its rows when held out."""

    members: list[Member]
    held_out: np.ndarray
    focus: Focus | None = None

    def __call__(self, scaled: np.ndarray, local: np.ndarray | None) -> np.ndarray:
        """Return the log odds of class 1 under equal priors, from scores and local means."""
        return self.log_odds(np.hstack([scaled, tame(self.focused_scores(local, len(scaled)))]))

    def focused_scores(self, local: np.ndarray | None, n_rows: int) -> np.ndarray:
        """Return the scores on every focused basis. Without one, there are no columns."""
        return self.focus(local) if self.focus and local is not None else np.empty((n_rows, 0))

    @one_torch_thread()
    def log_odds(self, inputs: np.ndarray) -> np.ndarray:
        """Return the same from the networks' inputs: the scaled scores, then the focused ones."""
        return np.sum([member.weights @ member.outputs(inputs) for member in self.members], axis=0)


class _Task(NamedTuple):
    """Train these families on a problem, once for each row of ``available`` rows.

    ``inputs`` are the problem's, followed by any scores on the ``focus``, which had these spreads.
    """

    problem: Problem
    families: Sequence[Family]
    available: np.ndarray
    inputs: np.ndarray
    focus: Focus | None = None
    focused_spreads: np.ndarray = np.empty((0, 0))


@one_torch_thread()
def fit_pairs(problems: Sequence[Problem], recipe: Recipe) -> list[list[Ensemble]]:
    """Train an ensemble for each pair of classes in each problem, all in shared batches."""
    pairs = [problem.pairs() for problem in problems]
    ensembles = iter(_fit_ensembles(list(chain.from_iterable(pairs)), recipe))
    return [list(islice(ensembles, len(problem_pairs))) for problem_pairs in pairs]


@one_torch_thread()
def log_likelihoods(
    ensembles: list[Ensemble], scaled: np.ndarray, local: np.ndarray | None
) -> np.ndarray:
    """Return a score for each row and class, from the ensembles of all pairs."""
    return couple_pairs([ensemble(scaled, local) for ensemble in ensembles])


def inner_loss(ensembles: list[Ensemble], problem: Problem) -> float:
    """Return the held-out loss within the training set, averaged over the pairs of classes."""
    pairs = zip(ensembles, problem.pairs(), strict=True)
    return float(np.mean([held_out_loss(fit.held_out, p.codes, p.people) for fit, p in pairs]))


def _fit_ensembles(problems: Sequence[Problem], recipe: Recipe) -> list[Ensemble]:
    tasks = [_make_task(problem, recipe) for problem in problems]
    trained = zip(tasks, _train(tasks, recipe), strict=True)
    if recipe.selection == "average":
        return [_average(task, members) for task, members in trained]

    choices = [_choose(task, members) for task, members in trained]
    refitted = _train([task for task, _, _ in choices], recipe)
    return [
        Ensemble([member._replace(weights=slope * member.weights)], held_out)
        for (_, slope, held_out), (member,) in zip(choices, refitted, strict=True)
    ]


def _make_task(problem: Problem, recipe: Recipe) -> _Task:
    """Divide a problem into inner folds, and focus a basis in each."""
    n_folds = N_INNER_FOLDS if recipe.selection == "average" else 1
    available = (
        inner_folds(problem.codes, problem.people, recipe.seed) != np.arange(n_folds)[:, None]
    )
    if not (recipe.n_focused and problem.local):
        return _Task(problem, recipe.families, available, problem.inputs)
    focus, spreads = Focus.fit(
        problem.local, problem.codes, problem.people, available, EMPHASES, recipe.n_focused
    )
    inputs = np.hstack([problem.inputs, tame(focus(problem.local.values))])
    spreads = spreads.reshape(-1, spreads.shape[-1])
    return _Task(problem, recipe.families, available, inputs, focus, spreads)


def _train(tasks: list[_Task], recipe: Recipe) -> list[list[Member]]:
    """Return each task's members. A member's networks run by candidate, then by fold."""
    jobs, readings = [], []
    for task in tasks:
        n_candidates, first = sum(len(family.whitenings) for family in task.families), 0
        every = np.tile(task.available, (n_candidates, 1))
        rows, signed_weights, n_people = _draw_rows(task.problem, every, recipe.seed)
        values = task.inputs.astype(np.float32)
        for family in task.families:
            columns, factors = _choose_inputs(task, family)
            networks = slice(first, first := first + len(columns))
            inputs = values[rows[networks, None], columns[..., None]]
            inputs *= factors[..., None].astype(np.float32)
            decays = family.weight_decay * np.sqrt(_DECAY_PEOPLE / n_people[networks])
            seeds = tuple(range(recipe.seed + networks.start, recipe.seed + networks.stop))
            architecture = family.architecture(columns.shape[1])
            jobs.append(
                TrainingJob(
                    architecture, inputs.swapaxes(1, 2), signed_weights[networks], decays, seeds
                )
            )
            readings.append((columns, factors))
    stacks = train_networks(jobs, n_steps=recipe.n_steps, device=recipe.device)
    members = (
        Member(stack, columns, factors, np.full(len(factors), 1 / len(factors)))
        for stack, (columns, factors) in zip(stacks, readings, strict=True)
    )
    return [list(islice(members, len(task.families))) for task in tasks]


def _choose_inputs(task: _Task, family: Family) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns that each of a family's networks reads, and its gains on them."""
    whitenings = np.repeat(family.whitenings, len(task.available))
    if family.is_focused:
        spreads = task.focused_spreads
        columns = len(task.problem.spreads) + np.arange(spreads.size).reshape(spreads.shape)
    else:
        spreads = task.problem.spreads[: family.n_components]
        columns = np.arange(len(spreads))[None].repeat(len(whitenings), axis=0)
    return columns, gains(spreads, whitenings)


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
    outputs = np.concatenate([member.outputs(task.inputs) for member in members])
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
    ends = np.cumsum([len(member.weights) for member in members])
    by_member = np.split(shares.repeat(n_folds) / n_folds, ends[:-1])
    weighted = [member._replace(weights=w) for member, w in zip(members, by_member, strict=True)]
    return Ensemble(weighted, _log_odds(shares @ margins, task), task.focus)


def _choose(task: _Task, members: list[Member]) -> tuple[_Task, float, np.ndarray]:
    """Return the task that retrains the candidate of least error (equation 8), and its slope."""
    margins, weights, n_people = _held_out(task, members)
    errors = ((margins <= 0) @ weights).round(9)
    best = np.lexsort(((1 - margins).clip(0) @ weights, errors))[0]  # the hinge loss breaks ties
    slope = fit_slope(margins[best], weights, n_people)
    # Unequal classes need several networks, so that most of the larger class is seen.
    sizes = np.bincount(task.problem.codes)
    everyone = np.ones((1 + int(np.ceil(3 * (sizes.max() / sizes.min() - 1))), len(weights)), bool)
    refit = _Task(task.problem, [task.families[best]], everyone, task.inputs)
    return refit, slope, _log_odds(slope * margins[best], task)

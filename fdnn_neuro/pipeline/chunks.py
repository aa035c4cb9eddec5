"""Network training as independent, seeded chunks, which can run anywhere and be resumed.

A chunk holds labels, FPCA scores and coarse local means. joblib sends it to the backend in use: by
default this process, which trains on every core.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import joblib
import numpy as np
from numpy.typing import ArrayLike

from ..classifiers.calibration import class_pairs
from ..classifiers.ensemble import Problem, fit_pairs, inner_loss, log_likelihoods
from ..classifiers.focus import Places
from ..classifiers.recipe import Recipe
from ..cores import in_threads
from ..network import one_torch_thread, resolve_device
from ..storage import staged
from .data import Features, Training
from .outcome import Outcome

# Training rows in one chunk, over all its classifiers.
_ROWS_PER_CHUNK = {"cpu": 40_000, "cuda": 200_000}
_ROWS_PER_THREAD = 2_000


class Block(NamedTuple):
    """One view in one fold: what the score steps gave, its rows, and its people and classes."""

    scores: np.ndarray
    spreads: np.ndarray
    local: np.ndarray | None
    train: np.ndarray
    test: np.ndarray
    people: np.ndarray
    labellings: np.ndarray

    @classmethod
    def of(cls, scores: Features, training: Training, test: np.ndarray) -> Self:
        """Take a fold's rows from the output of the score steps."""
        assert scores.spreads is not None
        given = scores.values, scores.spreads, scores.local
        return cls(*given, training.rows, test, training.people, training.labellings)

    def cases(self) -> list[tuple[Problem, tuple[np.ndarray, np.ndarray | None]]]:
        """Return the problem of each labelling, with the scores and local means to test it on."""
        places = None if self.local is None else Places(self.local[self.train])
        inputs = self.scores[self.train]
        tested = self.scores[self.test], None if self.local is None else self.local[self.test]
        problems = (Problem(inputs, self.spreads, c, self.people, places) for c in self.labellings)
        return [(problem, tested) for problem in problems]

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return int(self.labellings[0].max()) + 1


def training_device(device: str) -> str:
    """Return "cpu" or "cuda", as found where the chunks will run, which may be on a cluster."""
    if device != "cpu":
        (device,) = joblib.Parallel()([joblib.delayed(resolve_device)(device)])
    return device.partition(":")[0]


def network_outcomes(
    blocks: Sequence[Block], recipe: Recipe, cache: Path | None, advance: Callable[[int], object]
) -> list[Outcome]:
    """Return FDNN's outcome for each block, telling ``advance`` of the classifiers fitted.

    A finished chunk is kept in ``cache`` under a hash of all that went into it, so a changed
    input, setting or release can never find it.
    """
    chunks = list(_divide(blocks, _ROWS_PER_CHUNK[training_device(recipe.device)]))
    results: dict[int, np.ndarray] = {}
    files = {}
    if cache:
        context = recipe, version("fdnn-neuro"), version("torch")
        files = {
            n: cache / f"{joblib.hash((chunk, context))}.npy" for n, chunk in enumerate(chunks)
        }
        results = {n: np.load(file) for n, file in files.items() if _is_whole(file, chunks[n])}
        advance(sum(len(block.labellings) for n in results for block in chunks[n]))

    waiting = [n for n in range(len(chunks)) if n not in results]
    finished = joblib.Parallel(return_as="generator")(
        joblib.delayed(fit_chunk)(chunks[n], recipe) for n in waiting
    )
    for number, result in zip(waiting, finished, strict=True):
        results[number] = result
        if cache:
            with staged(cache) as staging:
                np.save(staging / files[number].name, result)
        advance(sum(len(block.labellings) for block in chunks[number]))

    flat = np.concatenate([results[number] for number in range(len(chunks))])
    parts = np.split(flat, np.cumsum(list(map(_result_size, blocks)))[:-1])
    return [_outcome(part, block) for part, block in zip(parts, blocks, strict=True)]


def _outcome(results: np.ndarray, block: Block) -> Outcome:
    """Unpack the results of a block's classifiers."""
    table, size = results.reshape(len(block.labellings), -1), block.n_classes * len(block.test)
    scores = table[:, 1 : 1 + size].reshape(len(table), -1, block.n_classes)
    ends = np.cumsum([len(codes) for _, codes in class_pairs(block.labellings[0])])
    held_out = tuple(np.split(table[0, 1 + size :].copy(), ends[:-1]))
    return Outcome.of_log_likelihoods(scores, table[0, 0])._replace(held_out=held_out)


@one_torch_thread()
def fit_chunk(blocks: Sequence[Block], recipe: Recipe) -> np.ndarray:
    """Return each classifier's inner loss, test scores and held-out log odds, end to end."""
    # Small groups side by side keep every core busy, also while one of them is in Python.
    is_on_cpu = resolve_device(recipe.device) == "cpu"
    groups = _divide(blocks, _ROWS_PER_THREAD) if is_on_cpu else [list(blocks)]
    return np.concatenate(list(in_threads(partial(_fit_group, recipe=recipe), groups)))


@one_torch_thread()
def _fit_group(blocks: Sequence[Block], recipe: Recipe) -> np.ndarray:
    cases = [case for block in blocks for case in block.cases()]
    fitted = fit_pairs([problem for problem, _ in cases], recipe)
    results: list[ArrayLike] = []
    for ensembles, (problem, test) in zip(fitted, cases, strict=True):
        results += [[inner_loss(ensembles, problem)], log_likelihoods(ensembles, *test).ravel()]
        results += [ensemble.held_out for ensemble in ensembles]
    return np.hstack(results)


def _divide(blocks: Sequence[Block], n_rows: int) -> Iterator[list[Block]]:
    """Yield chunks of about ``n_rows`` rows, cutting blocks between labellings where needed."""
    n_pairs = blocks[0].n_classes - 1  # that each row is in
    size = max(1, n_rows // max(n_pairs * len(block.train) for block in blocks))
    step = min(size, max(len(block.labellings) for block in blocks))
    pieces = (
        block._replace(labellings=block.labellings[first : first + step])
        for block in blocks
        for first in range(0, len(block.labellings), step)
    )
    while chunk := list(islice(pieces, size // step)):
        yield chunk


def _result_size(block: Block) -> int:
    n_held_out = (block.n_classes - 1) * len(block.train)
    return len(block.labellings) * (1 + block.n_classes * len(block.test) + n_held_out)


def _is_whole(file: Path, chunk: list[Block]) -> bool:
    return file.is_file() and file.stat().st_size > 8 * sum(map(_result_size, chunk))

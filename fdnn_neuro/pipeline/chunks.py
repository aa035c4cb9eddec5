"""Network training as independent, seeded chunks, which can run anywhere and be resumed.

A chunk holds FPCA scores and labels, never images. joblib sends it to the backend in use: by
default this process, which trains on every core.
"""

from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import joblib
import numpy as np

from ..classifiers.ensemble import Problem, fit_pairs, inner_loss, log_likelihoods
from ..classifiers.recipe import Recipe
from ..network import one_torch_thread, resolve_device
from ..storage import staged
from .data import Features, Training
from .outcome import Outcome

# Training rows in one chunk, over all its classifiers.
_ROWS_PER_CHUNK = {"cpu": 12_000, "cuda": 200_000}


class Block(NamedTuple):
    """One view in one fold: scaled scores, their spreads, and the training people and classes."""

    train: np.ndarray
    test: np.ndarray
    spreads: np.ndarray
    people: np.ndarray
    labellings: np.ndarray

    @classmethod
    def of(cls, scores: Features, training: Training, test: np.ndarray) -> Self:
        """Take a fold's rows from the output of the score steps."""
        assert scores.spreads is not None
        rows = scores.values[training.rows], scores.values[test]
        return cls(*rows, scores.spreads, training.people, training.labellings)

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
    tables = (part.reshape(len(b.labellings), -1) for part, b in zip(parts, blocks, strict=True))
    shape = (len(blocks[0].labellings), -1, blocks[0].n_classes)
    return [
        Outcome.of_log_likelihoods(table[:, 1:].reshape(shape), table[0, 0]) for table in tables
    ]


@one_torch_thread()
def fit_chunk(blocks: Sequence[Block], recipe: Recipe) -> np.ndarray:
    """Return each classifier's inner loss and then its test log likelihoods, end to end."""
    cases = [
        (Problem(block.train, block.spreads, codes, block.people), block.test)
        for block in blocks
        for codes in block.labellings
    ]
    fitted = fit_pairs([problem for problem, _ in cases], recipe)
    return np.concatenate(
        [
            np.append(inner_loss(ensembles, problem), log_likelihoods(ensembles, test))
            for ensembles, (problem, test) in zip(fitted, cases, strict=True)
        ]
    )


def _divide(blocks: Sequence[Block], n_rows: int) -> Iterator[list[Block]]:
    """Yield chunks of about ``n_rows`` rows, cutting blocks between labellings where needed."""
    n_pairs = blocks[0].n_classes - 1  # that each row is in
    size = max(1, n_rows // max(n_pairs * len(block.train) for block in blocks))
    step = min(size, len(blocks[0].labellings))
    pieces = (
        block._replace(labellings=block.labellings[first : first + step])
        for block in blocks
        for first in range(0, len(block.labellings), step)
    )
    while chunk := list(islice(pieces, size // step)):
        yield chunk


def _result_size(block: Block) -> int:
    return len(block.labellings) * (1 + block.n_classes * len(block.test))


def _is_whole(file: Path, chunk: list[Block]) -> bool:
    return file.is_file() and file.stat().st_size > 8 * sum(map(_result_size, chunk))

"""Collect every fault in the input, so that one refusal lists them all."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

_MOST_LISTED = 200


def refuse(problems: Sequence[str]) -> None:
    """Raise one ValueError that lists ``problems``, if there are any."""
    if problems:
        raise ValueError(list_problems(problems))


def list_problems(problems: Sequence[str]) -> str:
    """Return one message for one or more problems."""
    if len(problems) == 1:
        return problems[0]
    lines = [f"{len(problems)} problems:", *problems[:_MOST_LISTED]]
    if len(problems) > _MOST_LISTED:
        lines.append(f"and {len(problems) - _MOST_LISTED} more.")
    return "\n  ".join(lines)


def attempt[Result](function: Callable[..., Result], *arguments: object) -> Result | ValueError:
    """Return the function's result, or the ValueError that it raises."""
    try:
        return function(*arguments)
    except ValueError as error:
        return error


def settle[Result](outcomes: Iterable[Result | ValueError]) -> list[Result]:
    """Return the results of several attempts, or refuse with all of their errors."""
    outcomes = list(outcomes)
    refuse([str(outcome) for outcome in outcomes if isinstance(outcome, ValueError)])
    return [outcome for outcome in outcomes if not isinstance(outcome, ValueError)]


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Name the file in whatever a format's reader raises for damaged content."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ValueError(
            f"{name}: cannot be read as an image ({cause}). If it is one, export it again."
        ) from error

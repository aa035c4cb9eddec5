"""Collect every fault in the input, so that one refusal lists them all."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

_MOST_LISTED = 200

Result = TypeVar("Result")


def refuse(problems: Sequence[str]) -> None:
    """Raise one ValueError that lists ``problems``, if there are any."""
    if len(problems) == 1:
        raise ValueError(problems[0])
    if problems:
        lines = [f"{len(problems)} problems:", *problems[:_MOST_LISTED]]
        if len(problems) > _MOST_LISTED:
            lines.append(f"and {len(problems) - _MOST_LISTED} more.")
        raise ValueError("\n  ".join(lines))


def attempt(function: Callable[..., Result], *arguments: object) -> Result | ValueError:
    """Return the function's result, or the ValueError that it raises."""
    try:
        return function(*arguments)
    except ValueError as error:
        return error


def settle(outcomes: Iterable[Result | ValueError]) -> list[Result]:
    """Return the results of several attempts, or refuse with all of their errors."""
    outcomes = list(outcomes)
    refuse([str(outcome) for outcome in outcomes if isinstance(outcome, ValueError)])
    return [outcome for outcome in outcomes if not isinstance(outcome, ValueError)]

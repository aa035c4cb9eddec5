"""Progress bars for long work."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress_bar(title: str, total: int, show: bool, items: Iterable | None = None) -> tqdm:
    """Return a bar on standard error that appears once a second has passed."""
    layout = "{desc:<16}{percentage:3.0f}% |{bar:24}| {n}/{total} [{elapsed}<{remaining}]"
    return tqdm(items, title, total, disable=not show, delay=1, mininterval=1, bar_format=layout)


def track(items: Iterable[Item], title: str, total: int, show: bool) -> Iterable[Item]:
    """Yield ``items`` under a progress bar."""
    return progress_bar(title, total, show, items)

"""Progress bars for long work."""

from collections.abc import Iterable

from tqdm import tqdm


def progress_bar(items: Iterable | None, title: str, total: int, show: bool) -> tqdm:
    """Return a bar on standard error that appears once a second has passed."""
    layout = "{desc:<16}{percentage:3.0f}% |{bar:24}| {n}/{total} [{elapsed}<{remaining}]"
    return tqdm(items, title, total, disable=not show, delay=1, mininterval=1, bar_format=layout)

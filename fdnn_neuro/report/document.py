"""A finished page."""

import html
import os
from collections.abc import Sequence
from pathlib import Path

from ..storage import check_not_input, staged

_SIGNATURE = b'<meta name="generator" content="fdnn_neuro">'


def check_replaceable(path: Path) -> None:
    """Refuse to replace a file that is not one of our pages."""
    if path.exists() and _SIGNATURE not in path.read_bytes():
        raise FileExistsError(f"{path}: exists, and is no page of ours. Use another folder.")


class Report:
    """One HTML page with its figures inside. ``str`` gives its source, and a notebook shows it."""

    def __init__(self, source: str, inputs: Sequence[str]) -> None:
        self._source = source
        self._inputs = inputs

    def save_as_html(self, path: str | os.PathLike) -> None:
        """Write the page to ``path``, unless that is one of the files that it reports on."""
        path = Path(path)
        check_not_input([path], self._inputs)
        with staged(path.parent) as staging:
            (staging / path.name).write_text(self._source, encoding="utf-8")

    def __str__(self) -> str:
        return self._source

    def _repr_html_(self) -> str:
        source = html.escape(self._source)
        return f'<iframe srcdoc="{source}" style="width:100%;height:800px;border:0"></iframe>'

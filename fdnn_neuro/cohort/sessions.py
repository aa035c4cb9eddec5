"""What BIDS's ``sessions.tsv`` files say of each scan's own visit."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import pandas as pd

from .columns import is_blank, simplify
from .layouts import Facts
from .layouts.bids import find_sessions_table
from .reading import read_table
from .visits import visit_key


def read_sessions(rows: pd.DataFrame, roots: list[Path], known: dict[str, str]) -> pd.DataFrame:
    """Return the cells of each joined row's session, under the same index; empty if it has none."""

    @cache
    def by_visit(file: Path) -> dict[str, Mapping[str, str]]:
        if file.is_file() and len(file.read_bytes().strip().splitlines()) < 2:
            return {}
        cells = read_table(file, known)
        cells = cells.loc[:, ~cells.columns.duplicated()]
        column = next((name for name in cells if known.get(simplify(name)) == "visit"), None)
        if column is None or cells[column].map(visit_key).duplicated().any():
            raise ValueError(f"{file}: needs a column session_id, and one row for each session.")
        return {visit_key(row.pop(column)): row for row in cells.to_dict("records")}

    def session_of(image: str, facts: Facts) -> Mapping[str, str]:
        file = find_sessions_table(Path(image), facts.person, roots) if facts.session else None
        return by_visit(file).get(visit_key(facts.session), {}) if file else {}

    records = list(map(session_of, rows["image"], rows["facts"], strict=True))
    cells = pd.DataFrame(records, index=rows.index, dtype=object)
    return cells.mask(cells.isna() | cells.map(is_blank), "")

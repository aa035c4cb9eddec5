"""Read a CSV, TSV or XLSX file, or a DataFrame, into cells of text under one header."""

import csv
import io
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit
from nibabel.spatialimages import SpatialImage

from ..imaging.problems import refuse
from ..storage import is_present
from .columns import simplify, tidy

MAX_TABLE_BYTES = 100_000_000
MAX_ROWS = 200_000
MAX_COLUMNS = 5_000
_HEADER_WITHIN = 50
_ROWS_IN_A_SHEET = 2**20
# BIDS requires only these columns, so each marks a header by itself.
_BIDS_KEYS = {"participantid", "sessionid"}
_SEPARATORS = ",\t;|"


class _Header(NamedTuple):
    place: int
    roles: set[str]
    cells: list[str]


def read_table(table: str | os.PathLike | pd.DataFrame, known: dict[str, str]) -> pd.DataFrame:
    """Return stripped cells, indexed by the row number that a spreadsheet shows.

    The header is the row with the most ``known`` column names, which also settles the
    separator. Rows above it and empty rows are dropped.
    """
    if isinstance(table, pd.DataFrame):
        table = table.reset_index(drop=not any(table.index.names))
        rows = [list(table.columns), *table.to_numpy(dtype=object)]
        return _under_header(([_text(cell) for cell in row] for row in rows), 0, "The table")
    path = Path(table)
    if not (is_present(path) and path.is_file()):
        raise FileNotFoundError(f"{path}: no such table. Give a CSV, TSV or XLSX file.")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise ValueError(f"{path}: this format is not read. Save the table as XLSX or CSV.")
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        return _read_workbook(path, known)
    return _read_delimited(path, known)


def _read_delimited(path: Path, known: dict[str, str]) -> pd.DataFrame:
    # A byte-order mark decides; else UTF-8; else what Excel writes on Western Windows.
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup

    def split(separator: str, n_title_rows: int | None = None) -> Iterable[list[str]]:
        """Yield rows; below the title an unclosed quote, which would swallow rows, is an error."""
        lines = io.StringIO(text, newline="")
        reader = partial(csv.reader, lines, delimiter=separator, skipinitialspace=True)
        rows = chain(islice(reader(), n_title_rows), reader(strict=True))
        return ([tidy(cell) for cell in row] for row in rows)

    try:
        headers = {separator: _find_header(split(separator), known) for separator in _SEPARATORS}
        separator = max(headers, key=lambda separator: len(headers[separator].roles))
        place = _require(headers[separator], path)
        return _under_header(split(separator, place), place, str(path))
    except csv.Error as error:
        raise ValueError(
            f"{path}: a quoted cell is malformed ({error}). Check its quotes."
        ) from None


def _read_workbook(path: Path, known: dict[str, str]) -> pd.DataFrame:
    import openpyxl  # slow to import

    with _damage_named(path), zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    _check_size(path, unpacked)
    with _damage_named(path):
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
        names = [sheet.title for sheet in book.worksheets]
    if not names:
        raise ValueError(f"{path}: has no sheet of cells. Save it again.")

    def cells(name: str) -> Iterable[list[str]]:
        with _damage_named(path):  # a sheet is parsed only as its rows are taken
            book[name].reset_dimensions()  # some programs write a wrong size
            for row in islice(book[name].iter_rows(), _ROWS_IN_A_SHEET):
                yield [_shown(cell) for cell in row]

    headers = {name: _find_header(cells(name), known) for name in names}
    labelled = [name for name, h in headers.items() if "label" in h.roles and len(h.roles) > 1]
    name, *rivals = labelled or [max(headers, key=lambda name: len(headers[name].roles))]
    if rivals:
        raise ValueError(
            f"{path}: sheets {', '.join([name, *rivals])} could each be the cohort. "
            "Save the right one as a file of its own."
        )
    return _under_header(cells(name), _require(headers[name], path), str(path))


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    """Name the workbook in whatever its libraries raise, which for damage can be anything."""
    try:
        yield
    except MemoryError, PermissionError:
        raise
    except Exception as error:
        cause = shorten(str(error), 200) or type(error).__name__
        raise ValueError(
            f"{path}: is damaged, or is not an XLSX workbook ({cause}). Save it again."
        ) from None


def _find_header(rows: Iterable[list[str]], known: dict[str, str]) -> _Header:
    """Return the one of the first rows that names the most roles."""
    headers = [
        _Header(place, {known[name] for name in map(simplify, row) if name in known}, row)
        for place, row in enumerate(islice(rows, _HEADER_WITHIN))
    ]
    return max(headers, key=lambda header: len(header.roles), default=_Header(0, set(), []))


def _require(header: _Header, path: Path) -> int:
    if len(header.roles) < 2 and not _BIDS_KEYS & set(map(simplify, header.cells)):
        seen = shorten(", ".join(filter(None, header.cells)), 300) or "nothing"
        known = f"only the {min(header.roles)}" if header.roles else "no column"
        raise ValueError(
            f"{path}: found no header that names both a label and an image or ID. In row "
            f"{header.place + 1}, {known} was recognised among: {seen}. Name yours with label "
            "(--label) and columns (--column subject=NAME, --column image=NAME)."
        )
    return header.place


def _under_header(rows: Iterable[list[Any]], place: int, name: str) -> pd.DataFrame:
    numbered = islice(enumerate(rows, start=1), place, None)
    _, header = next(numbered)
    if len(header) > MAX_COLUMNS:
        raise ValueError(f"{name}: has over {MAX_COLUMNS:,} columns. Keep those that you need.")
    kept, problems = {}, []
    for number, row in numbered:
        filled = [not isinstance(cell, str) or cell != "" for cell in row]
        if any(filled[len(header) :]):
            problems.append(
                f"{name}, row {number}: has more cells than the header. Put quotes around any "
                "value that holds the separator."
            )
        elif any(filled):
            kept[number] = row[: len(header)] + [""] * (len(header) - len(row))
        if len(kept) > MAX_ROWS:
            raise ValueError(f"{name}: has over {MAX_ROWS:,} rows. Keep those of your cohort.")
    refuse(problems)
    if not kept:
        raise ValueError(f"{name}: has no rows under its header.")
    frame = pd.DataFrame(list(kept.values()), index=list(kept), columns=header, dtype=object)
    return frame.loc[:, frame.columns != ""]


def _check_size(path: Path, size: int) -> None:
    if size > MAX_TABLE_BYTES:
        raise ValueError(
            f"{path}: holds {size / 1e6:,.0f} MB, and the limit for a table is "
            f"{MAX_TABLE_BYTES / 1e6:.0f} MB. Keep the rows and columns of your cohort."
        )


def _shown(cell: Any) -> str:
    """Return a workbook cell's text, with the leading zeros that its format shows."""
    text = _text(cell.value)
    is_padded = text.isdigit() and re.fullmatch("0+", cell.number_format)
    return text.zfill(len(cell.number_format)) if is_padded else text


def _text(value: Any) -> Any:
    if isinstance(value, SpatialImage | np.ndarray):
        return value
    if pd.isna(value) is True:
        return ""
    return tidy(str(int(value) if isinstance(value, float) and value.is_integer() else value))

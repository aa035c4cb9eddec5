"""Write outputs whole or not at all, and never over an input."""

import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd


def is_present(path: str | os.PathLike) -> bool:
    """Whether a path exists. Unlike ``Path.exists``, this never raises for an impossible name."""
    return os.path.exists(path)  # noqa: PTH110


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into ``folder`` if the block finishes."""
    # Not from tempfile, whose owner-only rights would stay with the files on Windows.
    staging = folder / f".partial-{secrets.token_hex(4)}"
    staging.mkdir(parents=True)
    try:
        yield staging
        check_not_locked(folder / name for name in files_under(staging))
        move_files(staging, folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def files_under(folder: Path) -> list[Path]:
    """Return the paths of a folder's files within it, the deepest first."""
    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return sorted(names, key=lambda name: -len(name.parts))


def move_files(source: Path, folder: Path) -> None:
    """Move each file to the same place within ``folder``, so that a table follows its images."""
    for name in files_under(source):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).replace(folder / name)


def check_not_locked(targets: Iterable[Path]) -> None:
    """Refuse files that cannot be replaced now, as on Windows while Excel has them open."""
    for target in filter(Path.exists, targets):
        try:
            target.rename(target)
        except PermissionError:
            raise PermissionError(
                f"{target}: cannot be replaced. Close any program that has it open."
            ) from None


def check_not_input(targets: Iterable[Path], inputs: Iterable[object]) -> None:
    """Refuse to write to any of ``inputs``; those that are no paths are passed over."""
    existing = [target for target in targets if target.exists()]
    for given in inputs if existing else ():
        if isinstance(given, str | os.PathLike) and is_present(given):
            for target in existing:
                if target.samefile(given):
                    raise FileExistsError(f"{target}: is an input. Write somewhere else.")


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write TSV in which no text is a formula to a spreadsheet."""
    text = table.select_dtypes(exclude=["number", "bool"])
    safe = {
        name: own.map({c: _as_text(c) for c in own.dropna().unique()}) for name, own in text.items()
    }
    table = table.assign(**safe).rename(columns=_as_text)
    table.to_csv(path, sep="\t", index=False, na_rep="n/a", float_format="%.6g")


def _as_text(cell: object) -> str:
    text = str(cell)
    is_formula = re.match(r"\s*[-=+@]", text) and not re.fullmatch(r"[-+]?\d+(\.\d+)?", text)
    return f"'{text}" if is_formula else text

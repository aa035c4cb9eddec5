"""What ``predict`` does with files: add rows to a folder's table, and give each its own page."""

import hashlib
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import pandas as pd

from ..cohort.loading import list_scans
from ..decoder import load_model
from ..imaging.progress import progress_bar
from ..imaging.scans import open_scans
from ..report.document import check_replaceable
from ..storage import check_not_input, staged_together, write_table
from .naming import name_scans

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")
_FIRST_COLUMNS = b"image\tpredicted\tprobability\tprobability_of\tflag\tmodel\tpage"


def predict_and_save(
    model: Path, sources: Sequence[str], folder: Path, average_frames: bool, search: dict[str, Any]
) -> pd.DataFrame:
    """Add scans to ``predictions.tsv`` and write their pages; return their rows.

    Earlier results stay, unless they are of the same image under the same model's file.
    """
    decoder, target = load_model(model), folder / "predictions.tsv"
    decoder.average_frames |= average_frames
    listed = _list_sources(sources, search)
    paths = list(listed["image"])
    scans = open_scans(paths, decoder.average_frames, progress=True)
    table = decoder.assess(scans, listed)
    checksum = hashlib.sha256(model.read_bytes()).hexdigest()  # a refit may reuse the file's name
    table = table.assign(model=str(model.absolute()), page="", model_sha256=checksum)
    with staged_together(folder) as staging:
        earlier = _earlier_rows(target, table)
        is_redone = earlier["image"].isin(table["image"]) & earlier["model"].isin(table["model"])
        table["page"] = _name_pages(paths, earlier, is_redone, folder)
        check_not_input(
            [target, *(folder / page for page in table["page"])], [model, *sources, *paths]
        )
        kept = earlier[~is_redone]
        # Earlier rows stay as text, however a spreadsheet has spelled their numbers since.
        added = table.assign(probability=table["probability"].map("{:.6g}".format, "ignore"))
        write_table(pd.concat([kept, added]) if len(kept) else added, staging / target.name)
        for row in progress_bar(range(len(scans)), "Writing pages", len(scans), True):
            page = decoder.generate_report(scans[row], listed[row : row + 1])
            page.save_as_html(staging / table["page"][row])
    return table


def _list_sources(sources: Sequence[str], search: dict[str, Any]) -> pd.DataFrame:
    """Return a row for each scan that is given, by itself or in a table."""
    parts = [
        list_scans(path, labels=(), **search)
        if path.suffix.lower() in _TABLE_SUFFIXES
        else pd.DataFrame({"image": [path]})
        for path in map(Path, sources)
    ]
    listed = pd.concat(parts, ignore_index=True)
    listed["image"] = [str(Path(image).absolute()) for image in listed["image"]]
    return listed.drop_duplicates("image", ignore_index=True)


def _name_pages(
    images: list[str], earlier: pd.DataFrame, is_redone: pd.Series, folder: Path
) -> list[str]:
    """Return each image's page. A repeated row keeps its own, and none takes another's."""
    own_pages = dict(zip(earlier["image"][is_redone], earlier["page"][is_redone], strict=True))
    everyone = list(dict.fromkeys([*images, *earlier["image"]]))
    taken = {name.casefold() for name in chain(earlier["page"], (f.name for f in folder.iterdir()))}
    pages = []
    for image, name in zip(images, name_scans(list(map(Path, everyone))), strict=False):
        page = own_pages.get(image, "")
        if not (page.endswith(".html") and Path(page).name == page):
            choices = chain([f"{name}.html"], (f"{name}_{number}.html" for number in count(2)))
            page = next(choice for choice in choices if choice.casefold() not in taken)
        check_replaceable(folder / page)
        taken.add(page.casefold())
        pages.append(page)
    return pages


def _earlier_rows(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    if not path.exists():
        return table[:0]
    if not path.read_bytes().startswith(_FIRST_COLUMNS):
        raise FileExistsError(f"{path}: exists, and predict did not write it. Use another folder.")
    try:
        return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False).fillna("")
    except ValueError as error:
        raise ValueError(f"{path}: has been damaged ({error}). Use another folder.") from None

"""The table and the names in the folder of ``predict``, to which later calls add without loss."""

from itertools import chain, count
from pathlib import Path

import pandas as pd

from ..report.document import check_replaceable
from ..storage import is_present
from .naming import Z_MAP_ENDING, name_scans

INDEX, UNREAD = "index.html", "not read: "
TABLE = "predictions.tsv"
ASSESSED = ["image", "predicted", "probability", "probability_of", "flag"]
PERSON = ["subject", "visit", "date", "age"]
COLUMNS = [*ASSESSED, "model", "page", "model_sha256", "z_map", *PERSON, "priors", "synthetic"]


def merge_rows(earlier: pd.DataFrame, is_redone: pd.Series, table: pd.DataFrame) -> pd.DataFrame:
    """Add new rows to earlier ones. A scan that can no longer be read keeps its result."""
    was_unread = earlier["flag"].str.startswith(UNREAD)
    has_result = earlier["image"].isin(table.dropna(subset="page")["image"])
    is_replaced = is_redone & (was_unread | has_result)
    # A mistyped path would otherwise stay in the table for ever.
    is_gone = was_unread & ~earlier["image"].map(is_present).astype(bool)
    kept = earlier[~is_replaced & ~is_gone]
    added = table[~table["image"].isin(earlier["image"][is_redone & ~is_replaced])]
    # Earlier rows stay as text, however a spreadsheet has spelled their numbers since.
    added = added.assign(probability=added["probability"].map("{:.6g}".format, "ignore"))
    added[PERSON] = added[PERSON].mask(added[PERSON] == "")
    return pd.concat([kept, added]) if len(kept) else added


def z_map_of(page: str) -> str:
    """Return the name of the z-map that goes with a page."""
    return page.removesuffix(".html") + Z_MAP_ENDING


def name_pages(
    images: list[str], earlier: pd.DataFrame, is_redone: pd.Series, folder: Path
) -> list[str]:
    """Return each image's page. A repeated row keeps its own, and none takes another's."""
    if INDEX in set(earlier["page"]):
        raise FileExistsError(f"{folder / INDEX}: is the page of a scan. Use another folder.")
    check_replaceable(folder / INDEX)
    own_pages = dict(zip(earlier["image"][is_redone], earlier["page"][is_redone], strict=True))
    everyone = list(dict.fromkeys([*images, *earlier["image"]]))
    present = {file.name for file in folder.iterdir()}
    taken = {name.casefold() for name in (INDEX, *earlier["page"], *present)}
    not_ours, pages = present - set(earlier.get("z_map", ())), []
    for image, name in zip(images, name_scans(list(map(Path, everyone))), strict=False):
        page = own_pages.get(image, "")
        if not page.endswith(".html") or Path(page).name != page or z_map_of(page) in not_ours:
            choices = chain([f"{name}.html"], (f"{name}_{number}.html" for number in count(2)))
            page = next(c for c in choices if not {c.casefold(), z_map_of(c).casefold()} & taken)
        check_replaceable(folder / page)
        taken.add(page.casefold())
        pages.append(page)
    return pages


def earlier_rows(path: Path) -> pd.DataFrame:
    """Return the cells of a table that ``predict`` wrote, as text."""
    if not path.exists():
        return pd.DataFrame(columns=COLUMNS, dtype=str)
    if not path.read_bytes().startswith("\t".join([*ASSESSED, "model", "page"]).encode()):
        raise FileExistsError(f"{path}: exists, and predict did not write it. Use another folder.")
    try:
        return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False).fillna("")
    except ValueError as error:
        raise ValueError(f"{path}: has been damaged ({error}). Use another folder.") from None

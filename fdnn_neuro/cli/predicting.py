"""What ``predict`` does with files: add rows to a folder's table, and give each its own page."""

import hashlib
import re
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import click
import pandas as pd
from isal import igzip

from ..cohort.layouts import read_path
from ..cohort.visits import order_visits
from ..cores import in_threads
from ..decoder import FDNNDecoder, load_model
from ..decoder.examining import examine_scan
from ..imaging.problems import attempt, refuse
from ..imaging.progress import progress_bar
from ..imaging.scans import open_scan
from ..report import render_index, render_scan
from ..report.document import check_replaceable
from ..report.wording import percent
from ..storage import check_not_input, is_present, staged_together, write_table
from .finding import list_sources
from .naming import Z_MAP_ENDING, name_scans

INDEX, UNREAD = "index.html", "not read: "
_TABLE = "predictions.tsv"
_ASSESSED = ["image", "predicted", "probability", "probability_of", "flag"]
_PERSON = ["subject", "visit", "date", "age"]
_COLUMNS = [*_ASSESSED, "model", "page", "model_sha256", "z_map", *_PERSON, "priors", "synthetic"]


def predict_and_save(
    model: Path,
    sources: Sequence[str],
    folder: Path,
    search: dict[str, Any],
    average_frames: bool = False,
    prior: float | None = None,
    age: float | None = None,
) -> pd.DataFrame:
    """Add scans to ``predictions.tsv``, write their pages and the index, and return their rows.

    Earlier results stay, unless the same image gets a new one under the same model's file.
    """
    decoder = load_model(model)
    decoder.average_frames |= average_frames
    if prior is not None:
        decoder.set_params(priors=_priors(decoder, prior))
    listed = list_sources(sources, folder, decoder.pipeline_.space.grid.is_flat, search)
    if age is not None:
        if len(listed) > 1:
            raise click.UsageError("--age is for one scan. For several, give a table with ages.")
        listed["age"] = age
    checksum = hashlib.sha256(model.read_bytes()).hexdigest()  # a refit may reuse the file's name
    listed_by = {"model": str(model.absolute()), "model_sha256": checksum}
    with staged_together(folder) as staging:
        earlier = _earlier_rows(folder / _TABLE)
        is_redone = earlier["image"].isin(listed["image"]) & (
            earlier["model"] == listed_by["model"]
        )
        pages = _name_pages(list(listed["image"]), earlier, is_redone, folder)
        outputs = [folder / name for name in (_TABLE, INDEX, *pages, *map(_z_map_of, pages))]
        check_not_input(outputs, [model, *sources, *listed["image"]])
        table = _examine_all(decoder, listed, [staging / page for page in pages]).assign(
            **listed_by
        )
        if table["page"].isna().all():
            refuse([f"{r.image}: {r.flag.removeprefix(UNREAD)}" for r in table.itertuples()])
        merged = _merge(earlier, is_redone, table[_COLUMNS])
        write_table(merged, staging / _TABLE)
        cells = merged.reindex(columns=_COLUMNS).astype(object).fillna("").map(str)
        render_index(order_visits(cells.replace("n/a", ""))).save_as_html(staging / INDEX)
    return table


def _priors(decoder: FDNNDecoder, prior: float) -> dict[Any, float]:
    """Return the priors of a model whose positive class is this common."""
    order = decoder.ordered_classes_
    if not order or len(order) > 2:
        raise click.UsageError(
            "--prior is for two classes, of which one is positive. Otherwise set priors in Python."
        )
    positive = order[-1] if decoder.positive is None else decoder.positive
    return {name: prior if name == positive else 1 - prior for name in order}


def _examine_all(decoder: FDNNDecoder, listed: pd.DataFrame, pages: list[Path]) -> pd.DataFrame:
    """Write each scan's page and z-map, and return the rows, with each person's visits in order."""
    covariates = decoder.pipeline_.read_covariates(listed, len(listed))
    stated = listed.reindex(columns=["image", "problem", *_PERSON]).astype(object).fillna("")

    def examine(row: int) -> dict[str, Any]:
        if problem := stated["problem"][row]:
            raise ValueError(problem)
        scan = open_scan(stated["image"][row], "", decoder.average_frames)
        return examine_scan(decoder, scan, covariates[row : row + 1].reset_index(drop=True))

    # Matplotlib is not safe in threads, so this one draws while the others read.
    accounts = in_threads(lambda row: attempt(examine, row), range(len(listed)))
    shares = zip(decoder.classes_, decoder.priors_, strict=True)
    priors, rows = ", ".join(f"{name} {percent(share)}" for name, share in shares), []
    for row, account in enumerate(progress_bar(accounts, "Examining", len(listed), True)):
        image, person = stated["image"][row], _describe_person(stated.iloc[row])
        if isinstance(account, ValueError):
            cause = " ".join(str(account).removeprefix(f"{image}: ").split())
            rows.append(person | {"image": image, "flag": UNREAD + cause})
            continue
        person["date"] = person["date"] or account["acquisition"].date
        about = [f"{name.capitalize()} {cell}" for name, cell in person.items() if cell]
        render_scan(account, about).save_as_html(pages[row])
        written = {"page": pages[row].name}
        if account["z_map"] is not None:
            written["z_map"] = _z_map_of(pages[row].name)
            content = igzip.compress(account["z_map"].to_bytes(), mtime=0)
            pages[row].with_name(written["z_map"]).write_bytes(content)
        rows.append(person | written | {name: account[name] for name in (*_ASSESSED, "synthetic")})
    return order_visits(pd.DataFrame(rows, columns=_COLUMNS).assign(priors=priors))


def _describe_person(row: pd.Series) -> dict[str, str]:
    """Return what a scan's row says of its person and visit, or else what its path does."""
    facts = read_path(Path(row["image"]))
    return {
        # A table without subjects has its rows numbered in their place.
        "subject": re.sub(r"^row \d+$", "", row["subject"]) or facts.person,
        "visit": row["visit"] or facts.session,
        "date": row["date"] or facts.date,
        "age": row["age"] if row["age"] == "" else f"{row['age']:g}",
    }


def _merge(earlier: pd.DataFrame, is_redone: pd.Series, table: pd.DataFrame) -> pd.DataFrame:
    """Add new rows to earlier ones. A scan that can no longer be read keeps its result."""
    was_unread = earlier["flag"].str.startswith(UNREAD)
    is_replaced = is_redone & (
        was_unread | earlier["image"].isin(table.dropna(subset="page").image)
    )
    kept = earlier[~is_replaced & ~(was_unread & ~earlier["image"].map(is_present).astype(bool))]
    added = table[~table["image"].isin(earlier["image"][is_redone & ~is_replaced])]
    # Earlier rows stay as text, however a spreadsheet has spelled their numbers since.
    added = added.assign(probability=added["probability"].map("{:.6g}".format, "ignore"))
    added[_PERSON] = added[_PERSON].mask(added[_PERSON] == "")
    return pd.concat([kept, added]) if len(kept) else added


def _z_map_of(page: str) -> str:
    return page.removesuffix(".html") + Z_MAP_ENDING


def _name_pages(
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
        if not page.endswith(".html") or Path(page).name != page or _z_map_of(page) in not_ours:
            choices = chain([f"{name}.html"], (f"{name}_{number}.html" for number in count(2)))
            page = next(c for c in choices if not {c.casefold(), _z_map_of(c).casefold()} & taken)
        check_replaceable(folder / page)
        taken.add(page.casefold())
        pages.append(page)
    return pages


def _earlier_rows(path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame(columns=_COLUMNS, dtype=str)
    if not path.read_bytes().startswith("\t".join([*_ASSESSED, "model", "page"]).encode()):
        raise FileExistsError(f"{path}: exists, and predict did not write it. Use another folder.")
    try:
        return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False).fillna("")
    except ValueError as error:
        raise ValueError(f"{path}: has been damaged ({error}). Use another folder.") from None

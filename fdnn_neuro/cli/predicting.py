"""What ``predict`` does with files: add rows to a folder's table, and give each its own page."""

import hashlib
import re
from collections.abc import Sequence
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
from ..report.wording import percent
from ..storage import check_not_input, staged_together, write_table
from .finding import list_sources
from .predictions_folder import (
    ASSESSED,
    COLUMNS,
    INDEX,
    PERSON,
    TABLE,
    UNREAD,
    earlier_rows,
    merge_rows,
    name_pages,
    z_map_of,
)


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
    model = model.absolute()
    with staged_together(folder) as staging:
        earlier = earlier_rows(folder / TABLE)
        is_redone = earlier["image"].isin(listed["image"]) & (earlier["model"] == str(model))
        pages = name_pages(list(listed["image"]), earlier, is_redone, folder)
        outputs = [folder / name for name in (TABLE, INDEX, *pages, *map(z_map_of, pages))]
        check_not_input(outputs, [model, *sources, *listed["image"]])
        table = _examine_all(decoder, listed, [staging / page for page in pages])
        table = table.assign(model=str(model), model_sha256=checksum)
        if table["page"].isna().all():
            refuse([f"{r.image}: {r.flag.removeprefix(UNREAD)}" for r in table.itertuples()])
        merged = merge_rows(earlier, is_redone, table[COLUMNS])
        write_table(merged, staging / TABLE)
        cells = merged.reindex(columns=COLUMNS).astype(object).fillna("").map(str)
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
    stated = listed.reindex(columns=["image", "problem", *PERSON]).astype(object).fillna("")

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
            written["z_map"] = z_map_of(pages[row].name)
            content = igzip.compress(account["z_map"].to_bytes(), mtime=0)
            pages[row].with_name(written["z_map"]).write_bytes(content)
        rows.append(person | written | {name: account[name] for name in (*ASSESSED, "synthetic")})
    return order_visits(pd.DataFrame(rows, columns=COLUMNS).assign(priors=priors))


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

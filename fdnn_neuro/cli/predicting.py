"""What ``predict`` does with files: add rows to a folder's table, and give each its own page."""

import hashlib
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path

import pandas as pd

from ..decoder import load_model
from ..imaging.progress import progress_bar
from ..imaging.scans import open_scans
from ..report.document import check_replaceable
from ..storage import check_not_input, staged_together, write_table
from .naming import name_scans

_FIRST_COLUMNS = b"image\tpredicted\tprobability\tprobability_of\tflag\tmodel\tpage"


def predict_and_save(
    model: Path, images: Sequence[str], folder: Path, average_frames: bool
) -> pd.DataFrame:
    """Add scans to ``predictions.tsv`` and write their pages; return their rows.

    Earlier results stay, unless they are of the same image under the same model's file.
    """
    decoder, target = load_model(model), folder / "predictions.tsv"
    decoder.average_frames |= average_frames
    paths = dict.fromkeys(str(Path(image).absolute()) for image in images)
    scans = open_scans(paths, decoder.average_frames, progress=True)
    table = decoder.assess(scans)
    checksum = hashlib.sha256(model.read_bytes()).hexdigest()  # a refit may reuse the file's name
    table = table.assign(model=str(model.absolute()), page="", model_sha256=checksum)
    with staged_together(folder) as staging:
        earlier = _earlier_rows(target, table)
        is_redone = earlier["image"].isin(table["image"]) & earlier["model"].isin(table["model"])
        table["page"] = _name_pages(list(paths), earlier, is_redone, folder)
        check_not_input([target, *(folder / page for page in table["page"])], [model, *images])
        kept = earlier[~is_redone]
        # Earlier rows stay as text, however a spreadsheet has spelled their numbers since.
        added = table.assign(probability=table["probability"].map("{:.6g}".format, "ignore"))
        write_table(pd.concat([kept, added]) if len(kept) else added, staging / target.name)
        for scan, page in zip(
            progress_bar(scans, "Writing pages", len(scans), True), table["page"], strict=True
        ):
            decoder.generate_report(scan).save_as_html(staging / page)
    return table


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

"""From a cohort to a model's file, and from that file to a folder of predictions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from ..imaging import Cohort
from ..imaging.filenames import stem
from ..imaging.progress import track
from ..report.document import check_replaceable
from ..storage import check_not_input, staged, write_table
from .estimator import FDNNDecoder, load_model


def fit_and_save(cohort: Cohort, path: Path, **parameters: Any) -> None:
    """Train a decoder on a cohort and save it, replacing nothing but an earlier model."""
    check_not_input([path], [cohort.source, *cohort.imgs, *parameters.values()])
    if path.exists():
        try:
            load_model(path)
        except ValueError:
            raise FileExistsError(f"{path}: exists, and is no model. Use another name.") from None
    decoder = FDNNDecoder(positive=cohort.classes[-1], **parameters)
    decoder.fit(cohort.imgs, cohort.labels, cohort.subjects).save(path)


def predict_and_save(model: Path, images: Sequence[str], folder: Path) -> pd.DataFrame:
    """Write ``predictions.tsv`` and a page for each scan, and return the table."""
    decoder = load_model(model)
    table = decoder.assess(list(images))
    names = pd.Series([stem(Path(image)) for image in images])
    # Files of one name in several folders are told apart by their place in the list.
    is_shared = names.str.casefold().duplicated(keep=False).any()
    table["page"] = [f"{n}_" * int(is_shared) + f"{name}.html" for n, name in enumerate(names, 1)]

    target = folder / "predictions.tsv"
    check_not_input([target, *(folder / page for page in table["page"])], [model, *images])
    if target.exists() and not target.read_bytes().startswith("\t".join(table.columns).encode()):
        raise FileExistsError(
            f"{target}: exists, and predict did not write it. Use another folder."
        )
    for page in table["page"]:
        check_replaceable(folder / page)
    with staged(folder) as staging:
        write_table(table, staging / target.name)
        for row in track(table.itertuples(), "Writing pages", len(table), True):
            decoder.generate_report(row.image).save_as_html(staging / row.page)
    return table

"""What ``register`` does with files: find the scans, name the outputs, and write them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
from isal import igzip

from ..cores import in_threads
from ..imaging import Registration
from ..imaging.faults import FAULTS, Alignment, describe_faults
from ..imaging.filenames import stem
from ..imaging.keeping import cache_folder, fit_once
from ..imaging.normalisation import MNI_CUTS
from ..imaging.progress import progress_bar
from ..imaging.scans import open_scan
from ..imaging.templates import load_template
from ..registration import Target
from ..report import render_registrations
from ..report.document import check_replaceable
from ..storage import check_not_input, exclusive, staged_together, write_table
from .finding import scans_in
from .naming import name_scans

PAGE, TABLE = "registration.html", "registration.tsv"
_COLUMNS = ["image", "output", "quality", "coverage", "flags", "tracer", "scanner", "date"]


def register_and_save(
    given: Sequence[str], folder: Path, template: str | None, average_frames: bool
) -> tuple[int, list[str]]:
    """Write each scan that passes, a table and a page; return their count and the problems.

    The table keeps the rows of earlier calls for other scans.
    """
    paths = _find_scans(given, folder)
    with exclusive(folder):
        return _register_all(paths, folder, template, average_frames)


def _register_all(
    paths: list[Path], folder: Path, template: str | None, average_frames: bool
) -> tuple[int, list[str]]:
    earlier = _earlier_rows(folder / TABLE)
    written = earlier[earlier["output"].str.endswith(".nii.gz")]
    sources = dict(zip(written["output"], map(Path, written["image"]), strict=True))
    kept = {path: output for output, path in sources.items()}
    names = [
        stem(Path(kept[path])) if path in kept else name
        for path, name in zip(paths, _distinct_names(paths), strict=True)
    ]
    outputs = [f"{name}.nii.gz" for name in names]
    check_replaceable(folder / PAGE)
    check_not_input([folder / output for output in outputs], [*paths, template])
    for path, output in zip(paths, outputs, strict=True):
        is_taken = (folder / output).exists() or output in sources
        if is_taken and sources.get(output) != path:
            raise FileExistsError(
                f"{folder / output}: exists, and was not made from {path}. Use another folder."
            )

    target = load_template(template).target
    obsolete: list[str] = []
    with staged_together(folder, obsolete) as staging:
        work = in_threads(
            lambda row: _register(paths[row], staging / outputs[row], target, average_frames),
            range(len(paths)),
        )
        scans = pd.DataFrame(progress_bar(work, "Registering", len(paths), True)).assign(name=names)
        table = scans.reindex(columns=_COLUMNS)
        others = earlier[~earlier["image"].isin(table["image"])]
        write_table(pd.concat([others, table]) if len(others) else table, staging / TABLE)
        outline, alignments = MNI_CUTS.outline(), list(scans["alignment"])
        blank = np.zeros_like(MNI_CUTS.picture(np.zeros(MNI_CUTS.grid.shape)))
        pictures = np.array([blank if own.picture is None else own.picture for own in alignments])
        page = render_registrations(scans, pictures, outline, scans["synthetic"].any())
        page.save_as_html(staging / PAGE)
        for path, output, flags in zip(paths, outputs, scans["flags"], strict=True):
            if flags and sources.get(output) == path:  # an earlier result that no longer holds
                obsolete.append(output)
    click.echo(f"The work is kept in {cache_folder()}")
    problems = [*filter(None, scans["error"]), *describe_faults(table["image"], alignments, None)]
    return int((scans["flags"] == "").sum()), problems


def _register(path: Path, output: Path, target: Target, average_frames: bool) -> dict[str, Any]:
    """Register one scan, write it if it passes, and return its row."""
    row = {"image": str(path), "output": None, "error": "", "synthetic": False}
    try:
        scan = open_scan(path, "", average_frames)
        acquisition, registration = scan.acquisition, Registration(scan, target, fit_once)
    except ValueError as error:
        refusal = {"error": str(error), "flags": str(error).removeprefix(f"{path}: ")}
        return row | refusal | {"quality": np.nan, "alignment": Alignment()}
    if not (fault := registration.alignment.fault):
        output.write_bytes(igzip.compress(registration.img.to_bytes(), mtime=0))
    return row | {
        "output": None if fault else output.name,
        "quality": registration.quality,
        "coverage": registration.coverage,
        "flags": FAULTS[fault][0] if fault else "",
        "alignment": registration.alignment,
        "synthetic": scan.is_synthetic,
        **acquisition._asdict(),
    }


def _find_scans(given: Sequence[str], out: Path) -> list[Path]:
    """Expand each folder into its volumes and PET series."""
    paths = []
    for path in (Path(os.path.normpath(Path(name).absolute())) for name in given):
        if not path.exists():
            raise FileNotFoundError(f"{path}: no such file or folder.")
        paths += scans_in(path, out) if path.is_dir() else [path]
    return list(dict.fromkeys(paths))


def _distinct_names(paths: list[Path]) -> list[str]:
    names = name_scans(paths)
    owners: dict[str, Path] = {}
    for path, name in zip(paths, names, strict=True):
        if (other := owners.setdefault(name.casefold(), path)) != path:
            raise ValueError(f"{other} and {path} would get one name. Give only one of them.")
    return names


def _earlier_rows(path: Path) -> pd.DataFrame:
    if not path.exists():
        return pd.DataFrame(columns=_COLUMNS)
    if not path.read_bytes().startswith("\t".join(_COLUMNS).encode()):
        raise FileExistsError(f"{path}: exists, and register did not write it. Use another folder.")
    numbers = {"quality": ["n/a"], "coverage": ["n/a"]}
    return pd.read_csv(
        path, sep="\t", dtype={"output": str}, keep_default_na=False, na_values=numbers
    )

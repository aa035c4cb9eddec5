"""Find the ways in which a cohort's scans were made differently, by names, sidecars and headers."""

import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from .columns import simplify
from .layouts import Facts
from .layouts.facts import PET, PREFIX

_MOST_LISTED = 8


def mixed_tracers(rows: pd.DataFrame) -> list[str]:
    """Return a problem if the rows are of several tracers."""
    found = _mixture(tracer for tracer in rows["tracer"] if tracer)
    return [f"The cohort mixes tracers: {found}. Choose one with tracer (--tracer)."] * bool(found)


def mixed_levels(rows: pd.DataFrame) -> list[str]:
    """Describe the processing levels of an ADNI collection, if there are several."""
    found = _mixture(level for level in rows["level"] if level)
    return [f"processing levels: {found}"] * bool(found)


def mixed_processing(rows: pd.DataFrame) -> list[str]:
    """Describe each difference between the rows' files. What a file does not state is none."""
    facts, stated = list(rows["facts"]), list(rows["acquisition"])
    kinds = {"differently processed files, by their " + k: v for k, v in _steps(facts).items()}
    # BIDS's word for another kind of image is among its steps already.
    modalities = (
        header.modality or name.modality * (name.layout == "ADNI" or name.modality == PET)
        for name, header in zip(facts, stated, strict=True)
    )
    kinds["modalities"] = list(filter(None, modalities))
    kinds["smoothings"] = [f"{scan.smoothing} mm" for scan in stated if scan.smoothing]
    # Each model of scanner reconstructs in its own way, so settings are compared within one.
    scanners = {simplify(scan.scanner): scan.scanner for scan in stated}
    for scan in stated:
        for setting, value in scan.reconstruction.items():
            scanner = f" of the {scanners[simplify(scan.scanner)]}" * bool(scan.scanner)
            kinds.setdefault(f"reconstructions{scanner}, by {setting}", []).append(value)
    found = {kind: _mixture(values) for kind, values in kinds.items()}
    return [f"{kind}: {mixture}" for kind, mixture in found.items() if mixture]


def _steps(facts: list[Facts]) -> dict[str, list[str]]:
    """Return the values of each step of processing, for the files that can state it."""
    laid_out = [file for file in facts if file.layout != "plain"]
    steps = {PREFIX: [file.processing[PREFIX] for file in facts if PREFIX in file.processing]}
    if len({file.layout for file in laid_out}) > 1:
        return steps | {"layout": [file.layout for file in laid_out]}
    for name in dict.fromkeys(name for file in laid_out for name in file.processing):
        steps.setdefault(name, [file.processing.get(name, "") for file in laid_out])
    return steps


def _mixture(values: Iterable[str]) -> str:
    """Return the values with their counts if they differ by more than their spelling, or ""."""
    values = list(values)
    # Spelling does not include the points and spaces within numbers: 2.5 is not 25.
    keys = [(simplify(value), *re.findall(r"\d+", value)) for value in values]
    spelling = dict(zip(keys, values, strict=True))
    counts = Counter(keys).most_common()
    listed = [f"{spelling[key] or 'none'} ({count})" for key, count in counts[:_MOST_LISTED]]
    return "; ".join(listed + ["and more"] * (len(counts) > _MOST_LISTED)) if counts[1:] else ""

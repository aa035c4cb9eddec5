"""The record from which a study can be repeated: settings, seed, versions and checksums."""

import hashlib
import os
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ..classifiers.recipe import Recipe
from ..cohort import Cohort
from ..cores import in_threads
from ..imaging.masks import keyword_of
from ..imaging.regions import ATLAS_NAME
from ..imaging.scans import Scan, open_scan
from ..imaging.settings import Preprocessing
from ..imaging.space import Space
from .atlas import Atlas

PACKAGE = "fdnn-neuro"
_LIBRARIES = (PACKAGE, "nibabel", "nilearn", "numpy", "pandas", "scikit-learn", "scipy", "torch")


def describe_run(
    cohort: Cohort,
    scans: list[Scan],
    space: Space,
    settings: Preprocessing,
    recipe: Recipe,
    seed: int,
    design: dict[str, Any],
    atlas: Atlas | None,
    other_files: Sequence[str | os.PathLike] = (),
) -> dict[str, Any]:
    """Return the content of ``run.json``."""
    mask, mask_files = _region(settings.mask, "mask")
    reference, reference_files = _region(settings.reference, "reference")
    templates = (
        [] if settings.template is None else [open_scan(settings.template, "template image")]
    )
    files = (
        scans
        + mask_files
        + reference_files
        + templates
        + ([atlas.scan] if atlas and atlas.scan else [])
    )
    checksums = in_threads(Scan.checksum, files)
    inputs = [
        {"name": _absolute(scan.name), "sha256": checksum}
        for scan, checksum in zip(files, checksums, strict=True)
    ]
    for table in (cohort.source, atlas.names_file if atlas else None, *map(Path, other_files)):
        if table and table.is_file():
            checksum = hashlib.sha256(table.read_bytes()).hexdigest()
            inputs.append({"name": str(table.absolute()), "sha256": checksum})
    return {
        "created_by": PACKAGE,
        "synthetic": any(scan.is_synthetic for scan in scans),
        "seed": seed,
        "settings": {
            "classes": np.array(cohort.classes).tolist(),
            "label_column": cohort.label_column,
            "scan_selection": cohort.selection,
            "mask": "all" if mask == "mni" and not space.is_mni else mask,
            "reference": reference,
            "atlas": atlas and (_absolute(atlas.scan.name) if atlas.scan else ATLAS_NAME),
            "smoothing_fwhm": float(space.smoothing_fwhm),
            "equalise": bool(settings.equalise),
            "equalising": space.equalising._asdict(),
            "average_frames": bool(settings.average_frames),
            "realigned": any(scan.timing is not None for scan in scans),
            "registered": space.register == "always",
            "template": _absolute(templates[0].name) if templates else None,
            "shape": [int(length) for length in space.grid.shape],
            "affine": space.grid.affine.tolist() if space.grid.in_mm else None,
            "fdnn": {
                "selection": recipe.selection,
                "families": [
                    family._asdict() | {"whitenings": list(family.whitenings)}
                    for family in recipe.families
                ],
                "whitenings": sorted({w for family in recipe.families for w in family.whitenings}),
                "n_candidates": sum(len(family.whitenings) for family in recipe.families),
                "n_focused_scores": recipe.n_focused,
                "n_steps": recipe.n_steps,
                "device": recipe.device,
                "basis": recipe.basis,
                "smoothing": recipe.smoothing or 0,
            },
            **design,
        },
        "versions": {"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
        "inputs": inputs,
    }


def _region(choice: Any, role: str) -> tuple[str, list[Scan]]:
    """Return a mask or reference setting in words, and its image if it has one."""
    if keyword := keyword_of(choice, role):
        return keyword, []
    scan = open_scan(choice, f"{role} image")
    return _absolute(scan.name), [scan]


def _absolute(name: str) -> str:
    return os.fspath(Path(name).absolute()) if Path(name).exists() else name

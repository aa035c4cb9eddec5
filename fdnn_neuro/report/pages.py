"""The pages of a cohort check and of a set of registrations."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import plotting
from ..plotting.outlines import worst_first
from .document import Report
from .rendering import embed, embed_cuts, render


def render_check(check: Mapping[str, Any]) -> Report:
    """Return the page of a ``CohortCheck``, given its attributes."""
    page = render("check.html", synthetic=check["is_synthetic"], **check_context(check))
    return Report(page, [*check["scans"]["image"], check["source"]])


def check_context(check: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the cohort section of a page needs."""
    images, scans = check["thumbnails"], check["scans"]
    needs_thumbnails = check["pictures"] is None or (scans["flags"] != "").any()
    draws = images and needs_thumbnails
    return {
        "check": check,
        "thumbnails": embed(plotting.plot_scans, images, check["mask_img"]) if draws else None,
        "gallery": _gallery(scans, scans["subject"], check["pictures"], check["outline"]),
    }


def render_registrations(
    scans: pd.DataFrame, pictures: np.ndarray, outline: np.ndarray, synthetic: bool
) -> Report:
    """Return the page of ``fdnn-neuro register``, given its table and each row's picture."""
    gallery = _gallery(scans, scans["name"], pictures, outline)
    page = render("registrations.html", scans=scans, gallery=gallery, synthetic=synthetic)
    return Report(page, list(scans["image"]))


def _gallery(
    scans: pd.DataFrame, captions: pd.Series, pictures: np.ndarray | None, outline: np.ndarray
) -> dict[str, Any] | None:
    """Return every scan's picture under the outline, worst first."""
    if pictures is None:
        return None
    rows = scans.assign(caption=captions, number=scans.index + 1).to_dict("records")
    return {
        "has_white_matter": outline.max() > 1,
        "scans": [
            rows[row] | {"source": embed_cuts(pictures[row], outline)} for row in worst_first(scans)
        ],
    }

"""The pages of a cohort check and of one scan."""

from collections.abc import Mapping
from typing import Any

from .. import plotting
from ..plotting.slices import read_map
from .document import Report
from .rendering import embed, render


def render_check(check: Mapping[str, Any]) -> Report:
    """Return the page of a ``CohortCheck``, given its attributes."""
    page = render("check.html", synthetic=check["is_synthetic"], **check_context(check))
    return Report(page, [*check["scans"]["image"], check["source"]])


def check_context(check: Mapping[str, Any]) -> dict[str, Any]:
    """Return what the cohort section of a page needs."""
    images = check["thumbnails"]
    thumbnails = embed(plotting.plot_scans, images, check["mask_img"]) if images else None
    return {"check": check, "thumbnails": thumbnails}


def render_scan(account: Mapping[str, Any]) -> Report:
    """Return the page of one scan, given a decoder's account of it."""
    maps, classes = account["maps"], account["classes"]
    figures = {}
    if account["flag"]:
        images = {"Training mean": maps["mean"], "This scan": maps["scan"]}
        figures["comparison"] = embed(plotting.plot_scans, images, maps["mask"])
    else:
        standing = account["log_odds"], account["quantiles"], classes
        figures["standing"] = embed(
            plotting.plot_standing, *standing, synthetic=account["synthetic"]
        )
        figures["attribution"] = embed(plotting.plot_attribution, maps)
        mask, grid = read_map(maps["mask"])
        if grid.in_mm and mask.any(axis=(0, 1)).sum() > 1:
            figures["slices"] = embed(plotting.plot_slice_evidence, maps["attribution"], classes)
    return Report(render("scan.html", figures=figures, **account), [account["image"]])

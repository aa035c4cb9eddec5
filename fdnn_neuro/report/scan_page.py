"""The page of one scan, and the index of many such pages."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from .. import plotting
from ..imaging.cortex import aspects
from ..imaging.views import resolve_views
from . import wording
from .document import Report
from .rendering import embed, embed_cuts, render
from .scan_pictures import Z_SCALE, draw_slice, draw_surfaces, uptake_scale

_CONTROLS = r"cn|nc|hc|nl|ctrl|(healthy|normal|cognitively normal)( controls?)?|controls?"


def render_scan(account: Mapping[str, Any], about: Sequence[str] = ()) -> Report:
    """Return the page of one scan, given a decoder's account of it and any words on the person."""
    space, comparison, alignment = account["space"], account["comparison"], account["alignment"]
    has_picture = alignment.picture is not None and space.cuts is not None
    page = render(
        "scan.html",
        **account,
        about=[*about, *filter(None, account["acquisition"][:2])],
        are_controls=re.fullmatch(_CONTROLS, str(account["reference"]), re.IGNORECASE),
        unit=wording.unit({"reference": account["model"]["scaling"]}),
        z_bar=Z_SCALE.bar(),
        surfaces=_surfaces(*comparison.surface) if comparison and space.is_mni_volume else None,
        cards=_cards(account),
        cuts=embed_cuts(alignment.picture, space.cuts.outline()) if has_picture else None,
        figures={} if account["flag"] else _reasons(account),
        caveats=wording.model_caveats(account["model"]["accuracy"] or {}),
    )
    return Report(page, [account["image"]])


def render_index(rows: pd.DataFrame) -> Report:
    """Return the page that lists scans, given the cells of ``predictions.tsv`` as text."""
    optional = [name for name in ("subject", "visit", "date", "age") if rows[name].any()]
    # A spreadsheet may have saved earlier rows with decimal commas.
    numbers = pd.to_numeric(rows["probability"].str.replace(",", "."), errors="coerce")
    page = render(
        "index.html",
        rows=rows.assign(probability=numbers).to_dict("records"),
        optional=optional,
        models=rows[["model", "model_sha256", "priors"]].drop_duplicates().to_dict("records"),
        synthetic=(rows["synthetic"].str.lower() == "true").any(),
    )
    return Report(page, list(rows["image"]))


def _surfaces(uptake: Any, z_scores: Any) -> dict[str, Any]:
    scale = uptake_scale(uptake, "turbo")
    return {
        "aspects": aspects(),
        "uptake": draw_surfaces(uptake, scale),
        "z": draw_surfaces(z_scores, Z_SCALE),
        "bar": scale.bar(),
    }


def _cards(account: Mapping[str, Any]) -> dict[str, Any]:
    """Return each slice's row with its pictures, and the legend of uptake."""
    space, values, comparison = account["space"], account["as_read"], account["comparison"]
    scale, slices = uptake_scale(values[space.mask], "inferno"), account["slices"]
    views = resolve_views(list(slices["view"]), space.grid, space.mask)
    rows = slices.assign(
        scan=[draw_slice(values, space, view, scale) for view in views],
        z=[comparison and draw_slice(comparison.voxels, space, view, Z_SCALE) for view in views],
    )
    has_sides = space.grid.in_mm and space.grid.shape[0] > 1
    return {"slices": rows.to_dict("records"), "bar": scale.bar(), "has_sides": has_sides}


def _reasons(account: Mapping[str, Any]) -> dict[str, Any]:
    """Return the figures of what drove a decision."""
    standing = account["log_odds"], account["quantiles"], account["classes"]
    return {
        "standing": embed(plotting.plot_standing, *standing, synthetic=account["synthetic"]),
        "attribution": embed(plotting.plot_attribution, account["maps"]),
    }

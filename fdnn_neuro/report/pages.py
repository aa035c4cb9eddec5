"""Choose the figures of each page, and fill its template."""

import base64
import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jinja2
import nibabel as nib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .. import plotting
from ..imaging.views import resolve_views
from ..plotting.accuracy import slices_along
from ..plotting.brains import unpack
from ..plotting.style import MODEL_NAMES
from . import wording
from .document import Report

_DPI = 110
_MOST_SLICES_SHOWN = 6


def render_study(
    scores: pd.DataFrame,
    predictions: pd.DataFrame,
    maps: Mapping[str, nib.Nifti1Image],
    check: Mapping[str, Any],
    run: dict[str, Any],
) -> Report:
    """Return a study's report; the arguments are the attributes of a ``Study``."""
    settings, stamp = run["settings"], {"synthetic": run["synthetic"]}
    classes, unit = settings["classes"], wording.unit(settings)
    by_view = dict(iter(predictions.groupby("view", sort=False)))
    sweeps = {axis: slices_along(scores, axis)["view"].unique().tolist() for axis in "zyx"}
    slices = [name for names in sweeps.values() for name in names]
    solids = sorted((name for name in by_view if name not in slices), key="volume".__ne__)

    def means(views: list[str]) -> dict[str, Any]:
        return _embed(plotting.plot_group_means, maps, classes, views, unit=unit)

    def section(view: str) -> dict[str, Any]:
        return {
            "view": view,
            "scores": [row for _, row in scores[scores["view"] == view].iterrows()],
            "means": means([view] if view in slices else _cuts_through(view, maps)),
            "roc": _embed(plotting.plot_roc, by_view[view], classes, view, **stamp),
        }

    shown = _spread(max(sweeps.values(), key=len))
    page = _template("study.html").render(
        headline=wording.headline(scores, predictions, run),
        run=run,
        settings=settings,
        synthetic=run["synthetic"],
        preprocessing=wording.preprocessing(settings),
        profiles=[
            _embed(plotting.plot_slice_profile, scores, maps, axis)
            for axis, names in sweeps.items()
            if len(names) > 1
        ],
        means=means(shown) if len(shown) > 1 else None,
        boxes=_embed(plotting.plot_error_boxes, predictions, shown + solids, **stamp),
        solids=[section(view) for view in solids],
        slices=[section(view) for view in slices],
        **_check_context(check),
    )
    return Report(page, [entry["name"] for entry in run["inputs"]])


def render_check(check: Mapping[str, Any]) -> Report:
    """Return the page of a ``CohortCheck``, given its attributes."""
    page = _template("check.html").render(synthetic=check["is_synthetic"], **_check_context(check))
    return Report(page, [*check["scans"]["image"], check["source"]])


def _check_context(check: Mapping[str, Any]) -> dict[str, Any]:
    images = check["thumbnails"]
    thumbnails = _embed(plotting.plot_scans, images, check["mask_img"]) if images else None
    return {"check": check, "thumbnails": thumbnails}


def _spread(names: list[str]) -> list[str]:
    """Pick evenly spaced slices, by position alone."""
    count = min(len(names), _MOST_SLICES_SHOWN)
    return [names[int((place + 0.5) * len(names) / count)] for place in range(count)]


def _cuts_through(name: str, maps: Mapping[str, nib.Nifti1Image]) -> list[str]:
    """Name the slices that show a volume or slab: the three through its largest difference."""
    mask, grid = unpack(maps["mask"])
    if grid.is_flat:
        return [name]
    (view,) = resolve_views(name, grid, mask > 0)
    size = np.full(grid.shape, -1.0)
    size[view.box] = np.where(mask, np.nan_to_num(np.abs(unpack(maps["difference"])[0])), -1)[
        view.box
    ]
    peak = np.unravel_index(size.argmax(), grid.shape)
    return [f"{'xyz'[axis]}={grid.positions(axis)[peak[axis]]:.2f}" for axis in range(3)]


def _embed(plot: Callable[..., Figure], *arguments: Any, **options: Any) -> dict[str, Any]:
    """Draw a figure, and return it as an address with its width on the page."""
    figure, buffer = plot(*arguments, **options, figure=Figure()), io.BytesIO()
    figure.savefig(buffer, format="png", dpi=_DPI)
    return {
        "source": "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode(),
        "width": round(figure.get_figwidth() * 100),
    }


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "estimate": wording.estimate,
        "describe_view": wording.describe_view,
        "model_name": MODEL_NAMES.get,
        "file_name": lambda path: Path(path).name,
        "number": lambda value, spec: "–" if pd.isna(value) else format(value, spec),
    }
    return environment.get_template(name)

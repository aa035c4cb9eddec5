"""Choose the figures and tables of a study's report."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .. import plotting
from ..cohort.people import person_weights
from ..imaging.views import resolve_views
from ..plotting.maps import difference_layers, group_layers
from ..plotting.profile import slices_along
from ..plotting.slices import Layer, cuts_through_peak, limits, read_map, signed_layer
from . import wording
from .document import Report
from .headline import headline, main_metric
from .pages import check_context
from .rendering import embed, render, viewer_data
from .slice_figure import draw_slice_figure

_MOST_SLICES_SHOWN = 6


def render_study(study: Mapping[str, Any]) -> Report:
    """Return a study's report, given the attributes of a ``Study``."""
    page, run, scores = _Page(study), study["run"], study["scores"]
    sweeps = {axis: slices_along(scores, axis)["view"].unique().tolist() for axis in "zyx"}
    solids = sorted(scores["view"][scores["position_mm"].isna()].unique(), key="volume".__ne__)
    main = wording.main_view(scores)
    shown = _spread(max(sweeps.values(), key=len))
    validation, n_classes = page.validation, len(page.classes)
    priors = np.array(validation["priors"] if validation else [1 / n_classes] * n_classes)
    tested = study["folds"][0].test if validation else slice(None)
    groups = {"site": study["sites"], "sex": study["sexes"]}
    html = render(
        "study.html",
        headline=headline(study),
        run=run,
        settings=run["settings"],
        synthetic=run["synthetic"],
        validation=validation,
        priors=priors,
        no_skill=(1 - priors @ priors) / 2,
        n_flagged=(study["check"]["scans"]["flags"].iloc[tested] != "").sum(),
        groups={name: table.to_dict("records") for name, table in groups.items() if len(table)},
        is_within=main_metric(study) == "within_accuracy",
        learning=page.learning(),
        models=set(scores["model"]),
        adjustment=wording.adjustment(run["settings"]),
        unlabelled=study["flagged"].to_dict("records"),
        preprocessing=wording.preprocessing(run["settings"]),
        main=page.results(main) if main else None,
        best_slice=study["best_slice"].to_dict("records"),
        sweeps=[page.sweep(axis, names) for axis, names in sweeps.items() if names],
        solids=[page.solid(name) for name in solids],
        means=page.means(shown) if len(shown) > 1 else None,
        boxes=None if run["settings"]["n_splits"] == 1 else page.boxes(shown + solids),
        errors=page.errors(main) if main else None,
        is_mni=run["settings"]["mask"] == "mni",
        **check_context(study["check"]),
    )
    return Report(html, [entry["name"] for entry in run["inputs"]])


class _Page:
    """The sections of one study's report."""

    def __init__(self, study: Mapping[str, Any]) -> None:
        self.study, self.maps, self.classes = study, study["maps"], study["classes"]
        self.stamp = {"synthetic": study["run"]["synthetic"]}
        self.unit = wording.unit(study["run"]["settings"])
        self.predictions = dict(
            iter(study["predictions"].dropna(subset="predicted").groupby("view"))
        )
        self.validation = study["run"]["settings"].get("validation")
        mask, self.grid = read_map(self.maps["mask"])
        self.mask = mask > 0

    def means(self, views: list[str]) -> dict[str, Any]:
        """Draw the group means on some slices."""
        arguments = self.maps, self.classes, views
        return embed(plotting.plot_group_means, *arguments, unit=self.unit)

    def boxes(self, views: list[str]) -> dict[str, Any]:
        """Draw the error rates of each split on some views."""
        return embed(plotting.plot_error_boxes, self.study["predictions"], views, **self.stamp)

    def learning(self) -> dict[str, Any] | None:
        """Return the learning curve's figure, and FDNN's row for about half of the people."""
        if (curve := self.study["learning_curve"]).empty:
            return None
        rows = _rows(curve, "model", "fdnn")
        figure = embed(plotting.plot_learning_curve, curve, **self.stamp)
        return {"figure": figure, "half": rows[(len(rows) - 1) // 2], "all": rows[-1]}

    def results(self, view: str) -> dict[str, Any]:
        """Return one view's scores, comparisons, and FDNN's confusion counts in people."""
        fdnn = self._fdnn(view)
        weights, labels, guesses = person_weights(fdnn["subject"]), fdnn["label"], fdnn["predicted"]
        comparisons = _rows(self.study["comparisons"], "view", view)
        return {
            "view": view,
            "scores": _rows(self.study["scores"], "view", view),
            "recalls": _rows(self.study["recalls"], "view", view),
            "pairs": _rows(self.study["pairs"], "view", view),
            "added": {
                row["added_to"]: row for row in _rows(self.study["added_value"], "view", view)
            },
            "gains": {row["baseline"]: row for row in comparisons},
            "confusion": [
                [weights[(labels == true) & (guesses == said)].sum() for said in self.classes]
                for true in self.classes
            ],
        }

    def sweep(self, axis: str, names: list[str]) -> dict[str, Any]:
        """Return the browser of the slices along one axis."""
        key = f"{axis}_slices"
        layers = group_layers(self.maps, self.classes, key, self.unit)
        slices: list[dict[str, Any]] = [
            self.results(name)
            | {"figure": self._slice_figure(name, layers)}
            | {"calibration": self._calibration(name) if self.validation else None}
            for name in names
        ]
        profile = None
        if len(names) > 1:
            profile = embed(plotting.plot_slice_profile, self.study["scores"], self.maps, axis)
            for section in slices:  # how far down the figure each lies
                position = section["scores"][0]["position_mm"]
                height = np.interp(position, profile["limits"], profile["panel"])
                section["top"] = 100 * (1 - height)
        best = np.argmax([section["scores"][0]["balanced_accuracy"] for section in slices])
        browser: dict[str, Any] = {
            "axis": axis,
            "slices": slices,
            "profile": profile,
            "first": best,
        }
        if len(self.classes) > 2:
            arguments = self.maps, self.classes, key, _spread(names)
            browser["class_patterns"] = embed(plotting.plot_class_patterns, *arguments)
        return browser | self._places(key)

    def solid(self, name: str) -> dict[str, Any]:
        """Return the section of the volume, a slab or a 2D image."""
        (view,) = resolve_views(name, self.grid, self.mask)
        inside = np.zeros_like(self.mask)
        inside[view.box] = self.mask[view.box]
        pattern = read_map(self.maps[f"pattern_{view.map_name}"])[0]
        where = self.maps, view.map_name, cuts_through_peak(pattern, inside, self.grid)
        by_class = None
        if len(self.classes) > 2:
            by_class = embed(plotting.plot_class_patterns, self.maps, self.classes, *where[1:])
        return (
            self.results(name)
            | self._places(view.map_name)
            | {
                "roc": self._roc(name),
                "calibration": self._calibration(name),
                "class_patterns": by_class,
                "means": self.means(where[2]),
                "pattern": embed(plotting.plot_pattern, *where),
                "eigenimages": embed(plotting.plot_eigenimages, *where),
                "voxel_test": self._voxel_test(where[2]) if view.axis is None else None,
                "viewer": self._viewer(pattern) if name == "volume" else None,
            }
        )

    def errors(self, view: str) -> list[dict[str, Any]]:
        """Return the people whom FDNN most often got wrong."""
        fdnn = self._fdnn(view)
        if len(self.classes) > 2:  # the probability that is shown is then that of the true class
            columns = fdnn[[f"probability_{name}" for name in self.classes]].to_numpy()
            places = list(map(self.classes.index, fdnn["label"]))
            fdnn = fdnn.assign(probability=columns[range(len(fdnn)), places])
        people = (
            fdnn.assign(wrong=fdnn["label"] != fdnn["predicted"])
            .groupby(["subject", "label"], as_index=False)
            .agg(
                share=("wrong", "mean"),
                tests=("wrong", "size"),
                probability=("probability", "mean"),
            )
        )
        should_be = (people["label"] == self.classes[-1]) | (len(self.classes) > 2)
        people["miss"] = (people["probability"] - should_be).abs()
        worst = people[people["share"] >= 0.5].sort_values(["share", "miss"], ascending=False)
        return worst.to_dict("records")

    def _voxel_test(self, views: list[str]) -> dict[str, Any] | None:
        if "difference_t" not in self.maps:
            return None
        surviving = difference_layers(self.maps)[1].values
        counts = {"lower": np.sum(surviving < 0), "higher": np.sum(surviving > 0)}
        return counts | {"figure": embed(plotting.plot_difference, self.maps, views)}

    def _fdnn(self, view: str) -> pd.DataFrame:
        return self.predictions[view][self.predictions[view]["model"] == "fdnn"]

    def _slice_figure(self, name: str, layers: list[Layer]) -> dict[str, Any]:
        (view,) = resolve_views(name, self.grid, self.mask)
        judged = self.predictions[name], self.classes
        return draw_slice_figure(view, layers, self.mask, self.grid, *judged, **self.stamp)

    def _roc(self, view: str) -> dict[str, Any]:
        judged = self.predictions[view], self.classes, view
        return embed(plotting.plot_roc, *judged, **self.stamp)

    def _calibration(self, view: str) -> dict[str, Any]:
        priors = self.validation["priors"] if self.validation else None
        judged = self.predictions[view], self.classes, view
        return embed(plotting.plot_calibration, *judged, priors=priors, **self.stamp)

    def _places(self, key: str) -> dict[str, Any]:
        regions = _rows(self.study["regions"], "map", key)
        regions.sort(key=lambda row: -np.nan_to_num(abs(row["pattern"]), nan=-1))
        return {"peaks": _rows(self.study["peaks"], "map", key), "regions": regions}

    def _viewer(self, pattern: np.ndarray) -> dict[str, Any]:
        mean, difference = (
            read_map(self.maps[name])[0] for name in ("mean_negative", "difference")
        )
        mean = mean + difference / 2
        layers = [
            Layer("Mean", mean, self.unit, "gray", limits(mean[self.mask])),
            signed_layer("Pattern", pattern, "Change per SD of the decision"),
            signed_layer(f"{self.classes[-1]} − {self.classes[0]}", difference, "Difference"),
        ]
        if "difference_t" in self.maps:
            layers.append(
                difference_layers(self.maps)[1]._replace(title="t, where corrected p ≤ 0.05")
            )
        return viewer_data(layers, self.mask, self.grid)


def _rows(table: pd.DataFrame, column: str, value: str) -> list[dict[str, Any]]:
    return table[table[column] == value].to_dict("records") if len(table) else []


def _spread(names: list[str]) -> list[str]:
    """Pick evenly spaced slices, by position alone."""
    count = min(len(names), _MOST_SLICES_SHOWN)
    return [names[int((place + 0.5) * len(names) / count)] for place in range(count)]

"""Refuse a model file with settings that no training could have given it, before they are used."""

from collections.abc import Iterator
from math import comb
from numbers import Real
from typing import Any

import numpy as np

from ..imaging.cortex import N_VERTICES
from ..imaging.geometry import is_diagonal
from ..imaging.settings import check_smoothing
from ..imaging.templates import HEAD_GRID
from ..imaging.territories import TERRITORIES
from ..pipeline import Pipeline
from ..pipeline.data import Volumes

_LONGEST_AXIS = 2**14
_VOXEL_MM = (0.001, 1000)

# Each test is the name of a part, and whether that part is sound.
Tests = Iterator[tuple[str, Any]]


def check_content(content: dict[str, Any]) -> None:
    """Raise ValueError, naming the first part of a saved model that cannot be right."""
    for settings in (content["parameters"], content["preprocessing"]):
        check_smoothing(settings["smoothing_fwhm"])
    parts = _test_space, _test_classifiers, _test_steps, _test_sites, _test_norms, _test_description
    for tests in parts:
        for name, is_sound in tests(content):
            if not is_sound:
                raise ValueError(f"its {name} cannot be right")


def try_parts(pipeline: Pipeline) -> None:
    """Put the training mean through a restored pipeline, which fails if its parts do not fit."""
    steps, mean = pipeline.steps, pipeline.steps["gaps"].fill[None].copy()
    images = steps["gaps"].transform(Volumes(mean, pipeline.space).consume(pipeline.view))
    steps["networks"].transform(steps["scaling"].transform(steps["basis"].transform(images)))
    steps["slices"].log_likelihoods(images)
    steps["deficits"].find(images)


def _test_space(content: dict[str, Any]) -> Tests:
    space = content["preprocessing"]
    shape, affine = tuple(space["shape"]), space["affine"]
    layers = [space["mask"], *content["steps"]["gaps"].values()]
    layers += [space["reference"]] * (space["reference"] is not None)
    yield "shape", all(layer.shape == shape for layer in layers) and max(shape) <= _LONGEST_AXIS
    yield "affine", _is_array(affine) and affine.shape == (4, 4) and is_diagonal(affine, shape)
    sizes = affine.diagonal()[:3]
    yield "voxel size", not space["in_mm"] or np.array_equal(sizes, sizes.clip(*_VOXEL_MM))
    yield "in_mm or is_mni", {type(space["in_mm"]), type(space["is_mni"])} == {bool}
    yield "aspect", _is_amount(space["aspect"]) and space["aspect"] > 0
    yield "register", space["register"] in ("auto", "always", "never")
    yield "equalising", all(_is_amount(mm) and mm < 1e4 for mm in space["equalising"].values())
    yield "template", space["template"] is None or space["template"].shape == HEAD_GRID.shape


def _test_classifiers(content: dict[str, Any]) -> Tests:
    for steps in (content["steps"], *content["steps"]["slices"].values()):
        pairs, basis = steps["networks"]["pairs"], dict(steps["basis"])
        yield "pairs", len(pairs) == comb(len(content["classes"]), 2) and all(pairs)
        stacks = [stack for pair in pairs for stack in pair]
        arrays = [stack[name] for stack in stacks for name in ("parameters", "gains", "weights")]
        arrays += [*basis.pop("factors"), *basis.values(), *steps["scaling"].values()]
        focuses = filter(None, steps["networks"]["focuses"])
        arrays += [array for focus in focuses for array in focus.values()]
        yield "numbers", all(map(_is_array, arrays))
        yield "depth", all(1 <= own["depth"] <= own["parameters"].shape[1] for own in stacks)


def _test_steps(content: dict[str, Any]) -> Tests:
    steps = content["steps"]
    pairs, basis = steps["networks"]["pairs"], steps["basis"]
    codings = steps["adjustment"]["codings"]
    arrays = [steps["gaps"]["fill"], steps["adjustment"]["slopes"]]
    arrays += [steps["combination"][name] for name in ("coefficients", "weights")]
    yield "numbers", all(map(_is_array, arrays + [coding["mean"] for coding in codings]))
    yield "screen", all(map(_is_amount, steps["screen"].values()))
    yield "adjustment", all(_is_amount(coding["scale"]) and coding["scale"] for coding in codings)
    combination = steps["combination"]
    width = 1 + sum(len(coding["mean"]) for coding in combination["codings"])
    shapes = combination["coefficients"].shape, combination["weights"].shape
    yield "combination", width == 1 or shapes == ((len(pairs), width), (len(pairs), 2))
    n_columns = sum(len(coding["mean"]) for coding in codings)
    yield (
        "slopes",
        not codings or steps["adjustment"]["slopes"].shape == (n_columns, basis["mean"].size),
    )


def _test_norms(content: dict[str, Any]) -> Tests:
    step, finder = content["steps"]["norms"], dict(content["steps"]["deficits"])
    n_voxels = content["preprocessing"]["mask"].sum()
    sizes = {"voxels": n_voxels, "regions": 3 * len(TERRITORIES), "surface": N_VERTICES}
    yield "norms", list(step["norms"].keys()) in ([], ["voxels"], list(sizes))
    for name, norm in step["norms"].items():
        yield "norms", all(_is_array(own) and own.shape == (sizes[name],) for own in norm.values())
    places = range(len(content["classes"])) if step["norms"] else [None]
    yield "reference group", step["reference"] in places
    yield "deficits", _is_amount(finder.pop("limit")) and all(map(_is_array, finder.values()))


def _test_sites(content: dict[str, Any]) -> Tests:
    step = content["steps"]["sites"]
    names, arrays = step["sites"], [step[name] for name in ("centre", "spread", "slopes")]
    yield "sites", set(map(type, names + step["small_sites"])) <= {str}
    yield "numbers", all(map(_is_array, [*arrays, step["shifts"], step["gains"]]))
    if names:
        voxels, size = step["voxels"], content["steps"]["basis"]["mean"].size
        yield "sites' voxels", voxels.dtype == bool and voxels.shape == (size,)
        shapes = {step["shifts"].shape, step["gains"].shape}
        shapes |= {(len(names), array.shape[-1]) for array in arrays}
        yield "sites' effects", shapes == {(len(names), voxels.sum())}


def _test_description(content: dict[str, Any]) -> Tests:
    names, parameters, training = content["classes"], content["parameters"], content["training"]
    yield "classes", len(names) >= 2 and names == sorted(set(names))
    yield "order of classes", training["order"] is None or sorted(training["order"]) == names
    yield "positive class", parameters["positive"] in [None, *names]
    yield "average_frames", parameters["average_frames"] in (True, False, None)
    yield "n_jobs", parameters["n_jobs"] == -1
    people, tracers = training["people"], training["tracers"]
    yield "people", len(people) == len(names) and all(map(_is_amount, people))
    yield "quantiles", np.shape(training["held_out_quantiles"]) == (comb(len(names), 2), 2, 5)
    yield "tracers", isinstance(tracers, list) and set(map(type, tracers)) <= {str}
    yield "fingerprints or date", {type(training["fingerprints"]), type(training["date"])} == {str}
    yield "pools", training["pools"] is None or set(training["pools"]) == set(map(str, names))
    yield "accuracy", training["accuracy"] is None or _is_amount(training["accuracy"]["auc"])


def _is_amount(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < np.inf


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and bool(np.isfinite(value).all())

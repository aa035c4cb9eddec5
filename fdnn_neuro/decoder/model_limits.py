"""Refuse a model file with settings that no training could have given it, before they are used."""

from collections.abc import Iterator
from math import comb
from numbers import Real
from typing import Any

import numpy as np

from ..imaging.geometry import is_diagonal
from ..imaging.settings import check_smoothing
from ..imaging.templates import HEAD_GRID

_LONGEST_AXIS = 2**14
_VOXEL_MM = (0.001, 1000)

# Each test is the name of a part, and whether that part is sound.
Tests = Iterator[tuple[str, Any]]


def check_content(content: dict[str, Any]) -> None:
    """Raise ValueError, naming the first part of a saved model that cannot be right."""
    for settings in (content["parameters"], content["preprocessing"]):
        check_smoothing(settings["smoothing_fwhm"])
    for tests in (_test_space, _test_steps, _test_sites, _test_description):
        for name, is_sound in tests(content):
            if not is_sound:
                raise ValueError(f"its {name} cannot be right")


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


def _test_steps(content: dict[str, Any]) -> Tests:
    steps = content["steps"]
    pairs, basis, codings = (
        steps["networks"]["pairs"],
        steps["basis"],
        steps["adjustment"]["codings"],
    )
    yield "pairs", len(pairs) == comb(len(content["classes"]), 2) and all(pairs)
    stacks = [stack for pair in pairs for stack in pair]
    arrays = [stack[name] for stack in stacks for name in ("parameters", "gains", "weights")]
    arrays += [*basis["factors"], *(array for name, array in basis.items() if name != "factors")]
    arrays += [*steps["scaling"].values(), steps["gaps"]["fill"], steps["adjustment"]["slopes"]]
    arrays += [steps["combination"][name] for name in ("coefficients", "weights")]
    focuses = filter(None, steps["networks"]["focuses"])
    arrays += [array for focus in focuses for array in focus.values()]
    yield "numbers", all(map(_is_array, arrays + [coding["mean"] for coding in codings]))
    yield "depth", all(1 <= stack["depth"] <= stack["parameters"].shape[1] for stack in stacks)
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
    yield "fingerprints", isinstance(training["fingerprints"], str)
    yield "pools", training["pools"] is None or set(training["pools"]) == set(map(str, names))
    yield "accuracy", training["accuracy"] is None or _is_amount(training["accuracy"]["auc"])


def _is_amount(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < np.inf


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and bool(np.isfinite(value).all())

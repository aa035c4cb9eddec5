"""Refuse a model file with settings that no training could have given it, before they are used."""

from collections.abc import Iterator
from math import comb
from numbers import Real
from typing import Any

import numpy as np

from ..imaging.geometry import is_diagonal
from ..imaging.space import check_smoothing
from ..imaging.templates import HEAD_GRID

_LONGEST_AXIS = 2**14
_VOXEL_MM = (0.001, 1000)


def check_content(content: dict[str, Any]) -> None:
    """Raise ValueError, naming the first part of a saved model that cannot be right."""
    for settings in (content["parameters"], content["preprocessing"]):
        check_smoothing(settings["smoothing_fwhm"])
    for name, is_sound in _tests(content):
        if not is_sound:
            raise ValueError(f"its {name} cannot be right")


def _tests(content: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    space, classifier, training = (
        content["preprocessing"],
        content["classifier"],
        content["training"],
    )
    shape, affine = tuple(space["shape"]), space["affine"]
    layers = [space[name] for name in ("mask", "withheld", "unused", "fill")]
    layers += [space["reference"]] * (space["reference"] is not None)
    yield "shape", all(layer.shape == shape for layer in layers) and max(shape) <= _LONGEST_AXIS
    yield (
        "affine",
        affine.shape == (4, 4) and np.isfinite(affine).all() and is_diagonal(affine, shape),
    )
    sizes = affine.diagonal()[:3]
    yield "voxel size", not space["in_mm"] or np.array_equal(sizes, sizes.clip(*_VOXEL_MM))
    yield "in_mm or is_mni", {type(space["in_mm"]), type(space["is_mni"])} == {bool}
    yield "aspect", _is_amount(space["aspect"]) and space["aspect"] > 0
    yield "register", space["register"] in ("auto", "always", "never")
    yield "template", space["template"] is None or space["template"].shape == HEAD_GRID.shape
    yield "screen", all(map(_is_amount, content["screen"].values()))
    yield "average_frames", content["parameters"]["average_frames"] in (True, False, None)
    yield "n_jobs", content["parameters"]["n_jobs"] == -1

    names = classifier["classes"]
    yield "classes", len(names) >= 2 and names == sorted(set(names))
    yield "positive class", content["parameters"]["positive"] in [None, *names]
    yield "pairs", len(classifier["pairs"]) == comb(len(names), 2) and all(classifier["pairs"])
    stacks = [stack for pair in classifier["pairs"] for stack in pair]
    arrays = [
        own for name, own in classifier.items() if name not in ("classes", "factors", "pairs")
    ]
    arrays += [stack[name] for stack in stacks for name in ("parameters", "gains", "weights")]
    arrays += [*classifier["factors"], space["fill"]]
    yield "numbers", all(isinstance(own, np.ndarray) and np.isfinite(own).all() for own in arrays)
    yield "depth", all(1 <= stack["depth"] <= stack["parameters"].shape[1] for stack in stacks)
    yield (
        "people",
        len(training["people"]) == len(names) and all(map(_is_amount, training["people"])),
    )
    yield "quantiles", np.shape(training["held_out_quantiles"]) == (len(classifier["pairs"]), 2, 5)
    yield (
        "tracers",
        isinstance(training["tracers"], list) and {*map(type, training["tracers"])} <= {str},
    )


def _is_amount(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < np.inf

"""A decoder as plain values and arrays, and back; see docs/formats.md.

Only aggregates are written: no subject's ID, path, image, score or decision.
"""

from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import nibabel as nib
import numpy as np

from ..classifiers import FDNNClassifier
from ..imaging.masks import keyword_of
from ..imaging.sharpness import Equalising
from ..imaging.space import Space
from ..pipeline.combining import Combiner
from ..pipeline.deficits import DeficitFinder
from ..pipeline.harmonising import Harmoniser
from ..pipeline.norms import Norms

if TYPE_CHECKING:
    from .estimator import FDNNDecoder

FORMAT_VERSION = 4
_FEWEST_TO_SAVE = 3
# Stands for a mask, reference or template from a file; its voxels are kept, and its path is not.
STORED = "stored"


def pack(decoder: FDNNDecoder) -> dict[str, Any]:
    """Return the content of a fitted decoder's file."""
    if min(decoder.training_["people"]) < _FEWEST_TO_SAVE:
        raise ValueError(
            f"A model of under {_FEWEST_TO_SAVE} people in a class would give their scans "
            "away, so it is not saved."
        )
    return {
        "written_by": version("fdnn-neuro"),
        "parameters": _pack_parameters(decoder.get_params(deep=False), decoder.priors_),
        "classes": decoder.classes_.tolist(),
        "training": decoder.training_,
        **decoder.pipeline_.state(),
    }


def migrate(content: dict[str, Any]) -> dict[str, Any]:
    """Bring a model of an earlier format to the present one. Its answers do not change."""
    if "steps" not in content:
        content = _from_format_1(content)
    if "sites" not in content["steps"]:
        content = _from_format_2(content)
    return content if "norms" in content["steps"] else _from_format_3(content)


def _from_format_3(content: dict[str, Any]) -> dict[str, Any]:
    """Format 3 had no norms, no search for other deficits, no models of slices and no date."""
    added = {"norms": Norms.idle().state(), "deficits": DeficitFinder.idle().state(), "slices": {}}
    return content | {
        "steps": content["steps"] | added,
        "training": content["training"] | {"date": ""},
    }


def _from_format_2(content: dict[str, Any]) -> dict[str, Any]:
    """Format 2 did not equalise or focus, and regressed the site out like any other covariate."""
    pairs = [
        [stack | {"columns": np.indices(stack["gains"].shape)[1]} for stack in pair]
        for pair in content["steps"]["networks"]["pairs"]
    ]
    networks = {"pairs": pairs, "focuses": [None] * len(pairs)}
    space = {"equalising": Equalising()._asdict(), "finds_unmasked_padding": False}
    screen = content["steps"]["screen"] | {"least_level": 0, "most_level": 0}
    return content | {
        "parameters": content["parameters"]
        | {"equalise": False, "adjust_on": "all", "covariates": []},
        "preprocessing": content["preprocessing"] | space,
        "steps": content["steps"]
        | {
            "sites": Harmoniser.idle().state(),
            "screen": screen,
            "networks": networks,
            "combination": Combiner.idle().state(),
        },
    }


def _from_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Format 1 had no list of steps."""
    registration = {"register": "auto", "template": None}
    space, learned = registration | content["preprocessing"], dict(content["classifier"])
    classes, _ = learned.pop("classes"), learned.pop("priors")
    steps = {
        "gaps": {name: space.pop(name) for name in ("withheld", "unused", "fill")},
        "screen": content["screen"],
        "adjustment": {"codings": [], "slopes": np.zeros((0, 0), np.float32)},
        "scaling": {name: learned.pop(name) for name in ("usable", "centres", "spreads")},
        "networks": {"pairs": learned.pop("pairs")},
        "basis": learned,
    }
    unknown: dict[str, Any] = {
        "tracers": [],
        "order": None,
        "pools": None,
        "fingerprints": "",
        "accuracy": None,
    }
    return {
        "parameters": registration | {"classifier": None} | content["parameters"],
        "preprocessing": space,
        "steps": steps,
        "classes": classes,
        "training": unknown | content["training"],
    }


def _pack_parameters(parameters: dict[str, Any], priors: np.ndarray) -> dict[str, Any]:
    """Return a decoder's parameters, without those that belong to one machine."""
    portable = parameters | {"n_jobs": -1, "priors": priors, "classifier": None}
    for role in ("mask", "reference"):
        portable[role] = keyword_of(parameters[role], role) or STORED
    portable["template"] = None if parameters["template"] is None else STORED
    if (classifier := parameters["classifier"]) is None:
        return _plain(portable)
    return _plain(portable) | {"classifier": _plain(classifier.get_params() | {"priors": None})}


def unpack_parameters(saved: dict[str, Any], space: Space) -> dict[str, Any]:
    """Return the saved parameters. A stored mask, reference or template becomes an image."""
    roles = (role for role in ("mask", "reference", "template") if saved[role] == STORED)
    parameters = saved | {role: _stored_image(space, role) for role in roles}
    if saved["classifier"] is not None:
        parameters["classifier"] = FDNNClassifier(**saved["classifier"])
    return parameters


def _plain(parameters: dict[str, Any]) -> dict[str, Any]:
    is_seed = isinstance(parameters["random_state"], int | np.integer)
    portable = parameters | {"device": "cpu"} | ({} if is_seed else {"random_state": None})
    return {name: np.asarray(value).tolist() for name, value in portable.items()}


def _stored_image(space: Space, role: str) -> nib.Nifti1Image:
    if role != "template":
        return space.grid.to_image(getattr(space, role))
    assert space.template.values is not None
    return space.template.grid.to_image(space.template.values)

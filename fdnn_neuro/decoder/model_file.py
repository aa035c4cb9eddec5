"""A decoder as plain values and arrays, and back; see docs/formats.md.

Only aggregates are written: no subject's ID, path, image, score or decision.
"""

from typing import Any

import nibabel as nib
import numpy as np

from ..classifiers import FDNNClassifier
from ..imaging.masks import keyword_of
from ..imaging.space import Space

FORMAT_VERSION = 2
# Stands for a mask, reference or template from a file; its voxels are kept, and its path is not.
STORED = "stored"


def migrate(content: dict[str, Any]) -> dict[str, Any]:
    """Bring a model of format 1, which had no list of steps, to the present format."""
    if "steps" in content:
        return content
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


def pack_parameters(parameters: dict[str, Any], priors: np.ndarray) -> dict[str, Any]:
    """Return a decoder's parameters, without those that belong to one machine."""
    portable = parameters | {"n_jobs": -1, "priors": priors, "classifier": None}
    for role in ("mask", "reference"):
        portable[role] = keyword_of(parameters[role], role) or STORED
    portable["template"] = None if parameters["template"] is None else STORED
    if (classifier := parameters["classifier"]) is None:
        return _plain(portable)
    return _plain(portable) | {"classifier": _plain(classifier.get_params() | {"priors": None})}


def unpack_parameters(saved: dict[str, Any], space: Space) -> dict[str, Any]:
    """Undo :func:`pack_parameters`. A stored mask, reference or template becomes an image."""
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

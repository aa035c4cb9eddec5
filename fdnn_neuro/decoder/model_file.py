"""The fitted steps of a decoder as plain values and arrays, and back; see docs/formats.md.

Only aggregates are written: no subject's ID, path, image, score or decision.
"""

from dataclasses import asdict
from typing import Any

import nibabel as nib
import numpy as np

from ..classifiers import FDNNClassifier
from ..classifiers.ensemble import Ensemble, Member
from ..classifiers.scaling import ScoreScaler
from ..decomposition import TensorFPCA
from ..decomposition.svd import PrincipalAxes
from ..imaging import PETMasker
from ..imaging.gaps import Repair
from ..imaging.geometry import Grid
from ..imaging.masks import keyword_of
from ..imaging.space import Space
from ..imaging.templates import Template
from ..imaging.views import resolve_views
from ..network import Architecture, Networks

FORMAT_VERSION = 2
# Stands for a mask, reference or template from a file; its voxels are kept, and its path is not.
STORED = "stored"


def migrate(content: dict[str, Any]) -> dict[str, Any]:
    """Bring a model of format 1, whose training scans came normalised, to the present format."""
    registration = {"register": "auto", "template": None}
    content = content | {"training": {"tracers": []} | content["training"]}
    return content | {key: registration | content[key] for key in ("parameters", "preprocessing")}


def pack_parameters(parameters: dict[str, Any], priors: np.ndarray) -> dict[str, Any]:
    """Return a decoder's parameters, without those that belong to one machine."""
    portable = parameters | {"device": "cpu", "n_jobs": -1, "priors": priors}
    portable |= {
        role: keyword_of(parameters[role], role) or STORED for role in ("mask", "reference")
    }
    portable["template"] = None if parameters["template"] is None else STORED
    if not isinstance(parameters["random_state"], int | np.integer):
        portable["random_state"] = None
    return {name: np.asarray(value).tolist() for name, value in portable.items()}


def pack_masker(masker: PETMasker) -> dict[str, Any]:
    """Return the preprocessing."""
    space, repair = masker.space_, masker.repair_
    return {
        "shape": space.grid.shape,
        "affine": space.grid.affine,
        "in_mm": space.grid.in_mm,
        "mask": space.mask,
        "reference": space.reference,
        "smoothing_fwhm": space.smoothing_fwhm,
        "is_mni": space.is_mni,
        "aspect": space.aspect,
        "register": space.register,
        "template": space.template.values,
        "view": masker.view_.name,
        "withheld": repair.withheld,
        "unused": repair.unused,
        "fill": repair.fill,
    }


def restore_masker(masker: PETMasker, saved: dict[str, Any]) -> PETMasker:
    """Make ``masker`` fitted."""
    grid = Grid(tuple(saved["shape"]), saved["affine"], saved["in_mm"])
    names = "mask", "reference", "smoothing_fwhm", "is_mni", "aspect", "register"
    settings = {name: saved[name] for name in names}
    masker.space_ = Space(grid, **settings, template=Template(saved["template"]))
    (masker.view_,) = resolve_views(saved["view"], grid, saved["mask"])
    masker.repair_ = Repair(saved["withheld"], saved["unused"], saved["fill"])
    return masker


def stored_image(masker: PETMasker, role: str) -> nib.Nifti1Image:
    """Return a fitted masker's "mask", "reference" or "template" as an image."""
    space = masker.space_
    if role != "template":
        return space.grid.to_image(getattr(space, role))
    assert space.template.values is not None
    return space.template.grid.to_image(space.template.values)


def pack_classifier(classifier: FDNNClassifier) -> dict[str, Any]:
    """Return the basis, the scaling of its scores, and the networks."""
    fpca = classifier.fpca_
    assert fpca is not None  # a decoder always uses FPCA
    return {
        "classes": classifier.classes_.tolist(),
        "priors": classifier.priors_,
        "mean": fpca.mean_,
        "factors": fpca.factors_,
        "core_mean": fpca.basis_.mean,
        "core_axes": fpca.basis_.axes,
        "explained_variance": fpca.explained_variance_,
        "explained_variance_ratio": fpca.explained_variance_ratio_,
        "usable": classifier.scaler_.usable,
        "centres": classifier.scaler_.centres,
        "spreads": classifier.scaler_.spreads,
        "pairs": [
            [
                asdict(networks.architecture)
                | {"parameters": networks.parameters, "gains": gains, "weights": weights}
                for networks, gains, weights in ensemble.members
            ]
            for ensemble in classifier.ensembles_
        ],
    }


def restore_classifier(classifier: FDNNClassifier, saved: dict[str, Any]) -> FDNNClassifier:
    """Make ``classifier`` fitted."""
    count, grid = len(saved["core_axes"]), saved["mean"].shape
    fpca = TensorFPCA(count).set_output(transform="default")
    fpca.mean_, fpca.factors_, fpca.n_components_ = saved["mean"], saved["factors"], count
    fpca.basis_ = PrincipalAxes(
        saved["core_mean"], saved["core_axes"], np.empty((0, count)), np.nan
    )
    fpca.explained_variance_ = saved["explained_variance"]
    fpca.explained_variance_ratio_ = saved["explained_variance_ratio"]
    fpca.n_features_in_ = classifier.n_features_in_ = grid[0]
    classifier.fpca_, classifier.grid_shape_ = fpca, grid
    classifier.classes_, classifier.priors_ = np.array(saved["classes"]), saved["priors"]
    classifier.scaler_ = ScoreScaler(saved["usable"], saved["centres"], saved["spreads"])
    classifier.ensembles_ = [Ensemble([*map(_member, own)], np.empty(0)) for own in saved["pairs"]]
    return classifier


def _member(saved: dict[str, Any]) -> Member:
    architecture = Architecture(saved["depth"], saved["n_inputs"], saved["width"], saved["bound"])
    return Member(Networks(architecture, saved["parameters"]), saved["gains"], saved["weights"])

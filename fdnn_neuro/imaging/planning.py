"""Decide whether a cohort is registered, and read all of its scans alike."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..registration import Volume
from .alignment import needs_registration
from .masks import keyword_of
from .memory import Allocator
from .placement import MOST_MILLIMETRES, locate_brain, lying_apart
from .preprocessing import Reading, read_volumes
from .problems import attempt
from .scans import Images, Scan, open_scans
from .space import Space, make_space
from .templates import Template, load_template

if TYPE_CHECKING:
    from .masker import PETMasker


def open_in_space(
    imgs: Images, masker: "PETMasker", progress: bool = False
) -> tuple[list[Scan], Space]:
    """Check the images' headers, and work out where ``masker`` would put them.

    One scan of each grid is tested, since a grid in scanner space is of no use to a cohort.
    """
    if masker.register not in ("auto", "always", "never"):
        raise ValueError(f"register must be 'auto', 'always' or 'never', not {masker.register!r}.")
    template, is_mni = load_template(masker.template), keyword_of(masker.mask, "mask") == "mni"
    if is_mni:
        _check_in_mni(template)
    scans, register = open_scans(imgs, masker.average_frames, progress), masker.register
    has_template = is_mni or template.values is not None
    if register == "auto" and has_template and not any(scan.grid.is_flat for scan in scans):
        samples = {(scan.grid.shape, scan.grid.affine.tobytes()): scan for scan in scans}.values()
        if any(attempt(needs_registration, scan, template.target) is True for scan in samples):
            register = "always"
    return scans, _make_space(scans, masker, register, template)


def read_alike(
    scans: Sequence[Scan],
    space: Space,
    masker: "PETMasker",
    progress: bool = False,
    allocator: Allocator | None = None,
) -> Reading:
    """Read a training set. If any scan had to be registered, all are, in a new space."""
    reading = read_volumes(scans, space, masker.n_jobs, progress, allocator)
    alignments = reading.alignments
    if space.register == "auto" and any(own.is_registered and not own.fault for own in alignments):
        del reading  # frees the cohort's memory
        space = _make_space(scans, masker, "always", space.template)
        return read_volumes(scans, space, masker.n_jobs, progress, allocator)
    for row in lying_apart([own.pose for own in alignments]):
        alignments[row] = alignments[row]._replace(fault="apart")
    return reading


def _make_space(
    scans: Sequence[Scan], masker: "PETMasker", register: str, template: Template
) -> Space:
    grid = masker.target_affine, masker.target_shape
    return make_space(
        scans, masker.mask, masker.reference, masker.smoothing_fwhm, *grid, register, template
    )


def _check_in_mni(template: Template) -> None:
    """Refuse a template that shows a brain elsewhere than under the MNI mask."""
    if template.values is None:
        return
    pose = locate_brain(Template().target, Volume(template.values, template.grid.affine))
    if pose and pose.is_brain and pose.distance(np.eye(4)) > MOST_MILLIMETRES:
        raise ValueError(
            "The template is not in MNI space, so the MNI mask would not fit scans registered to "
            "it. Register it first (fdnn-neuro register), or give a mask in its space (--mask)."
        )

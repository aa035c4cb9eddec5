"""Read a cohort's scans into one space. Whether they are registered is decided for all at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..cores import in_threads, using_cores
from ..imaging.alignment import needs_registration
from ..imaging.faults import Alignment, describe_faults
from ..imaging.masks import keyword_of
from ..imaging.placement import MOST_MILLIMETRES, locate_brain
from ..imaging.preprocessing import preprocess
from ..imaging.problems import attempt, settle
from ..imaging.progress import progress_bar
from ..imaging.scans import Images, Scan, open_scans
from ..imaging.settings import Preprocessing
from ..imaging.sharpness import Sharpness
from ..imaging.space import Space, make_space
from ..imaging.templates import Template, load_template
from ..registration import Pose, Volume
from ..registration.search import LEAST_COVERAGE
from .gaps import GapFiller
from .memory import Allocator

# If this share of a cohort shows a brain, the other scans must lie like those too.
_MOST_SCANS = 0.75


class Reading(NamedTuple):
    """A cohort in memory.

    Attributes
    ----------
    volumes : float32 ndarray of shape (n, x, y, z)
        Zero outside ``space.support``, and NaN where a scan lacks a voxel inside it.
    references : ndarray of shape (n,)
        The value by which each scan was divided.
    alignments : list of Alignment
        How each scan lies. Only a cohort check may go on with one that has a fault.
    space : Space
        Where they were read to.
    resolutions, noises : ndarray of shape (n,)
        Each scan's effective FWHM and its noise, before any smoothing of ours; NaN if unknown.
    """

    volumes: np.ndarray
    references: np.ndarray
    alignments: list[Alignment]
    space: Space
    resolutions: np.ndarray
    noises: np.ndarray

    def faults(self, scans: Sequence[Scan], tolerated: str | None = None) -> list[str]:
        """Return a problem for each way in which some of ``scans`` do not lie as they should."""
        judged = [
            Alignment() if placed.fault == tolerated else placed for placed in self.alignments
        ]
        return describe_faults([scan.name for scan in scans], judged, self.space.cuts)


@using_cores()
def read_volumes(
    scans: Sequence[Scan],
    space: Space,
    progress: bool = False,
    allocator: Allocator | None = None,
) -> Reading:
    """Read scans in parallel, and refuse all that cannot be used."""
    space.check_compatible(scans)
    allocator, shape = allocator or Allocator(), (len(scans), *space.grid.shape)
    allocator.check_room(shape)
    volumes = allocator.zeros(shape)
    title = "Registering" if space.register == "always" else "Reading scans"
    results = read_rows(scans, range(len(scans)), space, volumes, title, progress)
    references, alignments, sharpness = zip(*results, strict=True)
    return Reading(volumes, np.array(references), list(alignments), space, *np.array(sharpness).T)


def read_rows(
    scans: Sequence[Scan],
    rows: Sequence[int],
    space: Space,
    volumes: np.ndarray,
    title: str,
    progress: bool,
) -> list[tuple[float, Alignment, Sharpness]]:
    """Read some of ``scans`` into their rows of ``volumes``, and return what was found of each."""
    support, *_ = space.support, space.target, space.gauge  # built here, and not by every thread

    def read(row: int) -> tuple[float, Alignment, Sharpness] | ValueError:
        return attempt(preprocess, scans[row], space, support, volumes[row])

    return settle(progress_bar(in_threads(read, rows), title, len(rows), progress))


def open_in_space(
    imgs: Images, settings: Preprocessing, progress: bool = False
) -> tuple[list[Scan], Space]:
    """Check the images' headers, and work out where ``settings`` would put them.

    One scan of each grid is tested, since a grid in scanner space is of no use to a cohort.
    """
    template, is_mni = load_template(settings.template), keyword_of(settings.mask, "mask") == "mni"
    if is_mni:
        _check_in_mni(template)
    scans, register = open_scans(imgs, settings.average_frames, progress), settings.register
    has_template = is_mni or template.values is not None
    if register == "auto" and has_template and not any(scan.grid.is_flat for scan in scans):
        samples = {(scan.grid.shape, scan.grid.affine.tobytes()): scan for scan in scans}.values()
        if any(attempt(needs_registration, scan, template.target) is True for scan in samples):
            register = "always"
    return scans, make_space(scans, replace(settings, register=register), template)


def read_alike(
    scans: Sequence[Scan],
    space: Space,
    settings: Preprocessing,
    progress: bool = False,
    allocator: Allocator | None = None,
) -> Reading:
    """Read a training set. If any scan had to be registered, all are, in a new space."""
    reading = read_volumes(scans, space, progress, allocator)
    alignments = reading.alignments
    if space.register == "auto" and any(
        placed.is_registered and not placed.fault for placed in alignments
    ):
        del reading  # frees the cohort's memory
        space = make_space(scans, replace(settings, register="always"), space.template)
        return read_volumes(scans, space, progress, allocator)
    for row in _lying_apart([placed.pose for placed in alignments]):
        alignments[row] = alignments[row]._replace(fault="apart")
    return reading


def read_new_scans(
    scans: Sequence[Scan], space: Space, filler: GapFiller, progress: bool = False
) -> Reading:
    """Read scans for a fitted model.

    If its training scans came normalised, a scan that is not is registered to their mean.
    """
    if space.register != "always":
        is_known = space.mask & ~filler.withheld & (filler.fill != 0)
        mean = Template(np.where(is_known, filler.fill, np.nan), space.grid)
        space = replace(space, training_mean=mean)
    return read_volumes(scans, space, progress)


def _lying_apart(poses: Sequence[Pose | None]) -> list[int]:
    """Return the rows whose brain does not lie where the cohort's most central one does."""
    brains = [pose for pose in poses if pose and pose.is_brain]
    if not brains:
        return []
    median = np.median([pose.matrix for pose in brains], axis=0)
    central = min(brains, key=lambda pose: pose.distance(median)).matrix
    judges_all = len(brains) >= _MOST_SCANS * len(poses)
    return [
        row
        for row, pose in enumerate(poses)
        if pose
        and (pose.is_brain or (judges_all and pose.coverage >= LEAST_COVERAGE))
        and pose.distance(central) > MOST_MILLIMETRES
    ]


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

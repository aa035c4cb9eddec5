"""The head in MNI space, drawn from the tissue maps that nilearn bundles."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from nibabel import affines
from scipy import ndimage, special

from ..cores import in_threads
from .geometry import Grid
from .resampling import resample, smooth

# Registered scans are written on SPM12's box, in RAS order.
MNI_GRID = Grid((79, 95, 79), affines.from_matvec(2.0 * np.eye(3), [-78, -112, -70]))
# Templates also hold what surrounds the brain.
HEAD_GRID = Grid((89, 105, 91), affines.from_matvec(2.0 * np.eye(3), [-88, -120, -82]))
_TEMPLATE_FWHM = 8


class Compartments(NamedTuple):
    """The parts of a head whose uptake differs, as fractions on ``HEAD_GRID``.

    What none of them holds is fluid around the brain. The skull is part of the scalp and face.
    """

    cortex: np.ndarray
    white: np.ndarray
    hindbrain: np.ndarray
    limbic: np.ndarray
    ventricles: np.ndarray
    scalp: np.ndarray
    face: np.ndarray
    skull: np.ndarray


@cache
def load_brain_mask() -> tuple[np.ndarray, Grid]:
    """Return nilearn's 1 mm brain mask."""
    from nilearn.datasets import load_mni152_brain_mask  # slow to import

    image = load_mni152_brain_mask(resolution=1)
    return np.asarray(image.dataobj), Grid(image.shape, image.affine)


def load_tissues(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return the fractions of grey and of white matter on ``grid``."""
    from nilearn.datasets import load_mni152_gm_template, load_mni152_wm_template  # slow to import

    def load(loader: Callable[[int], Any]) -> np.ndarray:
        image = loader(1)
        source = Grid(image.shape, image.affine)
        return np.nan_to_num(resample(np.asarray(image.dataobj), source, grid))

    grey, white = in_threads(load, (load_mni152_gm_template, load_mni152_wm_template))
    return grey, white


@cache
def brain_fraction() -> np.ndarray:
    """Return the brain mask on ``HEAD_GRID``, graded at its edge."""
    return np.nan_to_num(resample(*load_brain_mask(), HEAD_GRID))


@cache
def distance_from_brain() -> np.ndarray:
    """Return the millimetres from each voxel of ``HEAD_GRID`` to the brain."""
    return ndimage.distance_transform_edt(brain_fraction() < 0.5, 2).astype(np.float32)


@cache
def compartments() -> Compartments:
    """Divide the head, and blur each part as a scanner would."""
    (grey, white), brain = load_tissues(HEAD_GRID), brain_fraction()
    x, y, z = np.ix_(*(HEAD_GRID.positions(axis).astype(np.float32) for axis in range(3)))
    tentorium = -24 + 22 * np.exp(-((x / 22) ** 2) - ((y + 52) / 26) ** 2)
    behind_temporal_lobes = special.expit((-18 - y - 0.45 * np.abs(x).clip(0, 45)) / 2)
    hindbrain = special.expit((tentorium - z) / 1.5) * behind_temporal_lobes
    limbic = np.exp(-(((np.abs(x) - 22) / 24) ** 2) - ((y + 4) / 34) ** 2 - ((z + 24) / 22) ** 2)
    limbic *= 1 - hindbrain
    core = np.exp(-(((x / 36) ** 2 + ((y + 16) / 50) ** 2 + ((z - 12) / 26) ** 2) ** 3))
    below_skull = special.expit((-28 + 0.25 * y.clip(-60, 60) - z) / 6)
    # The maps are of young adults. Older brains have wider sulci, so less cortex at the surface.
    depth = ndimage.distance_transform_edt(brain >= 0.5, 2).astype(np.float32)
    parts = Compartments(
        cortex=grey * (1 - hindbrain - limbic) * (1 - 0.5 * np.exp(-depth / 5)),
        white=white,
        hindbrain=grey * hindbrain,
        limbic=grey * limbic,
        ventricles=(brain - grey - white).clip(0) * core,
        scalp=(1 - brain) * (1 - below_skull),
        face=(1 - brain) * below_skull,
        skull=(1 - brain) * special.expit((8 - distance_from_brain()) / 1.5),
    )
    return Compartments(
        *in_threads(lambda part: smooth(part, _TEMPLATE_FWHM, HEAD_GRID.spacing), parts)
    )

"""Put a phantom's brain into a head, and that head into a scanner."""

from functools import cache

import numpy as np
from nibabel import affines
from scipy import special
from scipy.spatial.transform import Rotation

from ..imaging.geometry import Grid, choose_grid
from ..imaging.mni import HEAD_GRID, distance_from_brain, load_tissues
from ..imaging.resampling import resample
from ..registration import Volume
from ..registration.volume import lattice_points
from .anatomy import WHITE_MATTER_UPTAKE, Anatomy, blur, smooth_noise

# ADNI's standard grid has 160×160×96 voxels of 1.5 mm.
_FIELD_OF_VIEW = np.array([240, 240, 144])
_BRAIN_CENTRE = np.array([0, -18, 6])
_SOFT_TISSUE_UPTAKE = 0.15


def scan_head(
    anatomy: Anatomy, grey_uptake: np.ndarray, fwhm: float, n_visits: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return the activity on the scanner's grid of one head, in a new pose at each visit.

    ``grey_uptake`` lies on the grid of ``anatomy``. The head has its own size and shape.
    """
    head, grey, white, soft_tissue = _head(float(anatomy.grid.spacing[0]))
    nearest = [
        np.abs(head.positions(axis)[:, None] - anatomy.grid.positions(axis)).argmin(axis=1)
        for axis in range(3)
    ]
    activity = grey * grey_uptake[np.ix_(*nearest)] + WHITE_MATTER_UPTAKE * white + soft_tissue
    sizes = rng.normal(0.92, 0.035) + rng.normal([0.02, 0.01, -0.03], 0.02)
    points = lattice_points(head.shape, head.affine)
    for axis in points:
        axis += 2 * smooth_noise(rng, head, 50).ravel()
    shaped = Volume(activity, head.affine).sample(np.eye(4), points).reshape(head.shape)
    # The head is still of the template's size here, and shrinking it will sharpen it.
    blurred = Volume(blur(np.nan_to_num(shaped), head, fwhm / sizes.mean()), head.affine)

    grid, visits = scanner_grid(anatomy), []
    for _ in range(n_visits):
        turn = Rotation.from_euler("xyz", rng.normal(0, [9, 3, 4]), degrees=True).as_matrix()
        to_head = np.diag(1 / sizes) @ turn
        matrix = affines.from_matvec(to_head, _BRAIN_CENTRE - to_head @ rng.normal(0, [4, 6, 2]))
        values = blurred.sample(matrix, lattice_points(grid.shape, grid.affine))
        visits.append(np.nan_to_num(values).reshape(grid.shape))
    return visits


def scanner_grid(anatomy: Anatomy) -> Grid:
    """Return ADNI's field of view, with voxels three quarters the size of the phantom's."""
    size = 0.75 * anatomy.grid.spacing[0]
    shape = np.round(_FIELD_OF_VIEW / size).astype(int)
    return Grid(
        tuple(shape.tolist()), affines.from_matvec(size * np.eye(3), -size * (shape - 1) / 2)
    )


@cache
def _head(voxel_size: float) -> tuple[Grid, np.ndarray, np.ndarray, np.ndarray]:
    """Return a grid in MNI space, with its grey matter, white matter, and scalp, face and neck."""
    box = Grid((101, 126, 116), affines.from_matvec(2.0 * np.eye(3), [-100, -134, -130]))
    grid = choose_grid([box], voxel_size * np.eye(3), None)
    x, y, z = np.ix_(*(grid.positions(axis).astype(np.float32) for axis in range(3)))
    distance = np.nan_to_num(resample(distance_from_brain(), HEAD_GRID, grid), nan=99)
    face = (x / 62) ** 2 + ((y - 25) / 60) ** 2 + ((z + 65) / 55) ** 2 < 1
    neck = ((x / 58) ** 2 + ((y + 35) / 62) ** 2 < 1) & (z < -40)
    beyond_skull = special.expit(distance - 6)
    soft_tissue = _SOFT_TISSUE_UPTAKE * beyond_skull * ((distance < 14) | face | neck)
    return grid, *load_tissues(grid), soft_tissue.astype(np.float32)

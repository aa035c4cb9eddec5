"""The large regions by which neurologists describe a PET scan, each on the left and the right."""

from functools import lru_cache

import numpy as np
from nibabel import affines

from .geometry import Grid
from .regions import built_in_atlas

# Each joins the regions of the built-in atlas whose names begin in these ways.
TERRITORIES = {
    "Lateral frontal": ("Frontal_Sup_2", "Frontal_Mid", "Frontal_Inf"),
    "Medial frontal": ("Frontal_Sup_Medial", "Frontal_Med", "Supp_Motor"),
    "Orbitofrontal": ("OFC", "Rectus", "Olfactory"),
    "Anterior cingulate": ("ACC",),
    "Middle cingulate": ("Cingulate_Mid",),
    "Posterior cingulate": ("Cingulate_Post",),
    "Precuneus": ("Precuneus",),
    "Superior parietal": ("Parietal_Sup",),
    "Inferior parietal": ("Parietal_Inf", "SupraMarginal", "Angular"),
    "Sensorimotor": ("Precentral", "Postcentral", "Paracentral", "Rolandic"),
    "Lateral temporal": ("Temporal_Sup", "Temporal_Mid", "Temporal_Inf", "Heschl"),
    "Anterior temporal": ("Temporal_Pole",),
    "Medial temporal": ("Hippocampus", "ParaHippocampal", "Amygdala"),
    "Insula": ("Insula",),
    "Lateral occipital": ("Occipital",),
    "Medial occipital": ("Calcarine", "Cuneus", "Lingual"),
    "Striatum": ("Caudate", "Putamen", "N_Acc"),
    "Thalamus": ("Thal",),
    "Cerebellum": ("Cerebellum",),
}
N_TERRITORIES = 2 * len(TERRITORIES)


def sum_territories(volume: np.ndarray, grid: Grid) -> np.ndarray:
    """Return a volume's sum over each territory: all those on the left, and then the right."""
    voxels, numbers = _locate(grid.shape, grid.affine.tobytes())
    return np.bincount(numbers, volume.take(voxels), N_TERRITORIES)


def nearest_territory(position: np.ndarray, grid: Grid) -> str:
    """Return the name of the territory that lies nearest to a position in MNI space."""
    voxels, numbers = _locate(grid.shape, grid.affine.tobytes())
    points = affines.apply_affine(grid.affine, np.transpose(np.unravel_index(voxels, grid.shape)))
    nearest = np.linalg.norm(points - position, axis=1).argmin()
    return list(TERRITORIES)[numbers[nearest] % len(TERRITORIES)]


@lru_cache(maxsize=4)
def _locate(shape: tuple[int, ...], affine: bytes) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat indices of the voxels that lie in a territory, and their territories."""
    labels, names = built_in_atlas(Grid(shape, np.frombuffer(affine).reshape(4, 4)))
    numbers = np.full(max(names) + 1, -1)
    for label, name in names.items():
        for number, beginnings in enumerate(TERRITORIES.values()):
            if name.startswith(beginnings):
                numbers[label] = number + len(TERRITORIES) * name.endswith("_R")
    voxels = np.flatnonzero(numbers[labels] >= 0)
    return voxels, numbers[labels.take(voxels)]

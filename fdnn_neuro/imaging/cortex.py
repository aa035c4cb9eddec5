"""The cortex of fsaverage5: sample a volume on it, and picture it from four sides."""

from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw
from scipy import sparse

from .geometry import Grid

SIDES = ("left", "right")
N_VERTICES = 2 * 10_242
# Samples lie at these shares of the way from the pial surface to the white matter.
DEPTHS = (0, 0.5, 1)
# Each vertex is averaged with its neighbours so many times: in the samples, and in the pictures.
N_SMOOTHINGS, _N_UNFOLDINGS = 2, 12
_PIXEL_MM = 0.5


class Cortex(NamedTuple):
    """Both hemispheres as one mesh, the left first. ``smoother`` averages neighbouring vertices."""

    pial: np.ndarray
    white: np.ndarray
    faces: np.ndarray
    smoother: sparse.csr_array


class Aspect(NamedTuple):
    """One picture of a hemisphere.

    Attributes
    ----------
    side : {"left", "right"}
    name : {"lateral", "medial"}
    faces_left : bool
        Whether the front of the brain is on the left of the picture.
    covered : ndarray of bool
        The pixels that show cortex.
    weights : sparse array of shape (n_covered, N_VERTICES)
        How each of those interpolates between vertices.
    light : ndarray of shape (n_covered,)
        How brightly each is lit, up to 1.
    """

    side: str
    name: str
    faces_left: bool
    covered: np.ndarray
    weights: sparse.csr_array
    light: np.ndarray


@cache
def load_cortex() -> Cortex:
    """Return the surfaces that nilearn bundles."""
    from nilearn.datasets import load_fsaverage  # slow to import

    meshes = load_fsaverage("fsaverage5")
    pial, white = ([meshes[kind].parts[s] for s in SIDES] for kind in ("pial", "white_matter"))
    faces = np.vstack([pial[0].faces, pial[1].faces + N_VERTICES // 2])
    links = sparse.csr_array((np.ones(faces.size), (faces.ravel(), faces[:, [1, 2, 0]].ravel())))
    links += sparse.eye_array(N_VERTICES)
    return Cortex(
        np.vstack([part.coordinates for part in pial], dtype=float),
        np.vstack([part.coordinates for part in white], dtype=float),
        faces,
        sparse.csr_array(links / links.sum(axis=1)[:, None]),
    )


def sample_cortex(volume: np.ndarray, grid: Grid) -> np.ndarray:
    """Return each vertex's mean across the cortical ribbon. Beyond the grid, values are zero."""
    samples = _sampler(grid.shape, grid.affine.tobytes()) @ volume.ravel()
    for _ in range(N_SMOOTHINGS):
        samples = load_cortex().smoother @ samples
    return samples


@lru_cache(maxsize=4)
def _sampler(shape: tuple[int, ...], affine: bytes) -> sparse.csr_array:
    """Return the matrix that interpolates an aligned grid trilinearly at each of the depths."""
    cortex, matrix = load_cortex(), np.frombuffer(affine).reshape(4, 4)
    points = cortex.pial + np.reshape(DEPTHS, (-1, 1, 1)) * (cortex.white - cortex.pial)
    places = (points - matrix[:3, 3]) / matrix.diagonal()[:3]
    corners = np.floor(places).astype(int) + np.array([*np.ndindex(2, 2, 2)])[:, None, None]
    weights = np.prod((1 - np.abs(places - corners)) * (corners >= 0) * (corners < shape), axis=-1)
    voxels = np.ravel_multi_index(tuple(np.moveaxis(corners, -1, 0)), shape, mode="clip")
    entries = np.broadcast_to(np.arange(N_VERTICES), voxels.shape).ravel(), voxels.ravel()
    values = (weights.ravel() / len(DEPTHS)).astype(np.float32)
    return sparse.csr_array((values, entries), (N_VERTICES, np.prod(shape)))


@cache
def aspects() -> list[Aspect]:
    """Return the lateral and the medial picture of each side. Sulci are opened a little."""
    cortex = load_cortex()
    points = cortex.pial
    for _ in range(_N_UNFOLDINGS):
        points = cortex.smoother @ points
    corners = points[cortex.faces]
    normals = np.zeros_like(points)
    by_face = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    np.add.at(normals, cortex.faces, by_face[:, None])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)

    pictures = []
    for name, side in product(("lateral", "medial"), SIDES):
        viewer = -1 if (side == "left") == (name == "lateral") else 1  # the sign of the viewer's x
        is_seen = (cortex.faces[:, 0] < N_VERTICES // 2) == (side == "left")
        faces = cortex.faces[is_seen & (viewer * by_face[:, 0] > 0)]
        faces = faces[np.argsort(viewer * points[faces, 0].sum(axis=1))]  # the nearest come last
        flat = points[:, 1:] * [viewer, -1] / _PIXEL_MM
        covered, weights = _rasterise(flat - flat.min(axis=0), faces)
        light = 0.45 + 0.55 * (weights @ (normals @ [0.94 * viewer, 0, 0.34])).clip(0)
        pictures.append(Aspect(side, name, viewer < 0, covered, weights, light))
    return pictures


def _rasterise(points: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
    """Paint triangles in order. Return the covered pixels, and each one's weights on vertices."""
    canvas = Image.new("I", tuple((points.max(axis=0).astype(int) + 1).tolist()), -1)
    pen = ImageDraw.Draw(canvas)
    for number, outline in enumerate(points[faces].reshape(-1, 6).tolist()):
        pen.polygon(outline, number)
    covered = (numbers := np.asarray(canvas)) >= 0
    vertices = faces[numbers[covered]]
    x, y = (points[vertices] - np.argwhere(covered)[:, None, ::-1] - 0.5).T
    # A corner's weight is the area that the pixel spans with the other two corners.
    areas = np.abs(np.roll(x, 1, 0) * np.roll(y, 2, 0) - np.roll(x, 2, 0) * np.roll(y, 1, 0)) + 1e-9
    entries = np.repeat(np.arange(len(vertices)), 3), vertices.ravel()
    shares = (areas / areas.sum(axis=0)).T.ravel()
    return covered, sparse.csr_array((shares, entries), (len(vertices), N_VERTICES))

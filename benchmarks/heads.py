"""PET scans simulated from label maps of real heads, in known poses; used by registration.py.

Nothing here uses the package, so the simulation shares no assumption with its template.
"""

from typing import NamedTuple

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

# FreeSurfer's label numbers. Those over 500 lie outside the brain.
STRUCTURES = {
    "cortex": (3, 42),
    "white matter": (2, 41),
    "ventricles": (4, 43),
    "cerebellum": (7, 8, 46, 47),
    "thalamus": (10, 49),
    "caudate": (11, 50),
    "putamen": (12, 51),
    "hippocampus": (17, 53),
    "brainstem": (16,),
}
TRACERS = ("FDG", "amyloid negative", "amyloid positive", "tau", "T1")
_UPTAKE = {
    (3, 42): (1.0, 0.40, 1.00, 0.8, 0.55),
    (2, 41, 25, 57, 7, 46): (0.27, 1.00, 1.00, 0.8, 1.00),
    (8, 47): (0.80, 0.40, 0.42, 0.7, 0.55),
    (10, 49): (0.95, 0.65, 0.85, 1.0, 0.75),
    (11, 50, 12, 51, 26, 58): (1.10, 0.50, 1.10, 1.3, 0.65),
    (13, 52, 28, 60, 16, 512): (0.55, 0.95, 0.95, 0.8, 0.90),
    (17, 53, 18, 54): (0.65, 0.50, 0.60, 1.1, 0.55),
    (4, 43, 5, 44, 14, 15, 24, 72, 506): (0.02, 0.03, 0.03, 0.1, 0.12),
    (507, 511, 502, 514): (0.16, 0.33, 0.33, 0.5, 0.70),
    (508, 509): (0.45, 0.40, 0.40, 0.9, 0.50),
    (515,): (0.05, 0.12, 0.12, 0.3, 0.08),
    (516,): (0.15, 0.50, 0.50, 0.7, 0.80),
}
ADNI_SHAPE, ADNI_MM = (160, 160, 96), 1.5


class Simulated(NamedTuple):
    """A scan, and the matrix that takes a point of the label map to its place in the scan."""

    image: nib.Nifti1Image
    pose: np.ndarray


def load_head(path):
    return nib.as_closest_canonical(nib.load(path))


def smooth_field(rng, shape, step):
    """Draw a field of about unit variance that changes over ``step`` voxels."""
    field = rng.standard_normal([n // step + 3 for n in shape]).astype(np.float32)
    for n in shape:
        knots = np.arange(len(field))
        weights = np.exp(-2 * (np.arange(n)[:, None] / step + 1 - knots) ** 2)
        weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        field = np.tensordot(field, weights.astype(np.float32), (0, 1))
    return field


def activity(head, rng, tracer="FDG", deficit=0.0, ventricles=0):
    """Return the head's activity on a 2 mm grid, the grid's affine, and the brain's voxels."""
    labels = np.asarray(head.dataobj).astype(np.int16)
    if ventricles:
        grown = ndimage.binary_dilation(np.isin(labels, (4, 43)), iterations=ventricles)
        labels[grown & np.isin(labels, (2, 41, 25, 57))] = 4
    levels = np.full(600, 0.3, np.float32)
    levels[0] = 0
    for numbers, uptakes in _UPTAKE.items():
        levels[list(numbers)] = uptakes[TRACERS.index(tracer)] * rng.lognormal(0, 0.08)

    def halve(values):
        return values.reshape(128, 2, 128, 2, 128, 2).mean(axis=(1, 3, 5), dtype=np.float32)

    values, cortex = halve(levels[labels]), halve(np.isin(labels, (3, 42)))
    brain = halve((labels > 0) & (labels < 500) & (labels != 24)) > 0.5
    values *= 1 + 0.07 * smooth_field(rng, values.shape, 12)
    places, voxels = np.argwhere(cortex > 0.5), np.indices(values.shape).T
    lost = np.zeros_like(values)
    for centre in places[rng.integers(len(places), size=3)]:
        lost = np.maximum(lost, np.exp(-((((voxels - centre) / 14) ** 2).sum(-1).T ** 2)))
    values += (4 if tracer == "tau" else -1) * deficit * lost * cortex * levels[3]
    return values.clip(0), head.affine @ from_matvec(2 * np.eye(3), [0.5] * 3), brain


def acquire(values, affine, pose, shape, grid, fwhm, rng, noise=0.05, body=None):
    """Move an activity map by ``pose``, and scan it on a grid."""
    mapping = np.linalg.solve(pose @ affine, grid)
    scan = ndimage.affine_transform(values, mapping, output_shape=shape, order=1)
    if body is not None:
        scan = np.where(scan > 0.01, scan, body)
    spacing = nib.affines.voxel_sizes(grid)
    scan = ndimage.gaussian_filter(scan, fwhm / 2.355 / spacing)
    speckle = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), 2 / spacing)
    scan = scan + 0.01 + noise * np.sqrt(scan + 0.01) * speckle / speckle.std()
    return nib.Nifti1Image((9000 * scan.clip(0)).astype(np.float32), grid)


def draw_pose(rng, centre, target, pitch, other):
    angles = rng.uniform(-1, 1, 3) * [pitch, other, other]
    turn = Rotation.from_euler("xyz", angles, degrees=True).as_matrix()
    return from_matvec(turn, target - turn @ centre)


def ordinary_scan(head, rng, tracer="FDG"):
    """Simulate a well-placed head on ADNI's grid."""
    values, affine, brain = activity(head, rng, tracer, deficit=rng.uniform(0, 0.2))
    centre = apply_affine(affine, np.argwhere(brain).mean(axis=0))
    grid = from_matvec(ADNI_MM * np.eye(3), -ADNI_MM * (np.array(ADNI_SHAPE) - 1) / 2)
    pose = draw_pose(rng, centre, rng.normal([0, 0, 6], [5, 5, 2]), 15, 6)
    return Simulated(acquire(values, affine, pose, ADNI_SHAPE, grid, rng.uniform(5, 8), rng), pose)


def hard_scan(head, rng, tracer="FDG"):
    """Simulate a steep pose, any origin, deficits and hot spots; a cut, a neck or a body."""
    values, affine, brain = activity(head, rng, tracer, rng.uniform(0, 0.4), rng.integers(5))
    points = apply_affine(affine, np.argwhere(brain))
    outside = np.argwhere((values > 0.1) & ~ndimage.binary_dilation(brain, iterations=6))
    for spot in outside[rng.integers(len(outside), size=rng.integers(4))]:
        values[tuple(slice(max(0, at - 4), at + 4) for at in spot)] = rng.uniform(2, 10)
    origin = rng.uniform(-500, 500, 3)
    pose = draw_pose(rng, points.mean(axis=0), origin, 45, 15)
    heights = apply_affine(pose, points)[:, 2] - origin[2]

    kind = rng.choice(["top cut", "bottom cut", "neck", "body"])
    share = rng.uniform(0.1, 0.3)
    low = {"bottom cut": np.quantile(heights, share), "neck": -250, "body": -900}.get(kind, -110)
    high = np.quantile(heights, 1 - share) if kind == "top cut" else 110
    is_padded = kind.endswith("cut") and rng.random() < 0.5
    spacing = np.array([4, 4, 3.3] if kind == "body" else [2, 2, 2.4])
    width = 500 if kind == "body" else 290
    first, last = (-110, 110) if is_padded else (low, high)
    shape = tuple((np.array([width, width, last - first]) // spacing).astype(int))
    corner = np.array([*(rng.uniform(-20, 20, 2) - width / 2), first])
    x, y, z = np.ix_(*(corner[i] + spacing[i] * np.arange(shape[i]) for i in range(3)))
    grid = from_matvec(np.diag(spacing), origin + corner)
    fwhm, noise = rng.uniform(4, 12), rng.uniform(0.03, 0.15)
    image = acquire(values, affine, pose, shape, grid, fwhm, rng, noise, _body(x, y, z, tracer))
    if is_padded:
        image = nib.Nifti1Image(image.dataobj * ((low <= z) & (z <= high)), grid)
    return Simulated(image, pose)


def _body(x, y, z, tracer):
    """Return a neck, and a trunk with a heart, a liver, kidneys and a bladder."""

    def organ(centre, radii):
        return (
            sum(((at - c) / r) ** 2 for at, c, r in zip((x, y, z), centre, radii, strict=True)) < 1
        )

    tissue = ((x**2 + y**2 < 55**2) & (z < -90)) | (
        ((x / 190) ** 2 + (y / 115) ** 2 < 1) & (z < -210)
    )
    body = tissue * np.float32(0.15 if tracer == "FDG" else 0.33)
    body[organ((-30, 30, -380), (45, 45, 50))] = 1.0
    body[organ((60, 0, -490), (90, 75, 65))] = 0.4 if tracer == "FDG" else 4
    body[organ((70, -50, -590), (25, 25, 50)) | organ((-70, -50, -590), (25, 25, 50))] = 2
    body[organ((0, 30, -820), (40, 40, 35))] = 12
    return body

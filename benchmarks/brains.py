"""Cohorts in MNI space with a scanner and a disease of our choosing; used by scanners.py.

The anatomy is the phantom's, the real FDG template's, or that of ten real heads. The disease and
the noise are always simulated, so no result on these cohorts is one on Alzheimer's disease.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import heads
import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import from_matvec
from nilearn.image import resample_img
from scipy import ndimage

from fdnn_neuro import Cohort, register_to_mni
from fdnn_neuro.datasets import make_pet_cohort

SOURCES = ("phantom", "template", "heads")
_CORNER, _EXTENT = np.array([-78, -112, -70]), np.array([156, 188, 156])
# The centres of the simulated deficit in MNI millimetres. Each is mirrored.
_DEFICITS = ((4, -54, 32), (46, -60, 34))


class Scanner(NamedTuple):
    """How a scanner differs from the usual one. The default is no difference.

    ``blur`` comes before the noise, as a wider point spread does, and ``filter`` after it. Both
    are in millimetres. ``noise`` is added noise, as a share of the brain's mean. ``voxel`` is in
    millimetres, ``offset`` in voxels, and ``cut`` is the height above which all is zero.
    """

    blur: float = 0
    filter: float = 0
    noise: float = 0
    voxel: float = 0
    offset: float = 0
    cut: float = np.inf


def make_cohort(source, data, labels, scanners, seed, disease=0.0, atrophy=False, voxel=2.0):
    """Return a cohort with a scan for each of ``labels``, made on the matching scanner."""
    rng, is_ill = np.random.default_rng(seed), np.asarray(labels) == "AD"
    if source == "phantom":
        brains = _phantom_brains(is_ill, disease, voxel, seed)
    else:
        brains = (_brain(source, data, disease * ill, atrophy & ill, voxel, rng) for ill in is_ill)
    imgs = [
        _scan(brain, scanner, source == "phantom", rng)
        for brain, scanner in zip(brains, scanners, strict=True)
    ]
    subjects = np.array([f"P{number:03d}" for number in range(len(imgs))])
    table = pd.DataFrame({"subject": subjects, "image": subjects, "label": labels})
    selection = {"people_confirmed": True}
    return Cohort(imgs, np.asarray(labels), subjects, ("EMCI", "AD"), table, selection=selection)


def _phantom_brains(is_ill, disease, voxel, seed):
    sizes = max(1, int(is_ill.sum())), max(1, int((~is_ill).sum()))
    phantom = make_pet_cohort(*sizes, effect=disease, voxel_size=voxel, random_state=seed)
    ill, well = (iter(phantom[phantom.labels == name].imgs) for name in ("AD", "EMCI"))
    return [nib.as_closest_canonical(next(ill if is_ad else well)) for is_ad in is_ill]


def _brain(source, data, disease, atrophy, voxel, rng):
    """Return one person's activity: a base anatomy, warped, with its own uptake and deficit."""
    if source == "template":
        base, fwhm, warp = _template(data, voxel), 0, 1.0
    else:
        base, fwhm, warp = _head(data, rng.integers(1, 11), bool(atrophy), voxel), 6, 2.5
    places = np.indices(base.shape, np.float32)
    step = max(2, round(24 / voxel))
    moves = np.array([heads.smooth_field(rng, base.shape, step) for _ in range(3)])
    values = ndimage.map_coordinates(base, places + warp / voxel * moves, order=1, mode="nearest")
    values *= 1 + 0.04 * heads.smooth_field(rng, base.shape, step)
    x, y, z = voxel * places + _CORNER[:, None, None, None].astype(np.float32)
    squares = [(np.abs(x) - a) ** 2 + (y - b) ** 2 + (z - c) ** 2 for a, b, c in _DEFICITS]
    # The heads differ far more than copies of the template do, so they get a deeper deficit.
    depth = rng.normal(0.02 + disease * (0.3 if source == "heads" else 0.1), 0.03)
    values *= 1 - depth * np.exp(-np.min(squares, axis=0) / (2 * 13**2))
    return nib.Nifti1Image(_blurred(values, fwhm / voxel), _grid(voxel)[0])


def _scan(brain, scanner, is_noisy, rng):
    """Scan a brain. The phantom has noise already, and gets it again only after a wider blur."""
    values, affine = np.asarray(brain.dataobj), brain.affine
    voxel, level = affine[0, 0], values[values > values.mean()].mean()
    values = _blurred(values / level, scanner.blur / voxel)
    usual = 0.03 if not is_noisy else 0.03 * np.sqrt(1 - (25 / (25 + scanner.blur**2)) ** 1.5)
    speckle = _blurred(rng.standard_normal(values.shape, np.float32), 5 / voxel)
    noise = np.hypot(usual, scanner.noise) * np.sqrt(values.clip(0) + 0.03) / speckle.std()
    values = _blurred(np.abs(values + noise * speckle), scanner.filter / voxel)
    if scanner.voxel or scanner.offset:
        ratio = (scanner.voxel or voxel) / voxel
        shape = tuple(((np.array(values.shape) - 1 - scanner.offset) // ratio + 1).astype(int))
        values = ndimage.affine_transform(
            values, [ratio] * 3, scanner.offset, shape, order=1, mode="nearest"
        )
        affine = affine @ from_matvec(ratio * np.eye(3), [scanner.offset] * 3)
    values = values * (affine[2, 3] + affine[2, 2] * np.arange(values.shape[2]) <= scanner.cut)
    image = nib.Nifti1Image((rng.lognormal(9, 0.2) * values).astype(np.float32), affine)
    image.header["descrip"] = "synthetic phantom"
    return image


def _blurred(values, fwhm):
    return ndimage.gaussian_filter(values, fwhm / 2.355) if fwhm else values


def _grid(voxel):
    return from_matvec(voxel * np.eye(3), _CORNER), tuple((_EXTENT // voxel + 1).astype(int))


def _on_grid(image, voxel):
    values = _blurred(np.nan_to_num(image.get_fdata()), np.sqrt(voxel**2 - 4) / 2)
    resampled = resample_img(nib.Nifti1Image(values, image.affine), *_grid(voxel), "linear")
    return resampled.get_fdata(dtype=np.float32)


@cache
def _template(data, voxel):
    return _on_grid(nib.load(Path(data, "fdg_template.nii.gz")), voxel)


@cache
def _head(data, number, atrophy, voxel):
    """Return a real head's activity in MNI space.

    Atrophy widens the ventricles by 3 mm, and turns the cortex's outer millimetre into fluid.
    """
    head = heads.load_head(Path(data, "anatomy", f"head_{number:02d}.nii.gz"))
    if atrophy:
        labels = np.asarray(head.dataobj).astype(np.int16)
        fluid = ndimage.binary_dilation((labels == 24) | (labels > 500) | (labels == 0))
        labels[fluid & np.isin(labels, (3, 42))] = 24
        head = nib.Nifti1Image(labels, head.affine)
    rng = np.random.default_rng(number)
    values, affine, _ = heads.activity(head, rng, ventricles=3 * atrophy)
    registration = register_to_mni(nib.Nifti1Image(_blurred(values, 3), affine))
    return _on_grid(registration.apply(nib.Nifti1Image(values, affine)), voxel)

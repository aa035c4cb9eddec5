"""Heads are drawn from nilearn's tissue maps and moved by scipy, so the truth is known."""

import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from nilearn import datasets
from scipy import ndimage
from scipy.spatial.transform import Rotation

from fdnn_neuro import register_to_mni

GRID = from_matvec(3.0 * np.eye(3), [-120, -130, -110])
POINTS = apply_affine(GRID, np.indices((80, 86, 74)).T).T
# Grey matter, white matter and scalp.
LEVELS = {"FDG": (1, 0.25, 0.15), "amyloid-": (0.4, 1, 0.3), "amyloid+": (1, 1, 0.3)}


@pytest.fixture(scope="module")
def scan():
    """Return a function that gives a scan, and the true MNI position of each of its voxels."""
    maps = [datasets.load_mni152_gm_template(2), datasets.load_mni152_wm_template(2)]
    grey, white = (np.pad(image.get_fdata(), 12) for image in maps)
    affine = maps[0].affine @ from_matvec(np.eye(3), [-12] * 3)
    distance = ndimage.distance_transform_edt(ndimage.binary_fill_holes(grey + white > 0.3) == 0, 2)
    tissues = np.array([grey, white, (distance > 6) & (distance < 14)])

    def simulate(tracer="FDG", degrees=(10, 3, -4), loss=0.0, fwhm=7):
        turn = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
        truth = apply_affine(from_matvec([[1.1], [1.06], [1.14]] * turn, [2, -15, 4]), POINTS.T).T
        truth += 2.5 * np.sin(np.roll(POINTS, 1, axis=0) / 22)
        voxels = apply_affine(np.linalg.inv(affine), truth.T).T
        own = [ndimage.map_coordinates(tissue, voxels, order=1) for tissue in tissues]
        own[0] *= 1 - loss * np.exp(-(((truth.T - [-46, -60, 34]) / 22) ** 2).sum(axis=-1).T)
        values = ndimage.gaussian_filter(np.tensordot(LEVELS[tracer], own, 1), fwhm / 2.355 / 3)
        values += 0.03 + 0.02 * np.random.default_rng(0).random(values.shape)
        return nib.Nifti1Image(values.astype(np.float32), GRID), truth

    return simulate


def median_error(image, truth, affine=GRID):
    registration = register_to_mni(image)
    found = [registration.apply(nib.Nifti1Image(axis, affine)).get_fdata() for axis in truth]
    wanted = apply_affine(registration.img.affine, np.indices(registration.img.shape).T).T
    in_brain = (((wanted.T - [0, -18, 12]) / [62, 80, 58]) ** 2).sum(axis=-1).T < 1
    in_brain &= np.isfinite(registration.img.get_fdata())
    return np.median(np.linalg.norm(found - wanted, axis=0)[in_brain])


@pytest.mark.parametrize("tracer", LEVELS)
def test_a_known_warp_is_found_for_each_tracer(scan, tracer):
    assert median_error(*scan(tracer)) < 1.5  # an affine alone leaves 2.6 mm


@pytest.mark.parametrize("degrees", [(50, 0, 0), (-45, 15, 10), (0, 0, 60), (0, -55, 0)])
def test_steep_poses(scan, degrees):
    assert median_error(*scan(degrees=degrees, fwhm=11)) < 1.8


@pytest.mark.parametrize("filler", [None, 0, np.nan])
@pytest.mark.parametrize("kept", [np.s_[:47], np.s_[31:]])
def test_a_cut_off_brain(scan, altered, kept, filler):
    image, truth = scan()
    if filler is None:
        image = image.slicer[:, :, kept]
    else:
        image = altered(image, np.s_[..., np.delete(np.arange(74), kept)], filler)
    registration = register_to_mni(image)
    assert 0.6 < registration.coverage < 0.85
    assert np.isnan(registration.img.get_fdata()).sum() > 30_000
    assert median_error(image, truth) < 1.8


@pytest.mark.parametrize("tracer", ["FDG", "amyloid-"])
def test_the_head_is_found_on_a_body_with_brighter_organs_at_any_origin(scan, tracer):
    image, truth = scan(tracer)
    x, y, z = np.ogrid[-120:120:3, -130:128:3, -800:-110:3]
    body = 0.03 + 0.3 * (((x / 118) ** 2 + (y / 100) ** 2 < 1) & (z < -200) | (x**2 + y**2 < 55**2))
    for height, radius, level in ((-360, 45, 2), (-480, 75, 3), (-740, 35, 30)):
        body[x**2 + y**2 + (z - height) ** 2 < radius**2] = level
    affine = from_matvec(np.eye(3), [700, -400, 1500]) @ GRID
    below = from_matvec(np.eye(3), [0, 0, -body.shape[2]])
    whole = nib.Nifti1Image(np.concatenate([body, image.dataobj], axis=2), affine @ below)
    assert median_error(whole, truth, affine) < 1.5


def test_a_deep_deficit_is_not_warped_away(scan):
    (healthy, _), (ill, truth) = scan(), scan(loss=0.45)
    reference, registration = register_to_mni(healthy), register_to_mni(ill)
    planted = reference.img.get_fdata() - reference.apply(ill).get_fdata()
    found = reference.img.get_fdata() - registration.img.get_fdata()
    core = planted > np.nanmax(planted) / 2
    assert found[core].mean() > 0.9 * planted[core].mean()
    assert median_error(ill, truth) < 1.5


def test_a_hemisphere_at_half_its_uptake(scan):
    image, truth = scan(fwhm=12)
    assert (
        median_error(nib.Nifti1Image(image.dataobj * np.where(truth[0] < 0, 0.5, 1), GRID), truth)
        < 2.5
    )


@pytest.mark.parametrize("flip", [np.s_[:, ::-1], np.s_[:, :, ::-1]])
def test_a_reversed_axis_is_refused_since_turning_it_back_would_mirror_the_brain(scan, flip):
    with pytest.raises(ValueError, match="upside down or turned round"):
        register_to_mni(nib.Nifti1Image(scan()[0].dataobj[flip], GRID))


@pytest.mark.parametrize("yaw", [-20, 20])
def test_swapped_axes_are_refused_even_if_the_head_is_a_little_turned(scan, yaw):
    with pytest.raises(ValueError, match="upside down or turned round"):
        register_to_mni(nib.Nifti1Image(scan(degrees=(0, 0, yaw))[0].dataobj, GRID[[1, 0, 2, 3]]))


def test_what_is_no_brain_is_refused():
    rng, radius = np.random.default_rng(0), np.linalg.norm(POINTS.T / [64, 80, 60], axis=-1).T
    shapes = [
        rng.random(radius.shape),
        ndimage.gaussian_filter(rng.random(radius.shape), 3),
        1.0 * (radius < 1),
        (radius < 1) - 0.7 * (radius < 0.8),
        1.0 * (np.hypot(*POINTS[:2]) < 80),
    ]
    for values in shapes:
        values = ndimage.gaussian_filter(values, 1) + 0.01 * rng.random(radius.shape)
        with pytest.raises(ValueError, match="no brain"):
            register_to_mni(nib.Nifti1Image(values, GRID))


def test_a_patchy_scan_of_low_quality_passes_since_no_other_pose_comes_near(scan):
    image, truth = scan()
    patches = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=image.shape), 2.5)
    patchy = nib.Nifti1Image(image.dataobj * np.exp(0.33 * patches / patches.std()), GRID)
    assert 0.4 < register_to_mni(patchy).quality < 0.6
    assert median_error(patchy, truth) < 3.5


def test_a_brain_of_which_much_is_air_is_no_brain(scan):
    image, truth = scan()
    with pytest.raises(ValueError, match="no brain"):
        register_to_mni(nib.Nifti1Image(np.where(truth[1] > -10, 0.03, image.dataobj), GRID))


def test_a_thin_slab_is_refused(scan):
    with pytest.raises(ValueError, match=r"too little|no brain"):
        register_to_mni(scan()[0].slicer[:, :, 34:44])

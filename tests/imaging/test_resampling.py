from itertools import permutations

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nibabel.affines import apply_affine, from_matvec
from nilearn.image import resample_img, smooth_img
from scipy.spatial.transform import Rotation

from fdnn_neuro.imaging.geometry import Grid, choose_grid
from fdnn_neuro.imaging.resampling import resample, resample_nearest, smooth


def grid(shape, size, origin=(0, 0, 0)):
    return Grid(shape, from_matvec(np.eye(3) * size, origin))


def ramp(on):
    """A linear function of millimetres, which linear interpolation must reproduce."""
    points = apply_affine(on.affine, np.moveaxis(np.indices(on.shape), 0, -1))
    return (points @ [1, -2, 3]).astype(np.float32)


def triples(elements):
    return st.tuples(elements, elements, elements)


@given(
    st.sampled_from(list(permutations(range(3)))),
    triples(st.sampled_from([-1, 1])),
    triples(st.sampled_from([1, 1.5, 2, 3.4375])),
    triples(st.integers(-9, 9)),
)
def test_storage_order_never_matters(order, flips, sizes, origin):
    source = grid((8, 9, 10), sizes, origin)
    values = np.random.default_rng(0).random(source.shape, np.float32)
    turned = nib.Nifti1Image(values, source.affine).as_reoriented(np.c_[order, flips])
    other, other_values = Grid(turned.shape, turned.affine), np.asarray(turned.dataobj)
    target = choose_grid([source], None, None)
    np.testing.assert_allclose(choose_grid([other], None, None).affine, target.affine)
    for method in (resample, resample_nearest):
        expected = method(values, source, target)
        np.testing.assert_allclose(method(other_values, other, target), expected, atol=1e-6)


@given(triples(st.floats(2, 4)), triples(st.floats(-2, 2)), st.sampled_from([0, 5, 30, 100]))
def test_a_place_in_millimetres_keeps_its_value(sizes, shift, degrees):
    matrix = Rotation.from_rotvec([0.6 * degrees, 0, 0.8 * degrees], degrees=True).as_matrix()
    matrix = matrix * sizes
    source = Grid((21, 21, 21), from_matvec(matrix, shift - matrix @ [10, 10, 10]))
    target = grid((5, 5, 5), 2, (-4, -4, -4))
    # Positions within a hundredth of a voxel are snapped, which can move the ramp by 0.24.
    np.testing.assert_allclose(resample(ramp(source), source, target), ramp(target), atol=0.25)


@given(st.sampled_from([1, 1.5, 2.5, 3]), st.integers(0, 99), st.sampled_from([0, 0.1]))
def test_missing_voxels_never_pull_a_value_down(size, seed, shear):
    values = np.where(np.random.default_rng(seed).random((12, 12, 12)) < 0.3, np.nan, 7)
    source = grid(values.shape, size)
    source.affine[0, 1] = shear
    for result in (resample(values, source, grid((6, 6, 6), 2)), smooth(values, 6, source.spacing)):
        assert np.isfinite(result).mean() > 0.5
        np.testing.assert_allclose(result[np.isfinite(result)], 7, rtol=1e-5)


def test_matches_nilearn():
    source, target = grid((12, 13, 14), 3), grid((10, 10, 10), 2, (3.5, 4, 5))
    image = source.to_image(np.random.default_rng(0).random(source.shape))
    values = np.asarray(image.dataobj)
    expected = resample_img(image, target.affine, target.shape, interpolation="linear").dataobj
    np.testing.assert_allclose(resample(values, source, target), expected, atol=1e-5)
    smoothed = smooth(values, 8, source.spacing)
    np.testing.assert_allclose(smoothed, smooth_img(image, 8).dataobj, atol=1e-5)


def test_fine_stripes_do_not_alias():
    source = grid((21, 21, 21), 1)
    target = choose_grid([source], None, None)
    stripes = (np.indices(source.shape)[0] % 2).astype(np.float32)
    assert target.spacing.tolist() == [2, 2, 2]
    np.testing.assert_allclose(resample(stripes, source, target)[1:-1], 0.5, atol=1e-6)


def test_rounding_in_an_affine_causes_no_resampling():
    target = grid((9, 9, 9), 2)
    values = np.random.default_rng(0).random(target.shape, np.float32)
    source = Grid(target.shape, target.affine + np.diag([1e-5, 0, 1e-5, 0]) + 1e-4 * np.eye(4, k=1))
    np.testing.assert_array_equal(resample(values, source, target), values)


def test_outside_the_image_is_missing():
    result = resample(np.ones((4, 4, 4)), grid((4, 4, 4), 2), grid((4, 4, 6), 2))
    assert np.isnan(result[..., 4:]).all() and (result[..., :4] == 1).all()


@pytest.mark.parametrize(("n_fine", "size"), [(1, 3), (2, 2)])
def test_the_commonest_grid_wins_in_any_order_and_ties_go_to_the_coarser(n_fine, size):
    grids = [grid((9, 9, 9), 2)] * n_fine + [grid((6, 6, 6), 3)]
    assert {choose_grid(order, None, None).spacing[0] for order in permutations(grids)} == {size}

import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from fdnn_neuro.registration import Volume

RNG = np.random.default_rng(0)
AFFINE = from_matvec(Rotation.random(random_state=0).as_matrix() * [2, -3, 1.5], [10, -20, 5])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("nearest", [False, True])
def test_sampling_agrees_with_scipy(order, nearest):
    values = np.asarray(RNG.random((7, 9, 11)), np.float32, order=order)
    voxels = RNG.uniform(0, [6, 8, 10], (200, 3))
    matrix = from_matvec(1.1 * np.eye(3), [1, 2, 3])
    points = apply_affine(np.linalg.solve(matrix, AFFINE), voxels).T.astype(np.float32)
    np.testing.assert_allclose(
        Volume(values, AFFINE).sample(matrix, points, nearest),
        ndimage.map_coordinates(values, voxels.T, order=0 if nearest else 1),
        atol=1e-4,
    )


def test_beyond_the_outer_voxels_edge_is_missing():
    points = np.array([[-0.4, -0.6, 2.4, 2.6], [1] * 4, [1] * 4], np.float32)
    samples = Volume(np.ones((3, 3, 3), np.float32), np.eye(4)).sample(np.eye(4), points)
    np.testing.assert_array_equal(samples, [1, np.nan, 1, np.nan])


def test_coarsening_keeps_a_ramp_in_place_and_ignores_what_is_missing():
    volume = Volume(np.empty((40, 31, 50), np.float32), AFFINE)
    volume.values[:] = volume.positions()[0].reshape(40, 31, 50)
    coarse = volume.coarsened(6, 6)
    inner = np.s_[2:-2, 2:-2, 2:-2]
    expected = coarse.positions()[0].reshape(coarse.values.shape)
    np.testing.assert_allclose(coarse.values[inner], expected[inner], atol=0.02)
    np.testing.assert_allclose(coarse.spacing, 6)
    even = np.where(np.arange(50) < 25, np.float32(3), np.nan) * np.ones((40, 31, 1), np.float32)
    blurred = Volume(even, AFFINE).coarsened(6, 6).values
    assert np.isnan(blurred).any() and np.nanmax(np.abs(blurred - 3)) < 1e-5

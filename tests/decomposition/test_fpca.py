import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks
from tensorly.decomposition import partial_tucker
from tensorly.tenalg import multi_mode_dot

from fdnn_neuro import FPCA, PETMasker, TensorFPCA
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.decomposition import Cores, fourier_scores

GRIDS = [(7,), (60,), (9, 11), (6, 7, 8)]


def random_walks(n, grid, seed=0):
    values = np.random.default_rng(seed).normal(size=(n, *grid))
    for axis in range(1, values.ndim):
        values = values.cumsum(axis)
    return values + 5


def assert_equal_up_to_sign(scores, expected, atol=1e-8):
    np.testing.assert_allclose(scores * np.sign((scores * expected).sum(0)), expected, atol=atol)


@parametrize_with_checks([FPCA(), TensorFPCA(), TensorFPCA(1, svd_solver="randomized")])
def test_stock_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("estimator", [FPCA, TensorFPCA])
@pytest.mark.parametrize("solver", ["exact", "randomized", "auto"])
def test_at_full_rank_it_is_pca_scaled_by_the_cell(grid, estimator, solver):
    train, test, size = random_walks(30, grid), random_walks(5, grid, 1), np.prod(grid)
    ours = estimator(4, svd_solver=solver).fit(train)
    pca = PCA(4, svd_solver="full").fit(train.reshape(30, -1))
    expected = pca.transform(test.reshape(5, -1))
    assert_equal_up_to_sign(ours.transform(test) * np.sqrt(size), expected)
    np.testing.assert_allclose(ours.explained_variance_ * size, pca.explained_variance_)
    np.testing.assert_allclose(ours.explained_variance_ratio_, pca.explained_variance_ratio_)
    rebuilt = ours.inverse_transform(ours.transform(test))
    np.testing.assert_allclose(rebuilt.reshape(5, -1), pca.inverse_transform(expected), atol=1e-7)


@pytest.mark.parametrize(("grid", "ranks"), [((9, 11), [3, 4]), ((6, 7, 8), [2, 3, 4])])
def test_two_stages_match_tensorly_then_pca(grid, ranks):
    images, modes = random_walks(30, grid), list(range(1, len(grid) + 1))
    centred = images - images.mean(0)
    (_, factors), _ = partial_tucker(centred, rank=ranks, modes=modes, n_iter_max=0)
    ours = TensorFPCA(5, ranks=ranks).fit(images)
    for own, factor in zip(ours.axis_components_, factors, strict=True):
        assert subspace_angles(own.T, factor).max() < 1e-6
        np.testing.assert_allclose(own @ own.T / own.shape[1], np.eye(len(own)), atol=1e-10)
    cores = multi_mode_dot(centred, factors, modes, transpose=True).reshape(30, -1)
    pca = PCA(5, svd_solver="full").fit(cores)
    assert_equal_up_to_sign(ours.transform(images) * np.sqrt(np.prod(grid)), pca.transform(cores))
    share = pca.explained_variance_ / centred.var(axis=0, ddof=1).sum()
    np.testing.assert_allclose(ours.explained_variance_ratio_, share)


@given(st.lists(st.integers(3, 8), min_size=1, max_size=3), st.integers(0, 99))
def test_orthonormal_eigenfunctions_give_ordered_uncorrelated_scores(grid, seed):
    images = random_walks(15, grid, seed)
    fpca = TensorFPCA(3, ranks=3)
    scores, functions = fpca.fit_transform(images), fpca.components_.reshape(3, -1)
    size = functions.shape[1]
    np.testing.assert_allclose(functions @ functions.T / size, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(scores, (images - fpca.mean_).reshape(15, -1) @ functions.T / size)
    np.testing.assert_allclose(np.cov(scores.T), np.diag(fpca.explained_variance_), atol=1e-9)
    assert np.all(np.diff(fpca.explained_variance_) <= 0)


@pytest.mark.parametrize("estimator", [FPCA, TensorFPCA])
def test_a_large_shared_mean_costs_no_accuracy(estimator):
    images = random_walks(20, (9, 11))
    expected = estimator(4).fit_transform(images)
    shifted = estimator(4).fit_transform((images + 1e4).astype(np.float32))
    np.testing.assert_allclose(shifted, expected, atol=2e-3)


@pytest.mark.parametrize("estimator", [FPCA, TensorFPCA])
def test_a_share_of_variance_picks_as_many_components_as_pca(estimator):
    images = random_walks(40, (9, 11))
    expected = PCA(0.95, svd_solver="full").fit(images.reshape(40, -1)).n_components_
    assert estimator(0.95).fit(images).transform(images).shape == (40, expected)


def test_smoothing_recovers_an_eigenfunction_from_noise():
    rng, truth = np.random.default_rng(0), np.sqrt(2) * np.sin(np.linspace(0, np.pi, 200))
    curves = np.outer(rng.normal(size=20), truth) + rng.normal(0, 2, (20, 200))
    plain, smooth = (FPCA(1, smoothing=width).fit(curves) for width in (0, 5))
    errors = [np.mean((fpca.components_[0] - truth) ** 2) for fpca in (plain, smooth)]
    assert errors[1] < errors[0] / 4
    np.testing.assert_allclose(smooth.transform(curves), smooth.fit_transform(curves))


@pytest.mark.parametrize("grid", [(8,), (9,), (4, 5)])
def test_fourier_scores_match_the_fft_and_keep_the_norm(grid):
    images = random_walks(3, grid)
    scores = fourier_scores(images, 100)
    np.testing.assert_allclose((scores**2).sum(1), (images**2).reshape(3, -1).mean(1))
    profile = images.reshape(3, -1, grid[-1]).mean(1)
    mean, wave = np.fft.rfft(profile, norm="forward").T[:2]
    expected = np.c_[mean.real, np.sqrt(2) * wave.real, -np.sqrt(2) * wave.imag]
    np.testing.assert_allclose(scores[:, :3], expected)


def test_components_beyond_the_rank_are_zero():
    curves = np.random.default_rng(0).normal(size=(20, 2)) @ random_walks(2, (50,))
    assert (FPCA(5).fit(curves).explained_variance_ > 0).tolist() == [True] * 2 + [False] * 3
    assert not TensorFPCA(3).fit_transform(np.full((7, 5, 5), 0.1)).any()


def test_randomized_agrees_with_exact_on_a_full_cohort_in_little_memory():
    volumes = PETMasker().fit_transform(make_pet_cohort().imgs)
    assert volumes.shape == (124, 79, 95, 68)
    for images in (volumes, volumes[..., :25].copy()):
        tracemalloc.start()
        randomized = TensorFPCA(20, svd_solver="randomized").fit_transform(images)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        exact = TensorFPCA(20, svd_solver="exact").fit_transform(images)
        assert np.linalg.norm(randomized - exact) < 0.02 * np.linalg.norm(exact)
        assert peak < images.nbytes


def test_splines_are_orthonormal_local_and_keep_a_smooth_image():
    x, y = np.ix_(np.linspace(0, 1, 90), np.linspace(0, 1, 60))
    support = np.pad(np.ones((90, 60), bool), [(7, 20), (0, 3)])
    image = np.pad(np.sin(9 * x) * (1 + y**2), [(7, 20), (0, 3)])
    cores = Cores.of(image[None], support, 0)
    assert [len(factor) for factor in cores.factors] == [32, 21]
    for factor in cores.factors:
        np.testing.assert_allclose(factor @ factor.T, np.eye(len(factor)), atol=1e-7)
        assert np.sort(factor**2)[:, -6:].sum(axis=1).min() > 0.9
    assert np.linalg.norm(cores.values) == pytest.approx(np.linalg.norm(image), rel=1e-5)


def test_bad_input_is_refused():
    images = random_walks(10, (5, 6))
    with pytest.raises(ValueError, match="grid of"):
        TensorFPCA(2).fit(images).transform(random_walks(3, (5, 7)))
    for options in ({"ranks": (2, 2, 2)}, {"ranks": 0}, {"svd_solver": "x"}, {"n_components": 11}):
        with pytest.raises(ValueError, match=next(iter(options))):
            TensorFPCA(**options).fit(images)

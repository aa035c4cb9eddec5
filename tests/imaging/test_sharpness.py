import numpy as np
import pytest
from scipy import ndimage

from fdnn_neuro import PETMasker
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.imaging.sharpness import Equalising, blur


@pytest.fixture(scope="module")
def brain():
    """A whole scan, with the gauge of its grid."""
    image = make_pet_cohort(1, 1, voxel_size=3).imgs[0]
    values = PETMasker(mask="all").fit_transform([image])[0]
    return values, PETMasker().fit([image]).space_.gauge


@pytest.mark.parametrize("fwhm", [5, 8, 11])
def test_a_known_blur_adds_its_square_to_the_resolution(brain, fwhm):
    values, gauge = brain
    blurred = ndimage.gaussian_filter(values, fwhm / 2.355 / 3)
    before, after = gauge.measure(values), gauge.measure(blurred)
    assert after.resolution**2 - before.resolution**2 == pytest.approx(fwhm**2, rel=0.15)
    assert after.noise < before.noise


def test_white_noise_is_measured_whatever_the_scale(brain):
    values, gauge = brain
    noisy = 1 + np.random.default_rng(0).normal(0, 0.05, values.shape).astype(np.float32)
    assert gauge.measure(700 * noisy).noise == pytest.approx(0.05, rel=0.05)


def test_a_blur_has_its_width_even_under_a_voxel_and_keeps_gaps():
    point, places = np.zeros((21, 21, 21), np.float32), 4.0 * np.arange(-10, 11)
    point[10, 10, 10], point[0, 0, 0] = 1, np.nan
    blurred = blur(point, 3, np.full(3, 4.0))
    assert np.nansum(blurred, axis=(1, 2)) @ places**2 == pytest.approx((3 / 2.355) ** 2, rel=0.01)
    np.testing.assert_array_equal(np.isnan(blurred), np.isnan(point))


def test_only_sharper_scans_are_blurred():
    widths = Equalising(5, 5, 6).widths(np.array([3, 5, 7, np.nan]))
    np.testing.assert_allclose(widths, [4, 0, 0, 0])

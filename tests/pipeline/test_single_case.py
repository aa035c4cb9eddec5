import nibabel as nib
import numpy as np
import pytest
from nilearn.datasets import load_fsaverage, load_mni152_gm_template
from nilearn.surface import vol_to_surf
from scipy import stats

from fdnn_neuro.imaging import cortex
from fdnn_neuro.imaging.geometry import Grid
from fdnn_neuro.pipeline.single_case import Norm


def test_z_has_the_tail_of_a_two_sample_t_test_with_one_person_in_a_sample():
    rng = np.random.default_rng(0)
    group, person = rng.normal(5, 2, (8, 30)), rng.normal(3, 4, 30)
    tail = stats.ttest_ind(person[None], group, alternative="less").pvalue
    z = Norm.fit(group, np.zeros(8)).z_scores(person, np.nan)
    np.testing.assert_allclose(z, stats.norm.ppf(tail), atol=1e-4)


def test_with_age_it_is_the_t_of_a_regressor_for_that_one_person():
    rng = np.random.default_rng(1)
    ages = np.append(rng.normal(72, 6, 14), 90)
    values = rng.normal(size=(15, 20)) - 0.1 * ages[:, None]
    design = np.column_stack([np.ones(15), ages, np.arange(15) == 14])
    fitted, squares, *_ = np.linalg.lstsq(design, values)
    t = fitted[2] / np.sqrt(squares / 12 * np.linalg.inv(design.T @ design)[2, 2])
    z = Norm.fit(values[:14], ages[:14]).z_scores(values[14], 90)
    np.testing.assert_allclose(z, stats.norm.ppf(stats.t.cdf(t, 12)), atol=1e-3)


@pytest.mark.parametrize("n_people", [6, 15, 100])
def test_the_lower_tail_does_not_depend_on_the_groups_size(n_people):
    rng = np.random.default_rng(n_people)
    ages = rng.normal(72, 7, n_people + 1)
    values = rng.normal(size=(n_people + 1, 40_000)) - 0.05 * ages[:, None] * (n_people > 6)
    z = Norm.fit(values[1:], ages[1:]).z_scores(values[0], ages[0])
    assert np.mean(z < -2) == pytest.approx(stats.norm.cdf(-2), abs=0.003)


def test_a_value_that_under_five_people_have_is_neither_kept_nor_compared():
    group = np.random.default_rng(0).normal(9, 1, (8, 2))
    group[:4, 1] = np.nan
    norm = Norm.fit(group, np.zeros(8))
    assert not any(part[1] for part in norm)
    assert np.isnan(norm.z_scores(np.ones(2), np.nan)).tolist() == [False, True]


def test_the_cortex_is_sampled_as_nilearn_samples_it(monkeypatch):
    monkeypatch.setattr(cortex, "N_SMOOTHINGS", 0)
    grey, meshes = load_mni152_gm_template(3), load_fsaverage("fsaverage5")
    values = grey.get_fdata() * np.linspace(0.5, 1.5, grey.shape[0])[:, None, None]
    theirs = [
        vol_to_surf(
            nib.Nifti1Image(values, grey.affine),
            meshes["pial"].parts[side],
            inner_mesh=meshes["white_matter"].parts[side],
            depth=cortex.DEPTHS,
        )
        for side in cortex.SIDES
    ]
    ours = cortex.sample_cortex(values, Grid(grey.shape, grey.affine))
    np.testing.assert_allclose(ours, np.concatenate(theirs), atol=1e-4)


def test_each_picture_shows_the_side_and_the_direction_that_it_names():
    x, y, _ = cortex.load_cortex().pial.T
    for aspect in cortex.aspects():
        across, forwards = aspect.weights @ x, aspect.weights @ y
        assert (across.mean() < 0) == (aspect.side == "left")
        assert (np.abs(across).mean() > 30) == (aspect.name == "lateral")
        columns = np.nonzero(aspect.covered)[1]
        assert np.corrcoef(columns, forwards)[0, 1] * (-1) ** aspect.faces_left > 0.99

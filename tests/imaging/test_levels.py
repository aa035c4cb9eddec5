import nibabel as nib
import numpy as np
import pytest
from nilearn.datasets import load_mni152_gm_template

from fdnn_neuro.imaging.geometry import Grid
from fdnn_neuro.imaging.masks import make_mask


def as_mask(values, path, dtype):
    affine = np.diag([2.0, 2, 2, 1])
    nib.Nifti1Image(values, affine, dtype=dtype).to_filename(path / "mask.nii")
    return make_mask(path / "mask.nii", Grid(values.shape, affine))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize("levels", [(1, 2, 3, 7), (10, 20, 30, 200), range(1, 101)])
def test_every_label_is_in_the_mask_however_it_is_stored(tmp_path, dtype, levels):
    regions = np.resize(np.array(levels, float), (5, 5, 4))
    labels = np.pad(np.kron(regions, np.ones((3, 3, 3))), 2)
    np.testing.assert_array_equal(as_mask(labels, tmp_path, dtype), labels > 0)


@pytest.mark.parametrize("top", [100, 255, 87, 1000])
def test_whole_probabilities_are_cut_at_half(tmp_path, top):
    grey = load_mni152_gm_template(2).get_fdata()
    grades = np.round(top * grey / grey.max())
    np.testing.assert_array_equal(as_mask(grades, tmp_path, "float32"), grades >= top / 2)


def test_a_few_levels_up_to_100_are_per_cent_only_if_they_are_nested(tmp_path):
    nested = np.pad(np.pad(np.full((4, 4, 4), 100.0), 3, constant_values=10), 2)
    np.testing.assert_array_equal(as_mask(nested, tmp_path, "float32"), nested > 50)
    side_by_side = np.kron(np.reshape([0.0, 10, 30, 100], (4, 1, 1)), np.ones((4, 4, 4)))
    with pytest.raises(ValueError, match="could be per cent or the labels"):
        as_mask(np.pad(side_by_side, 1), tmp_path, "float32")


@pytest.mark.parametrize("step", [2, 4])
@pytest.mark.parametrize("name", ["atlas/aal2.nii.gz", "anatomy/head_01.nii.gz"])
def test_real_label_images_count_whole_even_when_coarse(outside_data, tmp_path, name, step):
    labels = nib.load(outside_data / name).get_fdata()[::step, ::step, ::step]
    for values in (labels, np.unique(labels, return_inverse=True)[1].astype(float)):
        np.testing.assert_array_equal(as_mask(values, tmp_path, "float32"), labels > 0)

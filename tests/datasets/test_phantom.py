import nibabel as nib
import numpy as np
import pytest
from scipy.stats import ks_2samp

from fdnn_neuro import PETMasker, load_cohort
from fdnn_neuro.datasets import make_pet_cohort


def regional_uptake(phantom, deficit_img):
    """Return each scan's uptake in the left and the right half of the deficit."""
    arrays = PETMasker().fit_transform(phantom.imgs)
    weighted = (arrays * np.asarray(nib.as_closest_canonical(deficit_img).dataobj)).sum(axis=(2, 3))
    half = weighted.shape[1] // 2
    return weighted[:, :half].sum(1), weighted[:, -half:].sum(1)


def test_default_grid_and_a_deficit_in_the_posterior_cingulate():
    phantom = make_pet_cohort(1, 1)
    assert phantom.imgs[0].shape == phantom.deficit_img.shape == (79, 95, 68)
    assert phantom.imgs[0].affine[:3].tolist() == [[-2, 0, 0, 78], [0, 2, 0, -112], [0, 0, 2, -50]]
    peak = np.unravel_index(np.argmax(phantom.deficit_img.dataobj), (79, 95, 68))
    x, y, z = nib.affines.apply_affine(phantom.deficit_img.affine, peak)
    assert abs(x) < 10 and -62 < y < -44 and 24 < z < 42


def test_the_class_difference_is_the_true_deficit_and_severities_overlap():
    phantom = make_pet_cohort(voxel_size=6)
    is_ad = phantom.labels == "AD"
    assert (is_ad.sum(), (~is_ad).sum()) == (79, 45)
    arrays = PETMasker().fit_transform(phantom.imgs)
    loss = arrays[~is_ad].mean(0) - arrays[is_ad].mean(0)
    truth = np.asarray(nib.as_closest_canonical(phantom.deficit_img).dataobj)
    assert np.corrcoef(loss.ravel(), truth.ravel())[0, 1] > 0.7
    assert phantom.table["severity"][is_ad].min() < phantom.table["severity"][~is_ad].max()


def test_no_effect_leaves_the_classes_alike(cohort):
    null = make_pet_cohort(150, 150, effect=0, voxel_size=6)
    is_ad = null.labels == "AD"
    for values in (sum(regional_uptake(null, cohort.deficit_img)), null.table["age"]):
        assert ks_2samp(values[is_ad], values[~is_ad]).pvalue > 0.01
    assert not np.any(null.deficit_img.dataobj)


def test_subtypes_differ_in_the_size_of_the_asymmetry(cohort):
    phantom = make_pet_cohort(subtypes=True, voxel_size=6)
    asymmetry = np.subtract(*regional_uptake(phantom, cohort.deficit_img))
    patients, others = (asymmetry[phantom.labels == name] for name in ("AD", "EMCI"))
    assert np.abs(patients).mean() > 3 * np.abs(others).mean()
    assert 0.35 < np.mean(patients > 0) < 0.65


def test_visits_resemble_each_other_and_a_seed_repeats_them():
    first, again, other = (
        make_pet_cohort(2, 2, n_visits=2, voxel_size=8, random_state=seed) for seed in (1, 1, 2)
    )
    arrays = [np.array([image.dataobj for image in c.imgs]) for c in (first, again, other)]
    assert np.array_equal(arrays[0], arrays[1]) and not np.array_equal(arrays[0], arrays[2])
    nearest = np.argsort(np.corrcoef(arrays[0].reshape(8, -1)))[:, -2]
    np.testing.assert_array_equal(first.subjects[nearest], first.subjects)


def test_a_folder_with_files_is_never_written_to(tmp_path):
    (tmp_path / "participants.tsv").write_text("mine")
    with pytest.raises(FileExistsError, match="not empty"):
        make_pet_cohort(1, 1, output_dir=tmp_path)
    assert (tmp_path / "participants.tsv").read_text() == "mine"


def test_scanner_space_holds_the_same_people_with_heads_of_their_own(native):
    normalised = make_pet_cohort(6, 6, effect=2, voxel_size=4, random_state=5)
    assert native.table.equals(normalised.table)
    sizes = [27e-6 * np.sum(i.dataobj > np.quantile(i.dataobj, 0.99) / 3) for i in native.imgs]
    assert 1 < min(sizes) < 0.9 * max(sizes) < 2  # litres


def test_dicom_holds_the_values_of_nifti(tmp_path):
    options = {"voxel_size": 8, "space": "scanner"}
    written = make_pet_cohort(1, 1, output_dir=tmp_path, file_format="dicom", **options)
    assert load_cohort(written.source).imgs == written.imgs
    masker = PETMasker(mask="all", register="never")
    expected = masker.fit_transform(make_pet_cohort(1, 1, **options).imgs)
    np.testing.assert_allclose(masker.transform(written.imgs), expected, atol=1e-3)
    with pytest.raises(ValueError, match="holds normalised NIfTI"):
        make_pet_cohort(1, 1, output_dir=tmp_path / "bids", layout="bids", **options)

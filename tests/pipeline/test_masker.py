import nibabel as nib
import numpy as np
import psutil
import pytest
from nibabel.affines import from_matvec
from nilearn.datasets import load_mni152_brain_mask
from nilearn.image import resample_to_img, smooth_img
from nilearn.maskers import NiftiMasker
from PIL import Image

from fdnn_neuro import PETMasker
from fdnn_neuro.datasets import make_pet_cohort


@pytest.fixture(scope="module")
def full_size():
    return make_pet_cohort(2, 1).imgs


def mask_of(masker):
    return np.asarray(masker.mask_img_.dataobj) > 0


def test_defaults_match_nilearn_divided_by_the_mean(full_size):
    masker = PETMasker()
    volumes, mask = masker.fit_transform(full_size), mask_of(masker)
    mni = resample_to_img(load_mni152_brain_mask(1), masker.mask_img_, interpolation="nearest")
    np.testing.assert_array_equal(mask, mni.dataobj)
    ras = [nib.as_closest_canonical(image) for image in full_size]
    expected = NiftiMasker(mni, standardize=None).fit_transform(ras)
    assert volumes.dtype == np.float32 and not volumes[:, ~mask].any()
    np.testing.assert_allclose(volumes[:, mask], expected / expected.mean(1)[:, None], rtol=1e-4)


@pytest.mark.parametrize(
    ("view", "box"),
    [
        ("z=-12", np.s_[..., 19]),
        (" Z = −12.4", np.s_[..., 19]),
        ("z=-50:-2", np.s_[..., :25]),
        ("x=-70", np.s_[:, 4]),
        ("y=4:0", np.s_[:, :, 56:59]),
    ],
)
def test_a_view_is_cut_in_millimetres_after_scaling(full_size, view, box):
    masker, whole = PETMasker(view=view), PETMasker().fit_transform(full_size)
    arrays = masker.fit_transform(full_size)
    np.testing.assert_array_equal(arrays, whole[box])
    back = np.array([image.dataobj for image in masker.inverse_transform(arrays)])
    np.testing.assert_array_equal(back[box], arrays)
    assert np.count_nonzero(back) == np.count_nonzero(arrays)


def test_spm12s_taller_box_gives_the_same_slice(full_size):
    padded = np.pad(full_size[0].dataobj, [(0, 0), (0, 0), (10, 1)])
    taller = nib.Nifti1Image(padded, from_matvec(np.diag([-2, 2, 2]), [78, -112, -70]))
    one, other = (PETMasker(view="z=-12").fit_transform(image) for image in (full_size[0], taller))
    np.testing.assert_allclose(one, other, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "z=300"}, "outside the images"),
        ({"view": "z=-90:0"}, "outside the images"),
        ({"view": "x=78"}, "no voxel of the mask"),
        ({"view": "axial"}, "Unknown view"),
        ({"view": "z=*"}, "several views"),
        ({"mask": "brain"}, "mask must be 'mni', 'all' or an image"),
        ({"reference": "thalamus"}, "reference must be"),
        ({"smoothing_fwhm": -1}, "smoothing_fwhm"),
        ({"target_affine": np.ones((3, 3))}, "along x, y and z"),
        ({"target_shape": (4, 4)}, "target_shape"),
        ({"target_shape": (999, 999, 999)}, "over the limit"),
    ],
)
def test_bad_settings_are_refused(cohort, options, message):
    with pytest.raises(ValueError, match=message):
        PETMasker(**options).fit(cohort.imgs[:2])


def test_a_stated_grid_is_used_in_ras_order(full_size):
    las = from_matvec(np.diag([-4, 4, 4]), [76, -110, -48])
    masker = PETMasker(target_affine=las, target_shape=(39, 46, 33)).fit(full_size)
    assert masker.mask_img_.shape == (39, 46, 33)
    np.testing.assert_allclose(
        masker.mask_img_.affine, from_matvec(4 * np.eye(3), [-76, -110, -48])
    )
    assert PETMasker(target_affine=4 * np.eye(3)).fit_transform(full_size).shape == (3, 40, 48, 34)


def test_pons_and_a_mask_give_suvr(full_size):
    masker = PETMasker(reference="none")
    raw = masker.fit_transform(full_size[0])[0]
    x, y, z = np.indices(raw.shape) * 2 + np.reshape([-78, -112, -50], (3, 1, 1, 1))
    pons = (x / 12) ** 2 + ((y + 26) / 8) ** 2 + ((z + 34) / 10) ** 2 <= 1
    region = nib.Nifti1Image(pons.astype(np.uint8), masker.mask_img_.affine)
    cortex = nib.Nifti1Image((mask_of(masker) & (z > 0)).astype(np.uint8), region.affine)
    for reference in ("pons", region):
        suvr = PETMasker(mask=cortex, reference=reference).fit_transform(full_size[0])[0]
        np.testing.assert_allclose(suvr, raw * (z > 0) / raw[pons].mean(), rtol=1e-5)


def test_a_reference_that_is_not_clearly_positive_is_refused(cohort):
    values = cohort.imgs[0].get_fdata()
    z_scores = (values - values[values > values.mean()].mean()) / values.std()
    with pytest.raises(ValueError, match=r"image 2: .*not clearly positive"):
        PETMasker().fit([cohort.imgs[0], nib.Nifti1Image(z_scores, cohort.imgs[0].affine)])


@pytest.mark.parametrize("filler", [np.nan, 0, np.inf])
def test_a_gap_is_filled_from_training_and_harms_no_other_scan(cohort, altered, filler):
    cut = altered(cohort.imgs[0], np.s_[..., 15:], filler)
    masker = PETMasker(smoothing_fwhm=8)
    arrays = masker.fit_transform([cut, *cohort.imgs[1:6]], [0, 0, 0, 1, 1, 1])
    others = PETMasker(smoothing_fwhm=8).fit_transform(cohort.imgs[1:6])
    np.testing.assert_array_equal(arrays[1:], others)
    np.testing.assert_allclose(arrays[0, ..., 15:], others.mean(0)[..., 15:], rtol=1e-5)
    assert arrays[0, ..., :15][mask_of(masker)[..., :15]].mean() == pytest.approx(1, abs=1e-5)
    np.testing.assert_array_equal(masker.transform([cut, cohort.imgs[9]])[0], arrays[0])


def test_a_gap_that_goes_with_the_class_leaves_no_trace(cohort, altered):
    whole = cohort.imgs[:6]
    cut = [altered(image, np.s_[..., :6], np.nan) for image in whole]
    masker = PETMasker(smoothing_fwhm=6).fit(whole + cut, [0] * 6 + [1] * 6)
    assert masker.transform(whole)[..., 12].any()
    np.testing.assert_allclose(masker.transform(cut), masker.transform(whole), atol=1e-5)


def test_the_same_when_the_cut_scans_were_smoothed_before_we_saw_them(altered):
    whole = make_pet_cohort(3, 3, voxel_size=4).imgs
    cut = [smooth_img(altered(image, np.s_[..., -8:], 0), 8) for image in whole]
    whole = [smooth_img(image, 8) for image in whole]
    masker = PETMasker().fit(whole + cut, [0] * 6 + [1] * 6)
    assert masker.transform(whole)[..., 15].any()
    np.testing.assert_allclose(masker.transform(cut), masker.transform(whole), atol=1e-3)


def test_zeros_with_data_all_round_are_values(cohort, altered):
    hollow = altered(cohort.imgs[0], np.s_[10:16, 12:18, 8:12], 0)
    assert not PETMasker(equalise=False).fit(cohort.imgs[1:3]).transform(hollow)[0, 12, 14, 10]


def test_zeros_in_a_lesion_map_are_data(cohort, altered):
    empty = altered(cohort.imgs[0], ..., 0)
    lesions = [altered(empty, np.s_[12:14, y : y + 2, 10], 1) for y in (10, 16)]
    assert PETMasker(reference="none").fit_transform(lesions).sum(axis=(1, 2, 3)).tolist() == [4, 4]


def test_pictures_and_arrays_are_one_2d_cohort(tmp_path):
    values = np.random.default_rng(0).integers(1, 255, (12, 16), dtype=np.uint8)
    Image.fromarray(values).save(tmp_path / "a.png")
    Image.fromarray(values).convert("RGB").save(tmp_path / "b.PNG")
    Image.fromarray(values.astype(np.uint16) * 200).save(tmp_path / "c.tif")
    np.save(tmp_path / "d.npy", values)
    nib.Nifti1Image(values, None).to_filename(tmp_path / "e.nii")
    nib.Nifti1Image(values[..., None], np.eye(4)).to_filename(tmp_path / "f.nii")
    masker = PETMasker()
    arrays = masker.fit_transform(sorted(tmp_path.iterdir()))
    np.testing.assert_allclose(arrays, np.tile(values / values.mean(), (6, 1, 1)), rtol=1e-5)
    assert masker.mask_img_.header["sform_code"] == 0

    larger = masker.transform(values.repeat(2, 0).repeat(2, 1))[0]
    assert np.corrcoef(larger.ravel(), values.ravel())[0, 1] > 0.9
    masked = PETMasker(mask=values > 100).fit_transform([values])[0]
    np.testing.assert_array_equal(masked > 0, values > 100)
    with pytest.raises(ValueError, match="one view, 'slice'"):
        PETMasker(view="z=0").fit([values])
    with pytest.raises(ValueError, match="proportions"):
        masker.transform(values.T)


@pytest.mark.parametrize(("view", "box"), [("z=10", np.s_[:, :, 30:31]), ("x=10", np.s_[34:35])])
def test_a_2d_image_with_geometry_gets_its_plane_of_the_mni_mask(full_size, view, box):
    flat = [image.slicer[box] for image in full_size]
    expected = PETMasker(view=view, reference="none").fit_transform(full_size)
    np.testing.assert_array_equal(PETMasker(reference="none").fit_transform(flat), expected)
    with pytest.raises(ValueError, match=r"image 4: is a volume"):
        PETMasker().fit([*flat, full_size[0]])


def test_a_cohort_too_large_for_memory_is_refused_with_the_estimate(full_size, monkeypatch):
    memory = psutil.virtual_memory()._replace(available=10**8)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with pytest.raises(ValueError, match=r"300 scans of 79×95×68 voxels need about 1\.2 GB"):
        PETMasker().fit(full_size * 100)

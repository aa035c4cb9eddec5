"""Which scans are registered, and which are left as they are."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from nilearn.image import resample_to_img, smooth_img

from fdnn_neuro import PETMasker, check_cohort, register_to_mni
from fdnn_neuro.imaging import keeping


def as_they_lie(imgs, masker, **options):
    return PETMasker(mask=masker.mask_img_, register="never", **options).fit_transform(imgs)


def test_normalised_scans_are_left_as_they_are(cohort, moved):
    imgs = [
        *cohort.imgs[:2],
        smooth_img(cohort.imgs[2], 12),
        moved(cohort.imgs[3], shift=(0, 3, 2)),
    ]
    masker = PETMasker()
    np.testing.assert_array_equal(masker.fit_transform(imgs), as_they_lie(imgs, masker))


@pytest.mark.parametrize(
    ("name", "is_registered"),
    [
        ("fdg_template.nii.gz", False),
        ("formats/spm_spect.nii", False),
        ("fdg_not_mni.nii.gz", True),
    ],
)
def test_real_images_in_a_templates_box_are_told_apart(outside_data, name, is_registered):
    assert (PETMasker().fit(outside_data / name).space_.register == "always") == is_registered


def test_real_lesion_and_contrast_maps_are_left_as_they_are(outside_data):
    largest = outside_data / "stroke" / "images" / "bwsrsub-1395_lesion.nii.gz"
    for path in (largest, *(outside_data / "formats").glob("con_*.hdr")):
        assert PETMasker(reference="none").fit(path).space_.register == "auto"


def test_noise_in_a_templates_box_is_refused_and_so_is_a_lesion_outside_the_brain(cohort, altered):
    rng, scan = np.random.default_rng(0), cohort.imgs[0]
    lesion = altered(altered(scan, ..., 0), np.s_[:3, :3, -3:], 1)
    noises = [altered(scan, ..., draw(size=scan.shape)) for draw in (rng.random, rng.normal)]
    for image in (*noises, lesion):
        with pytest.raises(ValueError, match=r"image 2: .*no brain"):
            PETMasker(reference="none").fit([scan, image])


def test_a_smaller_brain_in_a_templates_box_makes_the_whole_cohort_registered(cohort, moved):
    small = resample_to_img(moved(cohort.imgs[0], size=0.86), cohort.imgs[0], "linear")
    for imgs in ([small, *cohort.imgs[1:3]], [*cohort.imgs[1:3], small]):
        always = PETMasker(register="always").fit_transform(imgs)
        np.testing.assert_array_equal(PETMasker().fit_transform(imgs), always)
        with pytest.raises(ValueError, match="not in MNI space"):
            PETMasker(register="never").fit(imgs)


def test_a_hot_spot_does_not_make_a_scan_pass_for_a_lesion_map(cohort, moved, altered):
    hot = altered(cohort.imgs[0], np.s_[8, 15, 12], 50 * np.max(cohort.imgs[0].dataobj))
    assert PETMasker().fit(moved(hot, shift=(0, 10, 0))).space_.register == "always"


def test_a_cohort_gets_the_values_of_register_to_mni_whatever_else_is_in_it(native):
    masker = PETMasker(reference="none", target_affine=2 * np.eye(3))
    array = masker.fit_transform(native.imgs[:3])[1]
    expected = register_to_mni(native.imgs[1]).img.get_fdata()
    used = (masker.mask_img_.get_fdata() > 0) & np.isfinite(expected)
    np.testing.assert_array_equal(array[used], expected[used])
    np.testing.assert_array_equal(masker.transform(native.imgs[1])[0], array)


def test_a_mask_of_ones_own_declares_a_space_in_which_brains_must_agree(cohort, moved):
    own = [moved(image, (20, 0, 0), (50, 0, 0), 0.9) for image in cohort.imgs[:5]]
    assert PETMasker(mask="all").fit(own).space_.register == "auto"
    own[3] = moved(own[3], shift=(0, 15, 0))
    with pytest.raises(ValueError, match=r"image 4: not aligned.*--register always"):
        PETMasker(mask="all").fit(own)
    for choice in ("always", "never"):
        assert len(PETMasker(mask="all", register=choice).fit_transform(own)) == 5


def test_under_ones_own_mask_a_turned_head_noise_and_two_camps_are_refused(cohort, moved, altered):
    good, scan = cohort.imgs[:3], cohort.imgs[3]
    noise = altered(scan, ..., np.random.default_rng(0).random(scan.shape))
    camp = [moved(image, shift=(0, 10, 0)) for image in cohort.imgs[3:6]]
    for others in ([moved(scan, (0, 0, 180), (0, -36, 0))], [noise], camp):
        with pytest.raises(ValueError, match="not aligned"):
            PETMasker(mask="all").fit([*good, *others])


def test_a_zero_padded_cut_does_not_move_a_brain_apart_from_the_others(cohort, altered):
    cut = altered(cohort.imgs[3], np.s_[..., 14:], 0)
    arrays = PETMasker(mask="all").fit_transform([*cohort.imgs[:3], cut])[..., 14:]
    np.testing.assert_allclose(arrays[3], arrays[:3].mean(axis=0), rtol=1e-5)  # it is a gap


def test_a_misplaced_scan_in_z_scores_does_not_pass_for_a_contrast_map(cohort, moved, altered):
    values = cohort.imgs[0].get_fdata()
    z_scores = altered(
        cohort.imgs[0], ..., (values - values[values > 2000].mean()) * (values > 2000)
    )
    with pytest.raises(ValueError, match="no brain"):
        PETMasker(reference="none").fit(moved(z_scores, (10, 0, 0), (0, 10, 0)))


@pytest.mark.parametrize("box", [np.s_[:, :, 10:11], np.s_[:, :, 9:12]])
def test_a_shifted_slice_or_slab_is_refused(cohort, moved, box):
    thin = cohort.imgs[0].slicer[box]
    PETMasker().fit(thin)
    with pytest.raises(ValueError, match=r"not in MNI space|no brain|too little"):
        PETMasker().fit(moved(thin, shift=(0, 16, 0)))


def test_2d_noise_is_refused_and_2d_images_are_never_registered(cohort, altered):
    flat = cohort.imgs[0].slicer[:, :, 10:11]
    with pytest.raises(ValueError, match="not in MNI space"):
        PETMasker().fit([flat, altered(flat, ..., np.random.default_rng(0).random(flat.shape))])
    with pytest.raises(ValueError, match="needs volumes"):
        PETMasker(register="always").fit([flat])


def test_bad_settings_are_refused(cohort, moved):
    with pytest.raises(ValueError, match="register must be"):
        PETMasker(register=True).fit(cohort.imgs[:2])
    with pytest.raises(ValueError, match="template is not in MNI space"):
        PETMasker(template=moved(cohort.imgs[0], shift=(0, 15, 0))).fit(cohort.imgs[:2])


def test_work_is_kept_for_the_same_voxels_and_template_only(native, cohort, tmp_path, monkeypatch):
    fits, fit_scan = [], keeping.fit_scan
    monkeypatch.setattr(keeping, "fit_scan", lambda *given: fits.append(1) or fit_scan(*given))
    monkeypatch.setenv("FDNN_NEURO_CACHE", str(tmp_path))
    imgs = native.imgs[:2]
    first = PETMasker().fit_transform(imgs)
    np.testing.assert_array_equal(PETMasker().fit_transform(imgs), first)
    assert len(fits) == 2
    next(tmp_path.rglob("*.zip")).write_text("damaged")
    np.testing.assert_array_equal(PETMasker().fit_transform(imgs), first)
    assert len(fits) == 3
    PETMasker().fit([imgs[0], nib.Nifti1Image(imgs[1].dataobj[::-1], imgs[1].affine)])
    PETMasker(template=cohort.imgs[0]).fit(imgs)
    assert len(fits) == 6


def test_a_cache_that_cannot_be_written_costs_only_a_warning(native, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FDNN_NEURO_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.warns(UserWarning, match="FDNN_NEURO_CACHE"):
        assert PETMasker().fit_transform(native.imgs[0]).any()


def test_the_check_shows_every_scan_worst_first_and_says_each_fault_once(native, altered):
    rng = np.random.default_rng(0)
    noises = [altered(image, ..., rng.random(image.shape)) for image in native.imgs[:3]]
    check = check_cohort(replace(native, imgs=[*native.imgs[:9], *noises]))
    assert check.scans["registered"].tolist() == [True] * 9 + [False] * 3
    assert len(check.problems) == 1 and check.problems[0].count("(picture: ") == 3
    page = str(check.generate_report())
    assert page.count("3 scans are refused") == 1
    order = [
        page.index(f'"Cuts through scan {row + 1}"') for row in check.scans["quality"].argsort()
    ]
    assert order == sorted(order)
    typical = check.thumbnails["A typical scan"].get_fdata()
    assert np.nanstd(typical[typical > 0]) < 0.4

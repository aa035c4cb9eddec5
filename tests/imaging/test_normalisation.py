import re
import tempfile
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nibabel.affines import apply_affine
from nilearn.datasets import load_mni152_brain_mask, load_mni152_template
from nilearn.image import resample_to_img
from PIL import Image

from fdnn_neuro import register_to_mni


def correlation(image, other):
    brain = resample_to_img(load_mni152_brain_mask(1), image, interpolation="nearest").get_fdata()
    pair = [own.get_fdata()[brain > 0] for own in (image, resample_to_img(other, image))]
    return np.corrcoef(np.nan_to_num(pair))[0, 1]


def test_a_real_average_of_smaller_brains_comes_to_the_real_template(outside_data):
    scan, template = (outside_data / f"fdg_{name}.nii.gz" for name in ("not_mni", "template"))
    assert correlation(nib.load(scan), template) < 0.3
    assert correlation(register_to_mni(scan).img, template) > 0.8
    assert correlation(register_to_mni(scan, template).img, template) > 0.9


def test_another_modality_is_registered_to_its_own_template(moved):
    t1 = load_mni152_template(2)
    registration = register_to_mni(moved(t1, (20, -5, 8), (40, 0, -60), 0.9), t1)
    assert correlation(registration.img, t1) > 0.9


def test_apply_repeats_the_registration_and_keeps_labels(native, moved):
    scan = native.imgs[0]
    registration = register_to_mni(scan)
    expected = np.nan_to_num(registration.img.get_fdata())
    np.testing.assert_allclose(registration.apply(scan).get_fdata(), expected, rtol=1e-5)
    labels = nib.Nifti1Image(np.digitize(scan.dataobj, [2000, 4000]).astype("i2") * 7, scan.affine)
    assert set(np.unique(registration.apply(labels, "nearest").dataobj)) == {0, 7, 14}
    assert b"synthetic" in registration.img.header["descrip"].item()
    with pytest.raises(ValueError, match="does not overlap"):
        registration.apply(moved(scan, shift=(900, 0, 0)))
    with pytest.raises(ValueError, match="'linear' or 'nearest'"):
        registration.apply(scan, "cubic")


def test_the_result_does_not_depend_on_dose_or_voxel_order(native):
    scan = native.imgs[1]
    other = nib.Nifti1Image(scan.dataobj * 1e-7, scan.affine).as_reoriented(
        [[2, -1], [0, 1], [1, -1]]
    )
    one, two = (register_to_mni(image).img.get_fdata() for image in (scan, other))
    assert np.nanmean(np.abs(one - 1e7 * two)) < 0.002 * np.nanmean(one)


def test_a_failure_names_the_scan_and_a_picture(native, tmp_path):
    noise = np.random.default_rng(0).random(native.imgs[0].shape)
    nib.Nifti1Image(noise, native.imgs[0].affine).to_filename(tmp_path / "noise.nii")
    with pytest.raises(ValueError, match=r"noise\.nii: .*no brain.*--template") as refusal:
        register_to_mni(tmp_path / "noise.nii")
    with Image.open(re.search("Picture: (.*)", str(refusal.value))[1]) as picture:
        assert picture.width > 400
    assert [path.name for path in tmp_path.iterdir()] == ["noise.nii"]


def test_a_2d_image_and_a_template_of_part_of_the_brain_are_refused(native, cohort):
    with pytest.raises(ValueError, match="needs a volume"):
        register_to_mni(native.imgs[0].slicer[:, :, 20:21])
    with pytest.raises(ValueError, match="under half of the MNI brain"):
        register_to_mni(native.imgs[0], cohort.imgs[0].slicer[:, :, 8:12])


@settings(max_examples=24)
@given(
    kind=st.sampled_from(["nii.gz", "hdr", "mgz", "dicom", "frames", "ecat"]),
    axes=st.permutations(range(3)),
    signs=st.tuples(*[st.sampled_from([-1, 1])] * 3),
    degrees=st.tuples(st.integers(-40, 40), st.integers(-15, 15), st.integers(-25, 25)),
    shift=st.tuples(*[st.integers(-400, 400)] * 3),
)
def test_a_lesion_on_the_left_stays_on_the_left(
    native, moved, write_dicom, write_ecat, kind, axes, signs, degrees, shift
):
    scan = native.imgs[2]  # in RAS order, with the head near the origin
    points = apply_affine(scan.affine, np.indices(scan.shape).T)
    is_lesion = np.linalg.norm(points - [-42, 0, 10], axis=-1).T < 20
    ill = nib.Nifti1Image(scan.dataobj * np.where(is_lesion, 0.3, 1).astype("f4"), scan.affine)
    image = moved(ill, degrees, shift).as_reoriented(np.c_[axes, signs])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"scan.{kind}")
        if kind == "ecat":  # it has one voxel order, and no oblique position
            path = write_ecat(ill.get_fdata(), 3, path.with_suffix(".v"))
        elif kind in ("dicom", "frames"):
            write_dicom(nib.concat_images([image] * (1 + (kind == "frames"))), path, (30, 35))
        else:
            nib.save(image, path)
        values = np.nan_to_num(register_to_mni(path).img.get_fdata())
    left, right = (side[10:25, 38:57, 35:52].mean() for side in (values, values[::-1]))
    assert left < 0.7 * right

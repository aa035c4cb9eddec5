import json

import nibabel as nib
import numpy as np
import pytest
from nilearn.image import resample_to_img

from fdnn_neuro import register_to_mni
from fdnn_neuro.imaging.scans import open_scans

LATE = {"FrameTimesStart": [0, 300, 600], "FrameDuration": [300] * 3, "InjectionStart": -1800}


def save(path, frames, affine, sidecar=LATE):
    nib.Nifti1Image(np.stack(frames, -1), affine).to_filename(path)
    path.with_suffix(".json").write_text(json.dumps(sidecar))
    return path


def test_a_head_that_moves_between_late_frames_is_realigned(native, moved, tmp_path):
    still = native.imgs[0]
    later = [moved(still, (4, 0, 2), (3, -4, 2)), moved(still, (-3, 5, 0), (-5, 0, 4))]
    frames = [still.get_fdata(), *(resample_to_img(own, still).get_fdata() for own in later)]
    path = save(tmp_path / "pet.nii", frames, still.affine)
    brain = frames[0] > frames[0].max() / 3

    def error(values):
        return np.sqrt(np.nanmean((values - frames[0])[brain] ** 2))

    assert error(open_scans(path)[0].read()) < error(np.mean(frames, axis=0)) / 4
    one, other = (register_to_mni(image).img.get_fdata() for image in (path, still))
    inner = np.s_[15:-15, 15:-15, 20:-20]
    assert np.corrcoef(one[inner].ravel(), other[inner].ravel())[0, 1] > 0.995


def test_still_frames_are_not_interpolated(native, tmp_path):
    values = native.imgs[0].get_fdata()
    path = save(tmp_path / "pet.nii", [values, 2 * values, 3 * values], native.imgs[0].affine)
    np.testing.assert_allclose(open_scans(path)[0].read(), 2 * values, rtol=1e-5)


def test_a_frame_of_something_else_is_refused_unless_the_user_insists(native, tmp_path):
    values = native.imgs[0].get_fdata()
    frames = [values, values.mean() * np.random.default_rng(0).random(values.shape), values]
    path = save(tmp_path / "pet.nii", frames, native.imgs[0].affine)
    with pytest.raises(ValueError, match=r"pet\.nii: frame 2 cannot be realigned"):
        open_scans(path)[0].read()
    np.testing.assert_allclose(open_scans(path, True)[0].read(), np.mean(frames, 0), rtol=1e-4)


def test_frames_from_the_injection_onwards_are_refused(native, tmp_path):
    frames, early = [native.imgs[0].get_fdata()] * 3, LATE | {"InjectionStart": 0}
    with pytest.raises(ValueError, match="20 minutes or more after the injection"):
        open_scans(save(tmp_path / "pet.nii", frames, native.imgs[0].affine, early))

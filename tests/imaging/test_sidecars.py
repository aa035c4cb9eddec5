import json
import shutil

import h5py
import nibabel as nib
import numpy as np
import pytest
from nibabel.testing import data_path

from fdnn_neuro.imaging.scans import open_scans

NAME = "sub-1_ses-a_trc-FDG_pet"


@pytest.fixture
def dynamic(tmp_path):
    """Two frames, of ones and of zeros, so that their average is the first one's weight."""
    path = tmp_path / f"data/sub-1/ses-a/pet/{NAME}.nii.gz"
    path.parent.mkdir(parents=True)
    frames = np.zeros((4, 4, 4, 2), "f4")
    frames[..., 0] = 1
    nib.Nifti1Image(frames, np.eye(4)).to_filename(path)
    return path


def first_weight(image):
    return open_scans([image], average_frames=True)[0].read().mean()


def test_the_nearest_sidecar_that_applies_gives_the_weights(dynamic, tmp_path):
    def state(name, share):
        (tmp_path / f"{name}.json").write_text(json.dumps({"FrameDuration": [share, 10 - share]}))

    for other in ("pet", "data/trc-PIB_pet", "data/T1w", "data/sub-1/sub-1_ses-b_pet"):
        state(other, 9)  # above the dataset, or of another tracer, suffix or session
    assert first_weight(dynamic) == pytest.approx(0.5)
    places = ["pet", "trc-FDG_pet", "sub-1/sub-1_pet", f"sub-1/ses-a/pet/{NAME}"]
    for share, name in enumerate(places, start=1):
        state(f"data/{name}", share)
        assert first_weight(dynamic) == first_weight(nib.load(dynamic)) == pytest.approx(share / 10)


@pytest.mark.parametrize("name", ["trc-FDG_pet.json", f"sub-1/ses-a/pet/{NAME}.json"])
def test_a_sidecar_behind_a_dangling_link_is_refused(dynamic, tmp_path, name):
    try:
        (tmp_path / "data" / name).symlink_to(tmp_path / "annex" / "not-fetched")
    except OSError:
        pytest.skip("this account may not make links")
    with pytest.raises(ValueError, match=r"pet\.json: is a link to a file that is not here"):
        first_weight(dynamic)


@pytest.mark.parametrize(
    "content", ["", "[1]", '{"FrameDuration": {}}', '{"FrameDuration": [1, 1e999]}']
)
def test_a_sidecar_that_has_lost_its_weights_is_refused(dynamic, content):
    dynamic.with_name(f"{NAME}.json").write_text(content)
    with pytest.raises(ValueError, match="sidecar"):
        first_weight(dynamic)


@pytest.mark.parametrize("name", ["minc1_4d.mnc", "minc2_4d.mnc"])
def test_time_is_the_first_axis_of_minc(name):
    image = nib.load(data_path / name)
    for given in (data_path / name, image):
        (scan,) = open_scans(given, average_frames=True)
        np.testing.assert_array_equal(scan.grid.affine, image.affine)
        np.testing.assert_allclose(scan.source.read()[..., 1], image.get_fdata()[1])
        with pytest.raises(ValueError, match="has 2 frames"):
            open_scans(given)


def test_mincs_own_durations_are_the_weights(tmp_path):
    shutil.copyfile(data_path / "minc2_4d.mnc", tmp_path / "a.mnc")
    with h5py.File(tmp_path / "a.mnc", "r+") as file:
        file["minc-2.0/dimensions"].pop("time-width", None)
        file["minc-2.0/dimensions/time-width"] = [60.0, 180.0]
    assert open_scans(tmp_path / "a.mnc", True)[0].timing.weights.tolist() == [0.25, 0.75]

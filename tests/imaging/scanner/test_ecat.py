import dcm2niix
import nibabel as nib
import numpy as np
import psutil
import pytest

from fdnn_neuro.imaging.scans import open_scans

VALUES = np.random.default_rng(0).uniform(1, 9, (12, 14, 7)).astype(np.float32)


def in_ras(scan):
    return nib.as_closest_canonical(nib.Nifti1Image(scan.read(), scan.grid.affine))


def test_head_first_and_supine_lies_as_dcm2niix_puts_it(tmp_path, write_ecat):
    path = write_ecat(VALUES, 3, tmp_path / "scan.v")
    (scan,) = open_scans(path)
    np.testing.assert_allclose(in_ras(scan).get_fdata(), VALUES, atol=1e-3)
    np.testing.assert_allclose(scan.grid.spacing, 3, rtol=1e-6)
    assert scan.acquisition[:3] == ("FDG", "ECAT 962", "2012-03-04")
    assert not [file for file in psutil.Process().open_files() if file.path == str(path)]
    dcm2niix.main(["-f", "peer", "-o", str(tmp_path), str(path)], capture_output=True)
    peer = nib.as_closest_canonical(nib.load(tmp_path / "peer.nii"))
    np.testing.assert_allclose(peer.get_fdata(), VALUES, atol=1e-3)


def test_prone_is_turned_and_not_mirrored(tmp_path, write_ecat):
    (scan,) = open_scans(write_ecat(VALUES[::-1, ::-1], 3, tmp_path / "scan.v", orientation=1))
    np.testing.assert_allclose(in_ras(scan).get_fdata(), VALUES, atol=1e-3)


def test_late_frames_are_one_scan(tmp_path, write_ecat):
    frames = np.stack([VALUES, 3 * VALUES], -1)
    path = write_ecat(frames, 3, tmp_path / "late.v", minutes=(30, 35))
    for given in (path, nib.ecat.load(path)):
        (scan,) = open_scans(given)
        np.testing.assert_allclose(in_ras(scan).get_fdata(), 2 * VALUES, atol=2e-3)
    with pytest.raises(ValueError, match="has 2 frames"):
        open_scans(write_ecat(frames, 3, tmp_path / "early.v", minutes=(0, 5)))


@pytest.mark.parametrize("orientation", [2, 8])
def test_feet_first_or_unknown_is_refused(tmp_path, write_ecat, orientation):
    with pytest.raises(ValueError, match="left and right are unknown"):
        open_scans(write_ecat(VALUES, 3, tmp_path / "scan.v", orientation))


@pytest.mark.parametrize("length", [100, 1200, 2000])
def test_a_file_cut_short_is_refused_by_name(tmp_path, write_ecat, length):
    path = write_ecat(VALUES, 3, tmp_path / "scan.v")
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ValueError, match=r"scan\.v: cannot be read"):
        open_scans(path)[0].read()

import nibabel as nib
import numpy as np
import pytest

from fdnn_neuro.imaging.scans import open_scans

VALUES = np.ones((4, 5, 6), "f4")
AFFINE = nib.affines.from_matvec(2.0 * np.eye(3), [-4, -5, -6])


@pytest.mark.parametrize("turn", [(0, 0, 180), (180, 0, 0), (0, 180, 0), (90, 0, 0), (0, 0, 90)])
def test_forms_that_disagree_on_any_axis_are_refused(moved, turn):
    image = nib.Nifti1Image(VALUES, AFFINE)
    image.header.set_qform(moved(image, turn).affine, 1)
    with pytest.raises(ValueError, match="sform and qform disagree"):
        open_scans(image)


def test_an_sform_that_a_registration_has_tilted_is_taken(moved):
    image = nib.Nifti1Image(VALUES, AFFINE)
    image.header.set_qform(moved(image, (40, 10, -10), (90, 0, 0)).affine, 1)
    np.testing.assert_array_equal(open_scans(image)[0].grid.affine, AFFINE)


def test_mgh_without_its_flag_has_no_position(tmp_path):
    nib.MGHImage(VALUES, AFFINE).to_filename(path := tmp_path / "a.mgh")
    np.testing.assert_allclose(open_scans(path)[0].grid.affine, AFFINE)
    content = path.read_bytes()
    path.write_bytes(content[:28] + bytes(2) + content[30:])
    for given in (path, nib.load(path)):
        with pytest.raises(ValueError, match="left and right are unknown"):
            open_scans(given)


@pytest.mark.parametrize("origin", [0, 8224])  # the second is two spaces of a text field
def test_analyze_with_an_empty_mat_or_an_impossible_origin_has_no_position(tmp_path, origin):
    image = nib.Spm2AnalyzeImage(VALUES, None)
    image.header["origin"][:3] = origin
    image.to_filename(tmp_path / "a.hdr")
    (tmp_path / "a.mat").write_bytes(b"")
    with pytest.raises(ValueError, match="left and right are unknown"):
        open_scans(tmp_path / "a.hdr")

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec
from sklearn.utils import Bunch

from fdnn_neuro import PETMasker, TensorFPCA, run_study
from fdnn_neuro.imaging.geometry import Grid
from fdnn_neuro.study.atlas import load_atlas

GRID = Grid((20, 20, 20), from_matvec(6 * np.eye(3), [-60, -80, -20]))


@pytest.fixture(scope="module")
def atlas_image():
    """A box on the posterior cingulate, one in front, and one too small to survive resampling."""
    labels = np.zeros((60, 80, 60), np.int16)
    labels[22:38, 8:22, 24:38], labels[22:38, 60:70, 24:38], labels[0, 0, 0] = 4001, 7, 9
    return nib.Nifti1Image(labels, from_matvec(2 * np.eye(3), [-61, -83, -31]))


def test_the_pattern_is_the_covariance_with_the_standardised_decision(study, cohort):
    own = study.predictions.query("view == 'z=34' and model == 'fdnn'").set_index("subject")
    decisions, splits = (
        own.loc[cohort.subjects, name].to_numpy() for name in ("decision", "split")
    )
    masker = PETMasker(view="z=34")
    images = masker.fit_transform(cohort.imgs)
    terms = (images - images.mean(0)) * ((decisions - decisions.mean()) / decisions.std())[
        :, None, None
    ]
    agree = np.mean([terms[splits == k].sum(0) * terms.sum(0) > 0 for k in range(4)], axis=0)
    pattern, stability, eigenimages = (
        np.asarray(study.maps[f"{kind}_z_slices"].dataobj)[:, :, 14]
        for kind in ("pattern", "stability", "eigenimages")
    )
    np.testing.assert_allclose(pattern, terms.mean(0), atol=1e-5)
    assert np.mean(stability == agree) > 0.99
    expected = TensorFPCA(3).fit(images).components_
    np.testing.assert_allclose(np.moveaxis(eigenimages, -1, 0), expected, atol=1e-4)


def test_the_volumes_pattern_and_first_peak_are_the_planted_deficit(study):
    pattern, planted = (
        study.maps[name].get_fdata() for name in ("pattern_volume", "planted_deficit")
    )
    assert np.corrcoef(pattern.ravel(), -planted.ravel())[0, 1] > 0.7
    peaks = study.peaks.query("map == 'volume'")
    positions = peaks[["x", "y", "z"]].to_numpy()
    assert np.linalg.norm(positions[0] - [0, -54, 32]) < 12 and peaks["pattern"].iloc[0] < 0
    assert np.linalg.norm(positions[1:] - positions[0], axis=1).min() >= 12


def test_regions_are_keyed_by_label_and_lost_ones_stay(cohort, atlas_image):
    names = {7: "front", 9: "speck", 4001: "cingulate"}
    study = run_study(cohort, "volume", cv=3, n_permutations=0, atlas=(atlas_image, names))
    regions = study.regions.set_index("region")
    assert regions["label"].tolist() == [7, 9, 4001]
    assert regions["voxels"]["speck"] == 0 and np.isnan(regions["pattern"]["speck"])
    assert regions["pattern"].idxmin() == study.peaks["region"][0] == "cingulate"
    assert "cingulate" in str(study.generate_report())


def test_every_way_of_giving_names(atlas_image, tmp_path):
    expected = {7: "a", 9: "b", 4001: "c"}
    lut = pd.DataFrame({"index": [0, 4001, 7, 9], "name": ["Background", "c", "a", "b"]})
    atlas_image.to_filename(tmp_path / "atlas.nii.gz")
    (tmp_path / "atlas.csv").write_text("My atlas\nIndex;Name\n4001;c\n\n7;a\n9;b\n")
    for atlas in (
        tmp_path / "atlas.nii.gz",
        Bunch(maps=atlas_image, lut=lut, labels=lut["name"].tolist()),
        (atlas_image, ["Background", "a", "b", "c"]),
    ):
        assert load_atlas(atlas, GRID).names == expected
    (tmp_path / "dseg.tsv").write_text("roi_value\troi_name\n0\tBackground\n7\ta\n9\tb\n4001\tc\n")
    scaled = nib.Nifti1Image(atlas_image.get_fdata(), atlas_image.affine, dtype="int16")
    scaled.to_filename(tmp_path / "scaled.nii")
    for atlas in (
        (tmp_path / "scaled.nii", tmp_path / "dseg.tsv"),
        (atlas_image, pd.DataFrame({"label": [7, 9, 4001], "name": list("abc")})),
        Bunch(maps=atlas_image, indices=["4001", "7", "9"], labels=list("cab")),
    ):
        assert load_atlas(atlas, GRID).names == expected
    with pytest.raises(ValueError, match="3 regions and 4 names"):
        load_atlas((atlas_image, ["a", "absent", "b", "c"]), GRID)
    with pytest.raises(ValueError, match="3 regions and 2 names"):
        load_atlas((atlas_image, ["a", "b"]), GRID)
    with pytest.raises(ValueError, match="whole-number labels"):
        load_atlas(nib.Nifti1Image(atlas_image.get_fdata() / 2, atlas_image.affine), GRID)


def test_aal_finds_the_planted_regions(cohort, outside_data):
    atlas = outside_data / "atlas" / "aal2.nii.gz"
    regions = run_study(cohort, "volume", cv=3, n_permutations=0, atlas=atlas).regions
    assert len(regions) == 120
    assert (
        regions.nsmallest(3, "pattern")["region"]
        .str.match("Cingulate_Post|Angular|Precuneus")
        .all()
    )


@pytest.mark.parametrize("present", [(1, 2, 4), (1, 2, 3), (2, 3, 4)])
@pytest.mark.parametrize("first", [[], ["Background"], ["Unlabeled"]])
def test_a_list_of_names_is_not_shifted_by_an_absent_region(present, first):
    values = np.zeros(GRID.shape)
    values[:3] = np.reshape(present, (3, 1, 1))
    atlas = GRID.to_image(values), [*first, *"abcd"]
    if 4 in present or first:
        assert load_atlas(atlas, GRID).names == {1: "a", 2: "b", 3: "c", 4: "d"}
    else:  # "a" could be a word for the background
        with pytest.raises(ValueError, match="not clear which is which"):
            load_atlas(atlas, GRID)

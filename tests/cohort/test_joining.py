from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fdnn_neuro import PETMasker, load_cohort
from fdnn_neuro.datasets import make_pet_cohort

LEVEL = "Coreg, Avg, Std Img and Vox Siz, Uniform Resolution"
SMALL = {"n_ad": 4, "n_emci": 3, "n_visits": 2, "voxel_size": 8}


def touch(folder, *names):
    for name in names:
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).touch()


def names(cohort):
    return [Path(image).name for image in cohort.imgs]


def adni_file(person, number, prefix="w"):
    name = f"{prefix}ADNI_{person}_PT_Coreg,_Avg_S1_I{number}.nii"
    return f"ADNI/{person}/Coreg,_Avg/2012/I{number}/{name}"


@pytest.fixture
def adni(tmp_path):
    rows = [
        ("I11", "901_S_0001", "AD", "v03", "PET", LEVEL, "12/04/2011"),
        ("I12", "901_S_0001", "AD", "v03", "PET", "Co-registered, Averaged", "12/04/2011"),
        ("I13", "901_S_0001", "AD", "v03", "PET", f"AV45 {LEVEL}", "12/11/2011"),
        ("I14", "901_S_0001", "AD", "v21", "pet.", LEVEL, "4/02/2013"),
        ("2", "902_S_0002", "EMCI", "v03", "PET", LEVEL, "1/09/2012"),
        ("I21", "902_S_0002", "EMCI", "v03", "MRI", "MPRAGE", "1/09/2012"),
        ("I31", "902_S_0003", "LMCI", "v03", "PET", LEVEL, "6/15/2012"),
    ]
    touch(tmp_path, *(adni_file(row[1], row[0].lstrip("I")) for row in rows[:-1]))
    header = ["Image Data ID", "Subject", "Group", "Visit", "Modality", "Description", "Acq Date"]
    return pd.DataFrame(rows, columns=header)


@pytest.mark.parametrize("layout", ["plain", "adni", "caps", "bids"])
def test_every_layout_gives_the_phantoms_arrays_and_labels(tmp_path, layout):
    truth = make_pet_cohort(**SMALL)
    cohort = load_cohort(make_pet_cohort(**SMALL, output_dir=tmp_path, layout=layout).source)
    np.testing.assert_array_equal(*(PETMasker().fit_transform(c.imgs) for c in (cohort, truth)))
    np.testing.assert_array_equal(cohort.labels, truth.labels)
    np.testing.assert_array_equal(*(pd.factorize(c.subjects)[0] for c in (cohort, truth)))
    for column in ("age", "sex", "site"):
        assert cohort.table[column].tolist() == truth.table[column].tolist()
    assert load_cohort(cohort.source, scans="first").imgs == cohort.imgs[::2]
    assert load_cohort(cohort.source, scans="last").imgs == cohort.imgs[1::2]
    assert load_cohort(cohort.source, visit="m6", tracer="fdg").imgs == cohort.imgs[1::2]


def test_a_mix_of_formats_orientations_and_types_gives_the_same_arrays(tmp_path):
    truth = make_pet_cohort(**SMALL)
    formats = [
        (".nii.gz", nib.Nifti1Image, np.int16, "<"),
        (".nii", nib.Nifti1Image, np.float64, ">"),
        (".nii.gz", nib.Nifti2Image, np.float32, ">"),
        (".hdr", nib.Nifti1Pair, np.uint16, "<"),
        (".img.gz", nib.Nifti1Pair, np.int32, ">"),
        (".img", nib.Spm2AnalyzeImage, np.float32, ">"),
        (".mgz", nib.MGHImage, np.float32, None),
    ]
    rng, files = np.random.default_rng(0), []
    for number, (image, (suffix, kind, dtype, endian)) in enumerate(
        zip(truth.imgs, formats * 2, strict=True)
    ):
        turned = image.as_reoriented(np.c_[rng.permutation(3), rng.choice([-1, 1], 3)])
        header = kind.header_class(endianness=endian) if endian else None
        stored = kind(np.asarray(turned.dataobj), turned.affine, header)
        stored.set_data_dtype(dtype)
        files.append(f"scan{number}{suffix}")
        stored.to_filename(tmp_path / files[-1])
    cohort = load_cohort(truth.table.assign(image=files), tmp_path)
    expected = PETMasker().fit_transform(truth.imgs)
    np.testing.assert_allclose(PETMasker().fit_transform(cohort.imgs), expected, atol=1e-4)
    np.testing.assert_allclose(
        PETMasker().fit_transform(cohort.imgs[::-1]), expected[::-1], atol=1e-4
    )
    np.testing.assert_array_equal(cohort.labels, truth.labels)


@given(
    st.lists(st.text("012", min_size=1, max_size=4), min_size=3, max_size=8, unique=True),
    st.sampled_from(
        [
            ("image_id", "I{}", "x/wADNI_PT_S1_I{}.nii"),
            ("image_id", "{}", "I{}/scan_1.nii"),
            ("participant_id", "sub-{0}", "sub-{0}/pet/sub-{0}_ses-1_run-2_pet.nii.gz"),
            ("subject", "{}", "sub-{}_ses-1_pet.nii"),
            ("subject", "p{}", "swP{}_fdg.hdr"),
            ("subject", "{}", "{}/pet.nii"),
        ]
    ),
)
def test_an_id_joins_only_the_file_with_the_whole_id(ids, style):
    column, typed, file = style
    table = pd.DataFrame(
        {column: map(typed.format, ids), "label": ["CN"] + ["AD"] * (len(ids) - 1)}
    )
    with TemporaryDirectory() as folder:
        touch(folder, *map(file.format, ids[:-1]))
        with pytest.raises(ValueError, match=f"^Row {len(ids) + 1}: found no image"):
            load_cohort(table, folder)
        touch(folder, file.format(ids[-1]))
        assert load_cohort(table, folder).imgs == [str(Path(folder, file.format(i))) for i in ids]


def test_adni_tracers_and_levels_are_never_mixed(adni, tmp_path):
    with pytest.raises(ValueError, match=r"(?s)tracers: FDG \(4\); AV45 \(1\).*processing levels"):
        load_cohort(adni, tmp_path)
    with pytest.raises(ValueError, match="fits 2 of"):
        load_cohort(adni, tmp_path, tracer="FDG", level="coreg")
    cohort = load_cohort(adni, tmp_path, tracer="18F-FDG", level="uniform")
    assert [name.split("_")[-1] for name in names(cohort)] == ["I11.nii", "I14.nii", "I2.nii"]
    assert cohort.left_out.set_index("row")["reason"].to_dict() == {
        3: "processing level Co-registered, Averaged",
        4: "tracer AV45",
        7: "modality MRI",
        8: "label LMCI",
    }
    with pytest.raises(ValueError, match="No scan of class EMCI is left"):
        load_cohort(adni, tmp_path, level="averaged")
    with pytest.raises(ValueError, match=r"No row is left.*no file of tracer AV45 \(1\)"):
        load_cohort(adni, tmp_path, tracer="florbetapir")


def test_several_files_for_one_id_are_settled_by_a_pattern(adni, tmp_path):
    table = adni.iloc[[0, 4]]
    touch(tmp_path, adni_file("901_S_0001", 11, "sw"), adni_file("902_S_0002", 2, "sw"))
    with pytest.raises(ValueError, match=r"Row 2: 2 files could be its image: .*swADNI.*wADNI"):
        load_cohort(table, tmp_path)
    assert all(name.startswith("sw") for name in names(load_cohort(table, tmp_path, pattern="sw*")))
    (tmp_path / adni_file("901_S_0001", 11, "sw")).unlink()
    (tmp_path / adni_file("902_S_0002", 2, "w")).unlink()
    with pytest.raises(ValueError, match="mixes differently processed files"):
        load_cohort(table, tmp_path)


def test_an_image_of_another_adni_subject_is_refused(adni, tmp_path):
    with pytest.raises(ValueError, match=r"belongs to 903_S_0009, but its image .* 902_S_0002"):
        load_cohort(adni.iloc[[0, 4]].replace("902_S_0002", "903_S_0009"), tmp_path)


def test_the_sample_adni_collection(outside_data, tmp_path):
    path = outside_data / "tables" / "adni_collection.csv"
    touch(tmp_path, *(adni_file(row[1], row[0][1:]) for row in pd.read_csv(path).to_numpy()))
    cohort = load_cohort(path, tmp_path, tracer="FDG", level="Uniform", scans="first")
    ids = [name.split("_I")[-1].removesuffix(".nii") for name in names(cohort)]
    assert ids == ["9000011", "900002", "9000021", "9000041"]


def test_bids_takes_the_standard_space_pet_file(tmp_path):
    table = pd.DataFrame({"participant_id": ["sub-1", "sub-10"], "group": ["AD", "EMCI"]})
    stems = [f"{person}/pet/{person}_space-" for person in table["participant_id"]]
    touch(tmp_path, *(f"{stem}T1w_desc-preproc_pet.nii.gz" for stem in stems))
    assert all("space-T1w" in image for image in load_cohort(table, tmp_path).imgs)
    for ending in ("desc-preproc_pet.nii.gz", "desc-preproc_pet.json", "desc-brain_mask.nii.gz"):
        touch(tmp_path, *(f"{stem}MNI152Lin_{ending}" for stem in stems))
    touch(tmp_path, "sub-1/ses-mri/anat/sub-1_ses-mri_space-MNI152Lin_T1w.nii.gz")
    expected = [str(tmp_path / f"{stem}MNI152Lin_desc-preproc_pet.nii.gz") for stem in stems]
    assert load_cohort(table, tmp_path).imgs == expected


def test_caps_joins_on_participant_and_session(tmp_path):
    table = pd.DataFrame(
        {
            "participant_id": ["sub-A", "sub-B"],
            "session_id": ["ses-M000", "ses-M024"],
            "diagnosis": ["Dementia", "MCI"],
            "diagnosis_sc": ["AD", "EMCI"],
        }
    )
    for start in ("sub-A_ses-M000", "sub-B_ses-M000", "sub-B_ses-M024"):
        folder = f"subjects/{start.replace('_', '/')}/pet/preprocessing/group-x/{start}"
        for tracer in ("18FFDG", "18FAV45"):
            for ending in ("pet", "brainmask", "suvr-pons_pet", "suvr-pons_mask-brain_pet"):
                touch(tmp_path, f"{folder}_trc-{tracer}_pet_space-Ixi549Space_{ending}.nii.gz")
    with pytest.raises(ValueError, match="2 files could be"):
        load_cohort(table, tmp_path)
    cohort = load_cohort(table, tmp_path, tracer="FDG")
    assert all(name.endswith("suvr-pons_pet.nii.gz") for name in names(cohort))
    assert [name[:25] for name in names(cohort)] == [
        "sub-A_ses-M000_trc-18FFDG",
        "sub-B_ses-M024_trc-18FFDG",
    ]
    assert cohort.label_column == "diagnosis_sc"


def visits(folder, column, values, labels=("AD", "AD", "EMCI")):
    touch(folder, "a.nii", "b.nii", "c.nii")
    table = {"subject": ["p1", "P1", "p2"], "image": ["a.nii", "b.nii", "c.nii"], "label": labels}
    return pd.DataFrame(table | {column: values})


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("date", ["2012-02-01", "2012-01-02", "2012-03-04"]),
        ("date", ["2/1/2012", "1/2/2012", "3/24/2012"]),
        ("date", ["01.02.12", "02.01.12", "24.03.12"]),
        ("date", ["1/2/2013", "2/1/2012", "3/4/2012"]),
        ("date", ["1 Feb 2012", "Jan 2, 2012", "2012-03-04 10:00:00"]),
        ("date", [20120201, 20120102, 20120304]),
        ("date", [40940, 40910, 40972]),
        ("visit", ["m12", "m6", "bl"]),
        ("visit", ["ses-M006", "bl", "x"]),
        ("visit", ["Follow-up", "Baseline", "Baseline"]),
        ("visit", ["post", "pre", "pre"]),
    ],
)
def test_first_and_last_scans(tmp_path, column, values):
    table = visits(tmp_path, column, values)
    assert names(load_cohort(table, tmp_path, scans="first")) == ["b.nii", "c.nii"]
    assert names(load_cohort(table, tmp_path, scans="last")) == ["a.nii", "c.nii"]


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("date", ["2/1/2012", "1/2/2012", "3/4/2012"], "day, month or year first"),
        ("date", ["2/21/2012", "21/2/2012", "3/4/2012"], "No one spelling"),
        ("date", ["2012-01-01", "soon", "2012-01-01"], "'soon'"),
        ("date", ["2012-01-01"] * 3, "do not say which scan is the first.*Subjects: p1"),
        ("visit", ["v03", "m12", "bl"], "Subjects: p1"),
        ("visit", ["v03", "init", "bl"], "Subjects: p1"),
        ("visit", ["followup", "m12", "bl"], "Subjects: p1"),
        ("date", ["20032011", "15032012", "15032012"], "No one spelling"),
        ("date", ["Nov-11", "Mar-12", "Mar-12"], "No one spelling"),
        ("date", ["11-03-20", "12-03-15", "12-03-15"], "day, month or year first"),
    ],
)
def test_a_doubtful_order_is_refused(tmp_path, column, values, message):
    with pytest.raises(ValueError, match=message):
        load_cohort(visits(tmp_path, column, values), tmp_path, scans="first")


def test_a_label_that_changes_needs_a_decision(tmp_path):
    table = visits(tmp_path, "visit", ["bl", "m12", "bl"], ["EMCI", "AD", "AD"])
    with pytest.raises(ValueError, match=r"Subject p1 has labels .* in rows 2, 3"):
        load_cohort(table, tmp_path)
    assert load_cohort(table, tmp_path, scans="first").labels.tolist() == ["EMCI", "AD"]
    touch(tmp_path, "d.nii")
    table.loc[3] = ["p3", "d.nii", "EMCI", "bl"]
    cohort = load_cohort(table, tmp_path, drop_changed=True)
    assert cohort.subjects.tolist() == ["p2", "p3"]
    assert cohort.left_out["reason"].tolist() == ["the person's label changes between visits"] * 2


def test_without_a_subject_column_people_come_from_file_names(tmp_path):
    files = ["sub-1_ses-1_pet.nii", "sub-1_ses-2_pet.nii", "other.nii"]
    touch(tmp_path, *files)
    cohort = load_cohort(pd.DataFrame({"image": files, "label": ["x", "x", "control"]}), tmp_path)
    assert cohort.subjects.tolist() == ["sub-1", "sub-1", "row 4"]
    assert cohort.classes == ("control", "x")


def test_images_in_memory_pass_through(cohort):
    loaded = load_cohort(cohort.table.assign(image=cohort.imgs))
    assert all(one is other for one, other in zip(loaded.imgs, cohort.imgs, strict=True))


def two_classes(**columns):
    return pd.DataFrame({"label": ["AD", "EMCI"]} | columns)


@pytest.mark.parametrize(
    ("table", "files", "options", "message"),
    [
        (
            two_classes(ID=[1, 2], image=["sub-a_ses-1.nii", "sub-a_ses-2.nii"]),
            ["sub-a_ses-1.nii", "sub-a_ses-2.nii"],
            {},
            "files of sub-a are given to subjects 1, 2",
        ),
        (
            two_classes(subject=["sub-a", "sub-b"], image=["sub-b.nii", "sub-c.nii"]),
            ["sub-b.nii", "sub-c.nii"],
            {},
            "belongs to sub-a, but its image",
        ),
        (
            pd.DataFrame({"subject": [1, 2, 3], "label": ["AD", "EMCI", "CN"]}),
            ["1/pet.nii", "3/pet_2.nii"],
            {},
            "Row 3: its only image.* could belong to subject 3",
        ),
        (
            two_classes(subject=["A", "B"], scan=[1, 2]),
            ["A_2.nii", "B_1.nii"],
            {},
            "could belong to subject B",
        ),
        (
            two_classes(RID=[128, 4001]),
            [adni_file("128_S_4001", 7)],
            {},
            "^Row 2: found no image",
        ),
        (two_classes(subject=["A", "B"]), ["A/pet.nii", "B/pet.nii", "B/B_T1.nii"], {}, "2 files"),
        (
            two_classes(subject=["A", "B"], visit=["m24", "m24"]),
            ["A_bl.nii", "A_m24.nii", "B_bl.nii"],
            {"visit": "m24"},
            "^Row 3: found no image for B at visit m24",
        ),
        (
            pd.DataFrame({"PTID": ["002_S_4002"] * 2 + ["002_S_4003"], "DX": ["MCI", "AD", "CN"]}),
            [adni_file("002_S_4002", 1), adni_file("002_S_4003", 2)],
            {"classes": ("CN", "AD")},
            "does not say which visit",
        ),
        (
            two_classes(subject=["sub-a", "sub-b"]),
            ["sub-a/pet/sub-a_space-MNI_pet.nii", "sub-b/anat/sub-b_space-MNI_T1w.nii"],
            {"pattern": "*MNI*"},
            "^Row 3: found no image",
        ),
        (two_classes(subject=["S1", "S2"]), ["wS1.nii", "s8wS2.nii"], {}, "differently processed"),
        (two_classes(subject=["S1", "S2"]), ["S1_FDG.nii", "S2_av45.nii"], {}, "mixes tracers"),
        (
            two_classes(PTID=["002_S_4002", "002_S_4003"]),
            [adni_file("002_S_4002", 1), adni_file("002_S_4003", 2).replace("_Avg", "_Dynamic")],
            {},
            "differently processed",
        ),
    ],
)
def test_a_join_that_could_be_wrong_is_refused(tmp_path, table, files, options, message):
    touch(tmp_path, *files)
    with pytest.raises(ValueError, match=message):
        load_cohort(table, tmp_path, **options)


@pytest.mark.parametrize("prefix", ["", "s", "s8w", "wmean"])
def test_an_id_inside_a_longer_one_and_any_spm_prefix(tmp_path, prefix):
    files = [f"{prefix}P1.nii", f"{prefix}P1_2.nii"]
    touch(tmp_path, *files)
    table = two_classes(subject=["P1", "P1_2"])
    assert names(load_cohort(table, tmp_path)) == files
    with pytest.warns(UserWarning, match="Nothing states a tracer"):
        load_cohort(table, tmp_path, tracer="AV45")

import pytest

PEOPLE = {"participant_id": ["sub-1", "sub-2", "sub-3"], "age": 70}
AT_SCREENING = PEOPLE | {"diagnosis_sc": ["CN", "CN", "AD"]}


def dataset(images="", later=("CN", "AD", "Dementia")):
    files = {}
    for person, diagnosis in zip(PEOPLE["participant_id"], later, strict=True):
        files[f"{images}{person}/ses-M048/pet/{person}_ses-M048_pet.nii.gz"] = ""
        rows = f"session_id\tdiagnosis\tage\nses-M000\tCN\t70\nses-M048\t{diagnosis}\t74\n"
        files[f"{person}/{person}_sessions.tsv"] = rows
    return files


@pytest.mark.parametrize("images", ["", "derivatives/petprep/"])
def test_a_sessions_own_diagnosis_is_never_contradicted(load, images):
    with pytest.raises(ValueError, match=r"^Row 3: labels sub-2 as CN, but .* M048, is AD"):
        load(AT_SCREENING, dataset(images))
    assert load(AT_SCREENING, drop_changed=True).subjects.tolist() == ["sub-1", "sub-3"]


@pytest.mark.parametrize(
    ("table", "label"),
    [
        (AT_SCREENING, "diagnosis"),
        (PEOPLE, None),
        ({"participant_id": PEOPLE["participant_id"]}, None),
    ],
)
def test_labels_and_ages_come_from_the_sessions(load, table, label):
    cohort = load(table, dataset(later=("CN", "AD", "n/a")), label=label)
    assert cohort.labels.tolist() == ["CN", "AD"] and cohort.label_column == "diagnosis"
    assert cohort.table["age"].tolist() == [74, 74]
    assert cohort.left_out["reason"].tolist() == ["no label"]


def test_a_person_without_a_scan_or_a_label_is_still_refused(load):
    with pytest.raises(ValueError, match=r"^Row 5: found no image for sub-4"):
        load(
            {"participant_id": [f"sub-{n}" for n in range(1, 5)]}, dataset(later=["CN", "AD", "AD"])
        )
    with pytest.raises(ValueError, match="no column 'dx'"):
        load(PEOPLE, label="dx")


def test_a_path_of_another_session_or_person_is_refused(load):
    files = ["sub-1_ses-M000_pet.nii", "sub-2_ses-M024_pet.nii"]
    rows = {"participant_id": ["sub-1", "sub-2"], "image": files, "label": ["CN", "AD"]}
    for visit in ("ses-M000", "bl"):
        with pytest.raises(ValueError, match=r"^Row 3: is of visit .* is of session M024"):
            load(rows | {"visit": visit}, files)
    assert len(load(rows | {"visit": ["1", "follow-up"]})) == 2
    files = ["P1.nii", "P2.nii", "P4.nii", "P3.nii"]
    with pytest.raises(ValueError, match=r"Row 4: belongs to P3, but .* is named for P4"):
        load({"subject": ["P1", "P2", "P3", "P4"], "image": files, "dx": ["CN", "AD"] * 2}, files)


def test_exchanged_numbers_and_unlisted_visits_are_refused(load):
    rows = {"subject": [101, 102, 103, 104], "dx": ["CN", "AD"] * 2}
    files = ["101_V1.nii", "102_V1.nii", "104_V2.nii", "103_V1.nii"]
    with pytest.raises(ValueError, match=r"Row 4: belongs to 103, but .* is named for 104"):
        load(rows | {"image": files}, files)
    with pytest.raises(ValueError, match=r"^Row 5: found no image for 104 at visit V1"):
        load(rows | {"visit": "V1"})


def test_a_counter_in_a_plain_name_is_not_a_person(load):
    files = ["pet_1_run_1.nii", "pet_2_run_1.nii", "pet_4_run_1.nii", "pet_9_run_3.nii"]
    assert len(load({"subject": [1, 2, 4], "label": ["CN", "AD", "AD"]}, files)) == 3
    with pytest.raises(ValueError, match=r"^Row 4: .*pet_9_run_3.nii, could belong to subject 9"):
        load({"subject": [1, 2, 3, 4], "label": ["CN", "AD"] * 2})


def test_clinicas_usual_image_is_taken_and_a_pattern_reaches_the_others(load):
    ends = [
        "trc-18FFDG_pet_space-MNI152NLin2009cSym_desc-Crop_res-1x1x1_suvr-pons2_pet",
        "trc-18FFDG_pet_space-MNI152NLin2009cSym_res-1x1x1_suvr-pons2_pet",
        "trc-18FFDG_pet_space-T1w_pet",
        "T1w_segm-graymatter_space-Ixi549Space_modulated-on_probability",
        "T1w_segm-whitematter_space-Ixi549Space_modulated-on_probability",
    ]
    files = [f"{p}_ses-M000_{end}.nii.gz" for p in PEOPLE["participant_id"] for end in ends]
    for pattern, end in ((None, ends[0]), ("*graymatter*", ends[3])):
        assert all(end in image for image in load(AT_SCREENING, files, pattern=pattern).imgs)

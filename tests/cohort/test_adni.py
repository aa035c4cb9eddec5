"""ADNI's and AIBL's tables and downloads. Every person and date is made up."""

import re

import pandas as pd
import pytest

A, B, C = "901_S_0011", "902_S_0022", "903_S_4033"
AVERAGED = "Co-registered,_Averaged"


def scan(person, date, number, description=AVERAGED, modality="PT"):
    name = f"ADNI_{person}_{modality}_{description}_Br_20200101093000123_S7{number}_I{number}.nii"
    return f"ADNI/{person}/{description}/{date}_09_15_00.0/I{number}/{name}"


def joined(cohort):
    ids = [int(re.search(r"I(\d+)\.nii", image)[1]) for image in cohort.imgs]
    return dict(zip(ids, cohort.labels.tolist(), strict=True))


MERGE = pd.DataFrame(
    [
        (11, A, "m24", "2013-03-05", "EMCI", "Dementia", 803),
        (11, A, "bl", "2011-03-01", "EMCI", "MCI", 801),
        (11, A, "m06", "2011-09-01", "EMCI", "MCI", ""),
        (22, B, "bl", "2012-05-02", "AD", "Dementia", 804),
        (22, B, "m12", "2013-05-07", "AD", "", ""),
        (4033, C, "bl", "2012-01-10", "AD", "Dementia", 805),
    ],
    columns=["RID", "PTID", "VISCODE", "EXAMDATE", "DX_bl", "DX", "IMAGEUID"],
)
SCANS = [
    scan(A, "2011-03-20", 1),
    scan(A, "2013-02-11", 2),
    scan(B, "2012-05-30", 3),
    scan(B, "2016-01-01", 4),  # years after the last diagnosis
    scan(A, "2011-03-01", 801, "MPR__GradWarp", "MR"),
    scan(B, "2012-05-02", 804, "MPR__GradWarp", "MR"),
]


@pytest.mark.parametrize("table", [MERGE, MERGE.drop(columns="PTID"), MERGE[::-1]])
def test_adnimerge_gives_each_pet_scan_its_nearest_visit(load, table):
    cohort = load(table, SCANS, scans="first")
    assert joined(cohort) == {1: "EMCI", 3: "AD"}
    assert cohort.table["visit"].tolist() == ["bl", "bl"]
    assert cohort.left_out["reason"].value_counts().to_dict() == {
        "no scan within 180 days, or another visit is nearer": 2,
        "no scan": 1,
        "not the person's first scan": 1,
    }


def test_a_baseline_label_does_not_outlive_a_later_diagnosis(load):
    with pytest.raises(ValueError, match=rf"Row 2: labels {A} as EMCI, but .* m24, is Dementia"):
        load(MERGE, SCANS)
    assert joined(load(MERGE, max_gap=float("inf"))) == {1: "EMCI", 2: "EMCI", 3: "AD", 4: "AD"}
    with pytest.raises(ValueError, match=r"No scan of class EMCI.*label changes"):
        load(MERGE, drop_changed=True)
    assert joined(load(MERGE, label="DX", scans="first")) == {1: "MCI", 3: "Dementia"}


def test_a_scan_goes_to_the_nearest_visit_even_if_that_is_of_another_class(load):
    rows = {
        "PTID": [A, A, B, C],
        "VISCODE": ["bl", "m03", "bl", "bl"],
        "EXAMDATE": ["2011-01-01", "2011-03-25", "2012-05-02", "2012-01-10"],
        "DX": ["CN", "MCI", "AD", "CN"],
    }
    files = [SCANS[0], SCANS[2], scan(C, "2012-01-11", 5)]
    assert joined(load(rows, files, classes=("CN", "AD"))) == {3: "AD", 5: "CN"}


def test_the_gap_can_be_set_and_binds_an_ordinary_table_too(load):
    rows = {"PTID": [A, B], "date": ["2011-03-01", "2012-05-02"], "DX": ["CN", "AD"]}
    assert len(load(rows, [SCANS[0], SCANS[2]], max_gap=28)) == 2
    with pytest.raises(ValueError, match=rf"^Row 3: no scan of {B} lies within 27 days"):
        load(rows, max_gap=27)


def test_a_file_made_before_the_visit_is_not_its_scan(load):
    rows = {"PTID": [A, B], "VISCODE": "m96", "EXAMDATE": "2021-06-02", "DX": ["CN", "AD"]}
    with pytest.raises(ValueError, match="no scan within 180 days"):
        load(rows, [SCANS[0].rpartition("/")[2], SCANS[2].rpartition("/")[2]])


def test_dates_that_could_join_either_way_are_refused(load):
    rows = {"PTID": [A, B], "VISCODE": "bl", "EXAMDATE": ["03/11/2011", "05/06/2012"]}
    rows["DX"] = ["CN", "AD"]
    with pytest.raises(ValueError, match="Row 2: the dates, such as 03/11/2011, can be read"):
        load(rows, [SCANS[0], SCANS[2]])
    for dates in (["03/11/2011", "05/16/2012"], ["11.03.2011", "16.05.2012"], [40613, 41045]):
        assert joined(load(rows | {"EXAMDATE": dates})) == {1: "CN", 3: "AD"}


SUMMARY = pd.DataFrame(
    [
        ("ADNI1", 1, 11, "sc", "sc", "2011-03-18", "", 1, ""),
        ("ADNI1", 2, 11, "bl", "bl", "2011-04-20", -4, 1, ""),
        ("ADNI2", 3, 11, "v21", "m24", "2013-03-05", 4, "", ""),
        ("ADNI2", 4, 22, "v03", "bl", "2012-05-02", 5, -4, ""),
        ("ADNI3", 5, 22, "init", "m48", "2016-02-02", "", "", 3),
        ("ADNI3", 6, 22, "y1", "", -4, "", "", -1),
    ],
    columns="Phase ID RID VISCODE VISCODE2 EXAMDATE DXCHANGE DXCURREN DIAGNOSIS".split(),
)


def test_the_diagnostic_summary_is_read_in_each_phases_codes(load):
    assert joined(load(SUMMARY, SCANS, classes=("MCI", "AD"))) == {2: "MCI", 3: "AD", 4: "AD"}
    assert joined(load(SUMMARY, classes=("CN", "Dementia"), visit="bl")) == {1: "CN", 3: "Dementia"}
    assert load(SUMMARY, classes=("MCI", "AD")).table["visit"].tolist() == ["m24", "bl", "m48"]
    with pytest.raises(ValueError, match="No scan of class MCI"):  # only the AD row is of v03
        load(SUMMARY, classes=("MCI", "AD"), visit="v03")
    assert joined(load(SUMMARY, classes=(1, 3), visit="bl")) == {1: 1, 3: 3}


def test_adnimerge_joins_clinicas_names(load):
    sessions = [("901S0011", "M000"), ("901S0011", "M024"), ("902S0022", "M000")]
    files = [f"sub-ADNI{person}_ses-{ses}_trc-18FFDG_pet.nii.gz" for person, ses in sessions]
    cohort = load(MERGE, files, visit="bl")
    assert [image[-len(files[0]) :] for image in cohort.imgs] == files[::2]


def test_imageuid_is_used_where_it_does_name_the_pet(load):
    rows = {"PTID": [A, B], "IMAGEUID": [2, 4], "DX": ["CN", "AD"]}
    assert joined(load(rows, SCANS)) == {2: "CN", 4: "AD"}
    with pytest.raises(ValueError, match=r"^Row 3: .*_MR_.* is not PET"):
        load(rows | {"IMAGEUID": [2, 804]})
    with pytest.raises(ValueError, match=rf"^Row 3: belongs to 4033, but .* belongs to {B}"):
        load({"RID": [11, 4033], "IMAGEUID": [2, 4], "DX": ["CN", "AD"]})


def test_a_level_is_chosen_by_the_files_descriptions(load):
    files = [SCANS[0], SCANS[2], scan(A, "2011-03-20", 6, "Coreg,_Avg,_Uniform_Resolution")]
    files.append(scan(B, "2012-05-30", 7, "Coreg,_Avg,_Uniform_Resolution"))
    assert joined(load(MERGE, files, level="uniform")) == {6: "EMCI", 7: "AD"}


def test_a_roster_id_is_no_site_counter_or_date(load):
    names = ["AIBL_3_PT_summed_br_raw_20090914_14_S63_I153.nii", "128_S_0018_pet.nii"]
    assert len(load({"RID": [3, 18], "DX": ["CN", "AD"]}, names)) == 2
    for number in (14, 128, 63):
        with pytest.raises(ValueError, match=f"^Row 4: found no image for {number}"):
            load({"RID": [3, 18, number], "DX": ["CN", "AD", "AD"]})


@pytest.mark.parametrize(
    "place",
    [
        "ADNI/{0}/Avg/2018-06-09_09_00_00.0/I1/spm/wADNI_{0}_PT_Avg_S1_I1.nii",
        "{0}/2018-06-09/pet.nii",
    ],
)
def test_a_distant_date_is_seen_in_any_folder_of_the_person(load, place):
    files = [place.format(person) for person in (A, B)]
    rows = {"PTID": [A, B], "EXAMDATE": "2011-03-01", "DX": ["CN", "AD"]}
    for columns in (rows, rows | {"image": files}):
        with pytest.raises(ValueError, match=r"Row 2: .* 180 days"):
            load(columns, files)


def test_a_labs_own_table_with_adnis_column_names_keeps_its_codes_and_rows(load):
    rows = {"PTID": [A, B], "VISCODE": "bl", "Diagnosis": [0, 1]}
    assert joined(load(rows, [SCANS[0], SCANS[2]])) == {1: "0", 3: "1"}
    with pytest.raises(ValueError, match="Row 3: found no image"):
        load(rows | {"PTID": [A, C]})


def test_renamed_files_keep_their_modality_and_tracer(load):
    rows = {"PTID": [A, B], "DX": ["CN", "AD"]}
    renamed = ["MNI_" + name.rpartition("/")[2] for name in (SCANS[0], SCANS[5])]
    with pytest.raises(ValueError, match=f"^Row 3: found no image for {B}"):
        load(rows, renamed)
    amyloid = f"{B}/AV45_Coreg,_Avg/2012-05-30_09_00_00.0/I3/pet.nii"
    with pytest.raises(ValueError, match=r"tracers: FDG \(1\); AV45"):
        load(rows, [amyloid])


def test_missing_codes_are_no_categories(load):
    rows = {"PTID": [A, B, C], "DX": ["CN", "AD", "AD"], "PTGENDER": [1, -4, -1], "SITE": -4}
    table = load(rows | {"AGE": [70, -4, 80]}, [f"{person}.nii" for person in rows["PTID"]]).table
    assert table[["sex", "age"]].count().tolist() == [1, 2]
    assert table["site"].tolist() == ["901", "902", "903"]

import openpyxl
import pandas as pd
import pytest

from fdnn_neuro import load_cohort
from fdnn_neuro.cohort import reading

ROWS = [
    ["subject", "image", "label", "age", "sex"],
    ["007", "pet/a.nii", "AD", "71.5", "F"],
    ["7", "pet/Zoë.nii", "EMCI", "89", "M"],
    ["008", "pet/c.nii", "AD", "", "F"],
]
CLEAN = "".join(",".join(row) + "\n" for row in ROWS)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pet").mkdir()
    for row in ROWS[1:]:
        (tmp_path / row[1]).touch()
    return tmp_path


def load(folder, text, encoding="utf-8", **options):
    (folder / "table.csv").write_bytes(text.encode(encoding))
    return load_cohort(folder / "table.csv", **options)


def assert_is_clean(cohort, folder):
    assert cohort.subjects.tolist() == ["007", "7", "008"]
    assert cohort.labels.tolist() == ["AD", "EMCI", "AD"]
    assert cohort.imgs == [str(folder / row[1]) for row in ROWS[1:]]
    assert cohort.classes == ("EMCI", "AD")
    assert cohort.table["age"].fillna(0).tolist() == [71.5, 89, 0]
    assert cohort.table["sex"].tolist() == ["F", "M", "F"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace("71.5", "71,5"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        "FDG study, by subject; May 2026\n\n" + CLEAN,
        '"Final" list of scans\n' + CLEAN,
        CLEAN.replace(
            "subject,image,label,age,sex", "Participant ID,File Name,DIAGNOSIS,Age,Gender"
        ),
        CLEAN.replace("AD", " ad ").replace("EMCI", "Emci"),
        CLEAN.replace("AD", "AD.", 1).replace("EMCI", "EMCI.").replace(",F", ",f.", 1),
        CLEAN.replace("AD", "\uff21\uff24", 1).replace("89", "\uff18\uff19"),  # full width
        CLEAN.replace("89", "89+").replace(",,", ",n/a,").replace(",F", ",female"),
        CLEAN.replace("pet/", "pet\\"),
        CLEAN.replace("ë", "e\u0308").replace("008", "008\0").replace("71.5", "7.15E+01"),
        CLEAN.replace("\n7,", "\n7.0,"),
        CLEAN.replace("pet/", "C:\\Users\\lab\\pet\\"),
        CLEAN.replace("pet/a.nii", "PET/A.NII"),
        CLEAN.replace("pet/", "").replace(".nii", ""),
        CLEAN + CLEAN.splitlines()[1],
        CLEAN + CLEAN.splitlines()[0],
    ],
)
def test_a_table_as_people_type_it_gives_the_same_cohort(folder, text):
    cohort = load(folder, text)
    if (folder / "PET").exists():  # a file system that ignores case
        cohort.imgs[0] = cohort.imgs[0].replace("PET", "pet").replace("A.NII", "a.nii")
    assert_is_clean(cohort, folder)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings(folder, encoding):
    assert_is_clean(load(folder, CLEAN, encoding), folder)


def test_utf8_is_never_taken_for_another_encoding(folder):
    assert "辫焊掂大" in load(folder, CLEAN.replace("AD", "辫焊掂大").replace("EMCI", "CN")).classes


@pytest.mark.parametrize("entry", ["old", "999", "-4"])
def test_an_entry_that_is_no_age_is_missing_and_named(folder, entry):
    with pytest.warns(UserWarning, match=f"'{entry}' are no ages"):
        assert load(folder, CLEAN.replace(",,", f",{entry},")).table["age"].count() == 2


@pytest.mark.parametrize("ages", [(858, 1068), (-1.5, 0.5)])
def test_ages_in_months_or_as_z_scores_are_kept(folder, ages):
    text = CLEAN.replace("89", str(ages[1])).replace("71.5", str(ages[0]))
    assert tuple(load(folder, text).table["age"][:2]) == ages


@pytest.mark.parametrize("classes", [("sMCI", "pMCI"), ("stable", "converter")])
def test_those_who_progress_are_the_positive_class(folder, classes):
    text = CLEAN.replace("EMCI", classes[0]).replace("AD", classes[1])
    assert load(folder, text).classes == classes


def test_a_clinics_column_names(folder):
    header = "Pat. No,File,Diagnosis,Age at scan,M/F"
    assert_is_clean(load(folder, CLEAN.replace(",".join(ROWS[0]), header)), folder)


def test_a_workbook_with_notes_a_title_and_padded_numbers(folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes about each subject"])
    sheet = book.create_sheet("Scans")
    for row in [["FDG study"], [], ROWS[0], [7, *ROWS[1][1:]], [7.0, *ROWS[2][1:]], [], ROWS[3]]:
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(folder / "table.xlsx")
    assert_is_clean(load_cohort(folder / "table.xlsx"), folder)
    book.copy_worksheet(sheet).delete_cols(4, 2)
    book.save(folder / "table.xlsx")
    with pytest.raises(ValueError, match="sheets Scans, Scans Copy"):
        load_cohort(folder / "table.xlsx")


def test_a_dataframe_and_named_columns(folder):
    frame = pd.DataFrame(ROWS[1:], columns=["Nr", "Datei", "Befund", "age", "sex"]).set_index("Nr")
    options = {"label": "befund", "columns": {"subject": "Nr", "image": "Datei"}}
    assert_is_clean(load_cohort(frame, folder, **options), folder)
    assert_is_clean(load(folder, frame.to_csv(), **options), folder)


def test_numeric_labels_beside_a_blank(folder):
    frame = pd.DataFrame({"image": [row[1] for row in ROWS[1:]], "label": [1, 0, None]})
    cohort = load_cohort(frame, folder, classes=(0, 1))
    assert cohort.labels.tolist() == [1, 0] and cohort.labels.dtype.kind == "i"
    assert cohort.left_out["reason"].tolist() == ["no label"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no header"),
        (CLEAN.replace(",", " "), {}, "no header"),
        ("Who,Dx,Where\na,AD,b\n", {}, "only the label was recognised among: Who, Dx, Where"),
        (CLEAN.splitlines()[0], {}, "no rows"),
        (CLEAN.replace("71.5", "71,5"), {}, "row 2: has more cells"),
        (CLEAN.replace("71.5", '"71.5'), {}, "quote"),
        (CLEAN.replace("sex", "Label"), {}, "two label columns"),
        (
            CLEAN.replace("label", "dx").replace("sex", "dx_bl"),
            {"classes": ("a", "b")},
            "dx, dx_bl",
        ),
        (CLEAN.replace("label", "outcome"), {}, "No column looks like a label"),
        (CLEAN, {"label": "dx"}, "no column 'dx'.*subject, image, label"),
        (CLEAN, {"columns": {"person": "subject"}}, "Unknown column role"),
        (CLEAN, {"classes": ("CN", "AD")}, r"No row has the label 'CN'.*AD \(2\), EMCI \(1\)"),
        (CLEAN, {"classes": ("ad", "AD")}, "two different labels"),
        (CLEAN.replace("EMCI", "AD"), {}, "needs two classes"),
        (CLEAN.replace("AD", "PD"), {}, "Choose two labels"),
        (CLEAN.replace("007", ""), {}, "Row 2: has no subject"),
        (CLEAN.replace("c.nii", "a.nii"), {}, "Rows 2, 4 give one image"),
        (CLEAN.replace("pet/c", "mri/c"), {}, "Row 4: mri/c.nii does not exist"),
        (CLEAN.replace(".nii", ".mgz"), {}, "(?s)3 problems.*Row 2.*Row 3.*Row 4"),
    ],
)
def test_refusals_name_the_cause(folder, text, options, message):
    with pytest.raises(ValueError, match=message):
        load(folder, text, **options)


@pytest.mark.parametrize("limit", ["MAX_TABLE_BYTES", "MAX_ROWS", "MAX_COLUMNS"])
def test_limits(folder, monkeypatch, limit):
    monkeypatch.setattr(reading, limit, 2)
    with pytest.raises(ValueError, match=r"limit|has over 2"):
        load(folder, CLEAN)

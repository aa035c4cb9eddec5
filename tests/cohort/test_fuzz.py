"""Whatever the names, tables and workbooks, the result is a cohort or a refusal of our own."""

import io
import os
import random
import re
import traceback
import zipfile

import pandas as pd
import pytest

from fdnn_neuro import load_cohort

pytestmark = pytest.mark.filterwarnings("ignore")
# Set this higher for a longer search.
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "120"))

ODD = [
    *"_-./\\~*[](){}+,;'\"\t\n\0 ",
    *["", "..", "~nobody/", "ß", "İ", "²", "٣", "脑", "-4", "1e9", "9" * 5000, "x" * 300, "n/a"],
    *["sub-", "ses-", "_pet", ".nii", ".dcm", ".v", "ADNI_", "_I1", "m12", "2012-13-45", "1/2/03"],
]
LAYOUTS = [
    ({"subject": "P#", "image": "img/wP#.nii", "visit": "bl", "date": "2012-01-0#"}, "img/wP#.nii"),
    ({"ID": "#", "age": "7#", "sex": "F", "site": "#"}, "#/pet_#.nii.gz"),
    (
        {"RID": "#", "VISCODE": "bl", "EXAMDATE": "2012-01-0#", "IMAGEUID": "8#", "DXCURREN": ""},
        "900_S_000#/Avg/2012-01-1#_09_00_00.0/I9#/ADNI_900_S_000#_PT_Avg_Br_20120301_S1_I9#.nii",
    ),
    (
        {"Image Data ID": "I9#", "Subject": "900_S_000#", "Description": "Avg", "Modality": "PET"},
        "ADNI_900_S_000#_PT_Avg_Br_20120301_S1_I9#.nii",
    ),
    ({"participant_id": "sub-#"}, "sub-#/ses-1/pet/sub-#_ses-1_trc-FDG_pet.nii.gz"),
    (
        {"participant_id": "sub-#", "session_id": "ses-M000"},
        "sub-#_ses-M000_trc-18FFDG_pet_space-Ixi549Space_suvr-pons_pet.nii.gz",
    ),
]
OPTIONS = [{}, {}, {"scans": "first"}, {"visit": "bl"}, {"tracer": "FDG"}, {"drop_changed": True}]
OPTIONS += [{"pattern": "*[_"}, {"level": "avg"}, {"classes": ("CN", "AD")}]


def spoil(text, rng, chance):
    if rng.random() > chance:
        return text
    start = rng.choice([0, rng.randint(0, len(text))])
    return text[:start] + rng.choice(ODD) + text[start + rng.choice([0, 1, 3, 99]) :]


def make_study(folder, rng, chance):
    """Write four people's files, and return their table, each with a chance of being spoiled."""
    folder.mkdir(exist_ok=True)
    columns, file = rng.choice(LAYOUTS)
    rows = []
    for number, label in zip("12341", ["CN", "CN", "AD", "AD", "CN"], strict=True):
        cells = {name: cell.replace("#", number) for name, cell in columns.items()} | {"DX": label}
        rows.append({name: spoil(cell, rng, chance) for name, cell in cells.items()})
        own = file.replace("#", number)
        sessions = f"session_id\tdiagnosis\tage\nses-1\t{label}\t70\n"
        contents = {own: "", own.split(".nii")[0] + ".json": '{"TracerName": "FDG"}'}
        contents[f"sub-{number}/sub-{number}_sessions.tsv"] = sessions
        for name, content in contents.items():
            path = folder / spoil(name, rng, chance).replace("..", "_").lstrip("/\\")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(spoil(content, rng, chance), encoding="utf-8")
            except OSError, ValueError:  # this system has no such names
                pass
    return pd.DataFrame(rows).rename(columns=lambda name: spoil(name, rng, chance / 3))


def loads(table, **options):
    """Return whether a table loads. A refusal must come from a ``raise`` of our own."""
    try:
        cohort = load_cohort(table, **options)
    except ValueError as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        if not ("fdnn_neuro" in last.filename and last.line.startswith("raise")):
            raise
        assert not re.search(r"Row \d+: (invalid|Exceeds|embedded|\[Errno)", str(error))
        return False
    assert set(cohort.labels) == set(cohort.classes) and all(map(os.path.exists, cohort.imgs))
    assert len(set(cohort.imgs)) == len(cohort) == len(cohort.table)
    return True


def test_odd_names_and_cells(tmp_path):
    outcomes = set()
    for seed in range(ROUNDS):
        rng, folder = random.Random(seed), tmp_path / str(seed)
        make_study(folder, rng, rng.choice([0.03, 0.15])).to_csv(folder / "t.csv", index=False)
        outcomes.add(loads(folder / "t.csv", **rng.choice(OPTIONS)))
    assert outcomes == {True, False}


def damage(content, rng):
    start = rng.randrange(len(content))
    end = rng.choice([start, start + 1, start + 20, len(content)])
    return (
        content[:start] + rng.choice([rng.randbytes(3), rng.choice(ODD).encode()]) + content[end:]
    )


def test_damaged_tables_and_workbooks(tmp_path):
    table, outcomes = make_study(tmp_path, random.Random(1), 0), set()
    table.to_excel(whole := io.BytesIO(), index=False)
    members = {
        name: zipfile.ZipFile(whole).read(name) for name in zipfile.ZipFile(whole).namelist()
    }
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        hit = rng.choice([*members, *["xl/worksheets/sheet1.xml"] * 6])
        with zipfile.ZipFile(tmp_path / "inside.xlsx", "w") as book:
            for name, content in members.items():
                book.writestr(name, damage(content, rng) if name == hit else content)
        (tmp_path / "outside.xlsx").write_bytes(damage(whole.getvalue(), rng))
        (tmp_path / "text.csv").write_bytes(damage(table.to_csv(index=False).encode(), rng))
        outcomes |= {loads(tmp_path / name) for name in ("inside.xlsx", "outside.xlsx", "text.csv")}
    assert outcomes == {True, False}


@pytest.mark.parametrize("name", ["x" * 5000 + ".nii", "a\0b.nii", "~nobody/a.nii"])
def test_an_impossible_path_is_named(tmp_path, name):
    with pytest.raises(ValueError, match=r"Row 2: .* does not exist"):
        load_cohort(pd.DataFrame({"image": [name, "b.nii"], "label": ["CN", "AD"]}), tmp_path)
    with pytest.raises(FileNotFoundError, match="no such table"):
        load_cohort(name)

from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from fdnn_neuro import PETMasker, check_cohort, load_cohort, run_study
from fdnn_neuro.datasets import make_pet_cohort


def test_planted_faults_among_124_are_found_and_no_clean_scan_is_flagged(altered):
    phantom = make_pet_cohort(voxel_size=4, random_state=1)
    assert check_cohort(phantom).flagged.empty
    imgs, affine = phantom.imgs, phantom.imgs[0].affine
    imgs[10] = nib.Nifti1Image(np.roll(imgs[10].dataobj, 1, axis=1), affine)
    imgs[20] = nib.Nifti1Image(imgs[20].dataobj[..., ::-1], affine)
    imgs[30] = altered(imgs[30], np.s_[..., -9:], 0)
    imgs[40] = nib.as_closest_canonical(nib.Nifti1Image(imgs[50].dataobj * 3, affine))
    check = check_cohort(phantom)
    assert check.flagged["flags"].to_dict() == {
        10: "unlike the other scans",
        20: "the head is upside down or turned round",
        30: "part of the brain is cut off",
        40: "the same image as sub-051 (sub-051_M000)",
        50: "the same image as sub-041 (sub-041_M000)",
    }
    assert len(check.problems) == 2 and len(check.thumbnails) == 6
    assert "Flagged scans: 5 of 124" in str(check.generate_report())


def test_without_registration_a_wrong_origin_is_shown_by_the_check_and_refused_by_a_study(cohort):
    moved = nib.Nifti1Image(
        cohort.imgs[0].dataobj, cohort.imgs[0].affine + 24 * np.eye(4, k=2) * [0, 0, 0, 1]
    )
    faulty = replace(cohort, imgs=[moved, *cohort.imgs[1:]])
    assert "not in MNI space" in check_cohort(faulty, register="never").flagged["flags"][0]
    with pytest.raises(ValueError, match="image 1: not in MNI space"):
        run_study(faulty, register="never")


def test_one_person_under_two_ids_is_flagged_and_repeat_visits_are_not():
    phantom = make_pet_cohort(10, 10, n_visits=2, voxel_size=4)
    check = check_cohort(phantom)
    assert check.flagged.empty and "People with repeat scans: 20" in str(check)
    subjects = phantom.subjects.copy()
    subjects[1] = "other"
    flags = check_cohort(replace(phantom, subjects=subjects)).flagged["flags"]
    assert flags.index.tolist() == [0, 1] and flags.str.startswith("perhaps the same").all()


def test_faults_that_most_scans_share_are_still_flagged(altered):
    phantom = make_pet_cohort(10, 10, n_visits=2, voxel_size=4)
    strangers = replace(phantom, subjects=np.arange(40))
    assert len(check_cohort(strangers).flagged) == 40
    cut = [altered(image, np.s_[..., 24:], 0) for image in phantom.imgs[:24]]
    assert len(check_cohort(replace(phantom, imgs=cut + phantom.imgs[24:])).flagged) == 24


def test_a_copy_in_eight_bits_is_the_same_image(cohort):
    copy = nib.Nifti1Image(cohort.imgs[0].dataobj, cohort.imgs[0].affine, dtype=np.uint8)
    imgs = [*cohort.imgs[:-1], nib.Nifti1Image.from_bytes(copy.to_bytes())]
    assert "have the same image" in check_cohort(replace(cohort, imgs=imgs)).problems[0]


def test_the_class_table_counts_people(cohort):
    row = check_cohort(cohort).classes.set_index("class").loc["AD"]
    patients = cohort.table.query("label == 'AD'")
    assert (row["people"], row["scans"]) == (24, 24)
    assert row["age"].startswith(f"{patients['age'].mean():.1f} ± {patients['age'].std():.1f}")
    assert f"F ({np.sum(patients['sex'] == 'F')})" in row["sex"] and "901 (" in row["site"]


def test_a_study_names_its_flagged_scans(cohort, altered):
    imgs = [altered(cohort.imgs[0], np.s_[..., 15:], np.nan), *cohort.imgs[1:]]
    with pytest.warns(UserWarning, match="sub-001: part of the brain is cut off"):
        study = run_study(replace(cohort, imgs=imgs), "z=34", cv=3)
    assert "Flagged scans that are in these results: 1" in str(study.generate_report())


def test_repeat_scans_without_a_subject_column_are_refused():
    phantom = make_pet_cohort(10, 10, n_visits=2, voxel_size=6)
    table = pd.DataFrame({"Who": phantom.subjects, "image": phantom.imgs, "label": phantom.labels})
    assert "Columns not used: 'Who'" in str(check_cohort(load_cohort(table)))
    with pytest.raises(ValueError, match=r"no subject column.*--column subject=NAME"):
        run_study(load_cohort(table))
    named = check_cohort(load_cohort(table, columns={"subject": "Who"}))
    assert not named.problems and "subject from 'Who'" in str(named)


@pytest.mark.parametrize(
    ("n_people", "n_visits", "space", "column"),
    [
        (10, 3, "mni", "ID"),
        (10, 3, "mni", "subject"),
        (4, 6, "mni", None),
        (3, 14, "mni", None),
        (3, 2, "scanner", "ID"),
    ],
)
def test_repeat_scans_are_refused_however_they_are_numbered(n_people, n_visits, space, column):
    phantom = make_pet_cohort(n_people, n_people, n_visits=n_visits, voxel_size=4, space=space)
    table = pd.DataFrame({"image": phantom.imgs, "label": phantom.labels})
    numbered = table.assign(**{column or "number": range(len(table))})
    (problem,) = check_cohort(load_cohort(numbered)).problems
    assert f"{len(table)} scans, such as" in problem and "--column subject=NAME" in problem
    first_visits = check_cohort(load_cohort(numbered[::n_visits]))
    assert not first_visits.problems and first_visits.flagged.empty


def test_the_headline_says_when_people_may_be_counted_twice(study):
    phantom = make_pet_cohort(10, 10, n_visits=2, voxel_size=6)
    table = pd.DataFrame({"image": phantom.imgs, "label": phantom.labels})
    unnamed = run_study(load_cohort(table[::2]), "z=34", cv=2)
    with pytest.warns(UserWarning, match="perhaps the same person"):
        numbered = run_study(
            load_cohort(table.assign(id=range(40)), columns={"subject": "id"}), "z=34", cv=2
        )
    assert "no subject column" in " ".join(str(unnamed).split())
    doubt = f"{len(numbered.check.flagged)} scans look like another subject's"
    assert doubt in " ".join(str(numbered).split())
    assert "twice" not in str(study)


def test_images_in_place_of_a_cohort_and_the_reverse(cohort):
    for function in (check_cohort, run_study):
        with pytest.raises(TypeError, match="load_cohort makes one"):
            function(cohort.imgs)
    with pytest.raises(TypeError, match=r"cohort\.imgs"):
        PETMasker().fit(cohort)

"""What a model says of one scan beside its label: z-scores, regions, slices and other deficits."""

import base64
import io
import re
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine
from PIL import Image

from fdnn_neuro import FDNNDecoder, fit_model, run_study, run_validation
from fdnn_neuro.datasets import make_pet_cohort


def planted(image, centres, radius, loss):
    places = apply_affine(image.affine, np.stack(np.indices(image.shape), axis=-1))
    distances = np.min([np.linalg.norm(places - centre, axis=-1) for centre in centres], axis=0)
    values = image.get_fdata() * (1 - loss * np.exp(-((distances / radius) ** 4)))
    return nib.Nifti1Image(values.astype(np.float32), image.affine)


@pytest.fixture(scope="module")
def model(cohort):
    return fit_model(cohort, progress=False)


@pytest.fixture(scope="module")
def healthy():
    return make_pet_cohort(1, 24, voxel_size=6, random_state=8).query("label == 'EMCI'")


def test_healthy_people_have_the_expected_share_of_low_voxels(model, healthy):
    mask = model.mask_img_.get_fdata() > 0
    z = [model.examine(i)["z_map"].get_fdata()[mask] for i in healthy.imgs[:12]]
    assert 0.015 < np.mean(np.less(z, -2)) < 0.03 and abs(np.mean(z)) < 0.1


def test_ordinary_and_severe_scans_keep_their_labels(model, healthy):
    severe = make_pet_cohort(6, 1, effect=2.5, voxel_size=6, random_state=3)
    assert (model.assess([*healthy.imgs, *severe.imgs])["flag"] != "").sum() <= 1


@pytest.mark.parametrize(
    ("centres", "region", "sides", "flag"),
    [
        ([(-34, 40, 20), (34, 40, 20)], "Lateral frontal", "left right", "frontal, both sides"),
        ([(-56, -22, -14)], "Lateral temporal", "left", "temporal, left"),
        ([(50, -50, 42)], "Inferior parietal", "right", "parietal, right"),
    ],
)
def test_a_planted_deficit_is_found_from_scanner_space(
    model, healthy, moved, centres, region, sides, flag
):
    scan = moved(planted(healthy.imgs[0], centres, 30, 0.3), (14, -5, 8), (70, -40, 110), 0.95)
    row, found = model.assess(scan).iloc[0], model.examine(scan)
    assert flag in row["flag"] and np.isnan(row["probability"])
    z = found["regions"].set_index("region")
    for side in ("left", "right"):
        assert (z[f"{side}_z"][region] < -3) == (side in sides)
    assert z[[f"{side}_z" for side in sides.split()]].min(axis=1).idxmin() == region
    for centre in centres:
        voxel = apply_affine(np.linalg.inv(found["z_map"].affine), centre).round().astype(int)
        assert found["z_map"].get_fdata()[tuple(voxel)] < -2


def test_a_validation_leaves_out_a_scan_with_another_deficit(model):
    new = make_pet_cohort(6, 6, voxel_size=6, random_state=11)
    imgs = [planted(new.imgs[0], [(-50, -20, 0)], 30, 0.5), *new.imgs[1:]]
    study = run_validation(model, replace(new, imgs=imgs), progress=False)
    assert study.flagged["subject"].tolist() == ["sub-001"] and 0 not in study.folds[0].test


def test_the_page_puts_a_left_deficit_first_and_on_the_left(model, healthy):
    page = str(model.generate_report(planted(healthy.imgs[1], [(-50, -20, 0)], 30, 0.5)))
    assert page.index("fits none of the model's classes") < page.index("Cortical surface")
    assert "calls this scan" not in page and "P(AD)" not in page

    def blue_columns(description):
        (text,) = re.findall(f'base64,([^"]+)" alt="Z-scores {description}', page)
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(text))), int)
        return np.nonzero(pixels[..., 2] > pixels[..., 0] + 40)[1] / pixels.shape[1]

    assert np.median(blue_columns("in the slice z = −?[0-3] mm")) < 0.3
    assert len(blue_columns("on the left lateral")) > 5 * len(blue_columns("on the right lateral"))


def test_a_slices_accuracy_is_that_of_a_study_of_it(model, cohort, healthy):
    slices = model.examine(healthy.imgs[0])["slices"].set_index("view")
    chosen = [slices["balanced_accuracy"].idxmin(), slices["balanced_accuracy"].idxmax()]
    scores = run_study(cohort, chosen, cv=5, progress=False).scores.query("model == 'fdnn'")
    np.testing.assert_allclose(slices["balanced_accuracy"][chosen], scores["balanced_accuracy"])
    alone = FDNNDecoder(view=chosen[1]).fit(cohort).assess(healthy.imgs[0])["probability"][0]
    assert slices["probability"][chosen[1]] == pytest.approx(alone, abs=1e-3)
    n_chance = (slices["balanced_accuracy_low"] <= 0.5).sum()
    page = str(model.generate_report(healthy.imgs[0]))
    assert 0 < page.count("no better than chance") == n_chance < len(slices)


def test_missing_tissue_stays_missing(model, healthy, altered):
    scan = altered(healthy.imgs[0], np.s_[..., :3], np.nan)
    mask = model.mask_img_.get_fdata() > 0
    gap = mask & (np.arange(mask.shape[2]) < 3)
    for image in (model.examine(scan)["z_map"], model.explain(scan)["scan"]):
        np.testing.assert_array_equal(np.isnan(image.get_fdata()), gap)
    share = re.search(r"lacks ([\d.]+)% of the brain", str(model.generate_report(scan)))[1]
    assert float(share) == pytest.approx(100 * gap.sum() / mask.sum(), abs=0.06)


def test_the_page_names_the_reference_group_the_age_and_a_prior_that_reverses_the_call(
    model, cohort
):
    ill = cohort.imgs[np.nanargmin(np.abs(model.assess(cohort)["probability"] - 0.8))]
    page = str(model.generate_report(ill, {"age": "71,5"}))
    assert "16 people labelled EMCI" in page and "not known to be healthy controls" in page
    assert "age of 71.5" in page and "reverses" not in page
    rare = FDNNDecoder(priors={"AD": 0.004, "EMCI": 0.996}).fit(cohort)
    page = str(rare.generate_report(ill))
    assert "AD 0.4%, EMCI 99.6%" in page and "No age was given" in page
    assert "reverses the call: if the classes were equally common, it would be AD" in page

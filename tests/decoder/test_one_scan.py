import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from fdnn_neuro import FDNNDecoder, PETMasker
from fdnn_neuro.datasets import make_pet_cohort


@pytest.fixture(scope="module")
def decoder(cohort):
    return FDNNDecoder().fit(cohort.imgs, cohort.labels)


@pytest.fixture(scope="module")
def fresh():
    return make_pet_cohort(30, 30, effect=1.5, voxel_size=6, random_state=9)


def test_assess_gives_the_probability_of_the_iller_class(decoder, fresh):
    table = decoder.assess(fresh.imgs)
    assert set(table["flag"]) == {""} and set(table["probability_of"]) == {"AD"}
    np.testing.assert_allclose(table["probability"], decoder.predict_proba(fresh.imgs)[:, 0])
    assert np.mean(table["predicted"] == fresh.labels) > 0.85


def test_a_scan_unlike_the_training_set_gets_no_confident_label(decoder, fresh, altered):
    values, affine = fresh.imgs[0].dataobj, fresh.imgs[0].affine
    odd = [
        nib.Nifti1Image(v, affine)
        for v in (values[..., ::-1], values * np.linspace(0.5, 1.5, values.shape[2]), values**3)
    ]
    odd.append(altered(fresh.imgs[0], np.s_[..., 13:], np.nan))
    table = decoder.assess(odd)
    assert table["flag"].tolist() == ["unlike the training scans"] * 3 + [
        "part of the brain is cut off"
    ]
    assert table[["predicted", "probability"]].isna().all(axis=None)
    with pytest.warns(UserWarning, match="image 1: unlike the training scans"):
        np.testing.assert_array_equal(decoder.predict_proba(odd), 0.5)
    page = str(decoder.generate_report(odd[0]))
    assert "No label is given" in page and "calls this scan" not in page


def test_attributions_add_up_to_the_decision_and_lie_on_the_deficit(decoder, fresh):
    scan = fresh.imgs[fresh.table["severity"].argmax()]
    maps = decoder.explain(scan)
    ends = np.array([maps[name].dataobj for name in ("mean", "scan")])
    start, end = -decoder.classifier_.decision_function(ends)  # towards AD
    shares = np.asarray(maps["attribution"].dataobj)
    assert shares.sum() == pytest.approx(end - start, abs=1e-3) and end > 2
    deficit = np.asarray(nib.as_closest_canonical(fresh.deficit_img).dataobj)
    assert shares[deficit > deficit.max() / 5].sum() > 0.5 * shares.sum()


def test_the_page_states_the_prior_and_its_purpose(cohort, fresh):
    decoder = FDNNDecoder(view="z=34", priors={"AD": 0.2, "EMCI": 0.8}, positive="EMCI")
    page = str(decoder.fit(cohort.imgs, cohort.labels).generate_report(fresh.imgs[0]))
    for text in ("AD 20%, EMCI 80%", "probability of EMCI", "For research use", "Synthetic data"):
        assert text in page
    ad, emci = decoder.training_["held_out_quantiles"][0]
    assert ad[2] < 0 < emci[2]


def test_pages_for_three_classes_and_for_pictures(cohort):
    labels = np.array(pd.qcut(cohort.table["severity"], 3, ["EMCI", "LMCI", "AD"]), str)
    pictures = list(PETMasker(view="z=34").fit_transform(cohort.imgs))
    decoder = FDNNDecoder().fit(pictures, labels)
    page = str(decoder.generate_report(pictures[cohort.table["severity"].argmax()]))
    assert "Red evidence favours AD and blue favours LMCI" in page and "the 2D image" in page

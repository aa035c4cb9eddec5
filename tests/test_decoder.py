import pickle

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from fdnn_neuro import FDNNDecoder


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "roc_auc"])
def test_cross_val_score_on_a_list_of_images(cohort, scoring):
    decoder = FDNNDecoder(view="z=34")
    assert cross_val_score(decoder, cohort.imgs, cohort.labels, scoring=scoring).mean() > 0.8


def test_a_scan_gets_one_answer_alone_in_a_batch_from_a_file_and_after_pickling(cohort, tmp_path):
    decoder = FDNNDecoder(smoothing_fwhm=6).fit(cohort.imgs[:30], cohort.labels[:30])
    together = decoder.decision_function(cohort.imgs[30:])
    (tmp_path / "new.nii").write_bytes(cohort.imgs[33].to_bytes())
    copy = pickle.loads(pickle.dumps(decoder))
    for alone in (
        decoder.decision_function(cohort.imgs[33]),
        copy.decision_function(tmp_path / "new.nii"),
    ):
        np.testing.assert_allclose(alone, together[[3]], atol=1e-5)
    assert (
        decoder.predict(cohort.imgs[30:]).tolist() == np.where(together >= 0, "EMCI", "AD").tolist()
    )


def test_labels_and_settings_are_checked_before_any_file_is_read():
    with pytest.raises(ValueError, match="one class"):
        FDNNDecoder().fit(["a.nii", "b.nii"], ["AD", "AD"])
    with pytest.raises(ValueError, match="selection"):
        FDNNDecoder(selection="best").fit(["a.nii", "b.nii"], ["AD", "EMCI"])

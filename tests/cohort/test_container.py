import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from fdnn_neuro import PETMasker


def test_every_way_of_choosing_rows_keeps_them_together(three_classes):
    table, oldest = three_classes.table, 80
    is_kept = table["age"] > oldest
    for part in (
        three_classes[is_kept],
        three_classes[np.flatnonzero(is_kept).tolist()],
        three_classes.query("age > @oldest"),
    ):
        assert part.imgs == [i for i, kept in zip(three_classes.imgs, is_kept, strict=True) if kept]
        assert part.subjects.tolist() == part.table["subject"].tolist()
        assert part.labels.tolist() == table["label"][is_kept].tolist()
        assert len(part) + len(part.left_out) == 120
    assert three_classes[::-1].imgs[0] is three_classes[-1].imgs[0] is three_classes.imgs[-1]
    assert three_classes.query("label != 'MCI'").classes == ("CN", "AD")
    assert len(three_classes[[]]) == 0
    with pytest.raises(IndexError):
        three_classes[is_kept[:5]]


def test_a_cohort_and_a_study_show_as_tables_with_text_kept_as_text(cohort, study):
    odd = cohort[:3]
    odd.table["subject"] = "<b>"
    assert "<td>&lt;b&gt;</td>" in odd._repr_html_() and "Cohort of 3 scans" in odd._repr_html_()
    shown = study._repr_html_()
    assert "FDNN told AD from EMCI" in shown and "<td>volume</td>" in shown


def test_flat_rows_serve_any_estimator_and_go_back_into_images(cohort):
    masker = PETMasker(view="z=10:40", flatten=True)
    pipeline = make_pipeline(masker, LogisticRegression()).fit(cohort.imgs[:30], cohort.labels[:30])
    assert pipeline.decision_function(cohort.imgs[30:]).shape == (10,)
    shaped = PETMasker(view="z=10:40").fit(cohort.imgs[:30])
    expected = shaped.inverse_transform(shaped.transform(cohort.imgs[0])[0])
    row = masker.transform(cohort.imgs[0])[0]
    assert row.all()
    np.testing.assert_array_equal(masker.inverse_transform(row).dataobj, expected.dataobj)
    assert masker.inverse_transform(pipeline[-1].coef_)[0].shape == expected.shape

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from fdnn_neuro import plotting, run_study


def test_the_subjects_left_is_drawn_on_the_left_under_an_l(study):
    mask = study.maps["mask"]
    x = mask.affine[0, 3] + mask.affine[0, 0] * np.indices(mask.shape)[0]
    maps = study.maps | {"difference": nib.Nifti1Image(x.astype(np.float32), mask.affine)}
    panel = plotting.plot_group_means(maps, study.classes, "z=34", figure=Figure()).axes[2]
    row = panel.images[0].get_array()[15].compressed()
    assert row[0] < 0 < row[-1] and not panel.xaxis_inverted()
    assert [t.get_text() for t in sorted(panel.texts, key=lambda t: t.get_position())] == ["L", "R"]


@pytest.mark.parametrize("axis", "xyz")
def test_the_profile_draws_the_scores(cohort, axis):
    study = run_study(cohort, [f"{axis}=32", f"{axis}=-4"], cv=3)
    figure = plotting.plot_slice_profile(study.scores, study.maps, axis, figure=Figure())
    expected = study.scores.query("model == 'fdnn'")[["balanced_accuracy", "position_mm"]][::-1]
    np.testing.assert_allclose(figure.axes[1].lines[0].get_xydata(), expected)


def test_the_roc_encloses_the_reported_auc(study):
    figure = plotting.plot_roc(study.predictions, study.classes, "z=-32", figure=Figure())
    x, y = figure.axes[0].lines[0].get_data()
    assert np.trapezoid(y, x) == pytest.approx(study.scores["auc"][0])


def test_calibration_weighs_the_classes_equally():
    labels = ["AD"] * 8 + ["EMCI"] * 2
    predictions = pd.DataFrame(
        {"view": "v", "model": "fdnn", "subject": range(10), "label": labels, "probability": 0.5}
    )
    figure = plotting.plot_calibration(predictions, ("EMCI", "AD"), "v", figure=Figure())
    assert figure.axes[0].lines[0].get_xydata().tolist() == [[0.5, 0.5]]


def test_a_box_spans_the_quartiles_of_the_splits_errors(study):
    figure = plotting.plot_error_boxes(study.predictions, ["z=-32"], figure=Figure())
    own = study.predictions.query("view == 'z=-32' and model == 'fdnn'")
    errors = (own["label"] != own["predicted"]).groupby(own["split"]).mean()
    box = figure.axes[0].patches[0].get_path().get_extents()
    assert (box.y0, box.y1) == pytest.approx(errors.quantile([0.25, 0.75]).tolist())
    with pytest.raises(ValueError, match="no view 'z=1'"):
        plotting.plot_error_boxes(study.predictions, ["z=1"], figure=Figure())

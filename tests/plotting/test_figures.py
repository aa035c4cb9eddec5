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
    predictions = predictions.assign(decision=0, predicted="EMCI")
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


@pytest.mark.parametrize("plot", [plotting.plot_roc, plotting.plot_calibration])
@pytest.mark.parametrize("classes", [("AD", "EMCI"), ("emci", "ad")])
def test_classes_that_would_invert_a_curve_are_refused(study, plot, classes):
    with pytest.raises(ValueError, match="not the study's positive class"):
        plot(study.predictions, classes, "volume", figure=Figure())


def test_a_wrong_map_name_or_canvas_names_the_remedy(study):
    with pytest.raises(ValueError, match=r"It has: .*volume"):
        plotting.plot_pattern(study.maps, "pattern_volume", "z=34", figure=Figure())
    with pytest.raises(TypeError, match="Give axes"):
        plotting.plot_pattern(study.maps, "volume", "z=34", figure=Figure().subplots())


def test_an_attribution_is_cut_through_a_region_and_not_a_spike_at_the_edge():
    mask, shares = np.zeros((2, 30, 30, 30), np.float32)
    mask[4:26, 4:26, 4:26] = 1
    shares[14:19, 14:19, 14:19], shares[4, 4, 4] = 1, 20
    layers = {"mask": mask, "scan": mask + shares, "mean": mask, "attribution": shares}
    maps = {name: nib.Nifti1Image(v, np.diag([3, 3, 3, 1])) for name, v in layers.items()}
    panels = plotting.plot_attribution(maps, figure=Figure()).axes[:3]
    assert [axes.get_title() for axes in panels] == [f"{axis} = 48 mm" for axis in "xyz"]


def test_plots_make_panels_of_one_figure_and_pdfs_have_no_type_3_fonts(study, tmp_path):
    figure = Figure((12, 6))
    left, right = figure.subfigures(1, 2)
    roc, maps = left.subplots(2)
    assert plotting.plot_roc(study.predictions, study.classes, "volume", axes=roc) is figure
    plotting.plot_pattern(study.maps, "volume", "z=34", axes=maps)
    plotting.plot_slice_profile(study.scores, study.maps, figure=right)
    figure.savefig(tmp_path / "panels.png")
    assert len(roc.lines) > 2 and tuple(figure.get_size_inches()) == (12, 6)
    plotting.plot_difference(study.maps, "z=34").savefig(tmp_path / "alone.pdf")
    assert b"Type3" not in (content := (tmp_path / "alone.pdf").read_bytes())
    assert b"FontFile2" in content


def test_a_slabs_stability_is_drawn_only_within_it(study):
    name = next(key for key in study.maps if key.startswith("stability_") and "40" in key)
    figure = plotting.plot_pattern(
        study.maps, name.removeprefix("stability_"), "x=20", figure=Figure()
    )
    drawn = np.ma.filled(figure.axes[1].images[0].get_array(), np.nan)
    assert 4 <= np.isfinite(drawn).any(axis=1).sum() <= 6

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from fdnn_neuro import FDNNClassifier
from fdnn_neuro.classifiers.focus import Focus, Places, _leading_axes
from fdnn_neuro.classifiers.linear_scores import LinearScores


def spots(n, seed, depth=0.4):
    """Images of smooth noise, in half of which one small spot is dimmer."""
    noise = np.random.default_rng(seed).normal(size=(n, 64, 64))
    labels, (x, y) = np.arange(n) % 2, np.indices((64, 64))
    spot = np.exp(-((x - 40) ** 2 + (y - 20) ** 2) / 12)
    return gaussian_filter(noise, (0, 2, 2)) - depth * labels[:, None, None] * spot, labels


def test_focus_finds_a_small_spot_that_plain_fpca_dilutes():
    focused, plain = (
        FDNNClassifier(focus=focus).fit(*spots(80, 0)).score(*spots(600, 1))
        for focus in (True, False)
    )
    assert focused > 0.85 and focused > plain + 0.05


def test_rows_that_a_fold_holds_out_do_not_move_its_basis():
    values, codes = np.random.default_rng(0).normal(size=(30, 400)), np.arange(30) % 2
    available = np.arange(30) % 5 != np.arange(5)[:, None]
    changed, relabelled = values.copy(), np.where(available[1], codes, 1 - codes)
    changed[~available[1]] *= -3
    one, other = (
        Focus.fit(Places(rows), labels, np.arange(30), available, [1], 3)[0](values)
        for rows, labels in ((values, codes), (changed, relabelled))
    )
    np.testing.assert_allclose(one[:, 3:6], other[:, 3:6], atol=1e-3)
    assert np.abs(one[:, :3] - other[:, :3]).mean() > 0.1


def test_noise_gets_no_confident_answer():
    held_out = []
    for seed in range(8):
        images, labels = spots(40, seed, depth=0)
        (ensemble,) = FDNNClassifier().fit(images, labels).ensembles_
        held_out.append(np.mean((ensemble.held_out > 0) == labels))
    assert np.mean(held_out) < 0.65  # a focus from all rows would give nearly 1


def test_the_leading_axes_are_those_of_an_svd():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2, 30, 50)) * 0.6 ** np.arange(50)
    weights = rng.uniform(0.5, 1, (1, 2, 50))
    sizes, axes = _leading_axes(values, weights, 3)
    _, expected, vectors = np.linalg.svd(values * weights[0, :, None])
    np.testing.assert_allclose(sizes[0], expected[:, :3], rtol=1e-3)
    np.testing.assert_allclose(np.abs(vectors[:, :3] @ axes[0]), [np.eye(3)] * 2, atol=0.01)


def test_voxel_weights_are_the_slopes_of_the_scores():
    images, labels = spots(40, 0)
    model = FDNNClassifier().fit(images, labels)
    linear = LinearScores(model.fpca_, model.scaler_, model.ensembles_[0])
    scores = linear.of(images[:2])
    np.testing.assert_allclose(linear.log_odds(scores), model.decision_function(images[:2]))
    slopes = np.random.default_rng(0).normal(size=scores.shape[1])
    change = np.vdot(linear.voxel_weights(slopes), images[1] - images[0])
    assert change == pytest.approx(slopes @ (scores[1] - scores[0]))


def test_a_small_class_among_many_coordinates_keeps_its_share():
    rng = np.random.default_rng(0)
    train, test = (np.repeat([0, 1], sizes) for sizes in ([32, 8], [100, 100]))
    known, new = (rng.normal(size=(len(y), 2048)) + 0.25 * y[:, None] for y in (train, test))
    assert FDNNClassifier().fit(known, train).score(new, test) > 0.97

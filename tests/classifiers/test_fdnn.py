import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn import config_context
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.utils.estimator_checks import parametrize_with_checks

from fdnn_neuro import FDNNClassifier
from fdnn_neuro.classifiers import ensemble
from fdnn_neuro.classifiers.calibration import couple_pairs
from fdnn_neuro.datasets import bayes_rule, make_dgp


def rings(n, seed):
    """Curves whose classes differ in amplitude alone."""
    rng, t = np.random.default_rng(seed), np.linspace(0, 1, 30)
    labels = np.arange(n) % 2
    angles, radii = rng.uniform(0, 2 * np.pi, n), 1 + labels + rng.normal(0, 0.1, n)
    return radii[:, None] * np.sin(2 * np.pi * t + angles[:, None]), labels


@parametrize_with_checks(
    [FDNNClassifier(), FDNNClassifier(5, selection="holdout", width=16, basis="fourier")]
)
def test_stock_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("selection", ["average", "holdout"])
def test_learns_classes_with_equal_means(selection):
    assert FDNNClassifier(selection=selection).fit(*rings(200, 0)).score(*rings(400, 1)) > 0.9


def test_holdout_rejects_candidates_that_cannot_fit():
    grid = {"n_components": (1, 2), "depth": 1, "width": (1, 16), "bound": (0.01, 2)}
    (network,) = FDNNClassifier(selection="holdout", **grid).fit(*rings(200, 0)).networks_
    chosen = network.architecture
    assert (chosen.n_inputs, chosen.width, chosen.bound) == (2, 16, 2)


@pytest.mark.parametrize("selection", ["average", "holdout"])
def test_unequal_classes_do_not_tilt_the_decision(selection):
    rng, shares = np.random.default_rng(0), []
    for seed in range(10):
        model = FDNNClassifier(selection=selection, random_state=seed)
        model.fit(rng.normal(size=(100, 300)), np.arange(100) < 75)
        shares.append(model.predict(rng.normal(size=(300, 300))).mean())
    assert abs(np.mean(shares) - 0.5) < 0.1


@pytest.mark.parametrize("dgp", [1, 2, 3, 4])
def test_comes_near_the_bayes_rule_with_calibrated_probabilities(dgp):
    model = FDNNClassifier().fit(*make_dgp(dgp, 300, n_points=12, random_state=1))
    functions, labels = make_dgp(dgp, 4000, n_points=12, random_state=2)
    assert model.score(functions, labels) > np.mean(bayes_rule(dgp, functions) == labels) - 0.03
    probabilities = model.predict_proba(functions)[:, 1]
    gaps = np.bincount((10 * probabilities).astype(int), probabilities - (labels == 1))
    assert np.abs(gaps).sum() / len(labels) < 0.06


def test_priors_are_equal_unless_stated_and_move_the_prediction():
    curves, labels = make_dgp(1, 90)
    equal = FDNNClassifier().fit(curves, labels)
    rare = FDNNClassifier(priors={1: 0.1, -1: 0.9}).fit(curves, labels)
    shift = rare.decision_function(curves) - equal.decision_function(curves)
    np.testing.assert_allclose(shift, np.log(1 / 9))
    np.testing.assert_array_equal(rare.predict(curves) == 1, rare.predict_proba(curves)[:, 1] > 0.5)
    with pytest.raises(ValueError, match="priors"):
        FDNNClassifier(priors=[0.2, 0.2]).fit(curves, labels)


def test_pairs_that_agree_give_back_their_probabilities():
    p = np.random.default_rng(0).dirichlet([1, 1, 1], 5)
    odds = [np.log(p[:, second] / p[:, first]) for first, second in [(0, 1), (0, 2), (1, 2)]]
    np.testing.assert_allclose(softmax(couple_pairs(odds), axis=1), p)


def test_five_phonemes(outside_data):
    data = np.load(outside_data / "phoneme.npz")
    model = FDNNClassifier().fit(data["X"][::4], data["y"][::4])
    assert len(model.classes_) == 5 and model.score(data["X"][1::4], data["y"][1::4]) > 0.88


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_the_inner_splits(routing, monkeypatch):
    seen, inner_folds = [], ensemble.inner_folds
    monkeypatch.setattr(
        ensemble, "inner_folds", lambda *given: seen.append(given[1]) or inner_folds(*given)
    )
    groups = np.arange(60) // 6 * 2 + np.arange(60) % 2
    options = {"params": {"groups": groups}} | ({} if routing else {"groups": groups})
    with config_context(enable_metadata_routing=routing):
        cross_validate(
            FDNNClassifier(n_steps=1),
            *rings(60, 0),
            cv=GroupKFold(2, shuffle=True, random_state=0),
            **options,
        )
    assert [np.bincount(people).tolist() for people in seen] == [[3] * 10] * 2


def test_only_curves_with_an_order_are_smoothed():
    rng, labels = np.random.default_rng(0), np.arange(20) % 2
    noise = rng.normal(size=(20, 150))
    for data, expected in [(noise, 0), (noise.cumsum(1), 1.5), (noise.reshape(20, 10, 15), 0)]:
        assert FDNNClassifier(n_steps=1).fit(data, labels).fpca_.smoothing == expected


def test_a_seed_reproduces_the_fit_and_leaves_global_state_alone():
    curves, labels = rings(40, 0)
    before = np.random.get_state()[1:3], torch.get_rng_state()  # noqa: NPY002
    first, again, other = (
        FDNNClassifier(random_state=seed).fit(curves, labels).decision_function(curves)
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)
    np.testing.assert_equal(np.random.get_state()[1:3], before[0])  # noqa: NPY002
    assert torch.equal(torch.get_rng_state(), before[1])


def test_class_names_and_units_do_not_matter():
    curves, labels = rings(41, 0)
    expected = FDNNClassifier().fit(curves, labels).decision_function(curves)
    renamed = FDNNClassifier().fit(curves / 2**20, np.where(labels, "a", "b"))
    np.testing.assert_allclose(renamed.decision_function(curves / 2**20), -expected, atol=1e-4)


def test_identical_images_give_one_finite_decision():
    images = np.ones((12, 6, 6))
    model = FDNNClassifier().fit(images, np.arange(12) % 2)
    assert np.abs(model.decision_function(images)).max() < 1e-3


@pytest.mark.parametrize(
    "options",
    [
        {"selection": "best"},
        {"depth": 0},
        {"bound": -1},
        {"n_components": ()},
        {"width": 2.5},
        {"basis": "wavelet"},
    ],
)
def test_bad_parameters_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        FDNNClassifier(**options).fit(*rings(20, 0))

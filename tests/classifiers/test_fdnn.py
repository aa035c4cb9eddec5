import numpy as np
import pytest
import torch
from sklearn.utils.estimator_checks import parametrize_with_checks

from fdnn_neuro import FDNNClassifier
from fdnn_neuro.classifiers.ensemble import Problem, _balanced_draws, _hold_out


def rings(n, seed):
    """Curves whose classes differ in amplitude alone."""
    rng, t = np.random.default_rng(seed), np.linspace(0, 1, 30)
    labels = np.arange(n) % 2
    angles, radii = rng.uniform(0, 2 * np.pi, n), 1 + labels + rng.normal(0, 0.1, n)
    return radii[:, None] * np.sin(2 * np.pi * t + angles[:, None]), labels


@parametrize_with_checks([FDNNClassifier(), FDNNClassifier(5, selection="holdout", width=16)])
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


def test_draws_are_balanced_by_person_and_leave_nobody_out():
    people = np.r_[np.arange(23), 0, 0, 22]
    problem = Problem(None, None, np.where(people < 3, -1.0, 1.0), people)
    draws = list(_balanced_draws(problem, 2, seed=0))
    assert set(np.concatenate([rows for rows, _ in draws])) == set(range(26))
    for rows, weights in draws:
        by_person = np.bincount(people[rows], weights)
        np.testing.assert_allclose(by_person[by_person > 0], np.full(6, 1 / 6))
        assert weights @ problem.signs[rows] == pytest.approx(0)


def test_holdout_takes_a_fifth_of_each_class_as_whole_people():
    people = np.repeat(np.arange(30), 3)
    problem = Problem(None, None, np.where(people < 10, -1.0, 1.0), people)
    held = _hold_out(problem, seed=0)
    assert not set(people[held]) & set(people[~held])
    assert [np.sum(held & (problem.signs == sign)) for sign in (-1, 1)] == [6, 12]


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
    [{"selection": "best"}, {"depth": 0}, {"bound": -1}, {"n_components": ()}, {"width": 2.5}],
)
def test_bad_parameters_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        FDNNClassifier(**options).fit(*rings(20, 0))

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import ortho_group
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from fdnn_neuro.classifiers import DiagonalLDA, DissimilarityClassifier, delta0, euclidean, rho0
from fdnn_neuro.classifiers.dissimilarity import RULES, rule_scores
from fdnn_neuro.classifiers.indices import INDICES

ALL = [DissimilarityClassifier(index, rule) for index, rule in product(INDICES, RULES)]
RNG = np.random.default_rng(0)
TRAIN, NEW, CODES = RNG.normal(size=(9, 12)), RNG.normal(size=(4, 12)), np.arange(9) // 5


@parametrize_with_checks([*ALL, DiagonalLDA()])
def test_stock_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("index", "d"),
    [
        (rho0, lambda u, v: np.linalg.norm(u - v) / np.sqrt(len(u))),
        (delta0, lambda u, v: np.hypot(u.mean() - v.mean(), u.std() - v.std())),
    ],
)
def test_indices_match_their_definitions(index, d):
    def by_definition(u, v):
        others = [w for w in TRAIN if not (w == u).all() and not (w == v).all()]
        return np.mean([abs(d(u, w) - d(v, w)) for w in others])

    np.testing.assert_allclose(index(TRAIN), cdist(TRAIN, TRAIN, by_definition), atol=1e-12)
    on_a_grid = index(TRAIN.reshape(9, 3, 4), NEW.reshape(4, 3, 4))
    np.testing.assert_allclose(on_a_grid, cdist(NEW, TRAIN, by_definition))


def test_distances_stay_accurate_under_a_large_shared_mean():
    train, new = (np.float32(rows + 1e5) for rows in (TRAIN, NEW))
    np.testing.assert_allclose(euclidean(train, new), cdist(new, train) / np.sqrt(12), rtol=1e-10)
    np.testing.assert_allclose(euclidean(train), cdist(train, train) / np.sqrt(12), rtol=1e-10)


def test_bf_and_bg_updates_match_brute_force():
    index = cdist(np.r_[TRAIN, NEW[:1]], np.r_[TRAIN, NEW[:1]])
    for joined in (0, 1):
        x, y = (np.flatnonzero(np.r_[CODES, joined] == code) for code in (0, 1))
        a, b = (np.mean([index[pair] for pair in combinations(own, 2)]) for own in (x, y))
        c = index[np.ix_(x, y)].mean()
        for rule, expected in {"bf": 2 * c - a - b, "bg": (c - a) ** 2 + (c - b) ** 2}.items():
            scores = rule_scores(rule, index[:9, :9], index[9:, :9], CODES, 1)
            assert scores[0, joined] == pytest.approx(expected)


@pytest.mark.parametrize("index", [rho0, delta0])
def test_limits_as_the_dimension_grows(index):
    m, n, rng = 5, 7, np.random.default_rng(1)
    scales = np.array([1] * m + [3] * n + [1, 3])[:, None]
    rows, codes = (
        scales * rng.standard_normal((m + n + 2, 400_000), np.float32),
        np.arange(m + n) >= m,
    )
    within, towards = index(rows[:-2]), index(rows[:-2], rows[-2:])
    t = within[:m, m:].mean()
    bf = [[2, 2 * (n - 1) / (n + 1)], [2 * (m - 1) / (m + 1), 2]]
    bg = [[2, ((n - 2) ** 2 + n**2) / (n + 1) ** 2], [((m - 2) ** 2 + m**2) / (m + 1) ** 2, 2]]
    for rule, unit, limits in (("bf", t, bf), ("bg", t**2, bg)):
        scores = rule_scores(rule, within, towards, codes.astype(int), 1)
        np.testing.assert_allclose(scores / unit, limits, atol=0.04)


@given(st.sampled_from(ALL), st.integers(0, 99))
def test_invariances(model, seed):
    rng = np.random.default_rng(seed)
    expected = model.fit(TRAIN, CODES).decision_function(NEW)
    np.testing.assert_allclose(model.decision_function(NEW[:1]), expected[:1], atol=1e-12)
    # δ₀ survives a shuffle of the coordinates, and the others any rotation.
    turn = (
        np.eye(12)[rng.permutation(12)] if model.index == "delta0" else ortho_group.rvs(12, 1, rng)
    )
    order = rng.permutation(9)
    model.fit(TRAIN[order] @ turn + 7, 1 - CODES[order])
    np.testing.assert_allclose(model.decision_function(NEW @ turn + 7), -expected, atol=1e-9)
    np.testing.assert_array_equal(model.fit(3 * TRAIN, CODES).predict(3 * NEW), expected > 0)


def test_a_scale_difference_defeats_euclidean_neighbours_only():
    labels = np.arange(140) % 2
    rows = np.random.default_rng(0).normal(size=(140, 2000)) * (1 + 0.2 * labels[:, None])
    accuracies = [
        DissimilarityClassifier(index).fit(rows[:40], labels[:40]).score(rows[40:], labels[40:])
        for index in INDICES
    ]
    assert accuracies == [0.5, 1, 1]


def test_delta0_sees_nothing_after_each_image_is_standardised():
    assert delta0((TRAIN - TRAIN.mean(1)[:, None]) / TRAIN.std(1)[:, None]).max() < 1e-12


def test_euclidean_neighbours_match_scikit_learn():
    expected = KNeighborsClassifier(3).fit(TRAIN, CODES).predict(NEW)
    ours = DissimilarityClassifier("euclidean", n_neighbors=3).fit(TRAIN, CODES)
    np.testing.assert_array_equal(ours.predict(NEW), expected)


def test_diagonal_lda_matches_its_formula_and_skips_constant_coordinates():
    means = np.array([TRAIN[code == CODES].mean(0) for code in (0, 1)])
    variances = ((TRAIN - means[CODES]) ** 2).sum(0) / 7
    costs = ((NEW[:, None] - means) ** 2 / variances).sum(2) - 2 * np.log([0.3, 0.7])
    model = DiagonalLDA(priors=[0.3, 0.7]).fit(np.c_[TRAIN, np.full(9, 0.1), np.zeros(9)], CODES)
    ours = model.decision_function(np.c_[NEW, np.ones((4, 2))])
    np.testing.assert_allclose(ours, (costs[:, 0] - costs[:, 1]) / 2)


def test_two_sample_rules_say_what_they_need():
    with pytest.raises(ValueError, match="Use 'nn' or 'mean' for more classes"):
        DissimilarityClassifier(rule="bg").fit(TRAIN, np.arange(9) % 3)
    with pytest.raises(ValueError, match="index must be one of"):
        DissimilarityClassifier("rho1").fit(TRAIN, CODES)

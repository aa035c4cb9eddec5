import numpy as np
import pytest
from scipy.special import expit, ndtr, softmax
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, brier_score_loss, roc_auc_score

from fdnn_neuro.cohort.people import person_weights
from fdnn_neuro.study.metrics import (
    METRICS,
    Answers,
    max_statistic_p_values,
    paired_difference,
    summarise,
)

POSITIVE = np.arange(60) < 40


def summary(decisions, rows=slice(None)):
    decisions, positive, people = decisions[rows], POSITIVE[rows], np.arange(60)[rows]
    scores = np.column_stack([np.zeros_like(decisions), decisions])
    calls, weights = (decisions >= 0).astype(int), person_weights(people)
    return summarise(Answers(positive.astype(int), calls, scores, softmax(scores, 1), weights))


def answers(is_right):
    truth = POSITIVE.astype(int)
    return Answers(
        truth, np.where(is_right, truth, 1 - truth), np.zeros((60, 2)), None, np.ones(60)
    )


def draw(rng):
    return rng.normal(np.where(POSITIVE, 0.8, -0.8))


def test_estimates_match_scikit_learn_and_scipy():
    decisions = draw(np.random.default_rng(0))
    ours = summary(decisions)
    assert ours["balanced_accuracy"] == pytest.approx(
        balanced_accuracy_score(POSITIVE, decisions >= 0)
    )
    assert ours["auc"] == pytest.approx(roc_auc_score(POSITIVE, decisions))
    assert ours["error"] == pytest.approx(np.mean((decisions >= 0) != POSITIVE))
    balanced = np.where(POSITIVE, 1, 2)
    brier = brier_score_loss(POSITIVE, expit(decisions), sample_weight=balanced)
    assert ours["brier"] == pytest.approx(brier)
    wilson = binomtest(np.sum(decisions[:40] >= 0), 40).proportion_ci(method="wilson")
    assert (ours["sensitivity_low"], ours["sensitivity_high"]) == pytest.approx(wilson)


def test_a_person_counts_once_however_often_they_are_tested():
    decisions = draw(np.random.default_rng(0))
    rows = np.repeat(np.arange(60), np.arange(60) % 4 + 1)
    assert summary(decisions, rows) == pytest.approx(summary(decisions))


def test_intervals_cover_a_known_truth():
    rng = np.random.default_rng(0)
    results = [summary(draw(rng)) for _ in range(400)]
    for metric, truth in {"balanced_accuracy": ndtr(0.8), "auc": ndtr(1.6 / np.sqrt(2))}.items():
        covered = np.mean([r[metric + "_low"] <= truth <= r[metric + "_high"] for r in results])
        assert 0.92 < covered < 0.99


@pytest.mark.parametrize("sign", [1, -1])
def test_a_perfect_or_perfectly_wrong_score_still_has_an_interval(sign):
    ours = summary(sign * np.where(POSITIVE, 1.0, -1))
    assert all(0.03 < ours[name + "_high"] - ours[name + "_low"] < 0.2 for name in METRICS)


def test_p_values_use_the_best_view_of_each_permutation():
    statistics = np.array([[0.9, 0.5, 0.8, 0.5], [0.7, 0.7, 0.5, 0.6]])
    assert max_statistic_p_values(statistics).tolist() == [1 / 4, 3 / 4]


def test_a_paired_interval_covers_a_known_difference():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        ease = rng.random(60)  # the two models find the same people hard
        gain = paired_difference(answers(ease < 0.8), answers(ease + rng.normal(0, 0.1, 60) < 0.7))
        covered.append(gain["difference_low"] <= 0.1 <= gain["difference_high"])
    assert 0.9 < np.mean(covered) < 0.995
    same = paired_difference(answers(POSITIVE), answers(POSITIVE))
    assert same["difference_low"] < same["difference"] == 0 < same["difference_high"] < 0.1

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from fdnn_neuro.classifiers.ridge import PENALTIES, ridge_decisions


@pytest.mark.parametrize("people", [np.arange(24), np.arange(24) % 10])
def test_matches_scikit_learn_tuned_by_brute_force(people):
    rng = np.random.default_rng(0)
    labellings = np.array([np.where(people % 3, 1.0, -1), np.where(people < 4, 1.0, -1)])
    rows = rng.normal(size=(30, 4)) @ rng.normal(size=(4, 60)) + rng.normal(3, 1, (30, 60))
    rows[:24, :10] += labellings[0, :, None]
    train = rows[:24]
    codes = (labellings > 0).astype(int)
    ours, _ = ridge_decisions(rows @ rows.T, np.arange(24), np.arange(24, 30), codes, people)

    for signs, decisions in zip(labellings, ours, strict=True):
        models = [Ridge(penalty * train.var(axis=0).sum()) for penalty in PENALTIES]
        left_out = np.array(
            [
                cross_val_predict(m, train, signs, groups=people, cv=LeaveOneGroupOut())
                for m in models
            ]
        )
        best = np.argmin(((left_out - signs) ** 2).sum(axis=1))
        centred = left_out[best] - [signs[people != person].mean() for person in people]
        threshold = signs.mean() + (centred[signs > 0].mean() + centred[signs < 0].mean()) / 2
        expected = models[best].fit(train, signs).predict(rows[24:]) - threshold
        slope = decisions[0] / expected[0]  # calibration only scales
        assert slope > 0
        np.testing.assert_allclose(decisions, slope * expected, atol=1e-6)


def test_unequal_classes_do_not_tilt_the_decision():
    rng, shares = np.random.default_rng(0), []
    train, codes = np.arange(80), np.where(np.arange(80) < 60, 1, 0)[None]
    for _ in range(30):
        rows = rng.normal(size=(200, 300))
        shares.append(
            ridge_decisions(rows @ rows.T, train, np.arange(80, 200), codes, train)[0] > 0
        )
    assert abs(np.mean(shares) - 0.5) < 0.05

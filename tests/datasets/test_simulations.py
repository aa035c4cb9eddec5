import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

from fdnn_neuro import FPCA
from fdnn_neuro.datasets import bayes_rule, make_dgp


@pytest.mark.parametrize(("dgp", "error"), [(1, 0.106), (2, 0.071), (3, 0.097), ("DGP4", 0.108)])
def test_bayes_errors_match_independent_figures(dgp, error):
    functions, labels = make_dgp(dgp, 30000, n_points=10)
    assert np.mean(bayes_rule(dgp, functions) != labels) == pytest.approx(error, abs=0.006)


@pytest.mark.parametrize("dgp", ["gaussian", "student", "dependent_student"])
def test_a_flexible_learner_nears_the_bayes_rule_but_does_not_beat_it(dgp):
    functions, labels = make_dgp(dgp, 20000, n_points=20)
    scores, test = FPCA(8).fit_transform(functions), slice(10000, None)
    learner = HistGradientBoostingClassifier(random_state=0).fit(scores[:10000], labels[:10000])
    best = np.mean(bayes_rule(dgp, functions[test]) == labels[test])
    assert best - 0.06 < learner.score(scores[test], labels[test]) < best


def test_shapes_classes_and_seed():
    images, labels = make_dgp(3, 40)
    assert images.shape == (40, 50, 50) and labels.sum() == 0
    np.testing.assert_array_equal(images, make_dgp(3, 40)[0])
    with pytest.raises(ValueError, match="dgp must be one of"):
        make_dgp(5)

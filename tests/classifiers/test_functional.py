import numpy as np
import pytest
from scipy.stats import gaussian_kde, multivariate_normal
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

from fdnn_neuro.classifiers import CentroidClassifier, FunctionalBayes, FunctionalQDA
from fdnn_neuro.datasets import bayes_rule, make_dgp

CURVES, LABELS = make_dgp("gaussian", 61, n_points=20)
FRESH = make_dgp("gaussian", 70, n_points=20, random_state=1)[0]
CLASSES = [CURVES[label == LABELS] for label in (-1, 1)]
POOLED = PCA(3).fit(np.concatenate([own - own.mean(0) for own in CLASSES]))


@parametrize_with_checks([FunctionalQDA(), FunctionalBayes(), CentroidClassifier()])
def test_stock_checks(estimator, check):
    check(estimator)


def test_qda_is_a_gaussian_on_each_classs_own_components():
    densities = []
    for own in CLASSES:
        pca = PCA(3).fit(own)
        normal = multivariate_normal(cov=np.diag(pca.explained_variance_))
        densities.append(normal.logpdf(pca.transform(FRESH)))
    ours = FunctionalQDA(3, priors=[0.2, 0.8]).fit(CURVES, LABELS).decision_function(FRESH)
    np.testing.assert_allclose(ours, densities[1] - densities[0] + np.log(4))


def test_bayes_is_a_product_of_kernel_densities():
    first, second = (
        sum(gaussian_kde(own @ axis, 0.4).logpdf(FRESH @ axis) for axis in POOLED.components_)
        for own in CLASSES
    )
    ours = FunctionalBayes(3, bandwidth=0.4).fit(CURVES, LABELS).decision_function(FRESH)
    np.testing.assert_allclose(ours, second - first)


def test_centroid_takes_the_nearer_mean_along_its_direction():
    means = [own.mean(0) for own in CLASSES]
    axes = POOLED.components_
    direction = (axes @ (means[1] - means[0]) / POOLED.explained_variance_) @ axes
    first, second = (np.abs((FRESH - mean) @ direction) for mean in means)
    ours = CentroidClassifier(3).fit(CURVES, LABELS).predict(FRESH)
    np.testing.assert_array_equal(ours, np.where(second < first, 1, -1))


def test_centroid_at_full_rank_is_lda_for_any_number_of_classes():
    labels = np.arange(60) % 3
    rows = np.random.default_rng(0).normal(size=(60, 4)) + labels[:, None]
    expected = LinearDiscriminantAnalysis().fit(rows, labels).predict(rows)
    np.testing.assert_array_equal(CentroidClassifier(4).fit(rows, labels).predict(rows), expected)


def test_tuning_finds_the_component_that_holds_the_signal():
    labels = np.arange(200) % 2
    rows = np.random.default_rng(0).normal(size=(200, 12)) * np.geomspace(100, 1, 12)
    rows[:, 6] += 100 * labels
    assert 6 <= CentroidClassifier().fit(rows, labels).n_components_ <= 8


@pytest.mark.parametrize(("model", "dgp"), [(FunctionalQDA(), 3), (FunctionalBayes(), "student")])
def test_each_nears_the_bayes_rule_where_its_model_holds(model, dgp):
    model.fit(*make_dgp(dgp, 400, n_points=12))
    functions, labels = make_dgp(dgp, 2000, n_points=12, random_state=1)
    slack = 0.02 if dgp == 3 else 0.08  # heavy tails make the basis itself noisy
    assert model.score(functions, labels) > np.mean(bayes_rule(dgp, functions) == labels) - slack

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fdnn_neuro.classifiers.splits import balanced_draws, class_weights, inner_folds


@given(st.integers(2, 30), st.integers(2, 30), st.integers(0, 99))
def test_folds_and_draws_are_even_and_keep_people_whole(n_first, n_second, seed):
    count = n_first + n_second
    people = np.repeat(np.arange(count), np.random.default_rng(seed).integers(1, 4, count))
    codes, first_rows = (people >= n_first).astype(int), np.unique(people, return_index=True)[1]
    folds = inner_folds(codes, people, seed)
    np.testing.assert_array_equal(folds, folds[first_rows][people])
    np.testing.assert_array_equal(folds, inner_folds(1 - codes, people, seed))
    for own in np.split(folds[first_rows], [n_first]):
        assert np.ptp(np.bincount(own, minlength=5)) <= 1

    drawn = balanced_draws(codes, people, folds != np.c_[:5], seed)
    assert not np.any(drawn & (folds == np.c_[:5]))
    for fold, weights in enumerate(class_weights(codes, people, drawn)):
        size = np.bincount(codes[first_rows][folds[first_rows] != fold]).min()
        by_person = np.bincount(people, weights)
        np.testing.assert_allclose(by_person[by_person > 0], np.full(2 * size, 0.5 / size))
        assert weights @ codes == pytest.approx(0.5)


def test_the_draws_together_use_all_of_the_larger_class():
    people = np.arange(124)
    assert (
        balanced_draws((people < 79).astype(int), people, np.ones((60, 124), bool), 0).any(0).all()
    )

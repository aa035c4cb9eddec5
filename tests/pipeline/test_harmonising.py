from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from neuroCombat import neuroCombat

from fdnn_neuro.imaging.views import View
from fdnn_neuro.pipeline.data import Features, Training, Volumes
from fdnn_neuro.pipeline.harmonising import Harmoniser
from fdnn_neuro.pipeline.step import Method


def make_sites(sizes, n_voxels=400):
    rng = np.random.default_rng(0)
    sites = np.repeat(range(len(sizes)), sizes)
    table = pd.DataFrame({"site": sites.astype(str), "age": rng.normal(70, 6, len(sites))})
    shifts, scales = rng.normal(size=(2, len(sizes), n_voxels))
    values = 5 + shifts[sites] + np.exp(scales[sites] / 4) * rng.normal(size=shifts[sites].shape)
    return values.astype(np.float32), table


def harmonise(values, table, codes, rows=None, adjust=("site",)):
    features = Features(values, View("volume"), Volumes(values, None, table))
    training = Training.of(codes, np.arange(len(codes)), rows)
    return Harmoniser.fit_transform(features, training, Method(None, adjust))


def test_harmonised_values_are_those_of_neurocombat():
    values, table = make_sites([5, 12, 30])
    expected = neuroCombat(values.T.astype(float), table[["site"]], "site")["data"].T
    _, features = harmonise(values, table, np.zeros(len(values), int))
    np.testing.assert_allclose(features.values, expected, atol=2e-3)
    assert np.abs(values - expected).mean() > 0.4


def test_effects_with_protected_class_and_age_are_those_of_neurocombat():
    values, table = make_sites([6, 14, 20])
    codes = (np.random.default_rng(1).random(40) < np.linspace(0.2, 0.8, 40)).astype(int)
    values += np.float32(2 * codes + 0.1 * table["age"])[:, None]
    known = table.assign(label=codes)
    theirs = neuroCombat(values.T.astype(float), known, "site", ["label"], ["age"])["estimates"]
    step, _ = harmonise(values, table, codes, adjust=("site", "age"))
    np.testing.assert_allclose(step.shifts / step.spread, theirs["gamma.star"], atol=2e-3)
    np.testing.assert_allclose(step.gains**-2, theirs["delta.star"], rtol=2e-3)


def test_test_scans_teach_nothing_and_tiny_or_unseen_sites_are_left_alone():
    values, table = make_sites([10, 10, 2, 4])
    codes, rows = np.arange(26) % 2, np.arange(1, 22)
    step, features = harmonise(values.copy(), table, codes, rows)
    assert (step.sites, step.small_sites) == (["0", "1"], ["2"])
    np.testing.assert_array_equal(features.values[20:], values[20:])
    values[0] += 9
    np.testing.assert_array_equal(harmonise(values, table, codes, rows)[0].shifts, step.shifts)


def test_a_site_that_is_added_later_loses_its_shift():
    values, table = make_sites([30, 30, 60])
    step, _ = harmonise(values.copy(), table, np.arange(120) % 2, np.arange(60))
    healthy, new = (
        Features(values[rows], View("volume"), Volumes(values[rows], None, table[rows]))
        for rows in (np.s_[60:90], np.s_[90:])
    )
    corrected = step.with_site("2", healthy, 0, np.arange(30)).transform(replace(new)).values
    before, after = (np.std(own.mean(axis=0) - step.centre) for own in (new.values, corrected))
    assert before > 1 and after == pytest.approx(0.3, abs=0.1)


def test_sites_that_differ_only_by_chance_are_hardly_shifted():
    values = np.random.default_rng(0).normal(size=(64, 2000)).astype(np.float32)
    table = pd.DataFrame({"site": (np.arange(64) // 4).astype(str)})
    step, _ = harmonise(values, table, np.arange(64) % 2)
    assert np.abs(step.shifts).mean() < 0.02  # a mean of four is off by 0.4

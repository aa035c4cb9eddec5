import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from fdnn_neuro import FDNNClassifier, cores, run_study
from fdnn_neuro.network import layers, training


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def default_torch_threads():
    with ThreadPoolExecutor(1) as fresh:
        return fresh.submit(torch.get_num_threads).result()


@pytest.fixture
def large_machine(monkeypatch):
    monkeypatch.setattr(cores.joblib, "cpu_count", lambda: 8)
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"):
        monkeypatch.delenv(name, raising=False)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    with threadpool_limits(3, "blas"):
        yield
    torch.set_num_threads(before)


def test_a_slurm_job_limits_the_cores(large_machine, monkeypatch):
    assert [cores.count_cores(n) for n in (-1, -2, None, 3)] == [8, 7, 1, 3]
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "2")
    assert cores.count_cores() == 2
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "64")
    assert cores.count_cores() == 8


def test_nested_work_shares_the_cores_and_keeps_its_order(large_machine):
    assert list(cores.in_threads(lambda _: cores.count_cores(), range(2))) == [4, 4]
    assert list(cores.in_threads(lambda n: (n, cores.count_cores()), range(99))) == [
        (n, 1) for n in range(99)
    ]


def test_a_study_keeps_each_library_to_one_thread_and_restores_the_users(
    large_machine, cohort, monkeypatch
):
    seen, threads, forward = set(), set(), layers.forward

    def watched(*arguments):
        if threading.get_ident() not in threads:
            threads.add(threading.get_ident())
            seen.update(blas_threads())
        seen.add(torch.get_num_threads())
        return forward(*arguments)

    for module in (layers, training):
        monkeypatch.setattr(module, "forward", watched)
    run_study(cohort, "z=34", cv=2, progress=False)
    assert seen == {1} and len(threads) > 2
    assert (torch.get_num_threads(), default_torch_threads(), blas_threads()) == (3, 3, {3})


def test_overlapping_fits_leave_the_users_settings_and_agree(large_machine):
    curves, labels = np.random.default_rng(0).normal(size=(30, 12)), np.arange(30) % 2

    def decide(n_cores):
        with cores.using_cores(n_cores):
            return FDNNClassifier().fit(curves, labels).decision_function(curves)

    with ThreadPoolExecutor(3) as threads:
        first, *others = threads.map(decide, [1, 2, 3])
    np.testing.assert_array_equal(others, [first, first])
    assert (torch.get_num_threads(), default_torch_threads(), blas_threads()) == (3, 3, {3})


def test_torchs_default_device_is_ignored():
    curves, labels = np.random.default_rng(0).normal(size=(16, 12)), np.arange(16) % 2
    expected = FDNNClassifier().fit(curves, labels).decision_function(curves)
    with torch.device("meta"), cores.using_cores(1):
        found = FDNNClassifier().fit(curves, labels).decision_function(curves)
    np.testing.assert_array_equal(found, expected)

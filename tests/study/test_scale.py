import os
from dataclasses import replace

import joblib
import nibabel as nib
import numpy as np
import pandas as pd
import psutil
import pytest
from click.testing import CliRunner

from fdnn_neuro import run_study
from fdnn_neuro.cli import main
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.pipeline import chunks
from fdnn_neuro.pipeline.memory import Allocator

PLAN = {"views": ["z=34", "z=4"], "cv": 3, "n_permutations": 5, "progress": False}


@pytest.fixture(scope="module")
def local(cohort):
    return run_study(cohort, **PLAN)


@pytest.fixture
def trained(monkeypatch):
    """Make chunks small, and record each one that is trained in this process."""
    seen, fit_chunk = [], chunks.fit_chunk
    monkeypatch.setitem(chunks._ROWS_PER_CHUNK, "cpu", 110)
    monkeypatch.setattr(chunks, "fit_chunk", lambda *given: seen.append(given) or fit_chunk(*given))
    return seen


def assert_same(study, expected):
    for name in ("scores", "predictions"):
        pd.testing.assert_frame_equal(getattr(study, name), getattr(expected, name), atol=1e-6)


def test_an_interrupted_study_resumes_and_never_reuses_stale_work(
    cohort, local, trained, tmp_path, monkeypatch
):
    counting = chunks.fit_chunk

    def interrupt_the_fifth(*given):
        if len(trained) == 4:
            raise KeyboardInterrupt
        return counting(*given)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(chunks, "fit_chunk", interrupt_the_fifth)
        run_study(cohort, cache_dir=tmp_path, **PLAN)
    next(tmp_path.iterdir()).write_bytes(b"cut short")
    assert_same(run_study(cohort, cache_dir=tmp_path, **PLAN), local)
    assert len(trained) == 4 + (12 - 3)

    changed = nib.Nifti1Image(cohort.imgs[0].dataobj ** 1.01, cohort.imgs[0].affine)
    for given, options in [
        (replace(cohort, imgs=[changed, *cohort.imgs[1:]]), {}),
        (cohort, {"selection": "holdout"}),
        (cohort, {"smoothing_fwhm": 6}),
    ]:
        trained.clear()
        run_study(given, cache_dir=tmp_path, **PLAN, **options)
        assert len(trained) == 12


def test_a_cohort_that_memory_cannot_hold_runs_from_disk(cohort, monkeypatch):
    plan = {"views": ["z=34", "volume"], "adjust": "age", "cv": 2, "n_permutations": 0, "n_jobs": 1}
    expected = run_study(cohort, **plan)
    memory = psutil.virtual_memory()._replace(available=10**6)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    with pytest.raises(ValueError, match="state a memory_budget"):
        run_study(cohort, **plan)
    assert_same(run_study(cohort, memory_budget=0.001, **plan), expected)


def test_only_arrays_over_the_budget_are_mapped_and_they_leave_no_file(tmp_path):
    allocator = Allocator(0.004, tmp_path)
    assert allocator.zeros((100, 100)).base is None
    large = allocator.zeros((1000, 1000))
    assert isinstance(large.base, np.memmap)
    del large  # Windows lists the file for as long as it is mapped
    assert not any(tmp_path.iterdir())


def test_a_dask_cluster_gives_the_local_result_even_if_a_worker_dies(
    cohort, local, tmp_path, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setitem(chunks._ROWS_PER_CHUNK, "cpu", 110)
    parent = os.getpid()

    def die_once(blocks, recipe):
        assert os.getpid() != parent
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return chunks.fit_chunk(blocks, recipe)

    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        with monkeypatch.context() as patch, joblib.parallel_config(backend="dask"):
            patch.setattr(chunks, "fit_chunk", die_once)
            assert_same(run_study(cohort, **PLAN), local)
        assert (tmp_path / "died").exists()
        client.wait_for_workers(2)  # with only one, joblib would work in this process

        def as_if_on_a_gpu(blocks, recipe):
            assert os.getpid() != parent and recipe.device == "cuda:1"
            return chunks.fit_chunk(blocks, replace(recipe, device="cpu"))

        with monkeypatch.context() as patch, joblib.parallel_config(backend="dask"):
            # The workers have a GPU, and this process has none.
            patch.setattr(chunks, "resolve_device", lambda d: d if os.getpid() != parent else 1 / 0)
            patch.setattr(chunks, "fit_chunk", as_if_on_a_gpu)
            patch.setitem(chunks._ROWS_PER_CHUNK, "cuda", 110)
            assert_same(run_study(cohort, **PLAN, device="cuda:1"), local)

        table = make_pet_cohort(8, 6, voxel_size=10, output_dir=tmp_path / "scans").source
        for name, extra in {
            "here": [],
            "there": ["--scheduler", cluster.scheduler_address],
        }.items():
            command = ["study", str(table), "--view", "z=30", "--out", str(tmp_path / name), *extra]
            assert CliRunner().invoke(main, command).exit_code == 0
            assert not (tmp_path / name / ".unfinished").exists()
    pd.testing.assert_frame_equal(
        *(pd.read_csv(tmp_path / name / "scores.tsv", sep="\t") for name in ("here", "there"))
    )

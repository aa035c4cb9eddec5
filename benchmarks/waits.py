"""Everything else that users wait for, small and large; run by speed.py."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import nibabel as nib
import numpy as np
from reporting import timed
from scale import measure

from fdnn_neuro import PETMasker, load_cohort, run_study
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.study import crossvalidation, run


def default_demo(folder):
    """Yield the seconds of each stage of the default study, by wrapping its steps in a timer."""
    spent = {}

    def watch(owner, name, title):
        function = getattr(owner, name)

        def wrapper(*arguments):
            start = time.perf_counter()
            result = function(*arguments)
            spent[title] = spent.get(title, 0) + time.perf_counter() - start
            return result

        return patch.object(owner, name, wrapper)

    spent["simulating"], cohort = timed(make_pet_cohort)
    with (
        watch(run, "read_alike", "reading"),
        watch(run, "check_reading", "cohort checks"),
        watch(crossvalidation.CrossValidation, "run", "FPCA and the linear model"),
        watch(crossvalidation, "network_outcomes", "training, with 99 permutations"),
        watch(run, "describe_evidence", "maps"),
    ):
        seconds, study = timed(lambda: run_study(cohort, progress=False))
    spent["FPCA and the linear model"] -= spent["training, with 99 permutations"]
    spent["report and files"], _ = timed(lambda: study.save(folder / "demo"))
    total = seconds + spent["simulating"] + spent["report and files"]
    yield "Default demo, in all", total
    yield from ((f"– {title} ({own / total:.0%})", own) for title, own in spent.items())


def commands(cohort, folder):
    importing = [sys.executable, "-c", "from fdnn_neuro import load_cohort, run_study"]
    yield (
        "`from fdnn_neuro import run_study`",
        timed(lambda: subprocess.run(importing, check=True), 3)[0],
    )
    yield "`--help`", measure("--help")[0]
    yield "`check`, 124 scans", measure("check", cohort.source)[0]
    yield "`fit`, 124 scans", measure("fit", cohort.source, "--out", folder / "model")[0]
    others = make_pet_cohort(random_state=1, output_dir=folder / "others").source
    seconds, _ = measure("validate", folder / "model", others, "--out", folder / "validation")
    yield "`validate`, 124 scans", seconds
    for count in (1, 10):
        seconds, _ = measure(
            "predict", folder / "model", *cohort.imgs[:count], "--out", folder / "new"
        )
        yield f"`predict`, {count} with pages", seconds


def few_scans(_, folder):
    table, model = make_pet_cohort(10, 10, output_dir=folder / "few").source, folder / "few.fdnn"
    others = make_pet_cohort(10, 10, random_state=1, output_dir=folder / "few others").source
    yield "`check`, 20 scans", measure("check", table)[0]
    yield "`study`, 20 scans", measure("study", table, "--out", folder / "few results")[0]
    yield "`fit`, 20 scans", measure("fit", table, "--out", model)[0]
    yield (
        "`validate`, 20 scans",
        measure("validate", model, others, "--out", folder / "few test")[0],
    )


def from_the_scanner(_, folder):
    options = {"space": "scanner", "layout": "adni", "file_format": "dicom"}
    cohort = make_pet_cohort(output_dir=folder / "download", **options)
    with patch.dict(os.environ, FDNN_NEURO_CACHE=str(folder / "cache")):
        yield "`check`, 124 DICOM series in scanner space", measure("check", cohort.source)[0]
        yield "– again, with the registrations kept", measure("check", cohort.source)[0]
        yield "– then `study`", measure("study", cohort.source, "--out", folder / "native")[0]
        yield "– then `fit`", measure("fit", cohort.source, "--out", folder / "native.fdnn")[0]
    with patch.dict(os.environ, FDNN_NEURO_CACHE=str(folder / "other cache")):
        first, *others = cohort.imgs
        seconds, _ = measure("predict", folder / "native.fdnn", first, "--out", folder / "one")
        yield "`predict`, 1 DICOM series", seconds
        yield (
            "`register`, 123 DICOM series",
            measure("register", *others, "--out", folder / "mni")[0],
        )


def reading(cohort, folder):
    for layout in ("plain", "adni", "caps", "bids"):
        table = make_pet_cohort(
            600, 400, n_visits=2, voxel_size=16, output_dir=folder / layout, layout=layout
        ).source
        yield f"Finding 2,000 files, {layout}", timed(lambda table=table: load_cohort(table))[0]
    yield (
        "Reading 124, smoothed by 8 mm",
        timed(lambda: PETMasker(smoothing_fwhm=8).fit(cohort.imgs))[0],
    )
    mixed = (
        cohort.imgs[:62] + make_pet_cohort(40, 22, voxel_size=1.5, output_dir=folder / "mixed").imgs
    )
    yield "Reading 124, half of them at 1.5 mm", timed(lambda: PETMasker().fit(mixed))[0]
    fine = make_pet_cohort(8, 4, voxel_size=1, output_dir=folder / "fine").imgs
    yield "Reading 12 at 1 mm", timed(lambda: PETMasker().fit(fine))[0]


def studies(cohort, _):
    def seconds(given, views, **options):
        study = partial(run_study, given, views, n_permutations=0, progress=False, **options)
        return timed(study)[0]

    pictures = list(PETMasker(view="z=34").fit_transform(cohort.imgs))
    yield "Study of 124 2D images, no permutations", seconds(replace(cohort, imgs=pictures), None)
    yield "Study of the volume, no permutations", seconds(cohort, "volume")
    rules = [
        f"{i}-{rule}"
        for i in ("euclidean", "rho0", "delta0")
        for rule in ("nn", "mean", "bf", "bg")
    ]
    yield "– with the 12 dissimilarity classifiers", seconds(cohort, "volume", models=rules)
    yield (
        "– with `qda`, `bayes`, `centroid`, `dlda`",
        seconds(cohort, "volume", models=["qda", "bayes", "centroid", "dlda"]),
    )
    yield "– adjusted for age", seconds(cohort, "volume", adjust="age")
    yield "– adjusted for site", seconds(cohort, "volume", adjust="site")
    first = nib.load(cohort.imgs[0])
    cut = nib.Nifti1Image(np.where(np.arange(68) < 8, np.nan, first.get_fdata()), first.affine)
    yield "– with a cut-off scan", seconds(replace(cohort, imgs=[cut, *cohort.imgs[1:]]), "volume")


def everyday_waits(cohort, folder):
    parts = [
        *default_demo(folder),
        *commands(cohort, folder),
        *few_scans(cohort, folder),
        *from_the_scanner(cohort, folder),
        *reading(cohort, folder),
        *studies(cohort, folder),
    ]
    return [{"Work": work, "Time (s)": f"{seconds:.2f}"} for work, seconds in parts]

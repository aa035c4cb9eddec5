"""Does a covariate add what it should, and do the intervals of that gain cover? All is synthetic.

Usage: python benchmarks/added_value.py [COHORTS]

The truth is what models of the whole cohort do on 400 other people.
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
from joblib import delayed
from reporting import run, show

from fdnn_neuro import FDNNDecoder, run_study, run_validation
from fdnn_neuro.datasets import make_pet_cohort

# The standard deviations by which each covariate separates the classes.
COVARIATES = {"Noise": 0, "Independent of the scan": 1.5}
QUIET = {"progress": False, "n_jobs": 1}


def with_covariate(cohort, gap, seed):
    score = gap * (cohort.labels == "AD") + np.random.default_rng(seed).normal(size=len(cohort))
    return replace(cohort, table=cohort.table[["subject", "image", "label"]].assign(score=score))


def trial(gap, seed):
    warnings.simplefilter("ignore")  # among many new scans, one or two may be flagged
    cohort, others = (
        with_covariate(make_pet_cohort(n, n, effect=0.7, voxel_size=10, random_state=own), gap, own)
        for n, own in ((50, seed), (200, seed + 10**6))
    )
    options = {"cv": 5, "n_permutations": 0, "atlas": "none", "covariates": "score"}
    gain = run_study(cohort, "volume", **options, **QUIET).added_value.iloc[-1]
    model = FDNNDecoder(covariates="score", n_jobs=1).fit(cohort)
    validation = run_validation(model, others, atlas="none", **QUIET)
    truth = validation.added_value["auc_difference"].iloc[-1]
    value, low, high = (gain[f"auc_difference{end}"] for end in ("", "_low", "_high"))
    checks = {"Interval covers": low <= truth <= high, "Interval over zero": low > 0}
    return {"Gain in AUC": value, "True gain": truth} | checks


if __name__ == "__main__":
    seeds, rows = range(int(sys.argv[1]) if sys.argv[1:] else 20), []
    for name, gap in COVARIATES.items():
        results = run(delayed(trial)(gap, seed) for seed in seeds).astype(float)
        cells = {column: f"{own.mean():.3f} ({own.sem():.3f})" for column, own in results.items()}
        rows.append({"Covariate": name} | cells)
    show("What a covariate adds to FDNN: means over cohorts, with standard errors", rows)

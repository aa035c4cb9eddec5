"""Do the study's statistics mean what they say? Every cohort here is synthetic.

    python benchmarks/honesty.py

Markdown tables go to standard output.
"""

import warnings
from dataclasses import replace
from itertools import combinations

import click
import nibabel as nib
import numpy as np
import pandas as pd
from joblib import delayed
from reporting import run, show
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from fdnn_neuro import FDNNDecoder, run_study, run_validation
from fdnn_neuro.datasets import make_pet_cohort

VOXEL_SIZE = 8
NULL_VIEWS = ["z=-26", "z=6", "z=38", "volume"]
STAGES = ("CN", "MCI", "AD")
QUIET = {"progress": False, "n_jobs": 1}


def null_cohort(n_visits, seed):
    cohort = make_pet_cohort(
        19, 11, effect=0, n_visits=n_visits, voxel_size=VOXEL_SIZE, random_state=seed
    )
    study = run_study(cohort, NULL_VIEWS, cv=5, n_permutations=19, random_state=seed, **QUIET)
    fdnn = study.scores[study.scores["model"] == "fdnn"]
    return {
        "balanced accuracy": fdnn["balanced_accuracy"].mean(),
        "highest slice, uncorrected": fdnn.dropna(subset="position_mm")["balanced_accuracy"].max(),
        "best slice, corrected": study.best_slice["balanced_accuracy"][0],
        "any view with p ≤ 0.05": (fdnn["p_value"] <= 0.05).any(),
    }


def calibration_error(probabilities, positive):
    """Return the expected calibration error over ten equal bins."""
    gaps = np.bincount((10 * probabilities).astype(int).clip(0, 9), probabilities - positive)
    return np.abs(gaps).sum() / len(positive)


def signal_cohort(seed):
    """Compare a study's intervals with how a model of the whole cohort does on new people."""
    warnings.simplefilter("ignore")  # among 1,000 new scans, one or two may be flagged
    cohort = make_pet_cohort(voxel_size=VOXEL_SIZE, random_state=seed)
    scores = run_study(cohort, "volume", n_permutations=0, random_state=seed, **QUIET).scores.iloc[
        0
    ]
    decoder = FDNNDecoder(n_jobs=1, random_state=seed).fit(cohort.imgs, cohort.labels)
    fresh = make_pet_cohort(500, 500, voxel_size=VOXEL_SIZE, random_state=seed + 10**6)
    positive, probabilities = fresh.labels == "AD", decoder.predict_proba(fresh.imgs)[:, 0]
    called = probabilities > 0.5
    truths = {
        "balanced_accuracy": balanced_accuracy_score(positive, called),
        "auc": roc_auc_score(positive, probabilities),
        "sensitivity": called[positive].mean(),
        "specificity": 1 - called[~positive].mean(),
        "brier": np.mean((probabilities - positive) ** 2),
    }
    covered = {
        f"Coverage: {m}": scores[f"{m}_low"] <= true <= scores[f"{m}_high"]
        for m, true in truths.items()
    }
    return covered | {"Expected calibration error": calibration_error(probabilities, positive)}


def in_three_classes(cohort):
    """Relabel a phantom by its people's severity, into thirds."""
    severity = cohort.table["severity"]
    cuts = np.quantile(severity, [1 / 3, 2 / 3])
    return replace(cohort, labels=np.array(STAGES)[np.digitize(severity, cuts)], classes=STAGES)


def null_of_three(seed):
    """Study, and validate on, people whose three unequal classes mean nothing."""
    warnings.simplefilter("ignore")
    cohort = make_pet_cohort(36, 36, effect=0, n_visits=2, voxel_size=VOXEL_SIZE, random_state=seed)
    labels = np.tile(np.repeat(STAGES, [16, 12, 8]), 2).repeat(2)
    old, new = (replace(cohort, labels=labels, classes=STAGES)[rows] for rows in np.s_[:72, 72:])
    study = run_study(old, "volume", cv=4, n_permutations=19, random_state=seed, **QUIET)
    validation = run_validation(FDNNDecoder(n_jobs=1).fit(old), new, random_state=seed, **QUIET)
    results = {}
    for name, result in {"Study": study, "Validation": validation}.items():
        scores = result.scores.iloc[0]
        results[f"{name}: balanced accuracy"] = scores["balanced_accuracy"]
        results[f"{name}: p ≤ 0.05"] = scores["p_value"] <= 0.05
    return results


def truths_on(decoder, fresh):
    """Return how a model does on very many new people, as scikit-learn scores it."""
    probabilities = pd.DataFrame(decoder.predict_proba(fresh), columns=decoder.classes_)
    called, labels = probabilities.idxmax(axis=1), fresh.labels
    aucs = []
    for pair in combinations(fresh.classes, 2):
        rows = np.isin(labels, pair)
        odds = probabilities[pair[1]] / probabilities[pair[0]]
        aucs.append(roc_auc_score(labels[rows] == pair[1], odds[rows]))
    return {
        "balanced accuracy": balanced_accuracy_score(labels, called),
        "AUC": np.mean(aucs),
        "recalls": [np.mean(called[labels == name] == name) for name in fresh.classes],
        "pairs' AUCs": aucs,
    }


def coverage(title, study, truths):
    """Return the share of a result's intervals of each kind that hold the truth."""
    tables = {
        "balanced accuracy": (study.scores, "balanced_accuracy"),
        "AUC": (study.scores, "auc"),
        "recalls": (study.recalls, "recall"),
        "pairs' AUCs": (study.pairs, "auc"),
    }
    covered = {}
    for kind, (table, name) in tables.items():
        if len(table):
            low, high = table[table["model"] == "fdnn"][
                [f"{name}_low", f"{name}_high"]
            ].T.to_numpy()
            covered[f"{title}: {kind}"] = np.mean((low <= truths[kind]) & (truths[kind] <= high))
    return covered


def signal_of_three(seed):
    warnings.simplefilter("ignore")
    everyone = make_pet_cohort(600, 600, effect=1.5, voxel_size=VOXEL_SIZE, random_state=seed)
    results = {}
    for title, cohort in {"two": everyone, "three": in_three_classes(everyone)}.items():
        old, new, fresh = cohort[:120], cohort[120:200], cohort[200:]
        decoder = FDNNDecoder(n_jobs=1, random_state=seed).fit(old)
        truths = truths_on(decoder, fresh)
        validation = run_validation(decoder, new, **QUIET)
        results |= coverage(f"Validation of {title} classes", validation, truths)
    study = run_study(old, "volume", n_permutations=0, random_state=seed, **QUIET)
    return results | coverage("Study of three classes", study, truths)


def pattern_correlation(seed):
    cohort = make_pet_cohort(random_state=seed)
    maps = run_study(cohort, "volume", n_permutations=0, **QUIET).maps
    inside = np.asarray(maps["mask"].dataobj) > 0
    loss = np.asarray(nib.as_closest_canonical(cohort.deficit_img).dataobj)[inside]
    pattern = np.asarray(maps["pattern_volume"].dataobj)[inside]
    return {"Pattern against the planted change, r": np.corrcoef(pattern, -loss)[0, 1]}


def row(check, values):
    return {"Check": check, "Mean": f"{values.mean():.3f} ({values.sem():.3f})"}


def without_signal(seeds):
    rows = []
    for n_visits, kind in {1: "One scan each", 3: "Three scans each"}.items():
        results = run(delayed(null_cohort)(n_visits, seed + 1000 * n_visits) for seed in seeds)
        rows += [row(f"{kind}: {name}", values) for name, values in results.items()]
    show("No signal (standard error over cohorts)", rows)


def with_signal(seeds):
    results = run(delayed(signal_cohort)(seed) for seed in seeds)
    results = results.join(run(delayed(pattern_correlation)(seed) for seed in seeds[:6]))
    show("With signal (standard error over cohorts)", [row(*own) for own in results.items()])


def with_three_classes_or_a_saved_model(seeds):
    rows = []
    for title, check in {
        "No signal, three classes": null_of_three,
        "Coverage": signal_of_three,
    }.items():
        results = run(delayed(check)(seed) for seed in seeds)
        rows += [row(f"{title}. {name}", values) for name, values in results.items()]
    show("Three classes, and validation (standard error over cohorts)", rows)


@click.command(help=__doc__)
@click.option("--cohorts", type=click.IntRange(2, 1000), default=200, show_default=True)
@click.option("--seed", type=click.IntRange(0, 99), default=2, show_default=True)
@click.option("--only", type=click.Choice(["null", "signal", "more"]), multiple=True)
def main(cohorts, seed, only):
    parts, seeds = (
        {
            "null": without_signal,
            "signal": with_signal,
            "more": with_three_classes_or_a_saved_model,
        },
        range(seed * 10**4, seed * 10**4 + cohorts),
    )
    for name in only or parts:
        parts[name](seeds)


if __name__ == "__main__":
    main()

"""Do the study's statistics mean what they say? Every cohort here is synthetic.

    python benchmarks/honesty.py

Markdown tables go to standard output. The exit status is 1 if a requirement is missed.
"""

import sys
import warnings

import click
import nibabel as nib
import numpy as np
from joblib import delayed
from reporting import run, show
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from fdnn_neuro import FDNNDecoder, run_study
from fdnn_neuro.datasets import make_pet_cohort

VOXEL_SIZE = 8
NULL_VIEWS = ["z=-26", "z=6", "z=38", "volume"]
QUIET = {"progress": False, "n_jobs": 1}


def null_cohort(n_visits, seed):
    cohort = make_pet_cohort(
        19, 11, effect=0, n_visits=n_visits, voxel_size=VOXEL_SIZE, random_state=seed
    )
    study = run_study(cohort, NULL_VIEWS, cv=5, n_permutations=19, random_state=seed, **QUIET)
    fdnn = study.scores[study.scores["model"] == "fdnn"]
    return {
        "accuracy": fdnn["balanced_accuracy"].mean(),
        "highest": fdnn.dropna(subset="position_mm")["balanced_accuracy"].max(),
        "corrected": study.best_slice["balanced_accuracy"][0],
        "significant": (fdnn["p_value"] <= 0.05).any(),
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
    covered = {m: scores[f"{m}_low"] <= true <= scores[f"{m}_high"] for m, true in truths.items()}
    return covered | {"calibration": calibration_error(probabilities, positive)}


def pattern_correlation(seed):
    cohort = make_pet_cohort(random_state=seed)
    maps = run_study(cohort, "volume", n_permutations=0, **QUIET).maps
    inside = np.asarray(maps["mask"].dataobj) > 0
    loss = np.asarray(nib.as_closest_canonical(cohort.deficit_img).dataobj)[inside]
    return {"r": np.corrcoef(np.asarray(maps["pattern_volume"].dataobj)[inside], -loss)[0, 1]}


def row(check, values, required="–", is_met=None):
    mean = values.mean()
    met = "–" if is_met is None else bool(is_met(mean))
    return {
        "Check": check,
        "Mean": f"{mean:.3f} ({values.sem():.3f})",
        "Required": required,
        "Met": met,
    }


def without_signal(seeds):
    rows = []
    for n_visits, kind in {1: "One scan each", 3: "Three scans each"}.items():
        results = run(delayed(null_cohort)(n_visits, seed + 1000 * n_visits) for seed in seeds)
        rows += [
            row(f"{kind}: balanced accuracy", results["accuracy"], "0.50 ± 0.01", near_half(0.01)),
            row(f"{kind}: highest slice, uncorrected", results["highest"]),
            row(
                f"{kind}: best slice, corrected",
                results["corrected"],
                "0.50 ± 0.02",
                near_half(0.02),
            ),
            row(
                f"{kind}: any view with p ≤ 0.05",
                results["significant"],
                "≤ 0.08",
                lambda m: m <= 0.08,
            ),
        ]
    return show("No signal (standard error over cohorts)", rows)


def near_half(tolerance):
    return lambda mean: abs(mean - 0.5) <= tolerance


def with_signal(seeds):
    results = run(delayed(signal_cohort)(seed) for seed in seeds)
    errors = results.pop("calibration")
    rows = [row(f"Coverage: {m}", own, "≥ 0.90", lambda m: m >= 0.9) for m, own in results.items()]
    rows.append(row("Expected calibration error", errors, "≤ 0.05", lambda m: m <= 0.05))
    patterns = run(delayed(pattern_correlation)(seed) for seed in seeds[:6])["r"]
    rows.append(row("Pattern against the planted change, r", patterns, "≥ 0.7", lambda m: m >= 0.7))
    return show("With signal (standard error over cohorts)", rows)


@click.command(help=__doc__)
@click.option("--cohorts", type=click.IntRange(2, 1000), default=200, show_default=True)
@click.option("--seed", type=click.IntRange(0, 99), default=2, show_default=True)
@click.option("--only", type=click.Choice(["null", "signal"]), multiple=True)
def main(cohorts, seed, only):
    parts, seeds = (
        {"null": without_signal, "signal": with_signal},
        range(seed * 10**4, seed * 10**4 + cohorts),
    )
    met = [parts[name](seeds) for name in only or parts]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()

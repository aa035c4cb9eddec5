"""The thirteen classifiers for high dimension, beside FDNN: error against p, and on real data.

    python benchmarks/high_dimension.py DATA --out FOLDER

DATA holds prostate.npz and stroke/. Markdown tables go to standard output.
"""

from itertools import product
from pathlib import Path

import click
import numpy as np
import pandas as pd
from joblib import delayed
from matplotlib.figure import Figure
from reporting import run, show
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import RepeatedStratifiedKFold

from fdnn_neuro import FDNNClassifier, load_cohort, run_study
from fdnn_neuro.study.models import NAMED

MODELS = {name: model for name, model in NAMED.items() if "-" in name or name == "dlda"}
DIMENSIONS = (8, 32, 128, 512, 2048)
SIZES = {"equal": (20, 20), "unequal": (32, 8)}
# The first class is standard normal; this is the second.
DIFFERENCES = {
    "location": lambda rng, size: rng.normal(0.25, 1, size),
    "scale": lambda rng, size: rng.normal(0, 1.2, size),
    "shape": lambda rng, size: rng.standard_t(3, size) / np.sqrt(3),  # the same mean and variance
}


def errors(train, test, seed):
    """Return each model's class-balanced error in per cent."""
    models = MODELS | {"fdnn": FDNNClassifier(random_state=seed)}
    guesses = {name: clone(model).fit(*train).predict(test[0]) for name, model in models.items()}
    return {
        name: 100 - 100 * balanced_accuracy_score(test[1], own) for name, own in guesses.items()
    }


def replicate(difference, sizes, p, seed):
    rng = np.random.default_rng([seed, p])

    def draw(m, n):
        rows = np.r_[rng.normal(size=(m, p)), DIFFERENCES[difference](rng, (n, p))]
        return rows, np.repeat([0, 1], [m, n])

    return errors(draw(*SIZES[sizes]), draw(50, 50), seed)


def draw_curves(curves, path):
    figure = Figure((10, 5.6), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True, sharey=True)
    colours = {
        "euclidean": "#D55E00",
        "rho0": "#0072B2",
        "delta0": "#009E73",
        "dlda": "#CC79A7",
        "fdnn": "black",
    }
    styles = {"nn": "-", "mean": "--", "bf": "-.", "bg": ":", "": "-"}
    for axes, ((sizes, difference), table) in zip(panels.flat, curves.items(), strict=True):
        for name, own in table.items():
            index, _, rule = name.partition("-")
            axes.plot(DIMENSIONS, own, styles[rule], color=colours[index], label=name, lw=1.3)
        axes.set(
            title=f"{difference.capitalize()}, {' + '.join(map(str, SIZES[sizes]))}", xscale="log"
        )
        axes.set_xticks(DIMENSIONS, DIMENSIONS)
        axes.set_xticks([], minor=True)
    figure.supxlabel("Coordinates, p", size=10)
    figure.supylabel("Class-balanced error (%)", size=10)
    figure.legend(handles=panels[0, 0].lines, loc="outside right center", frameon=False)
    figure.savefig(path, dpi=100)


def real_errors(data):
    prostate = np.load(data / "prostate.npz")
    rows, labels = prostate["X"], prostate["y"]
    splits = RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=1).split(rows, labels)
    folds = run(delayed(errors)((rows[a], labels[a]), (rows[b], labels[b]), 0) for a, b in splits)
    stroke = load_cohort(data / "stroke" / "participants.tsv", label="severity")
    options = {"mask": "all", "reference": "none", "n_permutations": 0, "progress": False}
    scores = run_study(stroke, "volume", models=MODELS, **options).scores.set_index("model")
    return {"Prostate": folds.mean(), "Stroke": 100 - 100 * scores["balanced_accuracy"]}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="out")
@click.option("--replicates", type=click.IntRange(2), default=30, show_default=True)
def main(data, out, replicates):
    out.mkdir(parents=True, exist_ok=True)
    curves = {
        (sizes, difference): pd.DataFrame(
            run(delayed(replicate)(difference, sizes, p, r) for r in range(replicates)).mean()
            for p in DIMENSIONS
        )
        for sizes, difference in product(SIZES, DIFFERENCES)
    }
    draw_curves(curves, out / "high_dimension.png")
    columns = {f"{d.capitalize()}, {s}": table.iloc[-1] for (s, d), table in curves.items()}
    columns |= real_errors(data)
    rows = [
        {"Model": m} | {c: f"{own[m]:.1f}" for c, own in columns.items()} for m in [*MODELS, "fdnn"]
    ]
    show(f"Class-balanced error in %; simulations at p = {DIMENSIONS[-1]}", rows)


if __name__ == "__main__":
    main()

"""Accuracy of the defaults: the paper's Tables 1 to 3, and real data beside tuned peers.

    python benchmarks/accuracy.py DATA

DATA holds phoneme.npz, prostate.npz and stroke/; docs/accuracy.md says where they come from.
Markdown tables go to standard output.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from joblib import delayed
from peers import peer_predictions
from reporting import run, show
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit

from fdnn_neuro import FDNNClassifier, PETMasker, load_cohort
from fdnn_neuro.classifiers import CentroidClassifier, FunctionalBayes, FunctionalQDA
from fdnn_neuro.datasets import bayes_rule, make_dgp, make_pet_cohort
from fdnn_neuro.decomposition import centred_gram

SIZES = (40, 100, 200, 400)
# The paper's FDNN error in per cent, for each size.
PAPER = {
    1: (31.76, 18.82, 13.19, 9.62),
    2: (16.69, 13.20, 12.29, 12.40),
    3: (17.0, 14.8, 13.9, 12.7),
    4: (13.9, 12.7, 12.7, 12.3),
}
PAPER_PHONEMES = {"aa/ao": 20.744, "aa/iy": 0.193, "ao/iy": 0.183, "ao/dcl": 0.229}


def classifiers(seed):
    return {
        "FDNN": FDNNClassifier(random_state=seed),
        "Holdout": FDNNClassifier(selection="holdout", random_state=seed),
        "Fourier": FDNNClassifier(basis="fourier", random_state=seed),
        "QDA": FunctionalQDA(random_state=seed),
        "Kernel Bayes": FunctionalBayes(random_state=seed),
        "Centroid": CentroidClassifier(random_state=seed),
    }


def percent_errors(train, test, seed):
    models = classifiers(seed).items()
    return {name: 100 * (1 - model.fit(*train).score(*test)) for name, model in models}


def simulation_replicate(dgp, size, seed):
    train, test = (make_dgp(dgp, n, random_state=2 * seed + k) for k, n in enumerate((size, 500)))
    bayes = 100 * np.mean(bayes_rule(dgp, test[0]) != test[1])
    return percent_errors(train, test, seed) | {"Bayes": bayes}


def phoneme_split(curves, labels, train, test, seed):
    return percent_errors((curves[train], labels[train]), (curves[test], labels[test]), seed)


def real_fold(arrays, gram, labels, train, test, seed):
    fdnn = FDNNClassifier(random_state=seed).fit(arrays[train], labels[train])
    predictions = {"FDNN": fdnn.predict(arrays[test])}
    predictions |= peer_predictions(gram, labels, train, test, seed)
    return {name: 100 * balanced_accuracy_score(labels[test], p) for name, p in predictions.items()}


def with_errors(results, digits=1):
    """Format each column's mean with its standard error."""
    return {
        name: f"{own.mean():.{digits}f} ({own.sem():.{digits}f})" for name, own in results.items()
    }


def simulations(replicates, seed):
    rows = []
    for dgp, paper in PAPER.items():
        for size, published in zip(SIZES, paper, strict=True):
            first = seed * 10**6 + dgp * 10**5 + size * 200
            results = run(
                delayed(simulation_replicate)(dgp, size, first + r) for r in range(replicates)
            )
            rows.append({"DGP": dgp, "n": size, "Paper": published} | with_errors(results))
    show("Simulations: error in % (standard error)", rows)


def phonemes(data, replicates, seed):
    rows, archive = [], np.load(data / "phoneme.npz")
    for names, published in (PAPER_PHONEMES | {"aa/ao/dcl/iy/sh": "–"}).items():
        chosen = np.isin(archive["y"], names.split("/"))
        curves, labels = archive["X"][chosen], archive["y"][chosen]
        count = replicates if names in PAPER_PHONEMES else max(2, replicates // 10)
        splitter = StratifiedShuffleSplit(count, train_size=0.75, random_state=seed)
        splits = enumerate(splitter.split(curves, labels))
        results = run(delayed(phoneme_split)(curves, labels, *split, r) for r, split in splits)
        rows.append({"Classes": names, "Paper": published} | with_errors(results, 2))
    show("Phonemes: error in % (standard error over splits)", rows)


def real_sets(data, seed):
    """Yield each set's name, its cohorts as (arrays, labels), and its repeats of 5-fold."""
    prostate = np.load(data / "prostate.npz")
    yield "Prostate", [(prostate["X"], prostate["y"])], 20
    stroke = load_cohort(data / "stroke" / "participants.tsv", label="severity")
    masker = PETMasker(mask="all", reference="none")
    yield "Stroke", [(masker.fit_transform(stroke.imgs), stroke.labels)], 5
    for name, subtypes in {"Phantom (synthetic)": False, "Subtypes (synthetic)": True}.items():
        phantoms = (
            make_pet_cohort(subtypes=subtypes, random_state=100 * seed + k) for k in range(5)
        )
        yield name, ((PETMasker().fit_transform(p.imgs), p.labels) for p in phantoms), 2


def real_data(data, seed):
    rows = []
    for name, cohorts, repeats in real_sets(data, seed):
        results = []
        for arrays, labels in cohorts:
            flat = arrays.reshape(len(arrays), -1)
            gram = centred_gram(flat, flat.mean(axis=0, dtype=float))
            splitter = RepeatedStratifiedKFold(n_splits=5, n_repeats=repeats, random_state=seed)
            splits = enumerate(splitter.split(flat, labels))
            results.append(run(delayed(real_fold)(arrays, gram, labels, *s, r) for r, s in splits))
        by_repeat = pd.concat(results, ignore_index=True).groupby(lambda row: row // 5).mean()
        rows.append({"Set": name} | with_errors(by_repeat))
    show("Few subjects: balanced accuracy in % (standard error over repeats)", rows)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--replicates", type=click.IntRange(2, 200), default=100, show_default=True)
@click.option("--seed", type=click.IntRange(0, 999), default=1, show_default=True)
@click.option("--only", type=click.Choice(["simulations", "phonemes", "real"]), multiple=True)
def main(data, replicates, seed, only):
    parts = {
        "simulations": lambda: simulations(replicates, seed),
        "phonemes": lambda: phonemes(data, replicates, seed),
        "real": lambda: real_data(data, seed),
    }
    for name in only or parts:
        parts[name]()


if __name__ == "__main__":
    main()

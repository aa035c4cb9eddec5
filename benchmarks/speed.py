"""Speed beside each peer, in one run, on the synthetic phantom: 124 scans of 79×95×68.

    python benchmarks/speed.py

Markdown tables go to standard output. The exit status is 1 if a requirement is missed.
"""

import sys
import warnings
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click
import numpy as np
import peers
import torch
from nilearn.decoding import Decoder
from nilearn.maskers import NiftiMasker
from reporting import show, timed
from scale import ten_times_the_scans
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedShuffleSplit
from tensorly.decomposition import partial_tucker
from waits import everyday_waits

from fdnn_neuro import FPCA, FDNNClassifier, PETMasker, TensorFPCA, run_study
from fdnn_neuro.classifiers import DissimilarityClassifier
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.imaging.views import PAPER_VIEWS
from fdnn_neuro.network import Architecture, Networks, TrainingJob, train_networks
from fdnn_neuro.network.training import N_STEPS


def row(work, peer, ours, theirs, required, agreement):
    return {
        "Work": work,
        "Peer": peer,
        "Ours (s)": f"{ours:.3g}",
        "Peer (s)": f"{theirs:.3g}" if theirs < 999 else f"{theirs:.0f}",
        "Ratio": f"{theirs / ours:.1f}×",
        "Required": f"{required}×",
        "Accuracy, ours / peer": agreement,
        "Met": bool(theirs / ours >= required),
    }


def loading(cohort):
    masker = PETMasker().fit(cohort.imgs[:1])
    ours, volumes = timed(lambda: PETMasker().fit_transform(cohort.imgs), 3)
    # The peer gets its mask on the scans' own grid, so that it has nothing to resample.
    mask, paths = masker.mask_img_.slicer[::-1], list(map(str, cohort.imgs))
    theirs, voxels = timed(lambda: NiftiMasker(mask, standardize=None).fit_transform(paths), 3)
    own = volumes[:, ::-1][:, np.asarray(mask.dataobj) > 0]
    gap = np.abs(own - voxels / voxels.mean(axis=1, keepdims=True, dtype=float)).max()
    yield row("Load and mask", "`NiftiMasker`", ours, theirs, 4, f"differ by {gap:.0e}")


def decomposition(cohort):
    slab = PETMasker(view="z=-50:-2").fit_transform(cohort.imgs)
    total = slab.var(axis=0, ddof=1, dtype=float).sum()

    def tucker():
        (core, _), _ = partial_tucker(slab - slab.mean(0), [20] * 3, [1, 2, 3], n_iter_max=1)
        return PCA(20).fit_transform(core.reshape(len(core), -1))

    def randomized():
        return PCA(20, svd_solver="randomized").fit_transform(slab.reshape(len(slab), -1))

    for estimator, name, peer, required in [
        (TensorFPCA(20), "tensorly, one sweep", tucker, 10),
        (TensorFPCA(20), "randomized `PCA`", randomized, 4),
        (FPCA(20), "randomized `PCA`", randomized, 4),
    ]:
        ours, _ = timed(lambda estimator=estimator: estimator.fit_transform(slab), 5)
        theirs, scores = timed(peer, 3)
        kept = estimator.explained_variance_ratio_.sum(), scores.var(axis=0, ddof=1).sum() / total
        agreement = f"variance {kept[0]:.3f} / {kept[1]:.3f}"
        yield row(
            f"`{type(estimator).__name__}`, 79×95×25", name, ours, theirs, required, agreement
        )


def training(_, count=1000, n_rows=80, n_for_peer=50):
    shape, signs = Architecture(2, 20, 32, 1.0), np.tile([-1.0, 1.0], (count, n_rows // 2))
    inputs = np.random.default_rng(0).normal(size=(count, n_rows, 20)) + 0.2 * signs[..., None]
    job = TrainingJob(shape, inputs, signs / n_rows, np.full(count, 0.02), tuple(range(count)))
    ours, (batched,) = timed(lambda: train_networks([job]), 3)
    theirs, (alone,) = timed(
        lambda: peers.train_one_at_a_time([replace(job, seeds=job.seeds[:n_for_peer])]), 3
    )
    first = Networks(shape, batched.parameters[:n_for_peer])
    calls = [networks(inputs[-1], np.ones((n_for_peer, 20))) > 0 for networks in (first, alone)]
    agreement = f"{np.mean(calls[0] == calls[1]):.1%} of decisions agree"
    yield row(
        "1,000 networks, 20-32-32-1",
        "plain torch †",
        ours,
        theirs * count / n_for_peer,
        30,
        agreement,
    )

    # Each weight is used forwards and in its own gradient; all but the first layer's, once more.
    sizes = shape.sizes[: shape.depth + 1]
    achieved = 2 * (3 * sum(sizes) - sizes[0]) * n_rows * N_STEPS * count / ours / 1e9
    left, right, out = torch.randn(128, 32, 32), torch.randn(128, 32, 80), torch.empty(128, 32, 80)
    seconds, _ = timed(lambda: [torch.bmm(left, right, out=out) for _ in range(2000)], 3)
    peak = 2000 * 2 * 128 * 32 * 32 * 80 / seconds / 1e9
    print(f"\nTraining: {achieved:.0f} GFLOP/s, {achieved / peak:.0%} of bmm's {peak:.0f}.")


def papers_study(cohort, n_splits=100, n_for_peers=2):
    cv = StratifiedShuffleSplit(n_splits, test_size=0.2, random_state=0)
    ours, study = timed(lambda: run_study(cohort, "paper", cv=cv, progress=False))
    folds, labels = study.folds[:n_for_peers], cohort.labels
    own = study.predictions.query(f"model == 'fdnn' and split < {n_for_peers}")
    accuracy = balanced_accuracy_score(own["label"], own["predicted"])
    truth = np.concatenate([labels[test] for _ in PAPER_VIEWS for _, test in folds])
    maskers = [PETMasker(view=view) for view in PAPER_VIEWS]
    arrays = [masker.fit_transform(cohort.imgs) for masker in maskers]  # the peers' reading is free

    def pca_and_plain_torch():
        # The same candidates: only the basis and the trainer are swapped.
        with patch("fdnn_neuro.classifiers.ensemble.train_networks", peers.train_one_at_a_time):
            for images in arrays:
                rows = images.reshape(len(images), -1)
                for train, test in folds:
                    scores = PCA(80, svd_solver="randomized").fit(rows[train]).transform(rows)
                    model = FDNNClassifier(smoothing=0).fit(scores[train], labels[train])
                    yield from model.predict(scores[test])

    images = [masker.inverse_transform(own) for masker, own in zip(maskers, arrays, strict=True)]
    masks = [
        m.inverse_transform(np.ones(a.shape[1:])) for m, a in zip(maskers, arrays, strict=True)
    ]

    def nilearn_ridge():
        # At its fastest: one inner split, no screening, and images in memory.
        inner = StratifiedShuffleSplit(1, test_size=0.2, random_state=0)
        for own, mask in zip(images, masks, strict=True):
            for train, test in folds:
                decoder = Decoder(
                    "ridge_classifier", mask, cv=inner, screening_percentile=100, standardize=None
                )
                decoder.fit([own[i] for i in train], labels[train])
                yield from decoder.predict([own[i] for i in test])

    for name, peer, required in [
        ("`PCA` and plain torch †", pca_and_plain_torch, 20),
        ("nilearn `Decoder`, ridge †", nilearn_ridge, 5),
    ]:
        theirs, predicted = timed(lambda peer=peer: list(peer()))
        agreement = f"balanced {accuracy:.2f} / {balanced_accuracy_score(truth, predicted):.2f}"
        yield row(
            "Six views, 100 splits",
            name,
            ours,
            theirs * n_splits / n_for_peers,
            required,
            agreement,
        )


def dissimilarity(_):
    labels = np.arange(250) % 2
    rows = np.random.default_rng(0).standard_normal((250, 200_000), np.float32)
    rows[labels == 1] *= 1.005
    train, test = rows[:200], rows[200:]
    ours, own = timed(lambda: DissimilarityClassifier().fit(train, labels[:200]).predict(test), 3)
    theirs, other = timed(lambda: peers.rho0_neighbours_on_cdist(train, labels[:200], test))
    agreement = f"{np.mean(own == other):.0%} of decisions agree"
    yield row("ρ₀ neighbours, 200×200,000", "scipy `cdist`", ours, theirs, 5, agreement)


ROWS = {
    part.__name__: part for part in (loading, decomposition, training, papers_study, dissimilarity)
}


@click.command(help=__doc__)
@click.option("--only", type=click.Choice([*ROWS, "scale", "waits"]), multiple=True)
def main(only):
    warnings.simplefilter("ignore")  # the peers' advice about their settings
    chosen, met = only or [*ROWS, "scale", "waits"], True
    with TemporaryDirectory() as folder:
        cohort = make_pet_cohort(output_dir=Path(folder, "phantom"))
        rows = []
        for name in (name for name in chosen if name in ROWS):
            rows += ROWS[name](cohort)
        if rows:
            met &= show("Beside peers († timed on part of the work, and scaled)", rows)
        if "scale" in chosen:
            met &= show("Ten times the scans", ten_times_the_scans(cohort, Path(folder)))
        if "waits" in chosen:
            met &= show("Everyday waits", everyday_waits(cohort, Path(folder)))
    sys.exit(not met)


if __name__ == "__main__":
    main()

"""Speed beside each peer, in one run, on the synthetic phantom: 124 scans of 79×95×68.

    python benchmarks/speed.py

Markdown tables go to standard output.
"""

import warnings
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import nibabel as nib
import numpy as np
import peers
import torch
from joblib import Parallel, delayed
from nilearn.decoding import Decoder
from nilearn.maskers import NiftiMasker
from nilearn.masking import apply_mask
from reporting import show, timed
from scale import ten_times_the_scans
from sharing import two_at_once
from sklearn.decomposition import PCA, KernelPCA
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.svm import SVC
from tensorly.decomposition import partial_tucker
from waits import everyday_waits

from fdnn_neuro import FPCA, PETMasker, TensorFPCA, run_study
from fdnn_neuro.classifiers import DissimilarityClassifier
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.imaging.views import PAPER_VIEWS
from fdnn_neuro.network import Architecture, TrainingJob, train_networks
from fdnn_neuro.network.training import usual_steps


def row(work, peer, ours, theirs, agreement):
    ratio = theirs / ours
    return {
        "Work": work,
        "Peer": peer,
        "Ours (s)": f"{ours:.3g}",
        "Peer (s)": f"{theirs:.3g}",
        "Peer ÷ ours": f"{ratio:.{1 if ratio > 1 else 2}f}",
        "Result, ours / peer": agreement,
    }


def loading(cohort):
    masker = PETMasker().fit(cohort.imgs[:1])
    ours, volumes = timed(lambda: PETMasker().fit_transform(cohort.imgs), 3)
    # The peers get their mask on the scans' own grid, so that they have nothing to resample.
    mask, paths = masker.mask_img_.slicer[::-1], list(map(str, cohort.imgs))
    own = volumes[:, ::-1][:, np.asarray(mask.dataobj) > 0]

    def with_masker(half):
        return NiftiMasker(mask, standardize=None, reports=False).fit_transform(half)

    for name, read in [
        ("`NiftiMasker`, in two threads", with_masker),
        ("`apply_mask`, in two threads", lambda half: apply_mask(half, mask)),
    ]:
        halves = [delayed(read)(half.tolist()) for half in np.array_split(paths, 2)]
        theirs, parts = timed(lambda halves=halves: Parallel(2, "threading")(halves), 3)
        voxels = np.concatenate(parts)
        gap = np.abs(own - voxels / voxels.mean(axis=1, keepdims=True, dtype=float)).max()
        yield row("Load and mask", name, ours, theirs, f"differ by {gap:.0e}")


def decomposition(cohort):
    slab = PETMasker(view="z=-50:-2").fit_transform(cohort.imgs)
    total = slab.var(axis=0, ddof=1, dtype=float).sum()
    inside = np.ascontiguousarray(slab[:, slab.any(axis=0)])  # PCA needs only the mask's voxels

    def tucker(count):
        options = {"n_iter_max": 1, "init": "random", "random_state": 0}
        (core, _), _ = partial_tucker(slab - slab.mean(0), [20] * 3, [1, 2, 3], **options)
        return KernelPCA(count).fit_transform(core.reshape(len(core), -1))

    def randomized(count):
        return PCA(count, svd_solver="randomized").fit_transform(inside)

    def by_gram_matrix(count):
        return KernelPCA(count).fit_transform(inside)

    for estimator, name, peer in [
        (TensorFPCA(20), "tensorly, one sweep from a random start", tucker),
        (TensorFPCA(20), "randomized `PCA`", randomized),
        (TensorFPCA(80), "randomized `PCA`", randomized),
        (TensorFPCA(20), "linear `KernelPCA`", by_gram_matrix),
        (FPCA(20), "linear `KernelPCA`", by_gram_matrix),
    ]:
        ours, _ = timed(partial(estimator.fit_transform, slab), 5)
        theirs, scores = timed(partial(peer, estimator.n_components), 5)
        kept = estimator.explained_variance_ratio_.sum(), scores.var(axis=0, ddof=1).sum() / total
        work = f"`{type(estimator).__name__}({estimator.n_components})`, 79×95×25"
        yield row(work, name, ours, theirs, f"variance {kept[0]:.3f} / {kept[1]:.3f}")


def training(_, count=1000, n_rows=80, n_jobs=20):
    shape, signs = Architecture(2, 20, 32, 1.0), np.tile([-1.0, 1.0], (count, n_rows // 2))
    inputs = np.random.default_rng(0).normal(size=(count, n_rows, 20)) + 0.2 * signs[..., None]
    jobs = [
        TrainingJob(shape, inputs[own], signs[own] / n_rows, np.full(len(own), 0.02), tuple(own))
        for own in np.arange(count).reshape(n_jobs, -1)
    ]
    ours, (own, *_) = timed(lambda: train_networks(jobs), 3)
    theirs, (other, *_) = timed(lambda: peers.train_with_autograd(jobs), 3)
    calls = [stack(inputs[: count // n_jobs].swapaxes(1, 2)) > 0 for stack in (own, other)]
    agreement = f"{np.mean(calls[0] == calls[1]):.1%} of decisions agree"
    yield row(
        "1,000 networks, 20-32-32-1", "torch, stacked, with autograd", ours, theirs, agreement
    )

    # Each weight is used forwards and in its own gradient; all but the first layer's, once more.
    sizes = shape.sizes[: shape.depth + 1]
    achieved = 2 * (3 * sum(sizes) - sizes[0]) * n_rows * usual_steps(n_rows) * count / ours / 1e9
    left, right, out = torch.randn(128, 32, 32), torch.randn(128, 32, 80), torch.empty(128, 32, 80)
    seconds, _ = timed(lambda: [torch.bmm(left, right, out=out) for _ in range(2000)], 3)
    peak = 2000 * 2 * 128 * 32 * 32 * 80 / seconds / 1e9
    print(f"\nTraining: {achieved:.0f} GFLOP/s, {achieved / peak:.0%} of bmm's {peak:.0f}.")


def papers_study(cohort, n_splits=100):
    cv = StratifiedShuffleSplit(n_splits, test_size=0.2, random_state=0)

    def run():
        study = run_study(cohort, "paper", cv=cv, progress=False)
        return study.folds, study.predictions.query("model == 'fdnn'")["predicted"]

    ours, (folds, own) = timed(run)
    labels, truth = cohort.labels, [cohort.labels[test] for _ in PAPER_VIEWS for _, test in folds]
    arrays = [PETMasker(view=view).fit_transform(cohort.imgs) for view in PAPER_VIEWS]  # not timed

    def nilearn_ridge():
        # Each view is cropped to a 4D image in memory. There is one inner split and no screening.
        inner = StratifiedShuffleSplit(1, test_size=0.2, random_state=0)
        for images in arrays:
            stack = np.moveaxis(images, 0, -1)
            stack = stack.reshape(*stack.shape[:2], -1, len(images))
            mask = nib.Nifti1Image(stack.any(axis=3).astype(np.uint8), np.eye(4))
            for train, test in folds:
                decoder = Decoder(
                    "ridge_classifier", mask, cv=inner, screening_percentile=100, standardize=None
                )
                decoder.fit(nib.Nifti1Image(stack[..., train], np.eye(4)), labels[train])
                yield from decoder.predict(nib.Nifti1Image(stack[..., test], np.eye(4)))

    def kernel_svm():
        for images in arrays:
            rows = images.reshape(len(images), -1)
            gram = rows @ rows.T
            for train, test in folds:
                model = SVC(kernel="precomputed", class_weight="balanced")
                model.fit(gram[np.ix_(train, train)], labels[train])
                yield from model.predict(gram[np.ix_(test, train)])

    for name, peer in [
        ("nilearn `Decoder`, ridge", nilearn_ridge),
        ("untuned SVM on a Gram matrix", kernel_svm),
    ]:
        theirs, other = timed(lambda peer=peer: list(peer()))
        scores = [balanced_accuracy_score(np.concatenate(truth), calls) for calls in (own, other)]
        agreement = f"balanced {scores[0]:.2f} / {scores[1]:.2f}"
        yield row("Six views, 100 splits", name, ours, theirs, agreement)


def dissimilarity(_):
    labels = np.arange(250) % 2
    rows = np.random.default_rng(0).standard_normal((250, 200_000), np.float32)
    rows[labels == 1] *= 1.005
    train, test = rows[:200], rows[200:]
    ours, own = timed(lambda: DissimilarityClassifier().fit(train, labels[:200]).predict(test), 3)
    theirs, other = timed(lambda: peers.rho0_neighbours(train, labels[:200], test), 3)
    agreement = f"{np.mean(own == other):.0%} of decisions agree"
    yield row("ρ₀ neighbours, 200×200,000", "`euclidean_distances`", ours, theirs, agreement)


ROWS = {
    part.__name__: part for part in (loading, decomposition, training, papers_study, dissimilarity)
}


@click.command(help=__doc__)
@click.option("--only", type=click.Choice([*ROWS, "sharing", "scale", "waits"]), multiple=True)
def main(only):
    warnings.simplefilter("ignore")  # the peers' advice about their settings
    chosen = only or [*ROWS, "sharing", "scale", "waits"]
    with TemporaryDirectory() as folder:
        cohort = make_pet_cohort(output_dir=Path(folder, "phantom"))
        rows = []
        for name in (name for name in chosen if name in ROWS):
            rows += ROWS[name](cohort)
        if rows:
            show("Beside peers", rows)
        if "sharing" in chosen:
            show("Two studies at once", list(two_at_once(cohort, Path(folder))))
        if "scale" in chosen:
            show("Ten times the scans", ten_times_the_scans(cohort, Path(folder)))
        if "waits" in chosen:
            show("Everyday waits", everyday_waits(cohort, Path(folder)))


if __name__ == "__main__":
    main()

"""FDNN against the study's linear model, on fresh synthetic scans with several kinds of deficit.

Usage: python benchmarks/deficits.py DATA [--seed N] [--replicates N]

DATA holds fdg_template.nii.gz. The phantom has 2 mm voxels, and the other sets have 4 mm.
"""

import argparse

import nibabel as nib
import numpy as np
import pandas as pd
from brains import Scanner, make_cohort
from reporting import show
from sklearn.metrics import balanced_accuracy_score

from fdnn_neuro import FDNNClassifier, PETMasker
from fdnn_neuro.classifiers.ridge import ridge_decisions
from fdnn_neuro.datasets import make_pet_cohort

POOL = 800
# Each deficit's mean depth, its spread between patients, its width in millimetres, and its centre.
ONE_SIDED, DIFFUSE = (0.16, 0.05, 13, (-50, -52, 10)), (0.08, 0.03, 40, (0, 30, 20))


def compare(images, is_ill, sizes, rng, region):
    """Train on a draw of people, and return each model's balanced accuracy on all the others."""
    draws = (rng.permutation(np.flatnonzero(is_ill == ill))[:n] for ill, n in enumerate(sizes))
    train = rng.permutation(np.concatenate(list(draws)))
    test, known, labels = np.delete(np.arange(len(images)), train), images[train], is_ill[train]
    calls = {
        name: FDNNClassifier(focus=focus).fit(known, labels).predict(images)[test]
        for name, focus in {"FDNN": True, "Without focus": False}.items()
    }
    rows, mean = images.reshape(len(images), -1), known.mean(axis=0).ravel()
    centred = known.reshape(len(known), -1) - mean
    gram = np.zeros((len(rows), len(rows)))
    gram[:, train] = np.vstack([(part - mean) @ centred.T for part in np.array_split(rows, 20)])
    decisions, _ = ridge_decisions(gram, train, test, labels[None] * 1, np.arange(len(train)))
    calls["Linear"] = decisions[0] > 0
    if region is not None:
        uptake = rows @ np.abs(region).ravel()
        middle = (uptake[train][labels].mean() + uptake[train][~labels].mean()) / 2
        calls["True region"] = uptake[test] < middle
    return {name: 100 * balanced_accuracy_score(is_ill[test], own) for name, own in calls.items()}


def phantoms(rng, replicates, **options):
    cohort = make_pet_cohort(POOL // 2, POOL // 2, random_state=rng.integers(2**31), **options)
    images, is_ill = PETMasker().fit_transform(cohort.imgs), cohort.labels == "AD"
    region = nib.as_closest_canonical(cohort.deficit_img).get_fdata(dtype=np.float32)
    del cohort
    region = region if region.any() else None
    return [compare(images, is_ill, (45, 79), rng, region) for _ in range(replicates)]


def planted(cohort, rng, replicates, deficit=None):
    """Plant a deficit in healthy scans; by default a small one, each time somewhere else."""
    healthy = (masker := PETMasker()).fit_transform(cohort.imgs)
    places = np.stack(np.indices(healthy.shape[1:]), axis=-1)
    places, mean = nib.affines.apply_affine(masker.mask_img_.affine, places), healthy.mean(axis=0)
    for _ in range(replicates):
        anywhere = 0.2, 0.04, rng.uniform(7, 12), rng.choice(places[mean > 1.1])
        depth, spread, width, centre = deficit or anywhere
        region = np.float32(np.exp(-np.square(places - centre).sum(axis=-1) / (2 * width**2)))
        is_ill = rng.permutation(len(healthy)) % 2 == 1
        depths = np.float32(is_ill * rng.normal(depth, spread, len(healthy)))
        images = healthy * (1 - depths[:, None, None, None] * region)
        images /= images.sum(axis=(1, 2, 3), keepdims=True) / np.count_nonzero(mean)
        yield compare(images, is_ill, (50, 50), rng, region * mean)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--replicates", type=int, default=12)
    given = parser.parse_args()
    plan = np.random.default_rng(given.seed), given.replicates
    healthy = make_pet_cohort(250, 250, effect=0, voxel_size=4, random_state=given.seed)
    copies = make_cohort(
        "template", given.data, ["CN"] * 500, [Scanner()] * 500, given.seed, voxel=4
    )
    sets = {
        "The phantom": phantoms(*plan),
        "A faint focal deficit in the FDG template": planted(copies, *plan),
        "One-sided": planted(healthy, *plan, ONE_SIDED),
        "Diffuse": planted(healthy, *plan, DIFFUSE),
        "Subtypes": phantoms(*plan, subtypes=True, voxel_size=4),
    }
    rows = []
    for name, results in sets.items():
        table = pd.DataFrame(results).reindex(
            columns=["FDNN", "Without focus", "Linear", "True region"]
        )
        cells = {model: f"{own.mean():.1f} ({own.sem():.1f})" for model, own in table.items()}
        rows.append({"Set": name} | {k: v.replace("nan (nan)", "–") for k, v in cells.items()})
    show("Balanced accuracy in % (standard error over training sets)", rows)

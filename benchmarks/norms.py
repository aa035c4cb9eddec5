"""How well one scan's z-scores are calibrated, and which deficits are flagged.

    python benchmarks/norms.py DATA

DATA holds the FDG template and the heads that brains.py reads. All disease is simulated.
"""

import brains
import click
import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine
from reporting import show

from fdnn_neuro import FDNNDecoder
from fdnn_neuro.datasets import make_pet_cohort

VOXEL, N_NEW, N_PLANTED = 4, 100, 20
# Each deficit's centres in MNI millimetres, its radius, and the words that should locate it.
DEFICITS = {
    "frontal, 25%": ([(-30, 44, 20), (30, 44, 20)], 32, 0.25, ("frontal", "anterior cingulate")),
    "left temporal, 25%": ([(-56, -22, -14)], 28, 0.25, ("temporal, left",)),
    "right parietal, 25%": ([(50, -50, 42)], 30, 0.25, ("parietal, right",)),
    "right stroke, 60%": ([(48, -12, 34)], 18, 0.6, ("right",)),
}


def cohort_of(source, data, n_ad, n_emci, seed, disease=1.0):
    if source in ("phantom", "subtypes"):
        options = {"voxel_size": VOXEL, "subtypes": source == "subtypes", "effect": disease}
        return make_pet_cohort(n_ad, n_emci, random_state=seed, **options)
    labels = ["AD"] * n_ad + ["EMCI"] * n_emci
    scanners = [brains.Scanner()] * len(labels)
    return brains.make_cohort(source, data, labels, scanners, seed, disease, voxel=VOXEL)


def plant(image, centres, radius, loss):
    places = apply_affine(image.affine, np.stack(np.indices(image.shape), axis=-1))
    distances = np.min([np.linalg.norm(places - centre, axis=-1) for centre in centres], axis=0)
    values = image.get_fdata() * (1 - loss * np.exp(-((distances / radius) ** 4)))
    return nib.Nifti1Image(values.astype(np.float32), image.affine)


def calibration(source, data, seed):
    """Return the share of healthy people's voxels under −2, over five reference groups."""
    row = {"Anatomy": source}
    for n_controls in (15, 100):
        shares = []
        for own in range(seed, seed + 5):
            decoder = FDNNDecoder(view="z=30").fit(cohort_of(source, data, 5, n_controls, own))
            mask, new = decoder.pipeline_.space.mask, cohort_of(source, data, 1, 12, own + 100)
            for number in np.flatnonzero(new.labels == "EMCI"):
                z_map = decoder.examine(new.imgs[number], new.table[number : number + 1])["z_map"]
                shares.append(np.mean(z_map.get_fdata()[mask] < -2))
        error = np.std(shares) / np.sqrt(len(shares))
        row[f"{n_controls} controls"] = f"{np.mean(shares):.1%} ({error:.1%})"
    return row


def flags(source, data, seed):
    """Yield how often ordinary, severe and planted scans are said to have another deficit."""
    new = cohort_of(source, data, N_NEW // 2, N_NEW // 2, seed + 100)
    severe = cohort_of(source, data, N_PLANTED, 1, seed + 200, disease=2)
    for n_ad, n_emci in ((10, 10), (25, 15), (79, 45)):
        decoder = FDNNDecoder().fit(cohort_of(source, data, n_ad, n_emci, seed + n_ad))
        row = {"Anatomy": source, "Training people": n_ad + n_emci}
        for name, cohort in (("Ordinary", new), ("Twice as severe", severe)):
            found = decoder.assess(cohort.imgs)["flag"]
            row[name] = f"{found.str.contains('deficit').mean():.0%} ({(found != '').mean():.0%})"
        for name, (*shape, words) in DEFICITS.items():
            found = decoder.assess([plant(image, *shape) for image in new.imgs[:N_PLANTED]])["flag"]
            located = found.str.contains("|".join(words)).mean()
            row[name.capitalize()] = f"{located:.0%} ({(found != '').mean():.0%})"
        yield row


@click.command(help=__doc__)
@click.argument("data")
@click.option("--seed", default=1)
@click.option("--only", type=click.Choice(["calibration", "flags"]))
def main(data, seed, only):
    if only != "flags":
        rows = [calibration(source, data, seed) for source in brains.SOURCES]
        show("Healthy people's voxels under z = −2 (standard error)", rows)
    if only != "calibration":
        rows = [row for own in (*brains.SOURCES, "subtypes") for row in flags(own, data, seed)]
        show("Scans with a deficit stated, and rightly placed (with any flag)", rows)


if __name__ == "__main__":
    main()

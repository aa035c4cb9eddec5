"""Registration beside ANTsPy's SyN, on scans simulated from real heads.

    pip install --no-deps antspyx && pip install statsmodels webcolors
    python benchmarks/registration.py DATA [--only dice warps hard phantom] [--seed N]

DATA holds anatomy/, fdg_template.nii.gz and fdg_not_mni.nii.gz; docs/registration.md says where
they come from. Both programs may use every core. Markdown tables go to standard output.
"""

import argparse
import os
import tempfile
from itertools import combinations
from pathlib import Path

import ants
import heads
import nibabel as nib
import numpy as np
from joblib import Parallel, delayed
from nibabel.affines import from_matvec
from nilearn.image import resample_to_img
from reporting import show, timed
from scipy import ndimage

from fdnn_neuro import register_to_mni, run_study
from fdnn_neuro.datasets import make_pet_cohort
from fdnn_neuro.imaging import mni
from fdnn_neuro.imaging.resampling import resample

BRAIN = resample(mni.brain_fraction(), mni.HEAD_GRID, mni.MNI_GRID) > 0.5
MNI_POINTS = np.ix_(*map(mni.MNI_GRID.positions, range(3)))
# SyN gets our tissue maps at the levels of the simulated tracer, which is its best case.
LEVELS = {
    "FDG": (1, 0.27, 0.8, 0.65, 0.02, 0.12, 0.16, -0.04),
    "amyloid negative": (0.4, 1, 0.45, 0.45, 0.03, 0.25, 0.33, -0.08),
    "amyloid positive": (1, 1, 0.45, 0.7, 0.03, 0.25, 0.33, -0.08),
}
RIGHT_WITHIN_MM = 5


class Syn:
    """ANTsPy's SyN with its defaults, behind the interface of a Registration."""

    def __init__(self, image, template):
        self.fit = ants.registration(to_ants(template), to_ants(image), "SyN")

    def apply(self, other, interpolation="linear"):
        grid = to_ants(mni.MNI_GRID.to_image(BRAIN))
        method = {"linear": "linear", "nearest": "nearestNeighbor"}[interpolation]
        moved = ants.apply_transforms(grid, to_ants(other), self.fit["fwdtransforms"], method)
        return mni.MNI_GRID.to_image(moved.numpy())


def to_ants(image):
    affine, spacing = np.diag([-1, -1, 1, 1]) @ image.affine, nib.affines.voxel_sizes(image.affine)
    values = np.asarray(image.dataobj, np.float32)
    return ants.from_numpy(
        values, affine[:3, 3].tolist(), spacing.tolist(), affine[:3, :3] / spacing
    )


def tissue_template(tracer):
    return mni.HEAD_GRID.to_image(np.tensordot(LEVELS[tracer], mni.compartments(), 1))


def structures(registration, head, pose):
    numbers = np.zeros(600, np.float32)
    for number, labels in enumerate(heads.STRUCTURES.values(), start=1):
        numbers[list(labels)] = number
    image = nib.Nifti1Image(numbers[np.asarray(head.dataobj).astype(int)], pose @ head.affine)
    return np.asarray(registration.apply(image, "nearest").dataobj).astype(int).ravel()


def mean_dice(people):
    tables = [
        np.bincount(10 * a + b, minlength=100).reshape(10, 10) for a, b in combinations(people, 2)
    ]
    return np.mean([(2 * t.diagonal() / (t.sum(axis=0) + t.sum(axis=1)))[1:] for t in tables])


def dice(data, seed):
    rows, files = [], sorted((data / "anatomy").glob("*.nii.gz"))
    register_to_mni(data / "fdg_not_mni.nii.gz")  # imports torch and builds the template
    for tracer in LEVELS:
        rng, template = np.random.default_rng([seed, len(rows)]), tissue_template(tracer)
        programs = {"ours": register_to_mni, "SyN": lambda image, t=template: Syn(image, t)}
        labels, seconds = ({name: [] for name in programs} for _ in range(2))
        for head in map(heads.load_head, files):
            image, pose = heads.ordinary_scan(head, rng, tracer)
            for name, program in programs.items():
                spent, registration = timed(lambda p=program, i=image: p(i))
                labels[name].append(structures(registration, head, pose))
                seconds[name].append(spent)
        ours, peer = (np.median(seconds[name]) for name in programs)
        rows.append(
            {"Tracer": tracer}
            | {f"Dice, {name}": f"{mean_dice(labels[name]):.3f}" for name in programs}
            | {"Heads 6 to 10": " / ".join(f"{mean_dice(labels[n][5:]):.3f}" for n in programs)}
            | {"Ours (s)": f"{ours:.2f}", "SyN (s)": f"{peer:.1f}", "Ratio": f"{peer / ours:.0f}×"}
        )
    show("Overlap between people, and time", rows)


def found_positions(registration, fields, affine):
    """Return what each brain voxel's place in the scan holds in three fields of coordinates."""
    images = (nib.Nifti1Image(field.astype(np.float32), affine) for field in fields)
    return np.array([np.asarray(registration.apply(image).dataobj)[BRAIN] for image in images])


def warps(data, seed):
    real, rng = nib.load(data / "fdg_template.nii.gz"), np.random.default_rng(seed)
    grid = from_matvec(heads.ADNI_MM * np.eye(3), [-119.25, -119.25, -71.25])
    truth = np.array([own[BRAIN] for own in np.broadcast_arrays(*MNI_POINTS)])
    # The real template is not quite in our maps' space, so there its own registration is the truth.
    own_truth = found_positions(
        register_to_mni(real), positions(real.shape, real.affine), real.affine
    )
    programs = {
        "Ours, to that template": (lambda image: register_to_mni(image, real), truth),
        "SyN, to that template": (lambda image: Syn(image, real), truth),
        "Ours, to the built-in maps": (register_to_mni, own_truth),
    }
    errors = {name: [] for name in programs}
    for _ in range(8):
        pose = heads.draw_pose(rng, rng.normal(0, 4, 3), np.array([0, -18, 6]), 20, 8)
        fields = positions(heads.ADNI_SHAPE, pose @ np.diag([*rng.uniform(1.04, 1.2, 3), 1]) @ grid)
        fields += [2.5 * heads.smooth_field(rng, heads.ADNI_SHAPE, 27) for _ in range(3)]
        voxels = nib.affines.apply_affine(np.linalg.inv(real.affine), fields.T).T
        values = ndimage.map_coordinates(real.get_fdata(), voxels, order=1)
        values += 0.03 * values.max() * heads.smooth_field(rng, values.shape, 2)
        image = nib.Nifti1Image(values.astype(np.float32), grid)
        for name, (program, wanted) in programs.items():
            found = found_positions(program(image), fields, grid)
            errors[name].append(np.median(np.linalg.norm(found - wanted, axis=0)))
    rows = [
        {"Program": name, "Median error (mm)": f"{np.mean(own):.2f}"}
        for name, own in errors.items()
    ]
    show("Known poses and warps of the real FDG template", rows)

    other = nib.load(data / "fdg_not_mni.nii.gz")
    wanted = resample_to_img(real, mni.MNI_GRID.to_image(BRAIN)).get_fdata()[BRAIN]
    results = {
        "As it lies": resample_to_img(other, mni.MNI_GRID.to_image(BRAIN)),
        "Ours, to the built-in maps": register_to_mni(other).img,
        "SyN, to the tissue maps": Syn(other, tissue_template("FDG")).apply(other),
        "Ours, to the real template": register_to_mni(other, real).img,
        "SyN, to the real template": Syn(other, real).apply(other),
    }
    rows = [
        {
            "Second FDG average": name,
            "r": f"{np.corrcoef(image.get_fdata()[BRAIN], wanted)[0, 1]:.3f}",
        }
        for name, image in results.items()
    ]
    show("Correlation with the real FDG template in the brain", rows)


def positions(shape, affine):
    return nib.affines.apply_affine(affine, np.indices(shape).T).T


def head_positions(registration, head, pose):
    """Return the place in the head's label map that each brain voxel is taken from."""
    coarse = head.affine @ from_matvec(4 * np.eye(3), [-32] * 3)
    return found_positions(registration, positions((80,) * 3, coarse), pose @ coarse)


def hard_case(file, reference, tracer, seed):
    head = heads.load_head(file)
    image, pose = heads.hard_scan(head, np.random.default_rng(seed), tracer)
    try:
        registration = register_to_mni(image)
    except ValueError:
        return "refused", np.nan
    errors = np.linalg.norm(head_positions(registration, head, pose) - reference, axis=0)
    error = np.median(errors[np.isfinite(np.asarray(registration.img.dataobj)[BRAIN])])
    return "right" if error <= RIGHT_WITHIN_MM else "wrong", error


def hard(data, seed):
    files, references = sorted((data / "anatomy").glob("*.nii.gz")), []
    for head in map(heads.load_head, files):
        image, pose = heads.ordinary_scan(head, np.random.default_rng(seed))
        references.append(head_positions(Syn(image, tissue_template("FDG")), head, pose))
    rows = []
    for kind, tracer in enumerate(heads.TRACERS):
        count = 200 if tracer == "FDG" else 50
        outcomes, errors = zip(
            *Parallel(-1)(
                delayed(hard_case)(files[n % 10], references[n % 10], tracer, [seed, kind, n])
                for n in range(count)
            ),
            strict=True,
        )
        rows.append(
            {"Tracer": tracer, "Scans": count}
            | {name.capitalize(): outcomes.count(name) for name in ("right", "refused", "wrong")}
            | {
                "Usual error (mm)": f"{np.nanmedian(errors):.1f}",
                "Worst": f"{np.nanmax(errors):.1f}",
            }
        )
    show("Hard scans, against SyN on a clean scan of the same head", rows)


def phantom(_, seed):
    results = {"mni": [], "scanner": []}
    for number in range(5):
        for space, own in results.items():
            cohort = make_pet_cohort(space=space, random_state=100 * seed + number)
            study = run_study(cohort, "volume", n_permutations=0, progress=False)
            planted = np.nan_to_num(study.maps["planted_deficit"].get_fdata())
            depth = study.maps["difference"].get_fdata()[planted > planted.max() / 2].mean()
            own.append((study.scores["balanced_accuracy"][0], depth))
    (accuracy, depth), (native_accuracy, native_depth) = np.mean(list(results.values()), axis=1)
    row = {"Balanced accuracy, MNI": f"{accuracy:.3f}", "Scanner space": f"{native_accuracy:.3f}"}
    row["Depth of the deficit kept"] = f"{native_depth / depth:.0%}"
    show("The same synthetic people in both spaces, five cohorts of 124", [row])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (dice, warps, hard, phantom)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seed", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FDNN_NEURO_CACHE"] = tempfile.tempdir = scratch  # ANTs leaves its warps there
        for name in options.only:
            parts[name](options.data, options.seed)

"""Check that a scanner or a site cannot pass for the disease.

Usage: python benchmarks/scanners.py DATA [--voxel MM] [--source NAME]... [--check NAME]...

DATA holds fdg_template.nii.gz and anatomy/head_01.nii.gz to head_10.nii.gz. Every study has the
default settings, apart from having only the whole volume as its view.
"""

import argparse
import warnings
from dataclasses import replace

import nibabel as nib
import numpy as np
from brains import SOURCES, Scanner, make_cohort
from joblib import delayed
from reporting import run, show

from fdnn_neuro import FDNNDecoder, run_study
from fdnn_neuro.report.headline import main_metric
from fdnn_neuro.study.checks import RefusedCohortError

USUAL = Scanner()
# This one differs from the usual in every way at once.
OTHER = Scanner(blur=5, noise=0.03, offset=0.5)
DIFFERENCES = {
    "none": (USUAL, "mni"),
    "1.5 mm voxels": (Scanner(voxel=1.5), "mni"),
    "3 mm voxels": (Scanner(voxel=3), "mni"),
    "4 mm voxels": (Scanner(voxel=4), "mni"),
    "half-voxel offset": (Scanner(offset=0.5), "mni"),
    "3 mm more blur": (Scanner(blur=3), "mni"),
    "5 mm more blur": (Scanner(blur=5), "mni"),
    "8 mm more blur": (Scanner(blur=8), "mni"),
    "3 mm filter": (Scanner(filter=3), "mni"),
    "6 mm filter": (Scanner(filter=6), "mni"),
    "twice the noise": (Scanner(noise=0.052), "mni"),
    "zero-padded cut": (Scanner(cut=50), "mni"),
    "zero-padded cut, no mask": (Scanner(cut=50), "all"),
}
LABELS = np.repeat(["EMCI", "AD"], 40)


def study(cohort, **options):
    """Return FDNN's leading accuracy, or why the study was refused."""
    try:
        with warnings.catch_warnings(action="ignore"):
            result = run_study(cohort, "volume", n_jobs=1, progress=False, **options)
    except RefusedCohortError as error:
        return {"refused": error.check.confounded_by.split(" (")[0] or str(error)}
    row, metric = result.scores.iloc[0], main_metric(result._as_mapping())
    accuracy, low, high = (row[metric + end] for end in ("", "_low", "_high"))
    found = {"is_finding": low > 0.5 and row["p_value"] <= 0.05, "auc": row["auc"]}
    return {"refused": "", "accuracy": accuracy, "low": low, "high": high} | found


def one_class_differs(make, _):
    def trial(seed, scanner, mask):
        cohort = make(LABELS, [USUAL] * 40 + [scanner] * 40, seed, voxel=2)
        return study(cohort, mask=mask, n_permutations=0)

    results = run(delayed(trial)(seed, *case) for seed, case in enumerate(DIFFERENCES.values()))
    for name, row in zip(DIFFERENCES, results.itertuples(), strict=True):
        text = f"{row.accuracy:.2f} ({row.low:.2f}–{row.high:.2f})"
        yield (
            f"No disease; one class has: {name}",
            f"refused: {row.refused}" if row.refused else text,
        )


def unequal_shares(make, count):
    def trial(seed):
        scanners = [USUAL] * 14 + [OTHER] * 6 + [USUAL] * 6 + [OTHER] * 14
        return study(make(LABELS[20:60], scanners, 1000 + seed), cv=5, n_permutations=19)

    results = run(map(delayed(trial), range(10 * count)))
    n_found, n_refused = results["is_finding"].eq(True).sum(), (results["refused"] != "").sum()
    yield (
        "No disease; 40 people, two scanners shared 70/30",
        f"{n_found} findings and {n_refused} refusals in {len(results)} cohorts",
    )


def equal_shares(make, count):
    def trial(seed, scanners):
        return study(make(LABELS, scanners * 40, 2000 + seed, disease=1), n_permutations=0)

    one, two = (
        run(delayed(trial)(seed, scanners) for seed in range(count))
        for scanners in ([USUAL, USUAL], [USUAL, OTHER])
    )
    name = "Disease; two scanners shared equally, against one"
    yield name, f"{_change(one, two, 'accuracy')}; {(two['refused'] != '').sum()} refusals"


def small_sites(make, count):
    def trial(seed, adjust):
        cohort = make(LABELS, [USUAL] * 80, 3000 + seed, disease=1)
        sites = np.random.default_rng(seed).permutation(80) % 16
        cohort = replace(cohort, table=cohort.table.assign(site=sites.astype(str)))
        return study(cohort, cv=5, adjust=adjust, n_permutations=0)

    plain, adjusted = (
        run(delayed(trial)(seed, adjust) for seed in range(count)) for adjust in ((), "site")
    )
    yield "Disease; AUC with 16 harmless sites adjusted for", _change(plain, adjusted, "auc")


def saved_model(make, count):
    def trial(seed):
        model = FDNNDecoder(n_jobs=1).fit(make(LABELS, [USUAL] * 80, 4000 + seed, disease=1))

        def scans(scanner=USUAL):
            return make(LABELS[20:60], [scanner] * 40, 5000 + seed, disease=1).imgs

        usual = model.assess(ordinary := scans())
        cases = {
            "8 mm smoother": scans(Scanner(filter=8)),
            "12 mm smoother": scans(Scanner(filter=12)),
            "without the parietal lobes": map(_without_parietal_lobes, ordinary),
        }
        shares = {"ordinary": np.array([(usual["flag"] != "").mean(), 0])}
        for name, imgs in cases.items():
            table = model.assess(list(imgs))
            is_labelled = table["flag"] == ""
            is_changed = is_labelled & (usual["flag"] == "") & (table.predicted != usual.predicted)
            shares[name] = np.array([1 - is_labelled.mean(), is_changed.mean()])
        return shares

    for name, shares in run(map(delayed(trial), range(max(2, count // 5)))).items():
        flagged, changed = np.mean(list(shares), axis=0)
        yield f"Saved model; new scans {name}", f"{flagged:.1%} flagged, {changed:.1%} changed"


def atrophy(make, count):
    def trial(seed):
        return study(make(LABELS, [USUAL] * 80, 6000 + seed, atrophy=True), n_permutations=0)

    if make.source == "heads":
        refusals = run(map(delayed(trial), range(count // 2)))["refused"] != ""
        yield "Atrophy on one scanner", f"{refusals.sum()} refusals in {len(refusals)} cohorts"


def _without_parietal_lobes(image):
    values = image.get_fdata(dtype=np.float32).copy()
    places = nib.affines.apply_affine(image.affine, np.stack(np.indices(values.shape), axis=-1))
    values[(places[..., 1] < -40) & (np.abs(places[..., 2] - 33) < 12)] = np.nan
    return nib.Nifti1Image(values, image.affine)


def _change(before, after, column):
    changes = after[column] - before[column]
    return f"{before[column].mean():.3f}, {changes.mean():+.3f} ± {changes.sem():.3f}"


class Maker:
    """Makes cohorts from one source of anatomy."""

    def __init__(self, source, data, voxel):
        self.source, self.data, self.voxel = source, data, voxel

    def __call__(self, *design, **options):
        return make_cohort(self.source, self.data, *design, **{"voxel": self.voxel} | options)


CHECKS = (one_class_differs, unequal_shares, equal_shares, small_sites, saved_model, atrophy)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--voxel", type=float, default=4, help="for the repeated cohorts")
    parser.add_argument("--count", type=int, default=20, help="cohorts for each comparison")
    parser.add_argument("--source", action="append", choices=SOURCES)
    parser.add_argument("--check", action="append", choices=[check.__name__ for check in CHECKS])
    given = parser.parse_args()
    for check in CHECKS:
        if check.__name__ in (given.check or [check.__name__]):
            rows, sources = {}, given.source or SOURCES
            for source in sources:
                for name, result in check(Maker(source, given.data, given.voxel), given.count):
                    rows.setdefault(name, {"Check": name} | dict.fromkeys(sources, ""))
                    rows[name][source] = result
            if rows:
                show(check.__name__.replace("_", " ").capitalize(), list(rows.values()))

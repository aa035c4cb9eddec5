"""Describe a cohort and its faults, before any training."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..cohort.columns import USUAL_NAMES, tally
from ..cohort.container import require_cohort
from ..cores import within_n_jobs
from ..decoder.judging import TOLERATED_FAULT
from ..imaging.faults import FAULTS
from ..imaging.problems import list_problems
from ..imaging.scans import Scan
from ..imaging.settings import Preprocessing
from ..imaging.space import Space
from ..imaging.synthetic import SYNTHETIC_MARK
from ..pipeline import PETMasker
from ..pipeline.data import Volumes
from ..pipeline.gaps import uneven_gaps
from ..pipeline.likeness import measure_scans
from ..pipeline.reading import Reading, open_in_space, read_alike
from ..report import Report, render_check
from .repeats import are_unnamed, hidden_repeats, may_be_row_numbers

_MOST_THUMBNAILS = 12
_MOST_COLUMNS = 12


@dataclass(eq=False, repr=False)
class CohortCheck:
    """What :func:`check_cohort` found. Printing it gives a summary.

    Attributes
    ----------
    classes : DataFrame
        People, scans, age, sex and site in each class.
    scans : DataFrame
        For each scan: ``subject``, ``image``, ``label``, ``coverage`` (the share of the mask
        that it has), ``reference`` (the value it was divided by), ``likeness`` (its correlation
        with the cohort's median scan), whether it was ``registered``, ``quality`` (how well it
        shows the template's anatomy), ``flags``, which is empty for a clean scan, and ``alike``,
        whether it looks like another subject's.
    left_out : DataFrame
        The table's rows that are not in the cohort, with reasons.
    notes : list of str
        Facts about the whole cohort.
    problems : list of str
        Faults for which :func:`run_study` refuses the cohort.
    thumbnails : dict
        The most typical clean scan and up to 12 flagged ones, as images by caption.
    pictures, outline : uint8 ndarray or None
        Three cuts through each scan, and the template's outline on them, for
        :func:`~fdnn_neuro.plotting.plot_outlines`. None for images without geometry.
    mask_img : Nifti1Image
        The mask.
    is_synthetic : bool
        Whether any scan is a phantom.
    source : str or None
        The table's file.
    people_unnamed : bool
        Whether some scans count as a person each, since nothing says whose they are.
    """

    classes: pd.DataFrame
    scans: pd.DataFrame
    left_out: pd.DataFrame
    notes: list[str]
    problems: list[str]
    thumbnails: dict[str, nib.Nifti1Image]
    pictures: np.ndarray | None
    outline: np.ndarray | None
    mask_img: nib.Nifti1Image
    is_synthetic: bool
    source: str | None
    people_unnamed: bool

    @property
    def flagged(self) -> pd.DataFrame:
        """The rows of ``scans`` that have a flag."""
        return self.scans[self.scans["flags"] != ""]

    def generate_report(self) -> Report:
        """Return the checks as a page, with a picture of every scan."""
        return render_check(vars(self))

    def __repr__(self) -> str:
        lines = ["Synthetic phantom."] * self.is_synthetic
        lines += [self.classes.to_string(index=False), *self.notes]
        lines.append(f"Flagged scans: {len(self.flagged)} of {len(self.scans)}.")
        for _, scan in self.flagged.iterrows():
            lines.append(f"  {scan['subject']} ({scan['image']}): {scan['flags']}")
        return "\n".join(lines)


class RefusedCohortError(ValueError):
    """A cohort has problems. ``check`` can show them on a page."""

    def __init__(self, message: str, check: CohortCheck | None = None) -> None:
        super().__init__(message)
        self.check = check


@within_n_jobs
def check_cohort(cohort: Cohort, *, progress: bool = True, **preprocessing: Any) -> CohortCheck:
    """Read and register every scan, and look for those that are faulty, odd or there twice.

    Parameters
    ----------
    cohort : Cohort
        From :func:`load_cohort`.
    progress : bool, default=True
        Show a progress bar.
    **preprocessing
        ``mask``, ``reference`` and the other parameters of :class:`PETMasker`.

    Returns
    -------
    CohortCheck
    """
    require_cohort(cohort)
    settings = Preprocessing.of(PETMasker(**preprocessing))
    scans, space = open_in_space(cohort.imgs, settings, progress)
    return check_reading(cohort, scans, read_alike(scans, space, settings, progress))


def refuse_problems(check: CohortCheck) -> None:
    """Refuse a cohort that has problems, keeping the check for a page that shows them."""
    if check.problems:
        raise RefusedCohortError(list_problems(check.problems), check)


def enforce(check: CohortCheck) -> None:
    """Before training, refuse a cohort with problems, and warn of its flagged scans."""
    refuse_problems(check)
    if len(check.flagged):
        listed = "".join(f"\n  {s['subject']}: {s['flags']}" for _, s in check.flagged.iterrows())
        warnings.warn(f"These scans are flagged, and stay in the cohort:{listed}", stacklevel=4)


def check_reading(
    cohort: Cohort, scans: list[Scan], reading: Reading, is_for_model: bool = False
) -> CohortCheck:
    """Check a cohort that is already in memory, for training or for a saved model."""
    volumes, references, alignments, space = reading
    is_synthetic = any(scan.is_synthetic for scan in scans)
    subjects, labels = np.asarray(cohort.subjects), np.asarray(cohort.labels)
    names = cohort.table["image"].tolist()
    measures, pairs = measure_scans(volumes, subjects, space, not may_be_row_numbers(cohort))
    flags = [
        ["part of the brain is cut off"] * row.cut_off + ["unlike the other scans"] * row.unlike
        for row in measures.itertuples()
    ]
    for row, alignment in enumerate(alignments):
        if alignment.fault:  # that explains whatever else is odd about it
            flags[row] = [FAULTS[alignment.fault][0]]
    problems = reading.faults(scans, TOLERATED_FAULT if is_for_model else None)
    for first, second, identical in pairs.itertuples(index=False):
        relation = "the same image as" if identical else "perhaps the same person as"
        for row, other in ((first, second), (second, first)):
            flags[row].append(f"{relation} {subjects[other]} ({Path(names[other]).name})")
        if identical and subjects[first] != subjects[second]:
            problems.append(
                f"Subjects {subjects[first]} and {subjects[second]} have the same image "
                f"({names[first]} and {names[second]}). Remove the wrong row."
            )
    alike = pairs.loc[~pairs["identical"], ["first", "second"]]
    problems += hidden_repeats(cohort, alike)
    table = pd.DataFrame(
        {
            "subject": subjects,
            "image": names,
            "label": labels,
            "coverage": measures["coverage"],
            "reference": np.nan if space.reference is None else references,
            "likeness": measures["likeness"],
            "registered": [placed.is_registered and not placed.fault for placed in alignments],
            "quality": [placed.match for placed in alignments],
            "flags": ["; ".join(reasons) for reasons in flags],
            "alike": np.isin(range(len(scans)), alike),
        }
    )
    return CohortCheck(
        classes=_class_table(cohort),
        scans=table,
        left_out=cohort.left_out,
        notes=_notes(cohort, space) + ([] if is_for_model else _gap_notes(cohort, volumes, space)),
        problems=problems,
        thumbnails=_thumbnails(table, volumes, space),
        pictures=np.array([placed.picture for placed in alignments]) if space.cuts else None,
        outline=space.cuts.outline() if space.cuts else None,
        mask_img=space.grid.to_image(space.mask, SYNTHETIC_MARK * is_synthetic),
        is_synthetic=is_synthetic,
        source=str(cohort.source) if cohort.source else None,
        people_unnamed=are_unnamed(cohort),
    )


def _class_table(cohort: Cohort) -> pd.DataFrame:
    table = cohort.table.assign(subject=cohort.subjects, label=cohort.labels)
    rows = []
    for name in cohort.classes:
        scans = table[table["label"] == name]
        people = scans.groupby("subject").first()
        row = {"class": name, "people": len(people), "scans": len(scans)}
        if "age" in people:
            ages = people["age"].dropna()
            row["age"] = f"{ages.mean():.1f} ± {ages.std():.1f} (n = {len(ages)})"
        for column in people.columns.intersection(["sex", "site"]):
            row[column] = tally(people[column].fillna("unknown"), by_count=False)
        rows.append(row)
    return pd.DataFrame(rows)


def _notes(cohort: Cohort, space: Space) -> list[str]:
    notes = _column_notes(cohort)
    for name in cohort.table.columns.intersection(["tracer", "scanner"]):
        notes.append(f"{name.capitalize()}s: {tally(cohort.table[name].fillna('unknown'))}.")
    if space.register == "always":
        notes.append("Every scan went through registration to MNI space.")
    for name, labels in (cohort.selection.get("pools") or {}).items():
        notes += [f"Class {name} pools {', '.join(labels)}."] * (labels != [name])
    notes += [f"The cohort mixes {mixture}." for mixture in cohort.selection.get("mixtures", [])]
    if len(cohort.left_out):
        notes.append(f"Rows left out: {tally(cohort.left_out['reason'])}.")
    n_scans = pd.Series(cohort.subjects).value_counts()
    if n_scans.max() > 1:
        notes.append(
            f"People with repeat scans: {np.sum(n_scans > 1)}, with up to {n_scans.max()} each. "
            "A person stays on one side of every split and counts once."
        )
    if are_unnamed(cohort):
        notes.append(
            "The table has no subject column, so each scan counts as a person. If anyone has "
            "several scans, name that column, or the accuracy will be too high."
        )
    return notes


def _gap_notes(cohort: Cohort, volumes: np.ndarray, space: Space) -> list[str]:
    gaps, rows = Volumes(volumes, space).gaps, np.arange(len(volumes))
    if not (share := uneven_gaps(gaps, rows, np.asarray(cohort.labels), space)[space.mask].mean()):
        return []
    return [
        f"{f'{share:.1%}' if share >= 0.001 else 'Under 0.1%'} of the mask is missing more often "
        "in one class, or borders on such voxels. Models could learn the gap, so such voxels are "
        "withheld."
    ]


def _column_notes(cohort: Cohort) -> list[str]:
    """Say which column played each role, so that one that was not recognised gets noticed."""
    found = cohort.selection.get("columns")
    if not found:
        return []
    notes = [f"Columns: {', '.join(f'{role} from {name!r}' for role, name in found.items())}."]
    if unused := [
        repr(name)
        for name in cohort.table
        if name not in (*USUAL_NAMES, "scanner", "original_label")
    ]:
        listed = ", ".join(unused[:_MOST_COLUMNS]) + " and more" * (len(unused) > _MOST_COLUMNS)
        notes.append(f"Columns not used: {listed}. To use one, give --column ROLE=NAME.")
    return notes


def _thumbnails(
    scans: pd.DataFrame, volumes: np.ndarray, space: Space
) -> dict[str, nib.Nifti1Image]:
    flagged = scans[scans["flags"] != ""].sort_values("likeness").head(_MOST_THUMBNAILS)
    clean = scans["likeness"][scans["flags"] == ""].fillna(0)
    captions = {"A typical scan": clean.idxmax()} if len(clean) else {}
    captions |= {f"{scans['subject'][row]} (scan {row + 1})": row for row in flagged.index}
    return {caption: space.grid.to_image(volumes[row].copy()) for caption, row in captions.items()}

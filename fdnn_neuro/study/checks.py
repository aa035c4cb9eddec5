"""Describe a cohort and its faults, before any training."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..cohort.columns import USUAL_NAMES, simplify, tally
from ..cohort.container import require_cohort
from ..cohort.people import are_unnamed
from ..cores import within_n_jobs
from ..imaging import PETMasker
from ..imaging.faults import FAULTS
from ..imaging.gaps import find_gaps, uneven_gaps
from ..imaging.planning import open_in_space, read_alike
from ..imaging.preprocessing import Reading
from ..imaging.problems import list_problems
from ..imaging.quality import ALIKE_FLAG, measure_scans
from ..imaging.scans import Scan
from ..imaging.space import Space
from ..imaging.synthetic import SYNTHETIC_MARK
from ..report import Report, render_check

_MOST_THUMBNAILS = 12
_MOST_COLUMNS = 12
_FEWEST_ALIKE = 6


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
        shows the template's anatomy), and ``flags``, which is empty for a clean scan.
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
    masker = PETMasker(**preprocessing)
    scans, space = open_in_space(cohort.imgs, masker, progress)
    return check_reading(cohort, scans, read_alike(scans, space, masker, progress))


def enforce(check: CohortCheck) -> None:
    """Before training, refuse a cohort with problems, and warn of its flagged scans."""
    if check.problems:
        raise RefusedCohortError(list_problems(check.problems), check)
    if len(check.flagged):
        listed = "".join(f"\n  {s['subject']}: {s['flags']}" for _, s in check.flagged.iterrows())
        warnings.warn(f"These scans are flagged, and stay in the cohort:{listed}", stacklevel=4)


def check_reading(cohort: Cohort, scans: list[Scan], reading: Reading) -> CohortCheck:
    """Check a cohort that is already in memory."""
    volumes, references, alignments, space = reading
    is_synthetic = any(scan.is_synthetic for scan in scans)
    subjects, labels = np.asarray(cohort.subjects), np.asarray(cohort.labels)
    names = cohort.table["image"].tolist()
    measures, pairs = measure_scans(volumes, subjects, space, not _may_be_row_numbers(cohort))
    flags = [
        ["part of the brain is cut off"] * row.cut_off + ["unlike the other scans"] * row.unlike
        for row in measures.itertuples()
    ]
    for row, alignment in enumerate(alignments):
        if alignment.fault:  # that explains whatever else is odd about it
            flags[row] = [FAULTS[alignment.fault][0]]
    problems = reading.faults(scans)
    for first, second, identical in pairs.itertuples(index=False):
        relation = "the same image as" if identical else ALIKE_FLAG
        for row, other in ((first, second), (second, first)):
            flags[row].append(f"{relation} {subjects[other]} ({Path(names[other]).name})")
        if identical and subjects[first] != subjects[second]:
            problems.append(
                f"Subjects {subjects[first]} and {subjects[second]} have the same image "
                f"({names[first]} and {names[second]}). Remove the wrong row."
            )
    problems += _hidden_repeats(cohort, pairs.loc[~pairs["identical"], ["first", "second"]])
    table = pd.DataFrame(
        {
            "subject": subjects,
            "image": names,
            "label": labels,
            "coverage": measures["coverage"],
            "reference": np.nan if space.reference is None else references,
            "likeness": measures["likeness"],
            "registered": [own.is_registered and not own.fault for own in alignments],
            "quality": [own.match for own in alignments],
            "flags": ["; ".join(own) for own in flags],
        }
    )
    return CohortCheck(
        classes=_class_table(cohort),
        scans=table,
        left_out=cohort.left_out,
        notes=_notes(cohort, volumes, space),
        problems=problems,
        thumbnails=_thumbnails(table, volumes, space),
        pictures=np.array([own.picture for own in alignments]) if space.cuts else None,
        outline=space.cuts.outline() if space.cuts else None,
        mask_img=space.grid.to_image(space.mask, SYNTHETIC_MARK * is_synthetic),
        is_synthetic=is_synthetic,
        source=str(cohort.source) if cohort.source else None,
    )


def _could_hide_repeats(cohort: Cohort) -> bool:
    """Whether neither the user, the files nor a repeated subject shows that subjects are people."""
    if are_unnamed(cohort.subjects).any():
        return True
    return not cohort.selection.get("people_confirmed") and len(set(cohort.subjects)) == len(cohort)


def _may_be_row_numbers(cohort: Cohort) -> bool:
    column = simplify(cohort.selection.get("columns", {}).get("subject", ""))
    is_vague = column == "id" or are_unnamed(cohort.subjects).any()
    return bool(is_vague and _could_hide_repeats(cohort))


def _hidden_repeats(cohort: Cohort, alike: pd.DataFrame) -> list[str]:
    """Return a problem if scans that look like one person's could be split apart.

    Under a column that plainly names people, a few such pairs are only flagged.
    """
    n_scans = len(np.unique(alike.to_numpy(int)))
    fewest = 2 if _may_be_row_numbers(cohort) else max(_FEWEST_ALIKE, len(cohort) / 10)
    if n_scans < fewest or not _could_hide_repeats(cohort):
        return []
    first, second = (Path(cohort.table["image"].iloc[row]).name for row in alike.iloc[0])
    column = cohort.selection.get("columns", {}).get("subject", "subject")
    cause, remedy = "The table has no subject column", ""
    if not are_unnamed(cohort.subjects).any():
        cause = f"Column {column!r} gives every scan another subject"
        remedy = f" If they are different people, name {column!r} in that way."
    return [
        f"{cause}, and {n_scans} scans, such as {first} and {second}, look like repeats of one "
        "person. Split apart, they would inflate the accuracy. Name the column of people with "
        f"columns (--column subject=NAME).{remedy}"
    ]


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


def _notes(cohort: Cohort, volumes: np.ndarray, space: Space) -> list[str]:
    notes = _column_notes(cohort)
    for name in cohort.table.columns.intersection(["tracer", "scanner"]):
        notes.append(f"{name.capitalize()}s: {tally(cohort.table[name].fillna('unknown'))}.")
    if space.register == "always":
        notes.append("Every scan went through registration to MNI space.")
    notes += [f"The cohort mixes {mixture}." for mixture in cohort.selection.get("mixtures", [])]
    if len(cohort.left_out):
        notes.append(f"Rows left out: {tally(cohort.left_out['reason'])}.")
    n_scans = pd.Series(cohort.subjects).value_counts()
    if n_scans.max() > 1:
        notes.append(
            f"People with repeat scans: {np.sum(n_scans > 1)}, with up to {n_scans.max()} each. "
            "A person stays on one side of every split and counts once."
        )
    if are_unnamed(cohort.subjects).any():
        notes.append(
            "The table has no subject column, so each scan counts as a person. If anyone has "
            "several scans, name that column, or the accuracy will be too high."
        )
    rows = np.arange(len(volumes))
    withheld = uneven_gaps(find_gaps(volumes), rows, np.asarray(cohort.labels), space)
    if share := withheld[space.mask].mean():
        notes.append(
            f"{f'{share:.1%}' if share >= 0.001 else 'Under 0.1%'} of the mask is missing more "
            "often in one class, or borders on such voxels. Models could learn the gap, so such "
            "voxels are withheld."
        )
    return notes


def _column_notes(cohort: Cohort) -> list[str]:
    """Say which column played each role, so that one that was not recognised gets noticed."""
    found = cohort.selection.get("columns")
    if not found:
        return []
    notes = [f"Columns: {', '.join(f'{role} from {name!r}' for role, name in found.items())}."]
    if unused := [repr(name) for name in cohort.table if name not in (*USUAL_NAMES, "scanner")]:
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

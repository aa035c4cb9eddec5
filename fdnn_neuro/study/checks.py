"""Describe a cohort and its faults, before any training."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from ..cohort import Cohort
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
from ..pipeline.acquisition import MEASURED, STATED, Acquisitions
from ..pipeline.data import Volumes
from ..pipeline.likeness import measure_scans
from ..pipeline.reading import Reading, open_in_space, read_alike
from ..report import Report, render_check
from .confounding import explain_refusal, find_confounding
from .description import acquisition_table, class_table, cohort_notes, confounder_notes, gap_notes
from .repeats import are_unnamed, hidden_repeats, may_be_row_numbers

_MOST_THUMBNAILS = 12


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
        whether it looks like another subject's. Then its acquisition: ``voxel size``, ``grid
        offset``, ``scanner``, ``reconstruction``, ``resolution`` in millimetres, ``noise``, and a
        ``stratum`` that it shares with the scans that are like it in every confounder.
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
    acquisition : DataFrame
        A row for each class: how its scans were made.
    confounders : list of str
        The properties of acquisition, or the site, that go with the class.
    confounded_by : str
        Those that alone tell the classes apart, in words, or "" if none does.

    Examples
    --------
    >>> from fdnn_neuro import check_cohort
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> check = check_cohort(make_pet_cohort(3, 3, voxel_size=12))
    >>> len(check.scans), check.problems
    (6, [])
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
    acquisition: pd.DataFrame = field(default_factory=pd.DataFrame)
    confounders: list[str] = field(default_factory=list)
    confounded_by: str = ""

    @property
    def flagged(self) -> pd.DataFrame:
        """The rows of ``scans`` that have a flag."""
        return self.scans[self.scans["flags"] != ""]

    def generate_report(self) -> Report:
        """Return the checks as a page, with a picture of every scan."""
        return render_check(vars(self))

    def __repr__(self) -> str:
        lines = ["Synthetic phantom."] * self.is_synthetic
        lines.append(self.classes.to_string(index=False))
        for name, cells in self.acquisition.iloc[:, 1:].items():
            by_class = zip(self.acquisition["class"], cells, strict=True)
            lines.append(f"{name.capitalize()}: {'; '.join(f'{c} {v}' for c, v in by_class)}.")
        lines += self.notes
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
def check_cohort(
    cohort: Cohort, *, allow_confounded: bool = False, progress: bool = True, **preprocessing: Any
) -> CohortCheck:
    """Read every scan, look for those that are faulty or there twice, and compare acquisitions.

    Parameters
    ----------
    cohort : Cohort
        From :func:`load_cohort`.
    allow_confounded : bool, default=False
        As in :func:`run_study`.
    progress : bool, default=True
        Show a progress bar.
    **preprocessing
        ``mask``, ``reference`` and the other parameters of :class:`PETMasker`.

    Returns
    -------
    CohortCheck

    Examples
    --------
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> check = check_cohort(make_pet_cohort(3, 3, voxel_size=12), progress=False)
    >>> check.scans.query("flags != ''").empty
    True
    """
    require_cohort(cohort)
    settings = Preprocessing.of(PETMasker(**preprocessing))
    scans, space = open_in_space(cohort.imgs, settings, progress)
    reading = read_alike(scans, space, settings, progress)
    return check_reading(cohort, scans, reading, allow_confounded)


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
    cohort: Cohort,
    scans: list[Scan],
    reading: Reading,
    allow_confounded: bool,
    is_for_model: bool = False,
) -> CohortCheck:
    """Check a cohort that is already in memory, for training or for a saved model."""
    volumes, references, alignments, space, *_ = reading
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
    acquisitions = Acquisitions.of(scans, reading).with_table(cohort.table)
    confounders, strata, cause = find_confounding(cohort, acquisitions)
    problems += [explain_refusal(cause)] if cause and not allow_confounded else []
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
            **acquisitions.stated,
            **acquisitions.measures,
            "stratum": strata,
        }
    )
    notes = cohort_notes(cohort, space) + confounder_notes(confounders)
    return CohortCheck(
        classes=class_table(cohort),
        scans=table,
        left_out=cohort.left_out,
        notes=notes + ([] if is_for_model else gap_notes(cohort, Volumes(volumes, space))),
        problems=problems,
        thumbnails=_thumbnails(table, volumes, space),
        pictures=np.array([placed.picture for placed in alignments]) if space.cuts else None,
        outline=space.cuts.outline() if space.cuts else None,
        mask_img=space.grid.to_image(space.mask, SYNTHETIC_MARK * is_synthetic),
        is_synthetic=is_synthetic,
        source=str(cohort.source) if cohort.source else None,
        people_unnamed=are_unnamed(cohort),
        acquisition=acquisition_table(cohort, table[[*STATED, *MEASURED, "coverage"]]),
        confounders=confounders,
        confounded_by=cause,
    )


def _thumbnails(
    scans: pd.DataFrame, volumes: np.ndarray, space: Space
) -> dict[str, nib.Nifti1Image]:
    flagged = scans[scans["flags"] != ""].sort_values("likeness").head(_MOST_THUMBNAILS)
    clean = scans["likeness"][scans["flags"] == ""].fillna(0)
    captions = {"A typical scan": clean.idxmax()} if len(clean) else {}
    captions |= {f"{scans['subject'][row]} (scan {row + 1})": row for row in flagged.index}
    return {caption: space.grid.to_image(volumes[row].copy()) for caption, row in captions.items()}

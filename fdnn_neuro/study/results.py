"""A finished study, and the files that hold it."""

import html
import json
import os
import re
import textwrap
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nibabel as nib
import pandas as pd

from ..report import Report, headline, render_study
from ..report.wording import estimate
from ..storage import is_present, read_archive, staged_together, write_archive, write_table
from .checks import CohortCheck
from .folds import Fold
from .metrics import METRICS
from .outputs import ARCHIVE, TABLES, check_destination, earlier_outputs, output_names
from .study_file import FORMAT_VERSION, migrate, pack, unpack


@dataclass(eq=False, repr=False)
class Study:
    """What :func:`run_study` or :func:`run_validation` found. Printing it gives that in words.

    Attributes
    ----------
    scores : DataFrame
        A row for each ``view`` and ``model``: ``balanced_accuracy``, ``auc``, ``sensitivity``,
        ``specificity``, ``error`` and ``brier``, each with a 95% interval over people in ``_low``
        and ``_high``; ``p_value``, NaN for an untested view; and a slice's true ``position_mm``.
        ``within_accuracy`` is the balanced accuracy among scans that are alike in
        ``check.confounders``, and is what the p-value tests. Without any, the two are equal.
        There is also the ``calibration_slope``, and at a stated prevalence ``ppv`` and ``npv``.
    predictions : DataFrame
        A row for each view, model, ``split`` and held-out scan: ``subject``, ``image``, ``label``,
        ``predicted``, and the log odds (``decision``) and ``probability`` of the last class.
        With more than two classes, each has a column such as ``probability_AD``.
    comparisons : DataFrame
        For each view and ``baseline``, FDNN's paired ``difference`` in balanced accuracy, and its
        ``auc_difference``.
    best_slice : DataFrame
        By model, the scores of picking a slice within each training set, which the picking does
        not inflate; the slice ``most_picked``, and in what ``share`` of splits.
    peaks, regions : DataFrame
        Of each pattern ``map``. Regions need an atlas.
    classes : tuple
        The healthiest first, and the positive class last.
    folds : list of (train, test)
        Row numbers in the cohort, for each split.
    maps : dict of Nifti1Image
        ``mask``, ``mean_negative``, ``mean_positive``, ``difference``; with the whole image,
        ``difference_t`` and the corrected ``difference_logp``; ``pattern_``, ``stability_``
        and ``eigenimages_`` followed by ``volume``, ``z_slices`` and so on; for a phantom,
        ``planted_deficit``. With more than two classes those compare the last with the first, and
        each class has its own, as in ``mean_class2`` and ``pattern_volume_class2``. They describe
        the whole cohort, and no model sees them.
    check : CohortCheck
        The cohort's description and flagged scans.
    run : dict
        Settings, seed, versions and input checksums.
    recalls, pairs, confusion : DataFrame
        With more than two classes, for each view and model: each class's ``recall``, each pair's
        ``auc``, and how many ``people`` of each ``label`` were ``predicted`` as each class.
    sites, sexes : DataFrame
        FDNN's metrics in each, on the whole image, or without one on the best slice.
    added_value : DataFrame
        For each view, the gain of ``fdnn+covariates`` over the part that it is ``added_to``.
    uptake : DataFrame
        For each scan, its ``meta_roi`` and its mean in each region, without any adjustment.
    learning_curve : DataFrame
        If asked for: the scores after training on fewer ``people``, and what the rest add.
    flagged : DataFrame
        Of a validation: the scans to which the model gave no label.

    Examples
    --------
    >>> from fdnn_neuro import run_study
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(5, 5, voxel_size=12)
    >>> study = run_study(cohort, "volume", cv=2, n_permutations=0, progress=False)
    >>> study.scores["model"][:2].tolist()
    ['fdnn', 'linear']
    """

    scores: pd.DataFrame
    predictions: pd.DataFrame
    comparisons: pd.DataFrame
    best_slice: pd.DataFrame
    peaks: pd.DataFrame
    regions: pd.DataFrame
    classes: tuple
    folds: list[Fold]
    maps: dict[str, nib.Nifti1Image]
    check: CohortCheck
    run: dict[str, Any]
    recalls: pd.DataFrame = field(default_factory=pd.DataFrame)
    pairs: pd.DataFrame = field(default_factory=pd.DataFrame)
    confusion: pd.DataFrame = field(default_factory=pd.DataFrame)
    sites: pd.DataFrame = field(default_factory=pd.DataFrame)
    sexes: pd.DataFrame = field(default_factory=pd.DataFrame)
    added_value: pd.DataFrame = field(default_factory=pd.DataFrame)
    uptake: pd.DataFrame = field(default_factory=pd.DataFrame)
    learning_curve: pd.DataFrame = field(default_factory=pd.DataFrame)
    flagged: pd.DataFrame = field(default_factory=pd.DataFrame)

    def generate_report(self) -> Report:
        """Return the report, one HTML page that needs no network."""
        return render_study(self._as_mapping())

    def save(self, folder: str | os.PathLike) -> None:
        """Write the report, tables, maps, ``run.json``, and ``study.fdnn`` for :func:`load_study`.

        They replace an earlier study's files, only once all are complete. An input, or a file
        that no study wrote, is never replaced.
        """
        folder = Path(folder)
        tables = [name for name in TABLES if len(getattr(self, name))]
        outputs = output_names(tables, self.maps)
        obsolete: set[str] = set()
        with staged_together(folder, obsolete) as staging:
            check_destination(folder, [entry["name"] for entry in self.run["inputs"]], outputs)
            obsolete |= earlier_outputs(folder) - set(outputs)
            record = json.dumps(self.run | {"outputs": outputs}, indent=2, ensure_ascii=False)
            (staging / "run.json").write_text(record, encoding="utf-8")
            (staging / "report.html").write_text(str(self.generate_report()), encoding="utf-8")
            write_archive(staging / ARCHIVE, "study", FORMAT_VERSION, pack(self._as_mapping()))
            for name in tables:
                write_table(getattr(self, name), staging / f"{name}.tsv")
            (staging / "maps").mkdir()
            for name, image in self.maps.items():
                image.to_filename(staging / "maps" / f"{name}.nii.gz")

    def _as_mapping(self) -> dict[str, Any]:
        return vars(self) | {"check": vars(self.check)}

    def _repr_html_(self) -> str:
        # The whole images come first, since a sweep has more rows than are shown.
        scores = self.scores.sort_values("position_mm", na_position="first", kind="stable")
        table = scores[["view", "model"]].assign(
            **{name: [estimate(row, name) for _, row in scores.iterrows()] for name in METRICS[:4]}
        )
        summary = html.escape(" ".join(headline(self._as_mapping())))
        return f"<p>{summary}</p>{table.to_html(index=False, max_rows=12)}"

    def __repr__(self) -> str:
        text = "\n".join(textwrap.fill(sentence, 80) for sentence in headline(self._as_mapping()))
        return re.sub("[−–]", "-", text)  # Windows cannot print these into a file


def load_study(path: str | os.PathLike) -> Study:
    """Open a saved study, without its scans and without refitting.

    Parameters
    ----------
    path : path
        The folder that :meth:`Study.save` or the command line wrote, or its ``study.fdnn``.

    Returns
    -------
    Study

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from fdnn_neuro import run_study
    >>> from fdnn_neuro.datasets import make_pet_cohort
    >>> cohort = make_pet_cohort(5, 5, voxel_size=12)
    >>> study = run_study(cohort, "volume", cv=2, n_permutations=0, progress=False)
    >>> with TemporaryDirectory() as folder:
    ...     study.save(folder)
    ...     load_study(folder).classes
    ('EMCI', 'AD')
    """

    def build(content: dict[str, Any]) -> Study:
        parts = migrate(unpack(content))
        parts["classes"], parts["check"] = tuple(parts["classes"]), CohortCheck(**parts["check"])
        parts["folds"] = [Fold(*sides) for sides in parts["folds"]]
        return Study(**parts)

    file = Path(path, ARCHIVE) if is_present(path) and Path(path).is_dir() else path
    return read_archive(file, "study", FORMAT_VERSION, build)

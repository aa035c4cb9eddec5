"""Narrow a table's rows down to one cohort, keeping the reason for each row left out."""

import warnings
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from ..filenames import file_processing, file_tracer, named_file
from ..problems import refuse
from ..tracers import tracer_name
from .columns import label_key, simplify
from .visits import pick_scans, visit_key


class Selection:
    """The rows still in a cohort, and those left out.

    Attributes
    ----------
    rows : DataFrame
        One column for each role, and ``row``, the number in the user's table.
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows
        self._left_out: list[pd.DataFrame] = []

    @property
    def left_out(self) -> pd.DataFrame:
        """The ``row``, ``subject`` and ``reason`` of each row left out."""
        return pd.concat(self._left_out).sort_values("row", kind="stable", ignore_index=True)

    def drop(self, unwanted: pd.Series, reason: str | pd.Series) -> None:
        """Leave rows out, and refuse if none remains."""
        reasons = self.rows[["row", "subject"]].assign(reason=reason)
        self._left_out.append(reasons[unwanted])
        self.rows = self.rows[~unwanted]
        if self.rows.empty:
            raise ValueError(f"No row is left. Left out: {tally(self.left_out['reason'])}.")

    def choose_tracer(self, tracer: str | None) -> None:
        """Keep the PET rows of one tracer; rows that name none are settled by their files."""
        modality = self.rows["modality"].map(label_key).str.upper()
        if modality.isin(["PET", "PT"]).any():
            self.drop(~modality.isin(["PET", "PT", ""]), "modality " + modality)
        tracers = self.rows["tracer"]
        if tracer:
            self.drop(~tracers.isin([tracer_name(tracer), ""]), "tracer " + tracers)

    def confirm_tracer(self, tracer: str | None) -> None:
        """Warn if a tracer was asked for, and neither the table nor any file name states one."""
        if tracer and not self.rows["tracer"].any() and not any(map(file_tracer, self._paths)):
            warnings.warn(
                f"Nothing states a tracer, so all scans are taken to be {tracer}.", stacklevel=3
            )

    def choose_level(self, level: str | None) -> None:
        """Keep one processing level, named in full or by a part that no other has."""
        levels = self.rows["level"]
        keys = levels.map(simplify)
        if level:
            wanted = simplify(level)
            matches = {wanted} & set(keys) or {key for key in keys if wanted in key}
            if len(matches) != 1:
                raise ValueError(
                    f"level {level!r} fits {len(matches)} of the table's processing levels: "
                    f"{tally(levels) or 'it has none'}. Name exactly one."
                )
            self.drop(~keys.isin(matches), "processing level " + levels)

    def choose_visit(self, visit: str | None, *, is_final: bool) -> None:
        """Keep one visit. Before the files are found, a row without a visit may yet get one."""
        if visit is not None:
            visits = self.rows["visit"]
            is_open = (visits == "") & (not is_final or self.rows["problem"] != "")
            is_wanted = visits.map(visit_key) == visit_key(visit)
            self.drop(~(is_wanted | is_open), "visit " + visits.replace("", "not stated"))

    def choose_scans(self, scans: str, is_adni: bool) -> None:
        """Keep "all" of each person's scans, or the "first" or "last"."""
        if scans != "all":
            self.drop(~pick_scans(self.rows, scans, is_adni), f"not the person's {scans} scan")

    def settle_label_changes(self, drop: bool) -> list[str]:
        """Drop people who are in two classes, or return a problem for each."""
        changes = self.rows.groupby("subject")["label"].transform("nunique") > 1
        if drop:
            self.drop(changes, "the person's label changes between visits")
            return []
        return [
            f"Subject {subject} has labels {tally(rows['label'])} in rows "
            f"{', '.join(map(str, rows['row']))}. Keep one scan with scans (--scans first), use "
            "a baseline label column, or leave such people out with drop_changed (--drop-changed)."
            for subject, rows in self.rows[changes].groupby("subject")
        ]

    def refuse_mixed_rows(self) -> None:
        """Refuse a table that still holds several tracers or processing levels."""
        refuse(
            _mixture(self.rows["tracer"], "tracers", "tracer")
            + _mixture(self.rows["level"], "processing levels", "level")
        )

    def mixed_files(self) -> list[str]:
        """Return a problem if the files' names show several tracers or kinds of processing."""
        tracers = _mixture(map(file_tracer, self._paths), "tracers", "tracer")
        kinds = map(file_processing, self._paths)
        return tracers or _mixture(kinds, "differently processed files", "pattern")

    @property
    def _paths(self) -> list[Path]:
        return [named_file(Path(image)) for image in self.rows["image"] if isinstance(image, str)]


def tally(values: Iterable[object], by_count: bool = True) -> str:
    """Return the distinct values with their counts, as in "AD (79); EMCI (45)"."""
    counts = pd.Series([value for value in values if value != ""], dtype=object).value_counts()
    ordered = counts if by_count else counts.sort_index()
    return "; ".join(f"{value} ({count})" for value, count in ordered.items())


def _mixture(values: Iterable[str], kind: str, option: str) -> list[str]:
    stated = [value for value in values if value]
    if len(set(map(simplify, stated))) < 2:
        return []
    return [f"The cohort mixes {kind}: {tally(stated)}. Choose one with {option} (--{option})."]

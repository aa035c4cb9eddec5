"""Narrow a table's rows down to one cohort, keeping the reason for each row left out."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ..imaging.tracers import tracer_name
from .columns import calls_for_pet, label_key, simplify, tally
from .diagnoses import stage
from .labels import Pools, choose_classes
from .visits import pick_scans, visit_key


class Selection:
    """The rows still in a cohort, and those left out.

    Attributes
    ----------
    rows : DataFrame
        One column for each role, and ``row``, the number in the user's table.
    pools : dict
        The labels of each class, once those have been chosen.
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows
        self.pools: Pools = {}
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

    def choose_classes(self, pools: Pools | None, column: str) -> None:
        """Keep the rows of the wanted or the usual classes, and give each its class's name."""
        labels = self.rows["label"]
        self.pools = choose_classes(labels.set_axis(self.rows["row"]), pools, column)
        spellings = {label_key(label): name for name, pool in self.pools.items() for label in pool}
        spelled = [spellings.get(label_key(label)) for label in labels]
        self.rows = self.rows.assign(
            label=pd.Series(spelled, labels.index, object), original_label=labels
        )
        reasons = ("label " + labels).replace("label ", "no label")
        # A row whose file is in doubt has no session to take a label from, and stays to be refused.
        self.drop(self.rows["label"].isna() & (self.rows["problem"] == ""), reasons)

    def choose_tracer(self, tracer: str | None) -> None:
        """Keep the PET rows of one tracer; rows that name none are settled by their files."""
        modality = self.rows["modality"].map(label_key).str.upper()
        if modality.isin(["PET", "PT"]).any():
            self.drop(~modality.map(calls_for_pet), "modality " + modality)
        tracers = self.rows["tracer"]
        if tracer:
            self.drop(~tracers.isin([tracer_name(tracer), ""]), "tracer " + tracers)

    def confirm_tracer(self, tracer: str | None) -> None:
        """Warn if a tracer was asked for, and neither the table nor any file states one."""
        if tracer and not self.rows["tracer"].any():
            warnings.warn(
                f"Nothing states a tracer, so all scans are taken to be {tracer}.", stacklevel=4
            )

    def choose_level(self, level: str | None) -> None:
        """Keep one processing level, named in full or by a part that no other has."""
        levels = self.rows["level"]
        keys = levels.map(simplify)
        if level and levels.any():  # otherwise the files' names may state it
            wanted = simplify(level)
            matches = {wanted} & set(keys) or {key for key in keys if wanted in key}
            if len(matches) != 1:
                raise ValueError(
                    f"level {level!r} fits {len(matches)} of the table's processing levels: "
                    f"{tally(levels)}. Name exactly one."
                )
            self.drop(~keys.isin(matches), "processing level " + levels)

    def choose_visit(self, visit: str | None, *, is_final: bool) -> None:
        """Keep one visit. Before the files are found, a row without a visit may yet get one."""
        if visit is not None:
            visits = self.rows["visit"]
            is_open = (visits == "") & (not is_final or self.rows["problem"] != "")
            is_wanted = visits.map(visit_key) == visit_key(visit)
            self.drop(~(is_wanted | is_open), "visit " + visits.replace("", "not stated"))

    def choose_scans(self, scans: str, is_collection: bool) -> None:
        """Keep "all" of each person's scans, or the "first" or "last"."""
        if scans != "all":
            self.drop(
                ~pick_scans(self.rows, scans, is_collection), f"not the person's {scans} scan"
            )

    def settle_label_changes(self, drop: bool) -> list[str]:
        """Drop people who are in two classes, or return a problem for each."""
        changes = self.rows.groupby("subject")["label"].transform("nunique") > 1
        if drop:
            self.drop(changes, "the person's label changes between visits")
            return []
        return [
            f"Subject {subject} has labels {tally(rows['label'])} in rows "
            f"{', '.join(map(str, rows['row']))}. Keep one scan with scans (--scans first), or "
            "leave such people out with drop_changed (--drop-changed)."
            for subject, rows in self.rows[changes].groupby("subject")
        ]

    def settle_outdated_labels(self, drop: bool) -> list[str]:
        """Drop people whose later visit contradicts their label, or return a problem for each."""
        rows = self.rows
        is_later = ~rows["visit"].map(visit_key).isin(["sc", "bl"])
        is_outdated = is_later & np.array(list(map(self._is_contradicted, rows.itertuples())), bool)
        if drop:
            changed = rows["subject"].isin(rows["subject"][is_outdated])
            self.drop(changed, "the person's label changes between visits")
            return []
        return [
            f"Row {row.row}: labels {row.subject} as {row.label}, but the diagnosis at the scan's "
            f"visit, {row.visit}, is {row.current}. Keep one scan (--scans first, --visit), use "
            "each visit's own diagnosis (--label), leave such people out (--drop-changed), or "
            "accept labels of any age (--max-gap inf)."
            for row in rows[is_outdated].itertuples()
        ]

    def _is_contradicted(self, row: Any) -> bool:
        """Whether the diagnosis at a row's own visit belongs to none of its class's labels."""
        pool = self.pools.get(row.label, [])
        stages = set(map(stage, pool))
        if not (pool and row.current):
            return False
        if None not in stages and stage(row.current) is not None:
            return stage(row.current) not in stages
        return row.is_same_column and label_key(row.current) not in map(label_key, pool)

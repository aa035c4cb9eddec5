"""What the user asked ``load_cohort`` for, and what kind of table they gave."""

from dataclasses import dataclass
from numbers import Real
from pathlib import Path

from .columns import simplify

# ADNI's visits lie six months apart or more, and its scans are made within weeks of a visit.
MAX_GAP_DAYS = 180


@dataclass(frozen=True)
class Request:
    """The options that choose scans.

    Attributes
    ----------
    columns : dict
        The table's column for each role.
    folders : list of Path
        Relative paths start from any of these, and IDs are sought under the first.
    tracer, level, visit, pattern, scans, drop_changed, max_gap, allow_mixed
        As in ``load_cohort``.
    """

    columns: dict[str, str]
    folders: list[Path]
    tracer: str | None
    level: str | None
    visit: str | None
    pattern: str | None
    scans: str
    drop_changed: bool
    max_gap: float
    allow_mixed: bool

    def __post_init__(self) -> None:
        if self.scans not in ("all", "first", "last"):
            raise ValueError(f"scans must be 'all', 'first' or 'last', not {self.scans!r}.")
        if not (isinstance(self.max_gap, Real) and self.max_gap >= 0):
            raise ValueError(f"max_gap must be a number of days, not {self.max_gap!r}.")

    @property
    def has_image_column(self) -> bool:
        """Whether the table names each row's image, by its path or its ID."""
        return bool({"image", "image_id"} & set(self.columns))

    @property
    def has_exam_dates(self) -> bool:
        """Whether the table's dates are those of the diagnoses, and not of the scans."""
        return simplify(self.columns.get("date", "")) == "examdate"

"""Read dates as people type them, and give each scan to the diagnosis that is nearest in time."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cached_property

import pandas as pd
from dateutil import parser

Reading = dict[str, datetime]

# Spreadsheets count days from here.
_DAY_ZERO = datetime(1899, 12, 30)
# An earlier date is a count of days since some visit, or was put there to anonymise a scan.
_EARLIEST = datetime(1975, 1, 1)


def read_dates(dates: Sequence[str], is_collection: bool) -> list[Reading]:
    """Return each way of reading a whole column: with the month, the day or the year first."""
    if all(re.fullmatch(r"[0-9]{1,5}(\.[0-9]+)?", date) for date in dates):
        return [{date: _DAY_ZERO + timedelta(float(date)) for date in dates}]
    orders = ["mdy", "dmy"] if any(re.match(r"\d\d?[-./]", date) for date in dates) else ["mdy"]
    if any(re.fullmatch(r"\d\d-\d\d-\d\d", date) for date in dates):
        orders.append("ymd")
    readings, errors = [], []
    for order in orders:
        try:
            readings.append({date: _parse_date(date, order) for date in dict.fromkeys(dates)})
        except ValueError as error:
            errors.append(str(error))
    if not readings:
        listed = " and ".join(dict.fromkeys(errors))
        raise ValueError(f"No one spelling fits all dates: see {listed}. Write them as YYYY-MM-DD.")
    as_adni_wrote = is_collection and all(re.fullmatch(r"[1-9]\d?/\d\d?/\d{4}", d) for d in dates)
    return readings[:1] if as_adni_wrote else readings


def _parse_date(date: str, order: str) -> datetime:
    """Read a complete date; ``order`` applies if it begins with three short numbers."""
    numeric = re.match(r"(\d\d?)[-./](\d\d?)[-./]\d", date)
    hints = {"dayfirst": order == "dmy", "yearfirst": order == "ymd"} if numeric else {}
    try:
        parsed, again = (
            parser.parse(date, default=datetime(year, month, month), ignoretz=True, **hints)
            for year, month in ((2000, 1), (2004, 3))
        )
    except ValueError, ArithmeticError:
        raise ValueError(repr(date)) from None
    # dateutil fills in missing parts and swaps impossible ones; neither will do here.
    is_swapped = numeric and parsed.month != int(numeric[1 if order == "mdy" else 2])
    if parsed != again or is_swapped or (date.isdigit() and date != f"{parsed:%Y%m%d}"):
        raise ValueError(repr(date))
    return parsed


class Diary:
    """The dates of each person's diagnoses.

    Parameters
    ----------
    rows : DataFrame
        With ``subject`` and ``date``, for each row that may claim a scan.
    max_gap : float
        The most days between a scan and the row that labels it.
    """

    def __init__(self, rows: pd.DataFrame, max_gap: float) -> None:
        self._rows = rows[rows["date"] != ""]
        self.max_gap = max_gap

    def dates_of(self, subject: str) -> Sequence[str]:
        """Return a person's distinct dates, as they were typed."""
        return self._by_subject.get(subject, [])

    def can_place(self, subject: str, scan_date: str) -> bool:
        """Whether the scan and some of the person's rows have true calendar dates."""
        return scan_date > f"{_EARLIEST:%Y}" and any(
            self._readings[0][date] > _EARLIEST for date in self.dates_of(subject)
        )

    def claims(self, subject: str, row_date: str, scan_date: str) -> bool:
        """Whether a row is within the gap of a scan, and no other row of the person is nearer."""
        if row_date not in self.dates_of(subject):
            return False
        scanned, verdicts = datetime.fromisoformat(scan_date), set()
        for reading in self._readings:
            gaps = {date: abs(reading[date] - scanned).days for date in self.dates_of(subject)}
            verdicts.add(gaps[row_date] <= min(self.max_gap, *gaps.values()))
        if len(verdicts) > 1:
            raise ValueError(
                f"the dates, such as {row_date}, can be read with the day or the month first, "
                "which changes this row's scan. Write them as YYYY-MM-DD."
            )
        return verdicts.pop()

    def is_far(self, subject: str, row_date: str, date: str, after_only: bool = False) -> bool:
        """Whether a row lies more than the gap from a date, however its own date is read."""
        if row_date not in self.dates_of(subject) or not self.can_place(subject, date):
            return False
        gaps = [
            (reading[row_date] - datetime.fromisoformat(date)).days for reading in self._readings
        ]
        return min(gaps if after_only else map(abs, gaps)) > self.max_gap

    @cached_property
    def _by_subject(self) -> dict[str, list[str]]:
        return self._rows.groupby("subject")["date"].unique().map(list).to_dict()

    @cached_property
    def _readings(self) -> list[Reading]:
        return read_dates(list(self._rows["date"]), is_collection=False)

"""Put one person's scans in order, by date or by visit code."""

import re
from collections.abc import Sequence
from datetime import datetime

import pandas as pd
from dateutil import parser

_EARLY_VISITS = {"sc": -2, "screening": -2, "bl": -1, "baseline": -1, "pre": -1}


def visit_key(visit: object) -> str:
    """Return what "ses-M006", "M06" and "m6" share."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", str(visit).strip().casefold().removeprefix("ses-"))


def pick_scans(rows: pd.DataFrame, which: str, is_adni: bool) -> pd.Series:
    """Mark each person's "first" or "last" row, refusing where the order is in doubt."""
    keep = pd.Series(True, index=rows.index)
    repeated = rows[rows["subject"].duplicated(keep=False)]
    if repeated.empty:
        return keep
    if repeated["date"].all():
        readings = _date_readings(list(rows["date"][rows["date"] != ""]), is_adni)
        orders = [repeated["date"].map(reading) for reading in readings]
    else:
        orders = [repeated.groupby("subject")["visit"].transform(_visit_order).astype(float)]
    end = "min" if which == "first" else "max"
    choice, *others = (
        order == order.groupby(repeated["subject"]).transform(end) for order in orders
    )
    if any(not choice.equals(other) for other in others):
        raise ValueError(
            f"Dates such as {repeated['date'].iloc[0]} can be read with the day, month or year "
            f"first, which changes the {which} scan. Write them as YYYY-MM-DD."
        )
    counts = choice.groupby(repeated["subject"]).sum()
    if len(unordered := counts.index[counts != 1]):
        raise ValueError(
            f"The dates or visit codes do not say which scan is the {which}. Give each row its own "
            f"date, or choose with visit (--visit). Subjects: {', '.join(unordered)}."
        )
    keep[choice.index] = choice
    return keep


def _visit_order(visits: pd.Series) -> list[float]:
    """Order one person's codes if they are numbers in one series, such as bl, m06, m12."""
    keys = [re.sub(r"^(follow.?up|fu|post)$", r"\g<1>1", visit_key(visit)) for visit in visits]
    matches = {key: re.fullmatch(r"(\D*)(\d+)", key) for key in keys if key not in _EARLY_VISITS}
    numbered = {key: match for key, match in matches.items() if match}
    if len(numbered) < len(matches) or len({match[1] for match in numbered.values()}) > 1:
        return [0] * len(keys)
    return [int(numbered[key][2]) if key in numbered else _EARLY_VISITS[key] for key in keys]


def _date_readings(dates: Sequence[str], is_adni: bool) -> list[dict[str, datetime | float]]:
    """Return each way of reading the whole column: month, day or year first."""
    if all(re.fullmatch(r"\d{1,5}(\.\d+)?", date) for date in dates):  # counts of days
        return [{date: float(date) for date in dates}]
    orders = ["mdy", "dmy"]
    if any(re.fullmatch(r"\d\d-\d\d-\d\d", date) for date in dates):
        orders.append("ymd")
    readings: list[dict[str, datetime | float]] = []
    errors = []
    for order in orders:
        try:
            readings.append({date: _parse_date(date, order) for date in dates})
        except ValueError as error:
            errors.append(str(error))
    if not readings:
        listed = " and ".join(dict.fromkeys(errors))
        raise ValueError(f"No one spelling fits all dates: see {listed}. Write them as YYYY-MM-DD.")
    as_adni_wrote = is_adni and all(re.fullmatch(r"[1-9]\d?/\d\d?/\d{4}", date) for date in dates)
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
    except (ValueError, OverflowError):
        raise ValueError(repr(date)) from None
    # dateutil fills in missing parts and swaps impossible ones; neither will do here.
    is_swapped = numeric and parsed.month != int(numeric[1 if order == "mdy" else 2])
    if parsed != again or is_swapped or (date.isdigit() and date != f"{parsed:%Y%m%d}"):
        raise ValueError(repr(date))
    return parsed

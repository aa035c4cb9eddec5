"""Put one person's scans in order, by date or by visit code."""

import re
import warnings

import pandas as pd

from .dates import read_dates

_EARLY_VISITS = {"sc": -2, "bl": -1, "pre": -1}
_SYNONYMS = {
    "screening": "sc",
    "scmri": "sc",
    "baseline": "bl",
    "m0": "bl",
    "follow-up": "followup",
}


def visit_key(visit: object) -> str:
    """Return what "ses-M006", "M06" and "m6" share, or "ses-M000" and "bl"."""
    key = re.sub(r"(?<!\d)0+(?=\d)", "", str(visit).strip().casefold().removeprefix("ses-"))
    return _SYNONYMS.get(key, key)


def is_other_visit(visit: str, session: str) -> bool:
    """Whether a table's visit and a file's session are different numbers of the same series."""
    keys = [re.sub("^bl$", "m0", visit_key(name)) for name in (visit, session)]
    series = {re.sub(r"\d+$", "#", key) for key in keys}
    # Bare numbers may count from anywhere, unless the table itself calls them sessions.
    is_comparable = visit.casefold().startswith("ses-") or (len(series) == 1 and series != {"#"})
    return bool(visit and session and is_comparable) and keys[0] != keys[1]


def pick_scans(rows: pd.DataFrame, which: str, is_collection: bool) -> pd.Series:
    """Mark each person's "first" or "last" row, refusing where the order is in doubt."""
    keep = pd.Series(True, index=rows.index)
    repeated = rows[rows["subject"].duplicated(keep=False)]
    if repeated.empty:
        return keep
    if repeated["date"].all():
        readings = read_dates(list(rows["date"][rows["date"] != ""]), is_collection)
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


def order_visits(rows: pd.DataFrame) -> pd.DataFrame:
    """Bring each person's rows together, by date or else by visit code. Cells are text."""
    try:
        readings = read_dates(list(rows["date"][rows["date"] != ""]), is_collection=False)
    except ValueError:
        readings = []
    people = [subject.casefold() or row for row, subject in enumerate(rows["subject"])]
    places: list[int] = []
    for _, own in rows.reset_index(drop=True).groupby(pd.factorize(pd.Series(people))[0]):
        codes = pd.Series(_visit_order(own["visit"]), own.index).sort_values(kind="stable")
        dates = own["date"][codes.index]
        orders = {
            tuple(sorted(codes.index, key=lambda r: by[dates[r]])) for by in readings * all(dates)
        }
        if len(orders) != 1 and len(own) > 1 and all(dates) and not codes.is_unique:
            warnings.warn(
                f"Dates such as {dates.iloc[0]} do not say in which order {own['subject'].iloc[0]} "
                "was scanned. Write them as YYYY-MM-DD.",
                stacklevel=1,
            )
        places += orders.pop() if len(orders) == 1 else list(codes.index)
    return rows.iloc[places]


def _visit_order(visits: pd.Series) -> list[float]:
    """Order one person's codes if they are numbers in one series, such as bl, m06, m12."""
    keys = [re.sub(r"^(follow.?up|fu|post)$", r"\g<1>1", visit_key(visit)) for visit in visits]
    matches = {
        key: re.fullmatch(r"(\D*)([0-9]{1,9})", key) for key in keys if key not in _EARLY_VISITS
    }
    numbered = {key: match for key, match in matches.items() if match}
    if len(numbered) < len(matches) or len({match[1] for match in numbered.values()}) > 1:
        return [0] * len(keys)
    return [int(numbered[key][2]) if key in numbered else _EARLY_VISITS[key] for key in keys]

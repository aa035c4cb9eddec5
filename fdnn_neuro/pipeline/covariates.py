"""Turn a table's columns into numbers, as the training scans dictate."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..cohort.columns import is_blank, label_key, parse_ages, simplify, tidy

COVARIATES = ("age", "sex", "site")
_NO_COVARIATES = ("subject", "image", "label", "original_label")
# A column restates the label if it reaches this balanced accuracy with a few values, or if the
# classes' ranges do not overlap although each has some scans.
_RESTATES, _FEW_VALUES, _FEWEST_TO_BE_APART = 0.95, 8, 8


def choose_predictors(
    table: pd.DataFrame, names: str | Iterable[str] | None, labels: np.ndarray
) -> tuple[str, ...]:
    """Return those of age, sex and site that vary, and then the named columns."""
    usual = read_covariates(table, [name for name in COVARIATES if name in table])
    named = choose_covariates(table, names, "use the covariate")
    for name in named:
        if _restates(read_covariate(table, name).reset_index(drop=True), pd.Series(labels)):
            raise ValueError(
                f"The column {name!r} gives the class away by itself, as a copy of the label or "
                "the criterion behind it would. No scan could add to that. Leave it out."
            )
    return tuple(dict.fromkeys([*usual.columns[usual.nunique() > 1], *named]))


def _restates(cells: pd.Series, labels: pd.Series) -> bool:
    """Whether a column's categories, its blanks or its ranges sort the classes nearly perfectly."""
    groupings = [cells.isna()]
    if 3 * cells.nunique() <= len(cells) and (
        cells.dtype.kind != "f" or cells.nunique() <= _FEW_VALUES
    ):
        groupings.append(cells)
    for groups in groupings:
        shares = pd.crosstab(groups, labels, normalize="columns")
        if shares.max(axis=1).sum() / labels.nunique() >= _RESTATES:
            return True
    if cells.dtype.kind != "f":
        return False
    ranges = cells.groupby(labels).agg(["min", "max", "count"]).sort_values("min")
    are_apart = ranges["min"].to_numpy()[1:] > ranges["max"].to_numpy()[:-1]
    return bool(are_apart.all() and ranges["count"].min() >= _FEWEST_TO_BE_APART)


def choose_covariates(
    table: pd.DataFrame, names: str | Iterable[str] | None, use: str = "adjust for"
) -> tuple[str, ...]:
    """Return the table's names of some covariates, refusing any that cannot serve."""
    chosen = []
    for name in [names] if isinstance(names, str) else names or ():
        column = find_covariate(table, name)
        if column in (None, *_NO_COVARIATES) or read_covariate(table, name).nunique() < 2:
            others = (str(c) for c in table if c not in _NO_COVARIATES and table[c].nunique() > 1)
            raise ValueError(
                f"Cannot {use} {name!r}. The table varies in: {', '.join(others) or 'none'}. "
                "If age, sex or site has another name, give it with columns (--column ROLE=NAME)."
            )
        chosen.append(simplify(column) if simplify(column) in COVARIATES else str(column))
    return tuple(dict.fromkeys(chosen))


def find_covariate(table: pd.DataFrame, name: str) -> str | None:
    """Return the column of this name, or else of another spelling of it, or None."""
    if name in table:
        return name
    return next((column for column in table if simplify(column) == simplify(name)), None)


def read_covariate(table: pd.DataFrame, name: str, is_number: bool | None = None) -> pd.Series:
    """Return a column as numbers, or as categories in one spelling. A blank cell is missing.

    By default it holds numbers if most of its cells do, unless it is the sex or the site.
    """
    cells = table[find_covariate(table, name)].astype(object)
    texts = cells.map(lambda cell: tidy(str(cell)), "ignore").astype(object)
    texts = texts.mask(texts.map(is_blank))
    decimals = texts.map(lambda text: text.replace(",", ".").replace("−", "-"), "ignore")
    numbers = pd.to_numeric(decimals, errors="coerce").astype(float)
    is_read = np.isfinite(numbers)
    if is_number is None:
        is_number = simplify(name) not in ("sex", "site") and 2 * is_read.sum() > texts.count()
    if not is_number:
        return texts.groupby(texts.map(label_key, "ignore")).transform("first")
    if len(unread := texts[texts.notna() & ~is_read]):
        raise ValueError(
            f"The column {name!r} holds numbers, but also {unread.iloc[0]!r}. Correct such cells, "
            "or empty them."
        )
    return numbers


def read_age(table: pd.DataFrame, n_scans: int) -> dict[str, pd.Series]:
    """Return the column of ages if there is one for these scans, which the norms can do without."""
    if (column := find_covariate(table, "age")) is None or len(table) != n_scans:
        return {}
    return {"age": parse_ages(table[column].astype(object).map(str, "ignore").fillna(""))}


def places_among(cells: pd.Series, levels: list[str]) -> np.ndarray:
    """Return each cell's place among some categories, in any spelling, or -1 if it has none."""
    places = {label_key(level): place for place, level in enumerate(levels)}
    places |= {level: place for place, level in enumerate(levels)}
    numbers, distinct = pd.factorize(cells)  # a missing cell gets -1, and so the last place
    found = [places.get(str(cell), places.get(label_key(cell), -1)) for cell in distinct]
    return np.array([*found, -1])[numbers]


def unknown_among(cells: pd.Series, levels: list[str]) -> str:
    """List the categories in ``cells`` that are none of ``levels``, in any spelling."""
    return ", ".join(sorted(cells[places_among(cells, levels) < 0].dropna().unique()))


def require_covariate(
    table: pd.DataFrame, name: str, n_scans: int, use: str = "adjusts for"
) -> None:
    """Refuse new scans for which a covariate that a model needs is not given."""
    if find_covariate(table, name) is None or len(table) != n_scans:
        raise ValueError(
            f"This model {use} {name}, so it needs that for each scan. Give a table that has "
            "it, or in Python a Cohort or covariates."
        )


class Coding(NamedTuple):
    """How one covariate becomes columns of a design matrix.

    Attributes
    ----------
    name : str
    levels : list of str or None
        The categories that the training scans have, each of which gets a column. A number has none.
    scale : float
        For a number, its standard deviation.
    mean : ndarray
        The training mean of each column.
    """

    name: str
    levels: list[str] | None
    scale: float
    mean: np.ndarray

    @classmethod
    def fit(cls, name: str, cells: pd.Series) -> Self:
        """Learn from the cells of the training scans, which are floats or categories."""
        if cells.dtype.kind == "f":
            coding = cls(name, None, float(np.nan_to_num(cells.std()) or 1), np.zeros(1))
        else:
            coding = cls(name, list(map(str, cells.dropna().unique())), 1.0, np.zeros(1))
        columns = coding._uncentred(cells)
        n_known = np.sum(~np.isnan(columns), axis=0)
        return coding._replace(mean=np.nansum(columns, axis=0) / n_known.clip(1))

    def read(self, table: pd.DataFrame) -> pd.Series:
        """Return this covariate's cells in a table."""
        return read_covariate(table, self.name, self.levels is None)

    def columns(self, cells: pd.Series) -> np.ndarray:
        """Return centred columns. A missing value or a new category counts as the training mean."""
        return np.nan_to_num(self._uncentred(cells) - self.mean)

    def _uncentred(self, cells: pd.Series) -> np.ndarray:
        if self.levels is None:
            return cells.to_numpy(float)[:, None] / self.scale
        places = places_among(cells, self.levels)[:, None]
        return np.where(places < 0, np.nan, places == np.arange(len(self.levels)))


def read_covariates(table: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """Return some columns of a training cohort's table, each as floats or as categories."""
    return pd.DataFrame({name: read_covariate(table, name) for name in names}, table.index)


def fit_codings(covariates: pd.DataFrame, rows: np.ndarray) -> list[Coding]:
    """Learn the coding of each column, as ``read_covariates`` gives them, from some rows."""
    return [Coding.fit(str(name), cells.iloc[rows]) for name, cells in covariates.items()]


def design_matrix(codings: list[Coding], covariates: pd.DataFrame) -> np.ndarray:
    """Return the columns of every covariate, side by side."""
    columns = (coding.columns(covariates[coding.name]) for coding in codings)
    return np.hstack([np.empty((len(covariates), 0)), *columns])

"""Turn age, sex and site into numbers, as the training scans dictate."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

COVARIATES = ("age", "sex", "site")


def varying_covariates(table: pd.DataFrame) -> pd.DataFrame:
    """Return those of age, sex and site that the table has, and that vary."""
    return table[[name for name in COVARIATES if name in table and table[name].nunique() > 1]]


def choose_covariates(table: pd.DataFrame, names: str | Iterable[str] | None) -> tuple[str, ...]:
    """Return the names of the covariates to adjust for, refusing any that cannot serve."""
    varying = list(varying_covariates(table))
    wanted = [names] if isinstance(names, str) else list(dict.fromkeys(names or ()))
    if absent := [name for name in wanted if name not in varying]:
        raise ValueError(
            f"Cannot adjust for {absent[0]!r}. Of age, sex and site, the table varies in: "
            f"{', '.join(varying) or 'none'}. If its column has an unusual name, give it with "
            "columns (--column ROLE=NAME)."
        )
    return tuple(wanted)


class Coding(NamedTuple):
    """How one covariate becomes columns of a design matrix.

    Attributes
    ----------
    name : str
    levels : list of str or None
        The categories that the training scans have, each of which gets a column. Age has none.
    scale : float
        For age, its standard deviation.
    mean : ndarray
        The training mean of each column.
    """

    name: str
    levels: list[str] | None
    scale: float
    mean: np.ndarray

    @classmethod
    def fit(cls, name: str, cells: pd.Series) -> Self:
        """Learn from the cells of the training scans."""
        if name == "age":
            coding = cls(
                name, None, float(np.nan_to_num(cells.astype(float).std()) or 1), np.zeros(1)
            )
        else:
            coding = cls(name, list(map(str, cells.dropna().unique())), 1.0, np.zeros(1))
        columns = coding._uncentred(cells)
        n_known = np.sum(~np.isnan(columns), axis=0)
        return coding._replace(mean=np.nansum(columns, axis=0) / n_known.clip(1))

    def columns(self, cells: pd.Series) -> np.ndarray:
        """Return centred columns. A missing value or a new category counts as the training mean."""
        return np.nan_to_num(self._uncentred(cells) - self.mean)

    def _uncentred(self, cells: pd.Series) -> np.ndarray:
        if self.levels is None:
            return cells.to_numpy(float, na_value=np.nan)[:, None] / self.scale
        is_level = np.array(list(map(str, cells)))[:, None] == np.array(self.levels, str)
        return np.where(is_level.any(axis=1, keepdims=True), is_level, np.nan)


def fit_codings(covariates: pd.DataFrame, rows: np.ndarray) -> list[Coding]:
    """Learn the coding of each column from some rows."""
    return [Coding.fit(str(name), cells.iloc[rows]) for name, cells in covariates.items()]


def design_matrix(codings: list[Coding], covariates: pd.DataFrame) -> np.ndarray:
    """Return the columns of every covariate, side by side."""
    return np.hstack([coding.columns(covariates[coding.name]) for coding in codings])

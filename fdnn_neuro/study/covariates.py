"""Age, sex and site: as a model of their own, and as something to take out of the images."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

COVARIATES = ("age", "sex", "site")


def varying_covariates(table: pd.DataFrame) -> pd.DataFrame:
    """Return those of age, sex and site that the table has, and that vary."""
    return table[[name for name in COVARIATES if name in table and table[name].nunique() > 1]]


def choose_covariates(table: pd.DataFrame, names: str | Iterable[str]) -> pd.DataFrame:
    """Return the named covariates, refusing any that cannot be adjusted for."""
    varying = list(varying_covariates(table))
    wanted = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    if absent := [name for name in wanted if name not in varying]:
        raise ValueError(
            f"Cannot adjust for {absent[0]!r}. Of age, sex and site, the table varies in: "
            f"{', '.join(varying) or 'none'}. If its column has an unusual name, give it with "
            "columns (--column ROLE=NAME)."
        )
    return table[wanted]


def design_matrix(covariates: pd.DataFrame, train: np.ndarray) -> np.ndarray:
    """Code every row as the training rows dictate: centred, with age in standard deviations.

    A missing value, or a site that no training row has, counts as the training mean.
    """
    blocks = []
    for name, cells in covariates.items():
        if name == "age":
            block = cells.to_numpy(float)[:, None] / (np.nan_to_num(cells.iloc[train].std()) or 1)
        else:
            levels = cells.iloc[train].dropna().unique()
            block = (cells.to_numpy(object)[:, None] == np.array(levels, object)).astype(float)
            block[~block.any(axis=1)] = np.nan
        known = ~np.isnan(block[train])
        mean = np.nansum(block[train], axis=0) / known.sum(axis=0).clip(1)
        blocks.append(np.nan_to_num(block - mean))
    return np.hstack(blocks)


def regress_out(images: np.ndarray, design: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Subtract, in place, each voxel's linear dependence on ``design`` among the training rows."""
    rows = images.reshape(len(images), -1)
    inverse = np.zeros(design.T.shape, np.float32)
    inverse[:, train] = np.linalg.pinv(design[train], rcond=1e-8)
    slopes = inverse @ rows
    for row, own in zip(rows, design.astype(np.float32), strict=True):
        row -= own @ slopes
    return images

"""The step that takes covariates out of the images."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .covariates import Coding, design_matrix, require_covariate, unknown_among
from .data import Features, Training
from .step import CodedStep, Method

# A straight line is not trusted beyond this many standard deviations from the training mean.
_MOST_DEVIATIONS = 6


@dataclass(frozen=True, eq=False)
class Adjuster(CodedStep):
    """Subtracts each voxel's linear dependence on some covariates. With none, it does nothing.

    Attributes
    ----------
    codings : list of Coding
    slopes : float32 ndarray of shape (n_columns, n_voxels)
        A row for each column of the design matrix.
    """

    codings: list[Coding]
    slopes: np.ndarray

    @classmethod
    def fit(cls, features: Features, training: Training, method: Method) -> Self:
        """Regress every voxel on the covariates of the training rows, or of the healthiest."""
        if not method.regressed:
            return cls([], np.zeros((0, 0), np.float32))
        (codings, design), rows = features.volumes.design(method.regressed, training), training.rows
        if method.adjust_on == "healthiest":
            rows = rows[training.codes == method.healthiest]
        # The other rows get a weight of zero, which saves copying the training images.
        weights = np.zeros(design.T.shape, np.float32)
        weights[:, rows] = np.linalg.pinv(design[rows] - design[rows].mean(axis=0), rcond=1e-8)
        return cls(codings, weights @ features.values.reshape(len(design), -1))

    def transform(self, features: Features) -> Features:
        """Bring every scan to the training set's mean covariates."""
        if not self.codings:
            return features
        design = design_matrix(self.codings, features.volumes.covariates).astype(np.float32)
        features = features.editable()
        for voxels, row in zip(features.values.reshape(len(design), -1), design, strict=True):
            voxels -= row @ self.slopes
        return features

    def read(self, table: pd.DataFrame, n_scans: int) -> dict[str, pd.Series]:
        """Return new scans' covariates, refusing any that are absent or of an unknown category."""
        covariates = {}
        for coding in self.codings:
            require_covariate(table, coding.name, n_scans)
            covariates[coding.name] = cells = coding.read(table)
            if coding.levels is not None and (unknown := unknown_among(cells, coding.levels)):
                raise ValueError(
                    f"This model adjusts for {coding.name}, and has never seen {unknown}. It knows "
                    f"{', '.join(coding.levels)}. Leave those scans out, or fit without adjusting."
                )
        return covariates

    def doubts(self, covariates: pd.DataFrame, n_scans: int) -> np.ndarray:
        """Return why each new scan cannot be adjusted as the training scans were, or ""."""
        reasons = np.full(n_scans, "", object)
        for coding in self.codings:
            cells = covariates[coding.name]
            if coding.levels is None:
                is_far = np.abs(coding.columns(cells)[:, 0]) > _MOST_DEVIATIONS
                reasons[is_far] = f"its {coding.name} is far from those of the training scans"
            reasons[cells.isna().to_numpy()] = f"its {coding.name} is not known"
        return reasons

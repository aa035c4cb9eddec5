"""Describe how each scan was acquired, and sort a cohort's scans into kinds by that."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ..cohort.columns import simplify
from ..imaging.geometry import Grid, is_diagonal
from ..imaging.scans import Scan
from ..imaging.sharpness import unreliability
from .covariates import find_covariate, read_covariate
from .reading import Reading

STATED = ("voxel size", "grid offset", "scanner", "reconstruction")
MEASURED = ("resolution", "noise")
# Two sets of scans differ in resolution if their mean squared FWHMs lie this many mm² apart, and in
# noise if one has this many times the other's. Severe atrophy made 6 mm² and 1.1 times.
_RESOLUTION_STEP = 18
_NOISE_STEP = 1.25
# In registered scans the grain also depends on how the head lay.
_REGISTERED_NOISE_STEP = 1.8
# Noise under this share of the mean could be the rounding of stored integers.
_LEAST_NOISE = 1e-4


class Acquisitions(NamedTuple):
    """What is known of how a cohort's scans were made.

    Attributes
    ----------
    stated : DataFrame
        A column of text for each of ``STATED``, which is missing where a scan does not say.
    measures : DataFrame
        The effective ``resolution`` in millimetres, and the ``noise`` as a share of the mean.
    steps : DataFrame
        The same two, in units of the least difference that counts.
    """

    stated: pd.DataFrame
    measures: pd.DataFrame
    steps: pd.DataFrame

    @classmethod
    def of(cls, scans: Sequence[Scan], reading: Reading) -> Self:
        """Collect what the scans' headers state, and what reading them measured."""
        grid, rows = reading.space.grid, []
        for scan, alignment in zip(scans, reading.alignments, strict=True):
            header = scan.acquisition
            settings = [*header.reconstruction.values()]
            settings += [f"smoothed {header.smoothing} mm"] * bool(header.smoothing)
            offset = "registered" if alignment.is_registered else _offset(scan.grid, grid)
            rows.append((_voxel_size(scan.grid), offset, header.scanner, ", ".join(settings)))
        noise_step = _REGISTERED_NOISE_STEP if reading.space.register == "always" else _NOISE_STEP
        measures = {"resolution": reading.resolutions, "noise": reading.noises}
        steps = {
            "resolution": reading.resolutions**2 / unreliability(grid) / _RESOLUTION_STEP,
            "noise": np.log(reading.noises + _LEAST_NOISE) / np.log(noise_step),
        }
        stated = pd.DataFrame(rows, columns=STATED).apply(one_spelling)
        return cls(stated, pd.DataFrame(measures), pd.DataFrame(steps))

    def with_table(self, table: pd.DataFrame) -> Self:
        """Take the scanner from a table's column of that name, wherever that is filled in."""
        if find_covariate(table, "scanner") is None:
            return self
        named = read_covariate(table, "scanner", is_number=False).set_axis(self.stated.index)
        scanners = one_spelling(named.where(named.notna(), self.stated["scanner"]))
        return self._replace(stated=self.stated.assign(scanner=scanners))

    def kinds(self, rows: np.ndarray | slice = np.s_[:]) -> pd.DataFrame:
        """Return each scan's category of each property. The measures are graded on ``rows``."""
        grades = {}
        for name, cells in self.steps.items():
            cuts = _find_cuts(np.sort(cells.iloc[rows].dropna().to_numpy()))
            grades[name] = pd.Series(np.searchsorted(cuts, cells)).map(str).mask(cells.isna())
        return self.stated.assign(**grades)

    @property
    def vary(self) -> bool:
        """Whether the scans are not all of one kind."""
        return bool((self.kinds().nunique() > 1).any())


def one_spelling(cells: pd.Series) -> pd.Series:
    """Spell names alike that differ only in case, spaces or punctuation. Blanks become missing."""
    texts = cells.astype(object).map(str, "ignore").replace("", None)
    # The points within numbers are no spelling: 2.5 is not 25.
    keys = texts.map(lambda text: simplify(re.sub(r"(?<=\d)\W+(?=\d)", "p", text)), "ignore")
    return keys.map(dict(zip(keys[::-1], texts[::-1], strict=True)), "ignore").astype(object)


def _voxel_size(grid: Grid) -> str:
    upright = grid.to_ras() if grid.in_mm else grid
    axes = np.flatnonzero(np.array(upright.shape) > 1)
    if not grid.in_mm:
        return "×".join(str(grid.shape[axis]) for axis in axes) + " pixels"
    return "×".join(f"{size:g}" for size in upright.spacing[axes].round(1)) + " mm"


def _offset(own: Grid, common: Grid) -> str:
    """Say how far a scan's voxels lie from the cohort's, which decides how resampling blurs it."""
    if not own.in_mm:
        return ""
    mapping = np.linalg.solve(own.to_ras().affine, common.affine)
    if not is_diagonal(mapping, common.shape):
        return "tilted"
    steps, starts = mapping.diagonal()[:3], mapping[:3, 3]
    # Where the voxels differ in size, the offset changes from each one to the next.
    offsets = np.abs(starts - starts.round()) * (np.abs(steps - steps.round()) < 0.01)
    quarters = round(4 * offsets.max())
    return f"{quarters / 4:g} voxel" if quarters else "none"


def _find_cuts(values: np.ndarray) -> list[float]:
    """Split sorted values where most variance lies between the parts, while that parts them by 1.

    This is Otsu's threshold, applied again to each part.
    """
    if len(values) < 2:
        return []
    sizes, sums = np.arange(1, len(values)), values.cumsum()[:-1]
    gaps = (values.sum() - sums) / sizes[::-1] - sums / sizes
    best = int(np.argmax(sizes * sizes[::-1] * gaps**2))
    if gaps[best] < 1:
        return []
    lower, upper = values[: best + 1], values[best + 1 :]
    return [*_find_cuts(lower), (lower[-1] + upper[0]) / 2, *_find_cuts(upper)]

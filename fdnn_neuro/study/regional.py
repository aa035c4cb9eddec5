"""The regions that a study measures, for its regional baselines and its table of uptake."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from ..cohort import Cohort
from ..imaging.masks import load_region
from ..imaging.regions import META_ROI
from ..imaging.scans import Scan
from ..imaging.space import Space
from ..pipeline.baselines import Baseline
from ..pipeline.data import Volumes
from ..pipeline.regional import (
    RegionalModel,
    has_pons,
    marker_labels,
    marker_values,
    observed_means,
)
from ..pipeline.step import Method
from .atlas import Atlas, choose_atlas


class Regions(NamedTuple):
    """A study's atlas, and the labels of its marker. Either may be None."""

    atlas: Atlas | None
    marker: np.ndarray | None

    @classmethod
    def of(cls, atlas: Any, meta_roi: Any, space: Space, scans: list[Scan]) -> Self:
        """Put a user's choices on the cohort's grid. The usual marker is for FDG in MNI space."""
        marker = None
        if meta_roi is not None:
            marker = load_region(meta_roi, space.grid, "meta-ROI").astype(np.int32)
            if not marker[space.mask].any():
                raise ValueError(
                    "The meta-ROI lies outside the mask. Check that they share a space."
                )
        elif space.is_mni_volume and {scan.acquisition.tracer for scan in scans} <= {"FDG", ""}:
            marker = marker_labels(space.grid)
            is_whole = np.isin(1 + np.arange(len(META_ROI)), marker[space.mask]).all()
            marker = marker if is_whole else None
        return cls(choose_atlas(atlas, space), marker)

    def baselines(self, method: Method) -> dict[str, Baseline]:
        """Return the models of these regions, by name."""
        models: dict[str, Baseline] = {}
        if self.marker is not None:
            models["meta_roi"] = RegionalModel(self.marker, method, is_marker=True)
        if self.atlas:
            models["regions"] = RegionalModel(self._numbered(self.atlas), method)
        return models

    def lacks_pons(self, volumes: Volumes) -> bool:
        """Whether the marker is left on the study's own scale, since no scan shows the pons."""
        return self.marker is not None and not has_pons(observed_means(volumes, self.marker))

    def tabulate(self, cohort: Cohort, volumes: Volumes) -> pd.DataFrame:
        """Return a row for each scan, with its marker and its mean in each region."""
        parts = []
        if self.marker is not None:
            values = marker_values(observed_means(volumes, self.marker))
            parts.append(pd.DataFrame(values, columns=["meta_roi"]))
        if self.atlas:
            names = pd.Series(self.atlas.names)
            is_taken = names.duplicated(keep=False) | names.isin(
                ["subject", "image", "label", "meta_roi"]
            )
            names = names.mask(is_taken, names + " " + names.index.astype(str))
            means = observed_means(volumes, self._numbered(self.atlas))
            parts.append(pd.DataFrame(means, columns=names[: means.shape[1]].tolist()))
        scans = {
            "subject": cohort.subjects,
            "image": list(cohort.table["image"]),
            "label": cohort.labels,
        }
        return pd.concat([pd.DataFrame(scans), *parts], axis=1) if parts else pd.DataFrame()

    @staticmethod
    def _numbered(atlas: Atlas) -> np.ndarray:
        """Return the labels as places among the names, from 1, however large they were."""
        return np.where(atlas.labels, np.searchsorted(list(atlas.names), atlas.labels) + 1, 0)

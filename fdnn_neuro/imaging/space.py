"""The grid, mask and reference region that a cohort's scans share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from statistics import median_low
from typing import Any, Self

import numpy as np

from ..registration import Target
from .cuts import Cuts
from .geometry import FINEST_MM, Grid, choose_grid
from .masks import keyword_of, make_mask, make_reference
from .mni import MNI_GRID
from .problems import refuse
from .scans import MAX_VOXELS, Scan
from .settings import Preprocessing
from .sharpness import Equalising, Gauge
from .templates import Template

_PLAIN_FIELDS = (
    "mask reference smoothing_fwhm is_mni aspect register finds_unmasked_padding"
).split()


@dataclass(frozen=True, eq=False)
class Space:
    """Where and how a cohort is analysed.

    Attributes
    ----------
    grid : Grid
        Aligned, in RAS order.
    mask : ndarray of bool
        Voxels to analyse.
    reference : ndarray of bool or None
        Voxels whose mean divides each scan.
    smoothing_fwhm : float
        Zero for no smoothing.
    is_mni : bool
        Whether the mask assumes that scans are in MNI space.
    aspect : float
        Rows per column of the usual image, which a picture without geometry must match.
    register : {"auto", "always", "never"}
        Which scans are registered: those that lie outside the template's space, all, or none.
    template : Template
        What scans are tested against, and registered to.
    training_mean : Template or None
        What new scans are registered to instead, if the training scans came normalised.
    equalising : Equalising
        How scans reach a common resolution. This alone is learned from a training set's voxels.
    finds_unmasked_padding : bool
        Whether zero padding is missing even without a mask. Models before format 3 read it as zero.
    """

    grid: Grid
    mask: np.ndarray
    reference: np.ndarray | None
    smoothing_fwhm: float
    is_mni: bool
    aspect: float
    register: str = "auto"
    template: Template = field(default_factory=Template)
    training_mean: Template | None = None
    equalising: Equalising = field(default_factory=Equalising)
    finds_unmasked_padding: bool = True

    @property
    def uses_template(self) -> bool:
        """Whether scans belong in the template's space, and not in one of the user's own."""
        return self.is_mni or self.register == "always" or self.template.values is not None

    @property
    def is_mni_volume(self) -> bool:
        """Whether the scans are volumes that are known to lie in MNI space."""
        is_registered = self.register == "always" and self.template.values is None
        return not self.grid.is_flat and (self.is_mni or is_registered)

    @property
    def target(self) -> Target | None:
        """What each scan's position is tested against, unless nothing is to be tested."""
        seeks_brains = self.register == "auto" and not self.grid.is_flat
        is_tested = self.grid.in_mm and (self.uses_template or seeks_brains)
        return self.template.target if is_tested else None

    @cached_property
    def cuts(self) -> Cuts | None:
        """How each scan is pictured, if it has geometry."""
        if not self.grid.in_mm:
            return None
        return Cuts(self.grid, None if self.uses_template else self.mask)

    @cached_property
    def gauge(self) -> Gauge:
        """What measures each scan's resolution and noise."""
        return Gauge(self.grid, self.mask)

    @property
    def support(self) -> np.ndarray:
        """Voxels that are read: the mask and the reference region."""
        return self.mask if self.reference is None else self.mask | self.reference

    def state(self) -> dict[str, Any]:
        """Return the space as arrays and plain values."""
        settings = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        settings |= {"template": self.template.values, "equalising": self.equalising._asdict()}
        return vars(self.grid) | settings

    @classmethod
    def restore(cls, state: dict[str, Any]) -> Self:
        """Make the space that gave ``state``."""
        grid = Grid(tuple(state["shape"]), state["affine"], state["in_mm"])
        settings = {name: state[name] for name in _PLAIN_FIELDS}
        settings["equalising"] = Equalising(**state["equalising"])
        return cls(grid, **settings, template=Template(state["template"]))

    def check_compatible(self, scans: Sequence[Scan]) -> None:
        """Refuse scans of another kind, and pictures that cannot show this field of view."""
        _check_kind(scans, _kind(self.grid))
        refuse(
            [
                f"{scan.name}: has other proportions than the cohort's images, and no geometry to "
                "place it by. Crop or turn it to match."
                for scan in scans
                if not scan.grid.in_mm and abs(np.log(_aspect(scan.grid) / self.aspect)) > 0.05
            ]
        )


def make_space(scans: Sequence[Scan], settings: Preprocessing, template: Template) -> Space:
    """Choose the grid for ``scans`` from their headers, and put the mask and reference on it."""
    kinds = [_kind(scan.grid) for scan in scans]
    usual = max(sorted(set(kinds)), key=kinds.count)
    _check_kind(scans, usual)
    grids = [scan.grid for scan in scans]
    if settings.register == "always":
        if grids[0].is_flat:
            raise ValueError("These are 2D images, and registration needs volumes.")
        finest = median_low(np.floor(grid.spacing.min() + 0.01) for grid in grids)
        spacing = max(FINEST_MM, finest) if settings.target_affine is None else FINEST_MM
        grids = [choose_grid([MNI_GRID], spacing * np.eye(3), None)]
    grid = choose_grid(grids, settings.target_affine, settings.target_shape)
    if prod(grid.shape) > MAX_VOXELS:
        raise ValueError(f"A grid of {grid.shape} is over the limit of {MAX_VOXELS:,} voxels.")
    voxels = make_mask(settings.mask, grid)
    if not voxels.any():
        raise ValueError(
            "The images lie outside the MNI brain mask. Let volumes be registered (--register "
            "auto), or give your own mask, or mask 'all'."
        )
    is_mni = keyword_of(settings.mask, "mask") == "mni" and grid.in_mm
    aspect = median_low(_aspect(scan.grid) for scan in scans)
    region = make_reference(settings.reference, voxels, grid)
    fwhm = settings.smoothing_fwhm or 0
    return Space(grid, voxels, region, fwhm, is_mni, aspect, settings.register, template)


def _kind(grid: Grid) -> str:
    if grid.in_mm:
        return "a 2D image in millimetres" if grid.is_flat else "a volume"
    return "a 2D image without geometry"


def _check_kind(scans: Sequence[Scan], usual: str) -> None:
    refuse(
        [
            f"{scan.name}: is {_kind(scan.grid)} where {usual} is expected. Do not mix the two."
            for scan in scans
            if _kind(scan.grid) != usual
        ]
    )


def _aspect(grid: Grid) -> float:
    return grid.shape[0] / grid.shape[1]

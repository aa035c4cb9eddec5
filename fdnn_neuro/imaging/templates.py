"""What scans are registered to: the built-in tissue maps, a user's image, or a training mean."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from ..cores import using_cores
from ..registration import Target, Volume
from .geometry import Grid
from .mni import HEAD_GRID, brain_fraction, compartments
from .padding import find_padding
from .resampling import resample, smooth
from .scans import ImageLike, open_scan

# An image must cover this share of the brain to serve as a template.
_LEAST_COVERED = 0.5
# A blurred copy of the image joins the mix, which lets it match a sharper or a smoother scan.
_BLUR_FWHM = 8


@dataclass(frozen=True, eq=False)
class Template:
    """An image in MNI space, with NaN where it is unknown. Without one, the built-in maps."""

    values: np.ndarray | None = None
    grid: Grid = HEAD_GRID

    @property
    def target(self) -> Target:
        """The maps to which a scan is fitted."""
        return _built_in_target() if self.values is None else self._image_target

    @property
    def covers_brain(self) -> bool:
        """Whether enough of the brain is known."""
        return bool(np.isfinite(self._in_brain).mean() >= _LEAST_COVERED)

    @property
    def _in_brain(self) -> np.ndarray:
        return self._on_head_grid[brain_fraction() > 0.5]

    @cached_property
    def _on_head_grid(self) -> np.ndarray:
        assert self.values is not None
        return resample(self.values, self.grid, HEAD_GRID)

    @cached_property
    @using_cores()  # the rounding, and so the checksum, must not depend on BLAS's threads
    def _image_target(self) -> Target:
        parts, known = compartments(), np.isfinite(self._on_head_grid)
        sizes = np.abs(self._in_brain)
        image = self._on_head_grid / np.nanmean(sizes)
        if not known.all():  # the best mix of tissues stands in for the rest
            tissues = np.array(parts)
            mix = np.linalg.lstsq(tissues[:, known][:, ::7].T, image[known][::7], rcond=0.03)[0]
            image = np.where(known, image, np.tensordot(mix, tissues, 1))
        blur = smooth(image, _BLUR_FWHM, HEAD_GRID.spacing) - image
        maps = np.array([image, blur, parts.scalp, parts.face], np.float32)
        return Target(maps, Volume(brain_fraction(), HEAD_GRID.affine), known)


@using_cores()
def load_template(image: ImageLike | None) -> Template:
    """Read a user's template; None gives the built-in one."""
    if image is None:
        return Template()
    scan = open_scan(image, "the template")
    if scan.grid.is_flat:
        raise ValueError(f"{scan.name}: a template must be a 3D image in MNI space.")
    values = np.where(np.isinf(values := scan.read()), np.nan, values)
    template = Template(
        resample(np.where(find_padding(values), np.nan, values), scan.grid, HEAD_GRID)
    )
    if not template.covers_brain:
        raise ValueError(
            f"{scan.name}: has values in under half of the MNI brain. A template must be an image "
            "of the whole brain in MNI space."
        )
    return template


@cache
@using_cores()
def _built_in_target() -> Target:
    return Target(np.array(compartments()), Volume(brain_fraction(), HEAD_GRID.affine))

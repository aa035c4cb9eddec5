"""The settings that decide how every scan is read."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

from numpy.typing import ArrayLike

from .scans import ImageLike


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """How scans are brought to one grid, resolution, mask and scale; see ``PETMasker``."""

    mask: ImageLike | None = "mni"
    reference: ImageLike | None = "global"
    smoothing_fwhm: float | None = None
    target_affine: ArrayLike | None = None
    target_shape: Sequence[int] | None = None
    average_frames: bool = False
    register: str = "auto"
    template: ImageLike | None = None
    equalise: bool = True

    def __post_init__(self) -> None:
        if self.register not in ("auto", "always", "never"):
            raise ValueError(
                f"register must be 'auto', 'always' or 'never', not {self.register!r}."
            )
        check_smoothing(self.smoothing_fwhm)

    @classmethod
    def of(cls, estimator: object) -> Self:
        """Collect the settings from the parameters of a masker or a decoder."""
        return cls(**{field.name: getattr(estimator, field.name) for field in fields(cls)})


def check_smoothing(fwhm: float | None) -> None:
    """Refuse a smoothing that is wider than any brain needs."""
    if not 0 <= (fwhm or 0) <= 100:
        raise ValueError(f"smoothing_fwhm must lie between 0 and 100, not {fwhm}.")

"""How well a scan shows the target's anatomy."""

import numpy as np

from .affine import normalise, regress
from .target import Level

# A patch is judged only if the scan covers this share of it.
_LEAST_SEEN = 0.6


def anatomy_match(level: Level, samples: np.ndarray) -> np.ndarray:
    """Return the mean correlation with the maps over the brain's patches; zero if none is seen."""
    correlations = _patch_correlations(level, samples)
    return np.nansum(correlations, axis=-1) / np.isfinite(correlations).sum(axis=-1).clip(1)


def _patch_correlations(level: Level, samples: np.ndarray) -> np.ndarray:
    """Correlate ``samples`` (..., n) with their best mix of the maps, in each patch of the brain.

    What any bright blob would share with the maps is taken out first: the brain's outline, and
    each patch's linear trend. So a cylinder, a liver or a head in the wrong pose scores low.
    """
    values, observed = normalise(samples, level)
    model = regress(level.maps * observed[..., None, :], values) @ level.maps
    seen = observed[..., level.patches]
    points = level.points[:, level.patches]
    offsets = (points - points.mean(axis=2, keepdims=True)) / 20
    blob = np.stack([*offsets, level.brain[level.patches], np.ones_like(offsets[0])], axis=1)
    blob = blob * seen[..., None, :]

    def detail(image: np.ndarray) -> np.ndarray:
        image = image[..., level.patches] * seen
        return image - (regress(blob, image)[..., None, :] @ blob)[..., 0, :]

    one, other = detail(values), detail(model)
    # The floor keeps rounding in an even image from passing as anatomy.
    spreads = [np.sqrt(np.mean(part**2, axis=-1) + 1e-5) for part in (one, other)]
    correlations = np.mean(one * other, axis=-1) / (spreads[0] * spreads[1])
    return np.where(seen.mean(axis=-1) >= _LEAST_SEEN, correlations, np.nan)

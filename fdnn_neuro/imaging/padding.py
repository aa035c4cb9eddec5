"""Find the zeros that stand for "not scanned", which SPM and FSL write in place of NaN."""

import numpy as np

from ..registration import Volume

# Smoothing spreads padding's edge into tiny values; below this share of the mean they count too.
_NEGLIGIBLE = 0.01
# No lesion is as large as this, and no brain is smaller, even with a third cut off.
_BRAIN_LITRES = 0.75
# A picture is cut where its first line with any data has this share of the fullest line's.
_ABRUPT = 0.25
_SAMPLED_VOXELS = 8000


def is_uptake(image: Volume) -> bool:
    """Whether an image is positive and graded throughout a brain, unlike a lesion map."""
    n_axes = np.sum(np.array(image.values.shape) > 1)
    step = max(1, int((image.values.size / _SAMPLED_VOXELS) ** (1 / n_axes)))
    sample = np.nan_to_num(image.values[::step, ::step, ::step].astype(float)).ravel()
    sizes = np.sort(np.abs(sample))
    # Half of the signal lies above this level. Unlike the maximum, a hot spot does not move it.
    level = sizes[np.searchsorted(sizes.cumsum(), sizes.sum() / 2)]
    filled = sizes[sizes > 0.1 * level]
    if sample.sum() <= 0.9 * sizes.sum() or np.mean(filled == level) > 0.5:
        return False
    share = len(filled) / len(sizes)
    if n_axes < 3:
        return share >= 0.25
    return share >= 0.5 or share * image.values.size * image.spacing.prod() >= 1e6 * _BRAIN_LITRES


def find_padding(values: np.ndarray, negligible: float = _NEGLIGIBLE) -> np.ndarray:
    """Return the empty voxels that reach an end of the image along some axis.

    Zeros with data on every side, such as white matter in a grey-matter map, are values.
    """
    has_data = np.abs(values) > negligible * max(0, np.mean(values, where=~np.isnan(values)))
    padding = np.zeros_like(has_data)
    for axis, length in enumerate(values.shape):
        if length > 1:
            place = np.arange(length).reshape([-1 if other == axis else 1 for other in range(3)])
            first = has_data.argmax(axis, keepdims=True)
            last = length - 1 - np.flip(has_data, axis).argmax(axis, keepdims=True)
            padding |= (place < first) | (place > last) | ~has_data.any(axis, keepdims=True)
    return padding


def find_straight_cuts(values: np.ndarray) -> np.ndarray:
    """Return the empty lines at an edge of a 2D image, if the data begin abruptly beside them.

    A black background around a slice is no cut, since the slice's outline may be the signal.
    """
    cuts = np.zeros(values.shape, bool)
    for axis in range(3):
        for direction in (1, -1):
            lines, marks = (np.moveaxis(array, axis, 0)[::direction] for array in (values, cuts))
            totals = np.nansum(np.abs(lines), axis=(1, 2))
            first = np.argmax(totals > 0)
            marks[:first] |= totals[first] >= _ABRUPT * totals.max()
    return cuts

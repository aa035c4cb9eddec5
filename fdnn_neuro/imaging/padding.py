"""Find the zeros that stand for "not scanned", which SPM and FSL write in place of NaN."""

import numpy as np

# Smoothing spreads padding's edge into tiny values; below this share of the mean they count too.
_NEGLIGIBLE = 0.01


def find_padding(values: np.ndarray) -> np.ndarray:
    """Return the empty voxels that reach an end of the image along some axis.

    Zeros with data on every side, such as white matter in a grey-matter map, are values.
    """
    has_data = np.abs(values) > _NEGLIGIBLE * max(0, np.mean(values, where=~np.isnan(values)))
    padding = np.zeros_like(has_data)
    for axis, length in enumerate(values.shape):
        if length > 1:
            place = np.arange(length).reshape([-1 if other == axis else 1 for other in range(3)])
            first = has_data.argmax(axis, keepdims=True)
            last = length - 1 - np.flip(has_data, axis).argmax(axis, keepdims=True)
            padding |= (place < first) | (place > last) | ~has_data.any(axis, keepdims=True)
    return padding

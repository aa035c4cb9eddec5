"""A small stand-in for a view's images, on which each fold's steps give the same results.

Filling gaps changes only some voxels, and elsewhere it and adjustment only scale and mix whole
scans. So those other voxels can be replaced by any linear summary of them, once for all folds.
Harmonising sites changes every voxel of the mask, so then a sketch only saves the background.
"""

from dataclasses import dataclass

import numpy as np

from ..classifiers.basis import reduce_images
from ..classifiers.recipe import Recipe
from ..cores import in_threads
from ..decomposition import Cores, multiply_axes
from .memory import Allocator

_SCANS_AT_ONCE = 8
_VOXELS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Sketch:
    """How a sketch's columns stand for images.

    The first are the ``voxels`` that differ between folds. For the rest of the image there follow
    one column for each scan, which keep all inner products, and then the coefficients of its core.

    Attributes
    ----------
    voxels : ndarray of bool
    layout : Cores
        The basis of the cores, without any values.
    """

    voxels: np.ndarray
    layout: Cores

    @classmethod
    def of(
        cls,
        images: np.ndarray,
        voxels: np.ndarray,
        mask: np.ndarray,
        recipe: Recipe,
        allocator: Allocator,
    ) -> tuple[Sketch, np.ndarray]:
        """Return a sketch of ``images``, which are zero outside ``mask``, and its values."""
        rows, kept = images.reshape(len(images), -1), np.flatnonzero(voxels)
        others = np.flatnonzero(mask & ~voxels)

        def reduce(first: int) -> Cores:
            group = images[first : first + _SCANS_AT_ONCE]
            return reduce_images(np.where(voxels, 0, group), mask, recipe)

        def multiply(first: int) -> np.ndarray:
            block = rows.take(others[first : first + _VOXELS_AT_ONCE], axis=1).astype(float)
            return block @ block.T

        parts = list(in_threads(reduce, range(0, len(rows), _SCANS_AT_ONCE)))
        cores = np.concatenate([part.values for part in parts])
        products = in_threads(multiply, range(0, len(others), _VOXELS_AT_ONCE))
        squares, vectors = np.linalg.eigh(sum(products, np.zeros((len(rows), len(rows)))))
        summary = np.hstack([vectors * np.sqrt(squares.clip(0)), cores])
        values = allocator.zeros((len(rows), len(kept) + summary.shape[1]))
        values[:, len(kept) :] = summary
        for own, row in zip(values, rows, strict=True):
            own[: len(kept)] = row[kept]
        return cls(voxels, parts[0]._replace(values=cores[:0])), values

    def columns(self, image: np.ndarray, width: int) -> np.ndarray:
        """Return an image of the view as a row, with zero in the columns that summarise."""
        return np.pad(kept := image[self.voxels], (0, width - len(kept)))

    def rows(self, values: np.ndarray) -> np.ndarray:
        """Return the columns that have the inner products of the images."""
        return values[:, : -self.layout.values.shape[1]]

    def cores(self, values: np.ndarray) -> Cores:
        """Return the cores of the images that ``values`` stand for."""
        cores = values[:, -self.layout.values.shape[1] :]
        if not self.voxels.any():
            return self.layout._replace(values=cores)
        box = tuple(slice(places.min(), places.max() + 1) for places in np.nonzero(self.voxels))
        factors = [factor[:, part] for factor, part in zip(self.layout.factors, box, strict=True)]
        inside = np.ascontiguousarray(self.voxels[box])

        def reduce(group: np.ndarray) -> np.ndarray:
            image, parts = np.zeros((1, *inside.shape), np.float32), []
            for row in group:
                image.ravel()[inside.ravel()] = row
                parts.append(multiply_axes(image, factors))
            return np.concatenate(parts)

        kept = values[:, : np.count_nonzero(inside)]
        groups = np.array_split(kept, 1 + len(kept) // _SCANS_AT_ONCE)
        return self.layout._replace(values=cores + np.concatenate(list(in_threads(reduce, groups))))

import numpy as np

from fdnn_neuro import FDNNClassifier
from fdnn_neuro.classifiers.basis import reduce_images
from fdnn_neuro.classifiers.recipe import make_recipe
from fdnn_neuro.pipeline.memory import Allocator
from fdnn_neuro.pipeline.sketch import Sketch


def test_mixed_and_filled_sketches_stand_for_mixed_and_filled_images():
    rng, recipe = np.random.default_rng(0), make_recipe(FDNNClassifier().get_params())
    images, mask = rng.normal(5, 1, (9, 30, 40, 8)).astype(np.float32), np.ones((30, 40, 8), bool)
    changing = np.zeros_like(mask)
    changing[3:9, 20:, 1:4] = rng.random((6, 20, 3)) < 0.7
    sketch, values = Sketch.of(images, changing, mask, recipe, Allocator())

    images[2, changing] = values[2, : changing.sum()] = 7
    mixing = rng.normal(size=(9, 9)).astype(np.float32)
    images, values = np.tensordot(mixing, images, 1), mixing @ values
    expected = reduce_images(images, mask, recipe).values
    np.testing.assert_allclose(sketch.cores(values).values, expected, atol=1e-3)
    rows, voxels = sketch.rows(values).astype(float), images.reshape(9, -1).astype(float)
    np.testing.assert_allclose(rows @ rows.T, voxels @ voxels.T, rtol=1e-5, atol=1)

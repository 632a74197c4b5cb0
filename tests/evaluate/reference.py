"""The slow way to score edits, and a cone that is used whether or not it pays."""

import numpy as np

from onepixel_fast.core.edits import apply_edits, to_probabilities
from onepixel_fast.evaluate.paths import Simplified

WHOLE_GRAPH = 10**6


def awkward_edits(rng, images, slots, pixels):
    """Random candidates, among them every corner, a pixel named twice, neighbours, and one that changes nothing."""
    height, width, channels = images.shape[1:]
    edits = rng.integers(0, [height, width, *[256] * channels], (len(slots), pixels, 2 + channels), dtype=np.int32)
    edits[:4, 0, :2] = [(y, x) for y in (0, height - 1) for x in (0, width - 1)]
    edits[4, -1, :2] = edits[4, 0, :2]
    edits[5, :, 0], edits[5, :, 1] = edits[5, 0, 0], np.arange(pixels) % width
    edits[6, :, 2:] = images[slots[6], edits[6, :, 0], edits[6, :, 1]]
    return edits


def slow_scores(model, images, slots, edits):
    return model.scores(np.stack([apply_edits(images[slot], each) for slot, each in zip(slots, edits, strict=True)]))


def assert_same_scores(actual, expected, tolerance=1e-4):
    actual, expected = (np.log(to_probabilities(scores)) for scores in (actual, expected))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def assert_path_is_exact(path, model, seed=0, pixels=3, tolerance=1e-4):
    rng = np.random.default_rng(seed)
    images = rng.integers(0, 256, (3, *path.shape), dtype=np.uint8)
    evaluator = path.evaluator(len(images))
    for _ in range(2):  # the second call reuses buffers, with one image replaced
        images[1] = rng.integers(0, 256, path.shape)
        for slot, image in enumerate(images):
            evaluator.load(slot, image)
        slots = rng.integers(0, len(images), 11, dtype=np.int32)
        edits = awkward_edits(rng, images, slots, pixels)
        expected = slow_scores(model, images, slots, edits)
        assert np.ptp(expected[slots == slots[0]], axis=0).max() > 0 or (slots == slots[0]).sum() == 1
        assert_same_scores(evaluator.scores(slots, edits), expected, tolerance)


def forced_cone(model, *, end=WHOLE_GRAPH, pixels=1):
    simplified = Simplified(model.classifier, model.image_shape, exact=True)
    rewritten = simplified.rewrite(pixels, end)
    return simplified.cone(rewritten, pixels), rewritten

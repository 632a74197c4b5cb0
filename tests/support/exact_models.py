"""Function models with exact arithmetic, whose scores cannot depend on the batch."""

import numpy as np


def noise(count, shape=(6, 7, 3), seed=0):
    return np.random.default_rng(seed).integers(40, 216, (count, *shape), dtype=np.uint8)


def outcomes(results):
    return [(r.index, r.target, r.status, r.edits.tolist(), r.queries) for r in results]


class Linear:
    """Whole-number weights. Some noise images fall to one pixel, and some do not."""

    def __init__(self, shape=(6, 7, 3), classes=4, seed=0):
        self.weights = np.random.default_rng(seed).integers(-8, 9, (int(np.prod(shape)), classes))

    def __call__(self, images):
        return (images.reshape(len(images), -1).astype(np.int64) - 128) @ self.weights / 1024


class Planted:
    """Class 0 wins until `needed` of the weak pixels are bright; then `winner` does. Class 2 rises too, but less."""

    def __init__(self, weak, needed=1, winner=1):
        self.rows, self.columns = np.transpose(weak)
        self.needed, self.winner = needed, winner

    def __call__(self, images):
        lit = (images[:, self.rows, self.columns].min(axis=-1) / 128).clip(max=1).sum(axis=1)
        scores = np.tile([self.needed - 1 / 256, -4.0, -4.0], (len(images), 1))
        scores[:, 2] = lit - 1
        scores[:, self.winner] = lit
        return 4 * scores


class Recording:
    """Keeps every image that a model is called on."""

    def __init__(self, function):
        self.function, self.calls = function, []

    def __call__(self, images):
        self.calls.append(images)
        return self.function(images)

    @property
    def images(self):
        return np.concatenate(self.calls)

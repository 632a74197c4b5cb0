"""The search kernels, written plainly in NumPy and Python."""

import numpy as np
from scipy.special import logsumexp


class ReferenceEvolution:
    """Draws the same random numbers as the kernel, so the two can be compared exactly."""

    def __init__(self, genes, lower, upper, scale, rng):
        self.bounds, self.scale, self.rng = (lower, upper), scale, rng
        self.members = self.children = np.clip(genes, lower, upper)
        self.fitness = None

    def ask(self):
        if self.fitness is not None:
            count = len(self.members)
            first, second, third = (self.rng.random((count, 3)) * [count, count - 1, count - 2]).astype(int).T
            second += second >= first
            third += third >= np.minimum(first, second)
            third += third >= np.maximum(first, second)
            step = self.members[second] - self.members[third]
            self.children = np.clip(self.members[first] + self.scale * step, *self.bounds)
        return np.floor(self.children + 0.5).astype(np.int32)

    def tell(self, fitness):
        old = np.full(len(fitness), -np.inf) if self.fitness is None else self.fitness
        self.members = np.where((fitness > old)[:, None, None], self.children, self.members)
        self.fitness = np.maximum(fitness, old)


def canonical(image, candidate):
    last = {(row, column): colour for row, column, *colour in candidate}
    return tuple((*at, *colour) for at, colour in sorted(last.items()) if colour != image[at].tolist())


class ReferenceMemo:
    def __init__(self, image, clean):
        self.image, self.answers = image, {(): clean}

    def look_up(self, candidates):
        self.keys = [canonical(self.image, candidate) for candidate in candidates.tolist()]
        self.misses = {}
        for row, key in enumerate(self.keys):
            if key not in self.answers:
                self.misses.setdefault(key, row)
        return candidates[list(self.misses.values())]

    def store(self, scores):
        self.answers.update(zip(self.misses, scores, strict=True))

    def scores(self):
        return np.array([self.answers[key] for key in self.keys])


def reference_fitness(scores, label, target):
    watched, sign = (label, -1) if target is None else (target, 1)
    return sign * (scores[:, watched] - logsumexp(np.delete(scores, watched, axis=1), axis=1))


def random_candidates(rng, count, pixels, shape, colours=256):
    """Few `colours` make repeats, and edits that change nothing, common."""
    return rng.integers([*shape[:2], *[colours] * shape[2]], size=(count, pixels, 2 + shape[2])).astype(np.int32)

"""A model whose fast path the tests can watch, resize or make wrong."""

import numpy as np

from onepixel_fast.core.case import Case
from onepixel_fast.core.edits import apply_edits
from onepixel_fast.engine import Settings, run_cases
from onepixel_fast.evaluate.plan import Plan


class WatchedModel:
    def __init__(self, function, fast=None, slots=64, batch=32, sparse=False):
        self.function, self.fast = function, fast or function
        self.slots, self.batch, self.sparse = slots, batch, sparse
        self.held, self.loads, self.untouched_calls, self.fast_calls = {}, [], [], []

    is_function, device, precision = False, "cpu", "exact"

    def plan(self, shape, pixels, **_):
        self.planned_pixels = pixels
        return _Plan(self, None, {}, precision=self.precision)

    def scores_alone(self, images):
        self.untouched_calls.append(len(images))
        return self.function(images)


class _Plan(Plan):
    kind, on_gpu = "dense", False

    def for_blocks(self, block):
        return self

    def evaluator(self, slots=None):
        return _Evaluator(self.path)


class _Evaluator:
    def __init__(self, model):
        self.model, self.slots, self.batch, self.sparse = model, model.slots, model.batch, model.sparse

    def load(self, slot, image):
        assert 0 <= slot < self.slots
        self.model.held[slot] = image.copy()
        self.model.loads.append(image.copy())

    def scores(self, slots, edits):
        self.model.fast_calls.append(slots)
        images = [apply_edits(self.model.held[slot], candidate) for slot, candidate in zip(slots, edits, strict=True)]
        return self.model.fast(np.stack(images))


def cases_of(images, **fields):
    return [Case(index, str(index), image, **fields) for index, image in enumerate(images)]


def run(model, cases, **settings):
    finished = sorted(run_cases(model, cases, Settings.of(**settings)), key=lambda done: done.case.index)
    return [result for done in finished for result in done.results]


class Scripted:
    """A strategy that plays the rounds given for each target, and keeps what it was told."""

    name, default_budget, bytes_per_query = "scripted", 1000, 0

    def __init__(self, rounds, moves_one_pixel=False, shares_answers=False):
        self.rounds, self.moves_one_pixel, self.shares_answers = rounds, moves_one_pixel, shares_answers
        self.told, self.known = [], []

    def start(self, task):
        self.left = list(self.rounds[task.goal.target] if isinstance(self.rounds, dict) else self.rounds)
        self.known.append(task.known()[0].tolist())
        return self

    def ask(self):
        return np.array(self.left.pop(0) if self.left else [], np.int32)

    def tell(self, scores, fitness):
        self.told.append(scores)

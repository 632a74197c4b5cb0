"""What a fast path must show before it is used: the untouched model's scores, and sooner."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from itertools import islice
from typing import TypeVar

import numpy as np

from onepixel_fast.classifiers.base import probe_images
from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
from onepixel_fast.classifiers.scores import agree
from onepixel_fast.core.edits import Edits, ImageShape, Scores, apply_edits
from onepixel_fast.evaluate.base import Declined, Fault, attempt
from onepixel_fast.evaluate.cone.evaluator import ConePath
from onepixel_fast.evaluate.dense import DensePath
from onepixel_fast.evaluate.lanes import Pace

AnyPath = TypeVar("AnyPath", DensePath, ConePath)

_CHECKED_PIXELS = 6
_RACE_SECONDS = 0.01  # the least that one timing should last
_RACE_ROUNDS, _LONGEST_RACE = 4, 1.0
_RESOLVED_LOG_ODDS = 7
_WORTHWHILE = 1.1  # the race is on one thread, and a cone loses more when threads share memory


def random_edits(shape: ImageShape, candidates: int, pixels: int) -> Edits:
    bounds = [shape.height, shape.width] + [256] * shape.channels
    return np.random.default_rng(0).integers(0, bounds, (candidates, pixels, len(bounds)), dtype=np.int32)


class Check:
    """Three candidates on two images, in one batch, with edits in every corner and a pixel named twice."""

    def __init__(self, classifier: OnnxClassifier, shape: ImageShape, exact: bool) -> None:
        self._images = probe_images(shape)[[0, -1]]
        self._slots = np.array([1, 0, 1], np.int32)
        self._edits = random_edits(shape, len(self._slots), _CHECKED_PIXELS)
        self._edits[0, :4, :2] = [(y, x) for y in (0, shape.height - 1) for x in (0, shape.width - 1)]
        self._edits[1, 0, :2] = self._edits[1, 1, :2]
        painted = [apply_edits(self._images[slot], edits) for slot, edits in zip(self._slots, self._edits, strict=True)]
        self._expected = classifier.scores(np.stack(painted))
        self._tags = classifier.multilabel
        self._lone_sigmoid = classifier.score_kind == "probabilities" and classifier.class_count == 2
        # TF32 keeps as many bits as float16.
        self._precision = np.dtype(np.float16) if classifier.device == "cuda" and not exact else classifier.dtype

    def __call__(self, path: AnyPath, *, freed: bool = True) -> AnyPath:
        """A graph whose batch was `freed` must get the candidates together, even if its own chunks are smaller."""
        pace = path.pace._replace(threads=1, chunk=4 * _CHECKED_PIXELS if freed else path.pace.chunk)
        evaluator = dataclasses.replace(path, pace=pace).evaluator(len(self._images))
        for slot, image in enumerate(self._images):
            evaluator.load(slot, image)
        sides = self._expected, evaluator.scores(self._slots, self._edits)
        if self._tags:
            sides = _anchored(sides[0]), _anchored(sides[1])
        elif self._lone_sigmoid:
            sides = _resolved(sides[0]), _resolved(sides[1])
        if not agree(*sides, self._precision):
            raise Fault("the rewritten graph gives other scores than the untouched model")
        return path


def check_screen(path: ConePath) -> ConePath:
    """A screen owes only this: where nothing changes, it gives the clean run's scores."""
    image, slots = probe_images(path.shape)[0], np.zeros(3, np.int32)
    edits = random_edits(path.shape, len(slots), 1)
    edits[1, 0, 2:] = image[edits[1, 0, 0], edits[1, 0, 1]]

    def run(chunk: int) -> ConePath:
        evaluator = dataclasses.replace(path, pace=Pace(1, chunk)).evaluator(1)
        evaluator.load(0, image)
        if not agree(evaluator.scores(slots, edits)[1:2], evaluator.held_scores(slots[:1]), np.dtype(np.float16)):
            raise Fault("a screen gives other scores than the clean run for an unedited image")
        return path

    with contextlib.suppress(Fault):
        return attempt(lambda: run(len(slots)))
    run(1)
    raise Declined("the graph's batch size cannot be freed")


def _resolved(scores: Scores) -> Scores:
    """The other class of a sigmoid is 1 - p, which is mostly rounding once p is near 1."""
    return np.maximum(scores - scores.max(axis=1, keepdims=True), -_RESOLVED_LOG_ODDS)


def _anchored(log_odds: Scores) -> Scores:
    """Each tag as two classes of its own, since a tag's level matters and `agree` ignores a row's."""
    return _resolved(np.stack([np.zeros(log_odds.size), log_odds.ravel()], axis=1))


def faster(cone: ConePath, rival: ConePath | DensePath) -> bool:
    # A thread's own clock ignores other programs, but it cannot see a GPU.
    clock = time.thread_time if cone.device == "cpu" else time.perf_counter

    def timings(path: ConePath | DensePath) -> Iterator[float]:
        evaluator = dataclasses.replace(path, pace=path.pace._replace(threads=1)).evaluator(1)  # type: ignore[type-var]
        evaluator.load(0, probe_images(path.shape)[0])
        edits = random_edits(path.shape, path.pace.chunk, cone.pixels)
        slots = np.zeros(len(edits), np.int32)
        evaluator.scores(slots, edits)
        while True:
            runs, start = 0, clock()
            while (elapsed := clock() - start) < _RACE_SECONDS:
                evaluator.scores(slots, edits)
                runs += 1
            yield elapsed / runs / len(edits)

    # Taking turns, and keeping each side's best, stops one slow moment from deciding.
    deadline, best = clock() + _LONGEST_RACE, np.full(2, np.inf)
    for pair in islice(zip(timings(rival), timings(cone), strict=True), _RACE_ROUNDS):
        best = np.minimum(best, pair)
        if clock() > deadline:
            break
    return bool(best[0] > _WORTHWHILE * best[1])

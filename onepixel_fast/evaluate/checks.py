"""What a fast path must show before it is used: the untouched model's scores, and sooner."""

import contextlib
import dataclasses
import time
from collections.abc import Iterator
from itertools import islice

import numpy as np

from onepixel_fast.classifiers.base import probe_images
from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
from onepixel_fast.classifiers.scores import agree
from onepixel_fast.core.edits import Edits, ImageShape, Scores, apply_edits
from onepixel_fast.evaluate.base import Declined, Fault, attempt
from onepixel_fast.evaluate.cone.evaluator import ConePath
from onepixel_fast.evaluate.dense import DensePath
from onepixel_fast.evaluate.lanes import Pace
from onepixel_fast.evaluate.timing import measure, warmed_scoring

type AnyPath = DensePath | ConePath

_CHECKED_PIXELS = 6
_CHECKED_CHUNK = 256  # holds all the candidates, however much their edits weigh
_EFFECT_SHARE = 0.05  # of the largest effect, by which a path may miss
_BYTE_EFFECT_SHARE = 0.25  # the same in 8 bits. The probes' effects are small, and so their errors a large share
_ROUNDING, _SIGMOID_ROUNDING = 1e-5, 5e-5
_BEHIND = 30  # classes further behind have probabilities that are mostly rounding
_RACE_SECONDS = 0.01  # the least that one timing should last
_RACE_ROUNDS, _LONGEST_RACE = 4, 1.0
_RESOLVED_LOG_ODDS = 7
_WORTHWHILE = 1.1  # the race is on one thread, and a cone loses more when threads share memory


def random_edits(shape: ImageShape, candidates: int, pixels: int) -> Edits:
    bounds = [shape.height, shape.width] + [256] * shape.channels
    return np.random.default_rng(0).integers(0, bounds, (candidates, pixels, len(bounds)), dtype=np.int32)


class Check:
    """Two pairs of candidates, each on one image, with edits in every corner, a pixel named twice, and none at all.

    A few pixels may move the scores by less than `agree` allows, so what differs within each pair is compared too.
    """

    def __init__(self, classifier: OnnxClassifier, shape: ImageShape) -> None:
        self._images = probe_images(shape)[[0, -1]]
        self._slots = np.array([1, 0, 1, 0], np.int32)
        self._edits = edits = random_edits(shape, len(self._slots), _CHECKED_PIXELS)
        edits[0, :4, :2] = [(y, x) for y in (0, shape.height - 1) for x in (0, shape.width - 1)]
        edits[1, 0, :2] = edits[1, 1, :2]
        edits[3, :, 2:] = self._images[0, edits[3, :, 0], edits[3, :, 1]]
        painted = [apply_edits(self._images[slot], each) for slot, each in zip(self._slots, edits, strict=True)]
        self._expected = classifier.scores(np.stack(painted))
        self._tags = classifier.multilabel
        self._lone_sigmoid = classifier.score_kind == "probabilities" and classifier.class_count == 2
        self._precision = classifier.precision if classifier.device == "cuda" else classifier.dtype
        self.coarse = np.float16 in (classifier.precision, classifier.dtype)

    def __call__[Checked: AnyPath](self, path: Checked, *, freed: bool = True) -> Checked:
        """A graph whose batch was `freed` must get the candidates together, even if its own chunks are smaller."""
        if isinstance(path, ConePath) and path.painter:  # which would otherwise take these candidates from the cone
            self(path.painter)
            self(dataclasses.replace(path, painter=None))
        else:
            self._checked_scores(path, freed)
        return path

    def sharpen(self, widened: DensePath) -> None:
        """In float16, rounding is as large as an effect. From now on, the graph in float32 is the reference."""
        self._expected = self._checked_scores(widened, freed=True)
        self._precision, self.coarse = np.dtype(np.float32), False

    def _checked_scores(self, path: AnyPath, freed: bool) -> Scores:
        pace = path.pace._replace(threads=1, chunk=_CHECKED_CHUNK if freed else path.pace.chunk)
        evaluator = dataclasses.replace(path, pace=pace).evaluator(len(self._images))
        for slot, image in enumerate(self._images):
            evaluator.load(slot, image)
        scores = evaluator.scores(self._slots, self._edits)
        sides, rounding = (self._expected, scores), _ROUNDING
        if self._tags or self._lone_sigmoid:
            resolve = _anchored if self._tags else _resolved
            sides, rounding = (resolve(sides[0]), resolve(sides[1])), _SIGMOID_ROUNDING
        if isinstance(path, ConePath) and path.rounds:
            unedited = slice(len(sides[0]) * 3 // 4, None)
            exact_at_rest = agree(sides[0][unedited], sides[1][unedited], self._precision)
            if not (exact_at_rest and _same_effects(*sides, rounding, _BYTE_EFFECT_SHARE)):
                raise Declined("they are too coarse for this model")
        elif not (agree(*sides, self._precision) and (self.coarse or _same_effects(*sides, rounding, _EFFECT_SHARE))):
            raise Fault("the rewritten graph gives other scores than the untouched model")
        return scores


def _same_effects(expected: Scores, scores: Scores, rounding: float, share: float) -> bool:
    """The first half of the rows against the second. `rounding` is a share of the scores' size."""
    leads = [np.maximum(side - side.max(axis=1, keepdims=True), -_BEHIND) for side in (expected, scores)]
    wanted, got = (np.nan_to_num(np.subtract(*np.split(side, 2))) for side in leads)
    size = max(np.nan_to_num(abs(side)).max() for side in (expected, scores))
    return bool(abs(got - wanted).max() <= share * abs(wanted).max() + rounding * size)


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


def faster(cone: ConePath, rival: AnyPath) -> bool:
    # A thread's own clock ignores other programs, but it cannot see a GPU.
    clock = time.thread_time if cone.device == "cpu" else time.perf_counter

    def timings(path: AnyPath) -> Iterator[float]:
        evaluator = dataclasses.replace(path, pace=path.pace._replace(threads=1)).evaluator(1)  # type: ignore[type-var]
        edits = random_edits(path.shape, path.pace.chunk, cone.pixels)
        score = warmed_scoring(evaluator, probe_images(path.shape)[0], edits)
        while True:
            yield measure(score, _RACE_SECONDS, clock).seconds / len(edits)

    # Taking turns, and keeping each side's best, stops one slow moment from deciding.
    deadline, best = clock() + _LONGEST_RACE, np.full(2, np.inf)
    for pair in islice(zip(timings(rival), timings(cone), strict=True), _RACE_ROUNDS):
        best = np.minimum(best, pair)
        if clock() > deadline:
            break
    return bool(best[0] > _WORTHWHILE * best[1])

"""The dense evaluator: paint each candidate into a whole image, and run the whole model."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.classifiers.base import Classifier
from onepixel_fast.classifiers.encoding import Encoding, Preprocessing
from onepixel_fast.core.edits import Edits, Image, ImageShape, Scores
from onepixel_fast.evaluate.base import Slots, slots_for
from onepixel_fast.evaluate.lanes import Lanes, Pace
from onepixel_kernels.paint import Canvas


@dataclass(frozen=True)
class DensePath:
    run: Callable[[NDArray[Any]], Scores]  # takes a batch of encoded images, which it must leave as they are
    shape: ImageShape
    encoding: Encoding
    pace: Pace

    @property
    def usual_slots(self) -> int:
        return slots_for(math.prod(self.shape) * self.encoding.table.itemsize)

    def evaluator(self, slots: int | None = None) -> DenseEvaluator:
        return DenseEvaluator(self, slots or self.usual_slots)


class DenseEvaluator:
    sparse = False

    def __init__(self, path: DensePath, slots: int) -> None:
        encoding, shape = path.encoding, path.shape
        self.slots, self.batch = slots, path.pace.batch
        self._path = path
        self._bases = np.empty((slots, math.prod(shape)), encoding.table.dtype)
        self._versions = np.zeros(slots, np.int64)
        self._loads = count(1)
        self._lanes = Lanes(
            path.pace, lambda: Canvas(path.pace.chunk, shape, encoding.table, encoding.order, encoding.channels_first)
        )

    def load(self, slot: int, image: Image) -> None:
        self._bases[slot] = self._path.encoding(image[None]).ravel()
        self._versions[slot] = next(self._loads)

    def held_scores(self, slots: Slots) -> Scores:
        return self.scores(slots, np.empty((len(slots), 0, 2 + self._path.shape.channels), np.int32))

    def scores(self, slots: Slots, edits: Edits) -> Scores:
        return self._lanes.scores(self._score_chunk, slots, edits)

    def _score_chunk(self, canvas: Canvas, slots: Slots, edits: Edits) -> Scores:
        batch = canvas.paint(self._bases, self._versions, slots, edits)
        return self._path.run(batch.reshape(len(batch), *self._path.encoding.shape))


def through_classifier(classifier: Classifier, shape: ImageShape) -> DensePath:
    """For a model that only takes images. It gets a copy, which it may keep or change."""
    as_they_are = Encoding.of(Preprocessing(scale=1), shape, shape.channels, False, np.uint8)
    return DensePath(
        lambda batch: classifier.scores(batch.copy()), shape, as_they_are, Pace(1, classifier.batch_size(shape))
    )

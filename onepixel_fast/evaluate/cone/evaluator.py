"""Running a rewrite against a pool. Only indices and scores cross to and from the session's device."""

from dataclasses import dataclass

import numpy as np
import onnxruntime as ort

from onepixel_fast.classifiers.runtime import Device
from onepixel_fast.classifiers.scores import decode
from onepixel_fast.core.edits import Edits, Image, ImageShape, Scores
from onepixel_fast.evaluate.base import Slots, slots_for
from onepixel_fast.evaluate.cone.indices import IndexProgram
from onepixel_fast.evaluate.cone.pool import CleanRun, Pool
from onepixel_fast.evaluate.cone.trace import SLOTS
from onepixel_fast.evaluate.lanes import Lanes, Pace
from onepixel_kernels.cone import Indexer


@dataclass(frozen=True)
class ConePath:
    clean: CleanRun
    cone: ort.InferenceSession
    program: IndexProgram
    indices: dict[str, tuple[str, tuple[int, ...]]]
    one_image: bool  # all the candidates of a run must edit the same image
    pixels: int
    pace: Pace
    sparse: bool = True  # false if it only paints, and then runs whole maps

    @property
    def shape(self) -> ImageShape:
        return self.clean.shape

    @property
    def device(self) -> Device:
        return self.clean.device

    def evaluator(self, slots: int | None = None) -> "ConeEvaluator":
        slots = slots or slots_for(self.clean.bytes_per_image)
        return ConeEvaluator(self, Pool(self.clean, slots, self.pace.threads))


class ConeEvaluator:
    sparse = True

    def __init__(self, path: ConePath, pool: Pool) -> None:
        self.slots, self.batch = len(pool.images), path.pace.batch
        self._path, self._pool = path, pool
        self._lanes = Lanes(path.pace, path.program.indexer)
        arrays, inputs = path.program.names(), {value.name for value in path.cone.get_inputs()}
        self._indices = [(name, arrays.index(array), (-1, *tail)) for name, (array, tail) in path.indices.items()]
        self._activations = {name: value for name, value in pool.activations.items() if name in inputs}

    def load(self, slot: int, image: Image) -> None:
        self._pool.load(slot, image)

    def held_scores(self, slots: Slots) -> Scores:
        return self._pool.scores(slots)

    def scores(self, slots: Slots, edits: Edits) -> Scores:
        self._pool.refresh(slots)
        weight = self._weight(slots, edits)
        if not self._path.one_image:
            return self._lanes.scores(self._score_chunk, slots, edits, weight)
        groups = [np.flatnonzero(slots == slot) for slot in np.unique(slots)]
        parts = [self._lanes.scores(self._score_chunk, slots[group], edits[group], weight) for group in groups]
        return np.concatenate(parts)[np.argsort(np.concatenate(groups))]

    def _weight(self, slots: Slots, edits: Edits) -> float:
        """Candidates that change more pixels than planned get smaller chunks, which bounds their memory."""
        if edits.shape[1] <= self._path.pixels:
            return 1
        changed = (self._pool.images[slots[:, None], edits[..., 0], edits[..., 1]] != edits[..., 2:]).any(axis=2)
        distinct = changed.sum() - (changed[:, 1:] & (edits[:, 1:] == edits[:, :-1]).all(axis=2)).sum()
        return max(1, distinct / len(edits) / self._path.pixels)

    def _score_chunk(self, indexer: Indexer, slots: Slots, edits: Edits) -> Scores:
        arrays = indexer.build(self._pool.images, slots, edits)
        indices = {name: arrays[at].reshape(shape) for name, at, shape in self._indices}
        raw = self._path.cone.run(None, {SLOTS: slots, **self._activations, **indices})[0]
        return decode(raw, len(slots), self._path.clean.score_kind)

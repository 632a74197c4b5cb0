"""Running a rewrite against a pool. The activations stay on the session's device."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from onepixel_fast.classifiers.runtime import Device
from onepixel_fast.classifiers.scores import decode
from onepixel_fast.core.edits import Edits, Image, ImageShape, Scores
from onepixel_fast.evaluate.base import Slots
from onepixel_fast.evaluate.cone.derived import EDITS
from onepixel_fast.evaluate.cone.indices import IndexProgram
from onepixel_fast.evaluate.cone.pool import CleanRun, Pool
from onepixel_fast.evaluate.cone.trace import SLOTS
from onepixel_fast.evaluate.lanes import Lanes, Pace
from onepixel_kernels.cone import Indexer, live_edits


@dataclass(frozen=True)
class ConePath:
    clean: CleanRun
    cone: ort.InferenceSession
    program: IndexProgram
    indices: dict[str, tuple[str, tuple[int, ...]]]
    one_image: bool  # all the candidates of a run must edit the same image
    pixels: int
    pace: Pace
    rounds: bool  # some of its products are in 8 bits
    sparse: bool = True  # false if it only paints, and then runs whole maps
    pair_weight: float | None = None  # if the graph derives its indices: what each pair of edits adds to a candidate
    most_pixels: int = 0  # such a graph's blocks never merge, so past this many edits whole maps cost less
    painter: ConePath | None = None  # which takes those candidates

    @property
    def shape(self) -> ImageShape:
        return self.clean.shape

    @property
    def device(self) -> Device:
        return self.clean.device

    @property
    def usual_slots(self) -> int:
        return self.clean.usual_slots

    def for_blocks(self, block: int) -> ConePath:
        """A block's cone is hardly wider than one pixel's, so a run takes as many blocks as it would pixels."""
        merges = self.pair_weight is None  # on a GPU each edit has rows of its own
        return replace(self, pixels=self.pixels * block) if merges else self

    def evaluator(self, slots: int | None = None) -> ConeEvaluator:
        return self.on(Pool(self.clean, slots or self.usual_slots, self.pace.threads))

    def on(self, pool: Pool) -> ConeEvaluator:
        return _HostIndexed(self, pool) if self.pair_weight is None else _SelfIndexed(self, pool)


class ConeEvaluator(ABC):
    def __init__(self, path: ConePath, pool: Pool) -> None:
        self.slots, self.batch, self.sparse = len(pool.images), path.pace.batch, path.sparse
        self._path, self._pool = path, pool
        inputs = {value.name for value in path.cone.get_inputs()}
        self._activations = {name: value for name, value in pool.activations.items() if name in inputs}

    def load(self, slot: int, image: Image) -> None:
        self._pool.load(slot, image)

    def held_scores(self, slots: Slots) -> Scores:
        return self._pool.scores(slots)

    def scores(self, slots: Slots, edits: Edits) -> Scores:
        self._pool.refresh(slots)
        if not self._path.one_image:
            return self._scores(slots, edits)
        return _by_group(slots, lambda _, rows: self._scores(slots[rows], edits[rows]))

    @abstractmethod
    def _scores(self, slots: Slots, edits: Edits) -> Scores: ...

    def _run(self, slots: Slots, inputs: dict[str, NDArray[Any]]) -> Scores:
        raw = self._path.cone.run(None, {SLOTS: slots, **self._activations, **inputs})[0]
        return decode(raw, len(slots), self._path.clean.score_kind)


class _HostIndexed(ConeEvaluator):
    """The host lists exactly the changed rows, which is the least work where there is no bus to cross."""

    def __init__(self, path: ConePath, pool: Pool) -> None:
        super().__init__(path, pool)
        self._lanes, arrays = Lanes(path.pace, path.program.indexer), path.program.names()
        self._indices = [(name, arrays.index(array), (-1, *tail)) for name, (array, tail) in path.indices.items()]

    def _scores(self, slots: Slots, edits: Edits) -> Scores:
        return self._lanes.scores(self._score_chunk, slots, edits, self._weight(slots, edits))

    def _weight(self, slots: Slots, edits: Edits) -> float:
        """Candidates that change more pixels than planned get smaller chunks, which bounds their memory."""
        if edits.shape[1] <= self._path.pixels:
            return 1
        changed = (self._pool.images[slots[:, None], edits[..., 0], edits[..., 1]] != edits[..., 2:]).any(axis=2)
        distinct = changed.sum() - (changed[:, 1:] & (edits[:, 1:] == edits[:, :-1]).all(axis=2)).sum()
        return max(1, distinct / len(edits) / self._path.pixels)

    def _score_chunk(self, indexer: Indexer, slots: Slots, edits: Edits) -> Scores:
        arrays = indexer.build(self._pool.images, slots, edits)
        return self._run(slots, {name: arrays[at].reshape(shape) for name, at, shape in self._indices})


class _SelfIndexed(ConeEvaluator):
    """The graph gets only edits and slots."""

    def __init__(self, path: ConePath, pool: Pool) -> None:
        super().__init__(path, pool)
        self._lanes = Lanes(path.pace, lambda: None)
        self._painter = _SelfIndexed(path.painter, pool) if path.painter else None

    def _scores(self, slots: Slots, edits: Edits) -> Scores:
        path, (edits, counts) = self._path, live_edits(self._pool.images, slots, edits)
        if (most := int(counts.max())) <= path.pixels:
            return self._score_alike(slots, edits, most)

        def score(group: int, rows: NDArray[np.intp]) -> Scores:
            evaluator = self._painter if group == 2 and self._painter else self
            return evaluator._score_alike(slots[rows], edits[rows], int(counts[rows].max()))

        # A run's candidates all cost as much as the one with most edits.
        groups = np.searchsorted([path.pixels, max(path.pixels, path.most_pixels)], counts)
        return _by_group(groups, score)

    def _score_alike(self, slots: Slots, edits: Edits, count: int) -> Scores:
        path, count = self._path, max(count, 1)
        weight = max(1, count / path.pixels * path.sparse, count**2 * (path.pair_weight or 0))
        return self._lanes.scores(self._score_chunk, slots, edits[:, :count], weight)

    def _score_chunk(self, _: None, slots: Slots, edits: Edits) -> Scores:
        slots, edits = (np.concatenate([each[:1], each]) for each in (slots, edits))
        edits[0, :, 0] = self._path.shape.height  # candidate 0 changes nothing
        return self._run(slots, {EDITS: edits})[1:]


def _by_group(groups: NDArray[Any], score: Callable[[Any, NDArray[np.intp]], Scores]) -> Scores:
    members = {name: np.flatnonzero(groups == name) for name in np.unique(groups)}
    parts = [score(name, rows) for name, rows in members.items()]
    return np.concatenate(parts)[np.argsort(np.concatenate(list(members.values())))]

"""Running a rewrite. Clean activations stay on the session's device; only indices and scores cross."""

from dataclasses import dataclass

import numpy as np
import onnxruntime as ort

from onepixel_fast.classifiers.encoding import Encoding
from onepixel_fast.classifiers.runtime import Device
from onepixel_fast.classifiers.scores import ScoreKind, decode
from onepixel_fast.core.edits import Edits, Image, ImageShape, Scores
from onepixel_fast.evaluate.base import Slots, slots_for
from onepixel_fast.evaluate.cone.indices import IndexProgram
from onepixel_fast.evaluate.cone.rewrite import IMAGE
from onepixel_fast.evaluate.cone.trace import SLOTS
from onepixel_fast.evaluate.lanes import Lanes, Pace
from onepixel_kernels.cone import Indexer


@dataclass(frozen=True)
class ConePath:
    clean: ort.InferenceSession
    cone: ort.InferenceSession
    program: IndexProgram
    indices: dict[str, tuple[str, tuple[int, ...]]]
    stored: dict[str, tuple[int, int, np.dtype]]  # rows, width and type of each clean activation
    shape: ImageShape
    encoding: Encoding
    pixels: int
    score_kind: ScoreKind
    device: Device
    pace: Pace
    sparse: bool = True  # false if it only paints, and then runs whole maps

    def evaluator(self, slots: int | None = None) -> "ConeEvaluator":
        held = sum(rows * width * dtype.itemsize for rows, width, dtype in self.stored.values())
        return ConeEvaluator(self, slots or slots_for(held))


class ConeEvaluator:
    sparse = True

    def __init__(self, path: ConePath, slots: int) -> None:
        self.slots, self.batch = slots, path.pace.batch
        self._path = path
        self._images = np.zeros((slots, *path.shape), np.uint8)
        self._stale = np.ones(slots, bool)
        self._pools = {
            name: ort.OrtValue.ortvalue_from_shape_and_type([slots * rows, width], dtype.type, path.device)
            for name, (rows, width, dtype) in path.stored.items()
        }
        self._lanes = Lanes(path.pace, path.program.indexer)
        arrays = path.program.names()
        self._indices = [(name, arrays.index(array), (-1, *tail)) for name, (array, tail) in path.indices.items()]

    def load(self, slot: int, image: Image) -> None:
        if not np.array_equal(self._images[slot], image):
            self._images[slot], self._stale[slot] = image, True

    def scores(self, slots: Slots, edits: Edits) -> Scores:
        if (stale := self._stale[slots]).any():
            self._lanes.each(self._run_clean, np.unique(slots[stale]).tolist())
        return self._lanes.scores(self._score_chunk, slots, edits, self._heaviness(slots, edits))

    def _heaviness(self, slots: Slots, edits: Edits) -> float:
        """Candidates that change more pixels than planned get smaller chunks, which bounds their memory."""
        if edits.shape[1] <= self._path.pixels:
            return 1
        changed = (self._images[slots[:, None], edits[..., 0], edits[..., 1]] != edits[..., 2:]).any(axis=2)
        distinct = changed.sum() - (changed[:, 1:] & (edits[:, 1:] == edits[:, :-1]).all(axis=2)).sum()
        return max(1, distinct / len(edits) / self._path.pixels)

    def _run_clean(self, _: Indexer, slot: int) -> None:
        """The clean graph writes straight into the slot's part of each pool."""
        path = self._path
        binding = path.clean.io_binding()
        binding.bind_cpu_input(IMAGE, path.encoding(self._images[slot : slot + 1]))
        for name, (rows, width, dtype) in path.stored.items():
            address = self._pools[name].data_ptr() + slot * rows * width * dtype.itemsize
            binding.bind_output(name, path.device, 0, dtype.type, [rows, width], address)
        binding.synchronize_inputs()
        path.clean.run_with_iobinding(binding)
        binding.synchronize_outputs()
        self._stale[slot] = False

    def _score_chunk(self, indexer: Indexer, slots: Slots, edits: Edits) -> Scores:
        arrays = indexer.build(self._images, slots, edits)
        feed = {SLOTS: slots, **self._pools, **{name: arrays[at].reshape(shape) for name, at, shape in self._indices}}
        return decode(self._path.cone.run(None, feed)[0], len(slots), self._path.score_kind)

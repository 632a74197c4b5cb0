"""The clean run, and the pool where it leaves the held images' activations, on the session's device."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import onnx_ir as ir
import onnxruntime as ort

from onepixel_fast.classifiers.encoding import Encoding
from onepixel_fast.classifiers.runtime import Device
from onepixel_fast.classifiers.scores import ScoreKind, decode
from onepixel_fast.core.edits import Image, ImageShape, Scores
from onepixel_fast.evaluate.base import Slots, slots_for
from onepixel_fast.evaluate.cone.trace import Stored
from onepixel_fast.evaluate.graph.builder import GraphBuilder
from onepixel_fast.evaluate.graph.nodes import attribute, static_shape
from onepixel_fast.evaluate.lanes import Lanes, Pace

IMAGE, SCORES = "image", "scores"


class Shelf(NamedTuple):
    """One image's share of a stored activation."""

    rows: int
    width: int
    dtype: np.dtype
    written: list[int]  # its shape as the clean graph gives it. A Reshape at the end of a graph would copy it

    @property
    def bytes(self) -> int:
        return self.rows * self.width * self.dtype.itemsize


def clean_graph(model: ir.Model, encoding: Encoding, stored: Iterable[Stored]) -> tuple[ir.Model, dict[str, Shelf]]:
    """One image in; its scores and the stored activations out."""
    graph, source, output = GraphBuilder(model), model.graph.inputs[0], model.graph.outputs[0]
    copies = {source: graph.input(IMAGE, ir.DataType.from_numpy(encoding.table.dtype), [1, *encoding.shape])}
    for node in model.graph:
        operands = [value if value is None else copies.get(value, value) for value in node.inputs]
        copies.update(zip(node.outputs, graph.copy(node, operands), strict=True))
    # The runtime's own idea of such a pool's size may be wrong, and it holds outputs to that.
    misjudged = any(attribute(node, "ceil_mode") for node in model.graph)
    shelves = {}
    for each in sorted(set(stored), key=lambda each: each.name):
        dtype, shape = each.source.dtype or ir.DataType.FLOAT, list(static_shape(each.source))
        shape[0] //= static_shape(source)[0]
        rows = graph.op("Transpose", copies[each.source], perm=list(each.order))
        written = [shape[axis] for axis in each.order]
        graph.output(each.name, graph.op("Reshape", rows, written) if misjudged else rows, dtype)
        shelves[each.name] = Shelf(each.rows, each.width, dtype.numpy(), written)
    graph.output(SCORES, graph.op("Identity", copies[output]), output.dtype)
    return graph.finish(), shelves


@dataclass(frozen=True)
class CleanRun:
    session: ort.InferenceSession
    shelves: dict[str, Shelf]
    shape: ImageShape
    encoding: Encoding
    score_kind: ScoreKind
    device: Device

    @property
    def usual_slots(self) -> int:
        return slots_for(sum(shelf.bytes for shelf in self.shelves.values()))


class Pool:
    def __init__(self, clean: CleanRun, slots: int, threads: int) -> None:
        self.clean = clean
        self.images = np.zeros((slots, *clean.shape), np.uint8)
        self.activations = {
            name: ort.OrtValue.ortvalue_from_shape_and_type([slots * rows, width], dtype.type, clean.device)
            for name, (rows, width, dtype, _) in clean.shelves.items()
        }
        self._stale = np.ones(slots, bool)
        self._scores: dict[int, Scores] = {}
        self._lanes = Lanes(Pace(threads, 1), clean.session.io_binding)

    def load(self, slot: int, image: Image) -> None:
        if not np.array_equal(self.images[slot], image):
            self.images[slot], self._stale[slot] = image, True

    def refresh(self, slots: Slots) -> None:
        if (stale := self._stale[slots]).any():
            self._lanes.each(self._run, np.unique(slots[stale]).tolist())

    def scores(self, slots: Slots) -> Scores:
        self.refresh(slots)
        return np.concatenate([self._scores[slot] for slot in slots.tolist()])

    def _run(self, binding: ort.IOBinding, slot: int) -> None:
        """The clean graph writes straight into the slot's part of each activation."""
        clean = self.clean
        binding.clear_binding_outputs()
        binding.bind_cpu_input(IMAGE, clean.encoding(self.images[slot : slot + 1]))
        binding.bind_output(SCORES, "cpu")
        for name, shelf in clean.shelves.items():
            address = self.activations[name].data_ptr() + slot * shelf.bytes
            binding.bind_output(name, clean.device, 0, shelf.dtype.type, shelf.written, address)
        binding.synchronize_inputs()
        clean.session.run_with_iobinding(binding)
        binding.synchronize_outputs()
        self._scores[slot] = decode(binding.get_outputs()[0].numpy(), 1, clean.score_kind)
        self._stale[slot] = False

"""A cone graph being written: its inputs, the clean activations that it needs, and its cost so far."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import onnx_ir as ir

from onepixel_fast.core.edits import ImageShape
from onepixel_fast.evaluate.cone.costs import Costs
from onepixel_fast.evaluate.cone.geometry import Region, Window, expected_count
from onepixel_fast.evaluate.cone.indices import IndexProgram
from onepixel_fast.evaluate.cone.levels import Level
from onepixel_fast.evaluate.graph.builder import GraphBuilder
from onepixel_fast.evaluate.graph.nodes import static_shape

SLOTS = "slots"  # the graph input that says which held image each candidate edits


@dataclass(frozen=True)
class Stored:
    """A clean activation that is kept for every held image, as `(rows, width)`."""

    source: ir.Value
    order: tuple[int, ...]  # the transposition that comes before the reshape
    rows: int
    width: int

    @property
    def name(self) -> str:
        """The same in every rewrite of a graph, so that they can share a pool."""
        return f"clean {self.source.name} {self.order} {self.rows}"


class Trace:
    def __init__(self, model: ir.Model, shape: ImageShape, pixels: int, costs: Costs, level: Level | None) -> None:
        self.graph = GraphBuilder(model)
        self.op = self.graph.op
        self.program = IndexProgram(shape)
        self.pixels = pixels
        # A derived index is sought in the block of each of the candidate's edits.
        self.costs = replace(costs, row=costs.row * pixels) if costs.fixed_blocks else costs
        self._batch = static_shape(model.graph.inputs[0])[0]
        self.level = level  # None for the exact cone
        self.spent = 0.0  # estimated nanoseconds per candidate
        self.widest = 0.0  # the most values that one operator writes per candidate
        self.one_image = False  # all the candidates of a run must edit the same image
        self.stored: set[Stored] = set()
        self.indices: dict[str, tuple[str, tuple[int, ...]]] = {}
        self._counts: dict[Hashable, float] = {}
        self._inputs: dict[str, ir.Value] = {}

    def spread(self, region: Region, window: Window) -> Region:
        """Where a change goes through a sliding window. This is where a screen stops it growing."""
        reached = region.through(window)
        return reached.capped(self.level.side(reached)) if self.level else reached

    def count(self, region: Region) -> float:
        """Changed rows per candidate, on average."""
        if self.costs.fixed_blocks:
            return self.pixels * region.block_area
        if region.key not in self._counts:
            self._counts[region.key] = expected_count(*region.reach, self.pixels)
        return self._counts[region.key]

    def is_vector(self, value: ir.Value | None) -> bool:
        """Whether it holds one row of floats for each image."""
        if value is None or value.dtype != ir.DataType.FLOAT or value.shape is None or not value.shape.is_static():
            return False
        return value.const_value is None and len(value.shape) == 2 and value.shape[0] == self._batch

    def spend(self, cost: float, values: float = 0) -> None:
        self.spent += cost
        self.widest = max(self.widest, values)

    def index(self, array: str, *tail: int) -> ir.Value:
        """One of the program's arrays, as a graph input of shape `(rows, *tail)`."""
        name = "_".join([array, *map(str, tail)])
        self.indices[name] = array, tail
        return self._input(name, ir.DataType.INT64, [None, *tail])

    def owners(self, region: Region) -> str:
        """The array of each changed row's candidate."""
        return self.program.rows(region, 0, 1, 0)

    def slots(self) -> ir.Value:
        return self._input(SLOTS, ir.DataType.INT32, [None])

    def clean(self, stored: Stored) -> ir.Value:
        self.stored.add(stored)
        return self._input(stored.name, stored.source.dtype or ir.DataType.FLOAT, [None, stored.width])

    def clean_whole(self, source: ir.Value, slots: ir.Value, order: tuple[int, ...] | None = None) -> ir.Value:
        """`(slots, values)`: the whole clean activation of each slot's image."""
        shape = static_shape(source)
        stored = Stored(source, order or tuple(range(len(shape))), 1, math.prod(shape) // self._batch)
        return self.op("Gather", self.clean(stored), slots)

    def write_rows(self, into: ir.Value, rows_name: str, rows: ir.Value, reduction: str = "none") -> ir.Value:
        """Scatter all but the spare row into a dense matrix. Filling goes to the spare candidate."""
        index = self.index(rows_name, 1)
        if not self.costs.fixed_blocks:
            index, rows = map(self.without_spare, (index, rows))
        return self.op("ScatterND", into, index, rows, reduction=reduction)

    def add_by_candidate(self, into: ir.Value, region: Region, rows: ir.Value, width: int) -> ir.Value:
        """Add all of each candidate's rows into its one row of a dense matrix."""
        op, owners = self.op, self.owners(region)
        if not self.costs.fixed_blocks:
            return self.write_rows(into, owners, rows, "add")
        # A GPU adds colliding rows slowly, and in any order. So each block is summed first.
        index = self.index(owners, region.block_area, 1)
        real = op("Where", op("Greater", index, 0), op("Reshape", rows, [-1, region.block_area, width]), np.float32(0))
        index, sums = op("ReduceMax", index, [1], keepdims=0), op("ReduceSum", real, [1], keepdims=0)
        return op("ScatterND", into, index, sums, reduction="add")

    def without_spare(self, rows: ir.Value) -> ir.Value:
        return self.op("Slice", rows, [1], [np.iinfo(np.int64).max])

    def _input(self, name: str, dtype: ir.DataType, shape: list[int | None]) -> ir.Value:
        if name not in self._inputs:
            self._inputs[name] = self.graph.input(name, dtype, shape)
        return self._inputs[name]

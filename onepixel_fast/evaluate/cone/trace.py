"""A cone graph being written, and the changed rows of each feature map in it."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx_ir as ir

from onepixel_fast.core.edits import ImageShape
from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.costs import Costs
from onepixel_fast.evaluate.cone.geometry import Region, Window
from onepixel_fast.evaluate.cone.indices import IndexProgram
from onepixel_fast.evaluate.graph.builder import GraphBuilder, Operand
from onepixel_fast.evaluate.graph.nodes import static_shape
from onepixel_kernels.cone import Link

SLOTS = "slots"  # the graph input that says which held image each candidate edits


@dataclass(frozen=True)
class Stored:
    """A clean activation that is kept for every held image, as `(rows, width)`."""

    source: ir.Value
    order: tuple[int, ...]  # the transposition that comes before the reshape
    rows: int
    width: int


class Trace:
    def __init__(self, model: ir.Model, shape: ImageShape, pixels: int, costs: Costs) -> None:
        self.graph = GraphBuilder(model)
        self.op = self.graph.op
        self.program = IndexProgram(shape)
        self.pixels, self.costs = pixels, costs
        self.spent = 0.0  # estimated nanoseconds per candidate
        self.widest = 0.0  # the most values that one operator writes per candidate
        self.stored: dict[Stored, str] = {}
        self.indices: dict[str, tuple[str, tuple[int, ...]]] = {}
        self._counts: dict[Hashable, float] = {}
        self._inputs: dict[str, ir.Value] = {}

    def count(self, region: Region) -> float:
        """Changed rows per candidate, on average."""
        if region.key not in self._counts:
            self._counts[region.key] = float(region.chance(self.pixels).sum())
        return self._counts[region.key]

    def spend(self, cost: float, values: float = 0) -> None:
        self.spent += cost
        self.widest = max(self.widest, values)

    def index(self, array: str, *tail: int) -> ir.Value:
        """One of the program's arrays, as a graph input of shape `(rows, *tail)`."""
        name = "_".join([array, *map(str, tail)])
        self.indices[name] = array, tail
        return self._input(name, ir.DataType.INT64, [None, *tail])

    def clean(self, stored: Stored) -> ir.Value:
        name = self.stored.setdefault(stored, f"clean{len(self.stored)}")
        return self._input(name, stored.source.dtype or ir.DataType.FLOAT, [None, stored.width])

    def clean_per_candidate(self, source: ir.Value, order: tuple[int, ...]) -> ir.Value:
        """`(candidates, values)`: the whole clean activation of each candidate's image."""
        whole = self.clean(Stored(source, order, 1, math.prod(static_shape(source)[1:])))
        return self.op("Gather", whole, self._input(SLOTS, ir.DataType.INT32, [None]))

    def write_rows(self, into: ir.Value, rows_name: str, rows: ir.Value, reduction: str = "none") -> ir.Value:
        """Scatter all but the spare row into a dense matrix."""
        index, rows = map(self.without_spare, (self.index(rows_name, 1), rows))
        return self.op("ScatterND", into, index, rows, reduction=reduction)

    def without_spare(self, rows: ir.Value) -> ir.Value:
        return self.op("Slice", rows, [1], [np.iinfo(np.int64).max])

    def _input(self, name: str, dtype: ir.DataType, shape: list[int | None]) -> ir.Value:
        if name not in self._inputs:
            self._inputs[name] = self.graph.input(name, dtype, shape)
        return self._inputs[name]


class Patch:
    """The changed positions of one feature map: a row for each, holding all other axes in their order.

    A rule gives the rows' new values or their change. The rest is derived when a later rule asks.
    """

    def __init__(
        self,
        trace: Trace,
        source: ir.Value,
        axes: tuple[int, int],
        region: Region,
        *,
        new: ir.Value | None = None,
        delta: ir.Value | None = None,
        clean_at: Callable[[ir.Value], ir.Value] | None = None,
    ) -> None:
        self.trace, self.source, self.axes, self.region = trace, source, axes, region
        self.shape = static_shape(source)
        if tuple(self.shape[axis] for axis in axes) != (region.height, region.width):
            raise Declined("its output has an unexpected size")
        self.channel_axes = tuple(axis for axis in range(1, len(self.shape)) if axis not in axes)
        self.channel_shape = tuple(self.shape[axis] for axis in self.channel_axes)
        self.width = math.prod(self.channel_shape)
        self.count = trace.count(region)
        self.clean_at = clean_at or self._stored_at
        if new is not None:
            self.new = new
        if delta is not None:
            self.delta = delta

    @cached_property
    def new(self) -> ir.Value:
        return self.sweep("Add", self.old, self.delta)

    @cached_property
    def delta(self) -> ir.Value:
        if self.source.dtype != ir.DataType.FLOAT:
            raise Declined("it does not compute in float32")
        return self.sweep("Sub", self.new, self.old)

    @cached_property
    def old(self) -> ir.Value:
        return self._clean_over(self.region)

    def sweep(self, op_type: str, *operands: Operand, **attributes: int) -> ir.Value:
        """An elementwise operator on this many rows."""
        self.trace.spend(self.trace.costs.sweep(self.count, self.width, op_type), self.count * self.width)
        return self.trace.op(op_type, *operands, **attributes)

    def new_over(self, region: Region) -> ir.Value:
        """The new values on a region that contains this one."""
        if region.key == self.region.key:
            return self.new
        trace = self.trace
        (taps,) = trace.program.taps(self.region, region, Window.identity(region.height, region.width), Link.SCATTER)
        trace.spend(trace.costs.move(self.count, self.width) + trace.costs.sweep(trace.count(region), self.width))
        return trace.op("ScatterND", self._clean_over(region), trace.index(taps, 1), self.new)

    def delta_through(self, window: Window, region: Region, *, taps_first: bool = False) -> ir.Value:
        """The change under each tap: `(rows of the region, taps, width)`, or with the first two swapped."""
        op = self.trace.op
        (taps,) = self.trace.program.taps(region, self.region, window, Link.GATHER)
        index = self.trace.index(taps, window.taps)
        # Pad is slow on narrow rows.
        padded = self.sweep("Concat", self.delta, np.zeros((1, self.width), np.float32), axis=0)
        return op("Gather", padded, op("Transpose", index) if taps_first else index)

    def add_through(
        self, window: Window, region: Region, changes: ir.Value, *, compact: bool = False, taps_first: bool = False
    ) -> None:
        """Add a change into this map for each row of the region and each tap, in that order or with taps first."""
        trace, op = self.trace, self.trace.op
        taps, *_ = trace.program.taps(region, self.region, window, Link.SCATTER, compact)
        index = (
            op("Reshape", op("Transpose", trace.index(taps, window.taps)), [-1, 1])
            if taps_first
            else trace.index(taps, 1)
        )
        total = self.new if "new" in vars(self) else self.old
        self.new = op("ScatterND", total, index, op("Reshape", changes, [-1, self.width]), reduction="add")

    def dense(self) -> ir.Value:
        """The whole feature map of each candidate, as the user's graph lays it out."""
        trace, region = self.trace, self.region
        clean = trace.op("Reshape", trace.clean_per_candidate(self.source, self._order), [-1, self.width])
        rows = trace.write_rows(clean, trace.program.rows(region, 0, region.area, 1), self.new)
        channels_last = trace.op("Reshape", rows, [-1, region.height, region.width, *self.channel_shape])
        return trace.op("Transpose", channels_last, perm=np.argsort(self._order).tolist())

    @property
    def dense_cost(self) -> float:
        return 3 * self.trace.costs.sweep(self.region.area, self.width) + self.trace.costs.move(self.count, self.width)

    @property
    def _order(self) -> tuple[int, ...]:
        return (0, *self.axes, *self.channel_axes)

    def _clean_over(self, region: Region) -> ir.Value:
        trace = self.trace
        trace.spend(trace.costs.move(trace.count(region), self.width))
        return self.clean_at(trace.index(trace.program.rows(region, region.area, 0, 1)))

    def _stored_at(self, index: ir.Value) -> ir.Value:
        stored = Stored(self.source, self._order, self.region.area, self.width)
        return self.trace.op("Gather", self.trace.clean(stored), index)

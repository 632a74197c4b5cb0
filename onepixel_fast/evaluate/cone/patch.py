"""The changed rows of a feature map. Every method named `emit` adds operators to the cone graph."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np
import onnx_ir as ir

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.geometry import Region, Window
from onepixel_fast.evaluate.cone.trace import Stored, Trace
from onepixel_fast.evaluate.graph.builder import Operand
from onepixel_fast.evaluate.graph.nodes import static_shape
from onepixel_kernels.cone import Link

CleanAt = Callable[[ir.Value], ir.Value]  # from an index into the pool to the clean rows there


class Rows(ABC):
    """One matrix for all candidates: a row for each changed position, holding all other axes in their order.

    A rule gives the rows' `new` values or their `delta`. The other is emitted when a later rule asks.
    """

    trace: Trace
    count: float  # rows per candidate, on average
    batch_axes: tuple[int, ...]

    def _describe(self, source: ir.Value, axes: tuple[int, ...]) -> None:
        self.source, self.axes, self.shape = source, axes, static_shape(source)
        self.channel_axes = tuple(axis for axis in range(len(self.shape)) if axis not in (*self.batch_axes, *axes))
        self.channel_shape = tuple(self.shape[axis] for axis in self.channel_axes)
        self.width = math.prod(self.channel_shape)
        self.order = (*self.batch_axes, *axes, *self.channel_axes)
        self.new: ir.Value | None = None
        self.delta: ir.Value | None = None
        self._old: ir.Value | None = None
        self._clean_at: CleanAt | None = None

    def like(
        self,
        source: ir.Value,
        axes: tuple[int, ...] | None = None,
        *,
        new: ir.Value | None = None,
        delta: ir.Value | None = None,
        clean_at: CleanAt | None = None,
    ) -> Self:
        """The same positions of another value, where they lie along `axes`."""
        twin = copy.copy(self)
        twin._describe(source, axes or self.axes)
        if [twin.shape[axis] for axis in twin.axes] != [self.shape[axis] for axis in self.axes]:
            raise Declined("its output has an unexpected size")
        twin.new, twin.delta, twin._clean_at = new, delta, clean_at
        return twin

    def emit_new(self) -> ir.Value:
        if self.new is None:
            self.new = self.emit("Add", self.emit_old(), self.delta)
        return self.new

    def emit_delta(self) -> ir.Value:
        if self.delta is None:
            if self.source.dtype != ir.DataType.FLOAT:
                raise Declined("it does not compute in float32")
            self.delta = self.emit("Sub", self.new, self.emit_old())
        return self.delta

    def emit_old(self) -> ir.Value:
        if self._old is None:
            self.trace.spend(self.trace.costs.move(self.count, self.width))
            self._old = self.emit_clean_at(self._pool_index())
        return self._old

    def emit_clean_at(self, index: ir.Value) -> ir.Value:
        if self._clean_at:
            return self._clean_at(index)
        stored = Stored(self.source, self.order, math.prod(self.shape[axis] for axis in self.axes), self.width)
        return self.trace.op("Gather", self.trace.clean(stored), index)

    def emit(self, op_type: str, *operands: Operand, **attributes: int) -> ir.Value:
        """An elementwise operator on this many rows."""
        self.trace.spend(self.trace.costs.sweep(self.count, self.width, op_type), self.count * self.width)
        return self.trace.op(op_type, *operands, **attributes)

    def emit_dense(self) -> ir.Value:
        """The whole value for each candidate, as the user's graph lays it out."""
        raise Declined("only a map can be made whole again")

    @property
    def dense_cost(self) -> float:
        return 0

    @abstractmethod
    def _pool_index(self) -> ir.Value: ...


class Patch(Rows):
    """The rows of a map with a height and a width, which lie along its two `axes`."""

    batch_axes = (0,)

    def __init__(
        self,
        trace: Trace,
        source: ir.Value,
        axes: tuple[int, ...],
        region: Region,
        *,
        new: ir.Value | None = None,
        delta: ir.Value | None = None,
    ) -> None:
        self._describe(source, axes)
        if tuple(self.shape[axis] for axis in axes) != (region.height, region.width):
            raise Declined("its output has an unexpected size")
        self.trace, self.region, self.count = trace, region, trace.count(region)
        self.new, self.delta = new, delta

    def emit_new_over(self, region: Region) -> ir.Value:
        """The new values on a region that contains this one."""
        if region.key == self.region.key:
            return self.emit_new()
        trace, costs, count = self.trace, self.trace.costs, self.trace.count(region)
        (taps,) = trace.program.taps(self.region, region, Window.identity(region.height, region.width), Link.SCATTER)
        trace.spend(costs.move(self.count, self.width) + costs.move(count, self.width) + costs.sweep(count, self.width))
        clean = self.emit_clean_at(trace.index(trace.program.rows(region, region.area, 0, 1)))
        return trace.op("ScatterND", clean, trace.index(taps, 1), self.emit_new())

    def emit_delta_through(self, window: Window, region: Region, *, taps_first: bool = False) -> ir.Value:
        """The change under each tap: `(rows of the region, taps, width)`, or with the first two swapped."""
        self.trace.spend(self.trace.costs.sweep(self.count, self.width), self.count * self.width)
        return self.emit_through(self.emit_delta(), np.float32(0), window, region, taps_first=taps_first)

    def emit_through(
        self, rows: ir.Value, unchanged: np.generic, window: Window, region: Region, *, taps_first: bool = False
    ) -> ir.Value:
        """The same for any matrix with this map's rows. Taps on other positions read `unchanged`."""
        op = self.trace.op
        (taps,) = self.trace.program.taps(region, self.region, window, Link.GATHER)
        index = self.trace.index(taps, window.taps)
        padded = op("Concat", rows, np.full((1, self.width), unchanged), axis=0)  # Pad is slow on narrow rows
        return op("Gather", padded, op("Transpose", index) if taps_first else index)

    def emit_scattered(
        self,
        total: ir.Value,
        window: Window,
        region: Region,
        changes: ir.Value,
        *,
        compact: bool = False,
        taps_first: bool = False,
    ) -> ir.Value:
        """This map's rows `total`, plus a change for each row of the region and each tap, in that order or not."""
        trace, op = self.trace, self.trace.op
        taps, *_ = trace.program.taps(region, self.region, window, Link.SCATTER, compact)
        index = (
            op("Reshape", op("Transpose", trace.index(taps, window.taps)), [-1, 1])
            if taps_first
            else trace.index(taps, 1)
        )
        return op("ScatterND", total, index, op("Reshape", changes, [-1, self.width]), reduction="add")

    def emit_dense(self) -> ir.Value:
        trace, region = self.trace, self.region
        clean = trace.op("Reshape", trace.clean_whole(self.source, trace.slots(), self.order), [-1, self.width])
        rows = trace.write_rows(clean, trace.program.rows(region, 0, region.area, 1), self.emit_new())
        channels_last = trace.op("Reshape", rows, [-1, region.height, region.width, *self.channel_shape])
        return trace.op("Transpose", channels_last, perm=np.argsort(self.order).tolist())

    @property
    def dense_cost(self) -> float:
        return 3 * self.trace.costs.sweep(self.region.area, self.width) + self.trace.costs.move(self.count, self.width)

    def _pool_index(self) -> ir.Value:
        return self.trace.index(self.trace.program.rows(self.region, self.region.area, 0, 1))

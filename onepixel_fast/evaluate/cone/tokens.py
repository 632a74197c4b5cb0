"""A screen's view of a transformer: a few live tokens move, and the rest keep their clean values."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import onnx_ir as ir

from onepixel_fast.evaluate.cone.patch import Patch, Rows
from onepixel_fast.evaluate.cone.trace import Trace


@dataclass(frozen=True, eq=False)
class Live:
    """Which tokens move. Every candidate has as many rows as the one with most, so some rows are only filling."""

    places: ir.Value  # (candidates, rows): each row's place in the sequence
    real: ir.Value  # (candidates, rows): false for filling
    count: float  # rows per candidate, on average


class Tokens(Rows):
    """The live rows of a sequence, which lies along its one axis. The graph's batch is 1, so it needs no axis."""

    batch_axes = ()

    def __init__(self, trace: Trace, source: ir.Value, axis: int, live: Live, new: ir.Value) -> None:
        self._describe(source, (axis,))
        self.trace, self.live, self.count, self.new = trace, live, live.count, new

    @classmethod
    def of_map(cls, x: Patch, source: ir.Value, axis: int, side: int) -> Self:
        """The tokens around the edit come alive too: attention is about to change them."""
        trace, op, region = x.trace, x.trace.op, x.region.widened(side)
        if trace.costs.fixed_blocks:
            by_candidate = op("Concat", op("Shape", trace.slots()), [-1], axis=0)
            owners, places = (
                op("Reshape", trace.index(trace.program.rows(region, 0, *strides)), by_candidate)
                for strides in ((1, 0), (0, 1))
            )
            live = Live(places, op("Greater", owners, 0), trace.count(region))
            return cls(trace, source, axis, live, x.emit_new_over(region))
        owners = trace.without_spare(trace.index(trace.program.rows(region, 0, 1, 0)))
        numbers = op("Range", 0, op("Squeeze", op("Shape", trace.slots())), 1)
        counts = op(
            "ReduceSum", op("Cast", op("Equal", op("Unsqueeze", numbers, [1]), owners), to=ir.DataType.INT64), [1]
        )
        ranks = op("Range", 0, op("Max", op("ReduceMax", counts, keepdims=0), 1), 1)
        real = op("Less", ranks, counts)
        rows = op("Where", real, op("Add", op("CumSum", counts, 0, exclusive=1), op("Add", ranks, 1)), 0)
        places = op("Gather", trace.index(trace.program.rows(region, 0, 0, 1)), rows)
        new = op("Gather", x.emit_new_over(region), op("Reshape", rows, [-1]))
        return cls(trace, source, axis, Live(places, real, trace.count(region)), new)

    @property
    def axis(self) -> int:
        return self.axes[0]

    @property
    def length(self) -> int:
        return self.shape[self.axis]

    def emit_by_candidate(self, rows: ir.Value, *tail: int) -> ir.Value:
        """`(candidates, rows, *tail)`."""
        op = self.trace.op
        return op("Reshape", rows, op("Concat", op("Shape", self.live.places), tail, axis=0))

    def emit_at_places(self, table: np.ndarray) -> ir.Value:
        """Each row's entry in a table with one for every token."""
        return self.trace.op("Gather", table, self.trace.op("Reshape", self.live.places, [-1]))

    def with_extras(self, source: ir.Value, before: np.ndarray, after: np.ndarray) -> Tokens:
        """Constant tokens at either end, such as the class token. They are always live."""
        op, live, extras = self.trace.op, self.live, np.concatenate([before, after])
        candidates = op("Shape", live.places, end=1)

        def appended(values: ir.Value, extra: np.ndarray) -> ir.Value:
            return op("Concat", values, op("Expand", extra, op("Concat", candidates, extra.shape, axis=0)), axis=1)

        places = np.delete(np.arange(len(extras) + self.length), np.arange(self.length) + len(before))
        grown = Live(
            appended(op("Add", live.places, len(before)), places),
            appended(live.real, np.ones(len(extras), bool)),
            live.count + len(extras),
        )
        new = op("Reshape", appended(self.emit_by_candidate(self.emit_new(), self.width), extras), [-1, self.width])
        return Tokens(self.trace, source, self.axis, grown, new)

    def picked(self, source: ir.Value, axis: int, kept: np.ndarray) -> Tokens:
        """Only these tokens. The rows of the others become filling."""
        op, live, renumbered = self.trace.op, self.live, np.full(self.length, -1)
        renumbered[kept] = np.arange(len(kept))
        places = op("Gather", renumbered, live.places)
        fewer = replace(live, places=op("Max", places, 0), real=op("And", live.real, op("GreaterOrEqual", places, 0)))
        return Tokens(self.trace, source, axis, fewer, self.emit_new())

    def _pool_index(self) -> ir.Value:
        op = self.trace.op
        starts = op("Mul", op("Cast", op("Unsqueeze", self.trace.slots(), [1]), to=ir.DataType.INT64), self.length)
        return op("Reshape", op("Add", starts, self.live.places), [-1])

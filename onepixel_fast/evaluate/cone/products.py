"""A change times constant weights, in float or in 8 bits.

Only a change is ever rounded, never an activation, so the error is a share of what the edit does. No scale is shared
between candidates, and sums of integers are exact, so a candidate's score does not depend on its batch.
"""

from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from onepixel_fast.classifiers.runtime import open_session
from onepixel_fast.evaluate.cone.geometry import Region, Window
from onepixel_fast.evaluate.cone.patch import Patch
from onepixel_fast.evaluate.cone.trace import Trace
from onepixel_fast.evaluate.graph.builder import GraphBuilder, reshaped
from onepixel_fast.evaluate.graph.simplify import OPSET

BYTE_PRODUCT = "MatMulIntegerToFloat"

_ZERO = np.uint8(128)
_STEPS = 127
_TINY = np.float32(1e-20)
_BYTES_PER_FLOAT = 4


@cache
def multiplies_bytes_well() -> bool:
    """An x86 processor without VNNI adds pairs of products in 16 bits, which is slower and overflows."""
    depth = 64
    graph = GraphBuilder(ir.Model(ir.Graph([], [], nodes=[], opset_imports={"": OPSET}), ir_version=8))
    rows = graph.input("rows", ir.DataType.UINT8, [depth, depth])
    graph.output("sums", graph.op("MatMulInteger", rows, np.full((depth, depth), _STEPS, np.int8)), ir.DataType.INT32)
    session = open_session(ir.to_proto(graph.finish()).SerializeToString(), "cpu", threads=1)
    (sums,) = session.run(None, {"rows": np.full((depth, depth), 255, np.uint8)})
    return bool((sums == depth * 255 * _STEPS).all())


def precisions(trace: Trace) -> list[bool]:
    """The choices of `in_bytes`."""
    return [False, True] if trace.costs.byte_product else [False]


def float_width(width: int, in_bytes: bool) -> float:
    """How many floats take as long to move as a row of this width."""
    return width / _BYTES_PER_FLOAT if in_bytes else width


def gathering_cost(x: Patch, rows: float, taps: int, in_bytes: bool) -> float:
    """Of `Factor.emit_through`."""
    costs = x.trace.costs
    rounding = costs.to_bytes(x.count, x.width) + 2 * costs.move(x.count, 0) + costs.move(rows, 0)
    return costs.move(rows * taps, float_width(x.width, in_bytes)) + in_bytes * rounding


class Factor(NamedTuple):
    """Rows, ready to be multiplied."""

    trace: Trace
    rows: ir.Value
    scales: ir.Value | None  # what a full byte stands for in each row; None if the rows are floats

    @classmethod
    def emit(cls, trace: Trace, rows: ir.Value, in_bytes: bool) -> Self:
        if not in_bytes:
            return cls(trace, rows, None)
        scales = trace.op("Add", _emit_peaks(trace, rows), _TINY)
        return cls(trace, _emit_bytes(trace, rows, scales), scales)

    @classmethod
    def emit_through(cls, x: Patch, window: Window, region: Region, in_bytes: bool) -> Self:
        """For each row of the region, the change under all its taps. So a candidate's rows share one scale."""
        trace, op = x.trace, x.trace.op
        if not in_bytes:
            return cls(trace, op("Flatten", x.emit_delta_through(window, region)), None)
        senders, receivers = (trace.program.rows(each, 0, 1, 0) for each in (x.region, region))
        least = op("Expand", _TINY, op("Concat", op("Shape", trace.slots()), [1], axis=0))
        scales = trace.write_rows(least, senders, _emit_peaks(trace, x.emit_delta()), "max")
        rounded = _emit_bytes(trace, x.emit_delta(), op("Gather", scales, trace.index(senders)))
        rows = op("Flatten", x.emit_through(rounded, _ZERO, window, region))
        return cls(trace, rows, op("Gather", scales, trace.index(receivers)))

    def emit_picked(self, index: ir.Value) -> "Factor":
        op = self.trace.op
        return Factor(self.trace, op("Gather", self.rows, index), self.scales and op("Gather", self.scales, index))

    def emit_times(self, weights: NDArray[Any], depth: int, width: int) -> ir.Value:
        """The weights may be any view that reshapes to `(depth, width)`. None is read until the graph is saved."""
        op = self.trace.op
        if self.scales is None:
            return op("MatMul", self.rows, reshaped(weights, depth, width))
        levels = np.float32(_STEPS if multiplies_bytes_well() else _STEPS // 2)

        @cache
        def steps() -> NDArray[np.float32]:
            matrix = weights.reshape(depth, width)
            return (np.maximum(matrix.max(axis=0), -matrix.min(axis=0)) + _TINY) / levels

        def rounded() -> ir.Tensor:
            return ir.Tensor(np.rint(weights.reshape(depth, width) / steps()).astype(np.int8, order="C"))

        products = self.trace.graph.runtime_op(
            BYTE_PRODUCT,
            self.rows,
            ir.LazyTensor(rounded, ir.DataType.INT8, ir.Shape([depth, width])),
            np.float32(1 / _STEPS),
            ir.LazyTensor(lambda: ir.Tensor(steps()), ir.DataType.FLOAT, ir.Shape([width])),
            _ZERO,
        )
        return op("Mul", products, self.scales)


def _emit_peaks(trace: Trace, rows: ir.Value) -> ir.Value:
    return trace.op("ReduceMax", trace.op("Abs", rows), [1])


def _emit_bytes(trace: Trace, rows: ir.Value, scales: ir.Value) -> ir.Value:
    return trace.op("QuantizeLinear", trace.op("Div", rows, scales), np.float32(1 / _STEPS), _ZERO)

"""A change times constant weights: in float, or on a screen in 8 bits where that is cheaper."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from onepixel_fast.evaluate.cone.trace import Trace
from onepixel_fast.evaluate.graph.builder import reshaped

_ZERO = np.uint8(128)
_ROW_STEPS = 127
_WEIGHT_STEPS = 63  # without VNNI, two products of full bytes would overflow their 16-bit sum
_TINY = np.float32(1e-20)


def precisions(trace: Trace) -> list[bool]:
    """The choices of `in_bytes`."""
    return [False, True] if trace.level and trace.costs.byte_product else [False]


class Factor(NamedTuple):
    """Rows, ready to be multiplied. In bytes each has its own scale, so no candidate depends on another."""

    trace: Trace
    rows: ir.Value
    scales: ir.Value | None

    @classmethod
    def emit(cls, trace: Trace, rows: ir.Value, in_bytes: bool) -> "Factor":
        if not in_bytes:
            return cls(trace, rows, None)
        op = trace.op
        scales = op("Add", op("ReduceMax", op("Abs", rows), [1]), _TINY)
        return cls(trace, op("QuantizeLinear", op("Div", rows, scales), np.float32(1 / _ROW_STEPS), _ZERO), scales)

    def emit_picked(self, index: ir.Value) -> "Factor":
        op = self.trace.op
        return Factor(self.trace, op("Gather", self.rows, index), self.scales and op("Gather", self.scales, index))

    def emit_times(self, weights: NDArray[Any], depth: int, width: int) -> ir.Value:
        """The weights may be any view that reshapes to `(depth, width)`."""
        op = self.trace.op
        if self.scales is None:
            return op("MatMul", self.rows, reshaped(weights, depth, width))

        @cache
        def steps() -> NDArray[np.float32]:
            matrix = weights.reshape(depth, width)
            return (np.maximum(matrix.max(axis=0), -matrix.min(axis=0)) + _TINY) / np.float32(_WEIGHT_STEPS)

        def rounded() -> ir.Tensor:
            return ir.Tensor(np.rint(weights.reshape(depth, width) / steps()).astype(np.int8, order="C"))

        products = self.trace.graph.runtime_op(
            "MatMulIntegerToFloat",
            self.rows,
            ir.LazyTensor(rounded, ir.DataType.INT8, ir.Shape([depth, width])),
            np.float32(1 / _ROW_STEPS),
            ir.LazyTensor(lambda: ir.Tensor(steps()), ir.DataType.FLOAT, ir.Shape([width])),
            _ZERO,
        )
        return op("Mul", products, self.scales)

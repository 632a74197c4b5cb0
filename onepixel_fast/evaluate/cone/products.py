"""A change times constant weights, in float or in 8 bits.

Only a change is ever rounded, never an activation, so the error is a share of what the edit does. No scale is shared
between candidates, and sums of integers are exact, so a candidate's score does not depend on its batch.
"""

from collections.abc import Iterable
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


def rounding_cost(x: Patch, outputs: float, width: int) -> float:
    """Of `Factor.of_patch` in bytes, and of rescaling that many rows."""
    costs = x.trace.costs
    return costs.to_bytes(x.count, x.width) + 2 * costs.move(x.count, 0) + costs.rescale(outputs, width)


class Factor(NamedTuple):
    """Rows, ready to be multiplied. In bytes their products must be rescaled, which is cheapest after adding them."""

    trace: Trace
    rows: ir.Value
    scales: ir.Value | None  # what a full byte stands for; None if the rows are floats

    @classmethod
    def of_patch(cls, x: Patch, in_bytes: bool) -> Self:
        """Its change. A candidate's rows share a scale, since a product may mix them."""
        trace, op, change = x.trace, x.trace.op, x.emit_delta()
        if not in_bytes:
            return cls(trace, change, None)
        least = op("Expand", _TINY, op("Concat", op("Shape", trace.slots()), [1], axis=0))
        scales = trace.write_rows(least, trace.owners(x.region), _emit_peaks(trace, change), "max")
        return cls(trace, _emit_bytes(trace, change, op("Gather", scales, trace.index(trace.owners(x.region)))), scales)

    def emit_through(self, x: Patch, window: Window, region: Region) -> Self:
        """For each row of the region, the rows of `x` under all its taps, side by side."""
        unchanged = np.float32(0) if self.scales is None else _ZERO
        return self._replace(rows=self.trace.op("Flatten", x.emit_through(self.rows, unchanged, window, region)))

    def emit_picked(self, index: ir.Value) -> Self:
        return self._replace(rows=self.trace.op("Gather", self.rows, index))

    def emit_rescaled(self, products: ir.Value, region: Region | None) -> ir.Value:
        """The products have a row for each of the region's, or else for each candidate."""
        trace, op = self.trace, self.trace.op
        if self.scales is None:
            return products
        return op(
            "Mul", products, op("Gather", self.scales, trace.index(trace.owners(region))) if region else self.scales
        )

    def emit_add_into(self, y: Patch, region: Region, parts: Iterable[tuple[Window, ir.Value, bool]]) -> None:
        """Give `y` the sum of some products. Each part is as `Patch.emit_scattered` takes it."""
        trace, op = self.trace, self.trace.op
        if self.scales is None:
            total = y.emit_old()
        else:
            total = op(
                "ConstantOfShape", op("Concat", op("Shape", trace.index(trace.owners(y.region))), [y.width], axis=0)
            )
        for window, products, compact in parts:
            total = y.emit_scattered(total, window, region, products, compact=compact)
        if self.scales is None:
            y.new = total
        else:
            y.delta = self.emit_rescaled(total, y.region)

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

        return self.trace.graph.runtime_op(
            BYTE_PRODUCT,
            self.rows,
            ir.LazyTensor(rounded, ir.DataType.INT8, ir.Shape([depth, width])),
            np.float32(1 / _STEPS),
            ir.LazyTensor(lambda: ir.Tensor(steps()), ir.DataType.FLOAT, ir.Shape([width])),
            _ZERO,
        )


def emit_rounded_product(trace: Trace, change: ir.Value, weights: NDArray[Any]) -> ir.Value:
    """For rows that a product does not mix, so that each has a scale of its own."""
    scales = trace.op("Add", _emit_peaks(trace, change), _TINY)
    factor = Factor(trace, _emit_bytes(trace, change, scales), scales)
    return trace.op("Mul", factor.emit_times(weights, *weights.shape), scales)


def rounded_product_cost(trace: Trace, rows: float, depth: int, width: int) -> tuple[float, float]:
    """Of that product, and then of the clean rows that working with a change takes on both sides."""
    costs = trace.costs
    product = costs.to_bytes(rows, depth) + costs.multiply(rows, depth, width, True) + costs.rescale(rows, width)
    return product, sum(costs.move(rows, size) + costs.sweep(rows, size) for size in (depth, width))


def _emit_peaks(trace: Trace, rows: ir.Value) -> ir.Value:
    return trace.op("ReduceMax", trace.op("Abs", rows), [1])


def _emit_bytes(trace: Trace, rows: ir.Value, scales: ir.Value) -> ir.Value:
    return trace.op("QuantizeLinear", trace.op("Div", rows, scales), np.float32(1 / _STEPS), _ZERO)

"""Gather every tap of each changed output, and multiply once. It serves any convolution, on any device."""

from collections.abc import Iterator

import onnx_ir as ir

from onepixel_fast.evaluate.cone.rules.convolution.form import Convolution, Form
from onepixel_fast.evaluate.graph.builder import reshaped


def forms(conv: Convolution) -> Iterator[Form]:
    x, y, window, weights, groups, *_ = conv
    op, costs, depth = x.trace.op, x.trace.costs, weights.shape[2]
    taps = y.count * window.taps

    def plain(changes: ir.Value) -> ir.Value:
        return op("MatMul", op("Flatten", changes), reshaped(weights, window.taps * depth, y.width))

    def depthwise(changes: ir.Value) -> ir.Value:
        return op("ReduceSum", op("Mul", changes, weights.reshape(-1, y.width)), [1], keepdims=0)

    def grouped(changes: ir.Value) -> ir.Value:
        by_group = op("Transpose", op("Reshape", changes, [-1, groups, depth]), perm=[1, 0, 2])
        stacked = weights.reshape(-1, groups, y.width // groups).transpose(1, 0, 2)
        products = op("MatMul", op("Reshape", by_group, [groups, -1, window.taps * depth]), stacked)
        return op("Flatten", op("Transpose", products, perm=[1, 0, 2]))

    multiply, cost = plain, groups * costs.multiply(y.count, window.taps * depth, y.width // groups)
    if conv.depthwise:
        multiply, cost = depthwise, 2 * costs.move(taps, y.width)
    elif groups > 1:
        multiply, cost = grouped, cost + costs.move(taps * groups, depth) + costs.sweep(y.count, y.width)

    def write() -> None:
        y.delta = multiply(x.emit_delta_through(window, y.region))

    yield Form(cost + costs.move(taps, x.width), taps * x.width, write)

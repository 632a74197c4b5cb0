"""Gather every tap of each changed output, and multiply once. It serves any convolution, on any device."""

from collections.abc import Iterator
from functools import partial

import onnx_ir as ir

from onepixel_fast.evaluate.cone.products import Factor, float_width, precisions, rounding_cost
from onepixel_fast.evaluate.cone.rules.convolution.form import Convolution, Form


def forms(conv: Convolution) -> Iterator[Form]:
    x, y, window, weights, groups, *_ = conv
    if groups > 1:
        yield _in_groups(conv)
        return
    costs, depth = x.trace.costs, window.taps * x.width

    def write(in_bytes: bool) -> None:
        changes = Factor.of_patch(x, in_bytes).emit_through(x, window, y.region)
        y.delta = changes.emit_rescaled(changes.emit_times(weights, depth, y.width), y.region)

    for in_bytes in precisions(x.trace):
        cost = costs.move(y.count * window.taps, float_width(x.width, in_bytes))
        cost += costs.multiply(y.count, depth, y.width, in_bytes) + in_bytes * rounding_cost(x, y.count, y.width)
        yield Form(cost, y.count * float_width(depth, in_bytes), partial(write, in_bytes))


def _in_groups(conv: Convolution) -> Form:
    x, y, window, weights, groups, *_ = conv
    op, costs, depth = x.trace.op, x.trace.costs, weights.shape[2]
    taps = y.count * window.taps

    def depthwise(changes: ir.Value) -> ir.Value:
        return op("ReduceSum", op("Mul", changes, weights.reshape(-1, y.width)), [1], keepdims=0)

    def grouped(changes: ir.Value) -> ir.Value:
        by_group = op("Transpose", op("Reshape", changes, [-1, groups, depth]), perm=[1, 0, 2])
        stacked = weights.reshape(-1, groups, y.width // groups).transpose(1, 0, 2)
        products = op("MatMul", op("Reshape", by_group, [groups, -1, window.taps * depth]), stacked)
        return op("Flatten", op("Transpose", products, perm=[1, 0, 2]))

    def write() -> None:
        y.delta = (depthwise if conv.depthwise else grouped)(x.emit_delta_through(window, y.region))

    if conv.depthwise:
        cost = 2 * costs.move(taps, y.width)
    else:
        cost = groups * costs.multiply(y.count, window.taps * depth, y.width // groups)
        cost += costs.move(taps * groups, depth) + costs.sweep(y.count, y.width)
    return Form(cost + costs.move(taps, x.width), taps * x.width, write)

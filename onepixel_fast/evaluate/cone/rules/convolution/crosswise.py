"""Gather along rows and scatter along columns. A 3x3 moves 6 rows and not 9, which is what narrow layers pay for."""

from collections.abc import Iterator
from dataclasses import replace

from onepixel_fast.evaluate.cone.geometry import Window
from onepixel_fast.evaluate.cone.rules.convolution.form import Convolution, Form
from onepixel_fast.evaluate.graph.builder import reshaped


def forms(conv: Convolution) -> Iterator[Form]:
    x, y, window, weights, groups, *_ = conv
    trace, op, costs = x.trace, x.trace.op, x.trace.costs
    if not costs.scatters or groups > 1:
        return
    straight = Window.identity(x.region.height, y.region.width)
    reads = Window(straight.y, window.x)
    writes = Window(window.inverted(x.region.height, x.region.width).y, straight.x)
    between = x.region.through(reads)
    if trace.level:
        between = replace(between, x_spans=y.region.x_spans)
    count, depth, width = trace.count(between), reads.taps * x.width, writes.taps * y.width

    def write() -> None:
        inputs = op("Flatten", x.emit_delta_through(reads, between))
        products = op("MatMul", inputs, reshaped(weights.transpose(1, 2, 0, 3), depth, width))
        y.emit_add_through(writes, between, products)

    moves = costs.move(count * reads.taps, x.width) + costs.move(count * writes.taps, y.width)
    cost = moves + costs.multiply(count, depth, width) + costs.sweep(x.count, x.width) + costs.sweep(y.count, y.width)
    yield Form(cost, count * max(depth, width), write)

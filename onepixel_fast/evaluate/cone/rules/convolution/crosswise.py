"""Gather along rows and scatter along columns. A 3x3 moves 6 rows and not 9, which is what narrow layers pay for."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from onepixel_fast.evaluate.cone.geometry import Window
from onepixel_fast.evaluate.cone.products import Factor, float_width, precisions, rounding_cost
from onepixel_fast.evaluate.cone.rules.convolution.form import Convolution, Form


def forms(conv: Convolution) -> Iterator[Form]:
    x, y, window, weights, groups, *_ = conv
    trace, costs = x.trace, x.trace.costs
    if not costs.scatters or groups > 1:
        return
    straight = Window.identity(x.region.height, y.region.width)
    reads = Window(straight.y, window.x)
    writes = Window(window.inverted(x.region.height, x.region.width).y, straight.x)
    between = x.region.through(reads)
    if trace.level:
        between = replace(between, x_spans=y.region.x_spans)
    count, depth, width = trace.count(between), reads.taps * x.width, writes.taps * y.width

    def write(in_bytes: bool) -> None:
        changes = Factor.of_patch(x, in_bytes).emit_through(x, reads, between)
        products = changes.emit_times(weights.transpose(1, 2, 0, 3), depth, width)
        changes.emit_add_into(y, between, [(writes, products, False)])

    shared = costs.move(count * writes.taps, y.width) + costs.sweep(x.count, x.width) + costs.sweep(y.count, y.width)
    for in_bytes in precisions(trace):
        cost = costs.move(count * reads.taps, float_width(x.width, in_bytes))
        cost += costs.multiply(count, depth, width, in_bytes) + in_bytes * rounding_cost(x, y.count, y.width)
        yield Form(shared + cost, count * max(depth, width), partial(write, in_bytes))

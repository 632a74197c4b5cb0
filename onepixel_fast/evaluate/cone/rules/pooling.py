"""Pools and means."""

import numpy as np
import onnx_ir as ir

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.geometry import Window
from onepixel_fast.evaluate.cone.patch import Patch
from onepixel_fast.evaluate.cone.rules.windows import sliding_window
from onepixel_fast.evaluate.graph.nodes import attribute, constant, static_shape
from onepixel_kernels.cone import Link


def max_pool(node: ir.Node, x: Patch) -> Patch:
    trace, op = x.trace, x.trace.op
    window = sliding_window(node, x, attribute(node, "kernel_shape"))
    if any((table.max(axis=1) < 0).any() for table in window):
        raise Declined("a window lies wholly in the padding")
    region = trace.spread(x.region, window)
    # Padding never wins, so a tap on it may as well repeat another tap.
    window = Window(*(np.where(table < 0, table.max(axis=1, keepdims=True), table) for table in window))
    links, halo = trace.program.taps(region, x.region, window, Link.HALO)
    taps = op(
        "Gather",
        op("Concat", x.emit_new(), x.emit_clean_at(trace.index(halo)), axis=0),
        trace.index(links, window.taps),
    )
    rows = trace.count(region) * window.taps
    trace.spend(2.5 * trace.costs.move(rows, x.width), rows * x.width)
    return Patch(trace, node.outputs[0], x.axes, region, new=op("ReduceMax", taps, [1], keepdims=0))


def average_pool(node: ir.Node, x: Patch) -> Patch:
    trace, op, kernel = x.trace, x.trace.op, attribute(node, "kernel_shape")
    window = sliding_window(node, x, kernel)
    region = trace.spread(x.region, window)
    counted = sliding_window(node, x, kernel, with_padding=bool(attribute(node, "count_include_pad", 0)))
    counts = np.outer(*((table >= 0).sum(axis=1) for table in counted)).reshape(-1, 1)
    shares = (1 / np.maximum(counts, 1)).astype(np.float32)
    share = op("Gather", shares, trace.index(trace.program.rows(region, 0, 0, 1))) if np.ptp(counts) else shares[0]
    total = op("ReduceSum", x.emit_delta_through(window, region), [1], keepdims=0)
    taps = trace.count(region) * window.taps
    trace.spend(2 * trace.costs.move(taps, x.width), taps * x.width)
    return Patch(trace, node.outputs[0], x.axes, region, delta=op("Mul", total, share))


def mean(node: ir.Node, x: Patch) -> Patch | ir.Value:
    trace, op, rank, output = x.trace, x.trace.op, len(x.shape), node.outputs[0]
    default = range(2 if node.op_type == "GlobalAveragePool" else 0, rank)
    axes = {int(axis) % rank for axis in constant(node, 1, default)}
    if axes == set(x.channel_axes) and attribute(node, "keepdims", 1):
        trace.spend(trace.costs.move(x.count, x.width))
        return x.like(output, new=op("ReduceMean", x.emit_new(), [1]))
    if axes != set(x.axes):
        raise Declined("it averages neither the channels nor the whole map")
    shape = static_shape(output)
    change = x.emit("Mul", x.emit_delta(), np.float32(1 / x.region.area))
    clean = trace.clean_whole(output, trace.slots())
    trace.spend(2 * trace.costs.move(x.count, x.width))
    return op("Reshape", trace.add_by_candidate(clean, x.region, change, x.width), [-1, *shape[1:]])

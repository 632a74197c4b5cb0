"""Fully connected layers. After a flattened map, each changed line of the map meets only its own weights."""

import math
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.geometry import Window
from onepixel_fast.evaluate.cone.patch import Patch
from onepixel_fast.evaluate.cone.products import Factor, gathering_cost, precisions
from onepixel_fast.evaluate.cone.trace import Trace
from onepixel_fast.evaluate.graph.nodes import attribute, constant, static_shape
from onepixel_kernels.cone import Link


class Flattened(Patch):
    """A map as one vector per candidate. It has no rows of its own, so only `fully_connected` may read it."""

    def __init__(self, whole: Patch) -> None:
        self.whole = whole
        self.trace, self.region, self.count, self.width = whole.trace, whole.region, whole.count, whole.width

    def emit_dense(self) -> ir.Value:
        return self.trace.op("Flatten", self.whole.emit_dense())


def flatten(node: ir.Node, x: Patch) -> Flattened:
    output = node.outputs[0]
    to_vectors = static_shape(output) == (x.shape[0], math.prod(x.shape[1:]))
    if not to_vectors or not all(use.node.op_type in ("Gemm", "MatMul") and use.idx == 0 for use in output.uses()):
        raise Declined("it merges or splits positions")
    return Flattened(x)


def fully_connected(node: ir.Node, flat: Patch) -> ir.Value:
    if not isinstance(flat, Flattened) or (weights := _weights(node)) is None:
        raise Declined("it mixes positions")
    x, trace, op, costs = flat.whole, flat.trace, flat.trace.op, flat.trace.costs
    if not costs.scatters:
        raise Declined("whole maps are faster")
    height, width, outputs = x.region.height, x.region.width, weights.shape[1]
    # Splitting the first axis is a view, so no weights are read until the graph is saved.
    by_line = weights.reshape(1, *x.shape[1:], outputs).transpose(*x.axes, *x.channel_axes, 0, len(x.shape))
    depth, alpha = width * x.width, np.float32(attribute(node, "alpha", 1))
    across = Window(np.arange(height)[:, None], np.arange(width)[None])
    lines = x.region.through(across)
    everything = lines.through(Window(np.arange(height)[None], np.zeros((1, 1), np.int64)))
    count = trace.count(lines)

    def cost(in_bytes: bool) -> float:
        return gathering_cost(x, count, width, in_bytes) + costs.multiply(count, depth, outputs, in_bytes)

    in_bytes = min(precisions(trace), key=cost)
    changes = Factor.emit_through(x, across, lines, in_bytes)
    members, products = [], []
    for line in range(height):
        only = Window(np.where(across.y == line, 0, -1), np.zeros((1, 1), np.int64))
        _, kept = trace.program.taps(lines, everything, only, Link.SCATTER, compact=True)
        members.append(trace.without_spare(trace.index(kept)))
        products.append(changes.emit_picked(members[-1]).emit_times(by_line[line], depth, outputs))

    moves = costs.move(count, depth) + 2 * costs.move(count, outputs) + 3 * height * costs.move(count, 0)
    trace.spend(moves + cost(in_bytes), count * depth)
    candidates = op("Gather", trace.index(trace.program.rows(lines, 0, 1, 0), 1), op("Concat", *members, axis=0))
    clean = trace.clean_whole(node.outputs[0], trace.slots())
    added = op("Concat", *products, axis=0)
    return op("ScatterND", clean, candidates, added if alpha == 1 else op("Mul", added, alpha), reduction="add")


def rounded_cost(trace: Trace, node: ir.Node) -> float:
    """Of `rounded`, for a candidate. Infinite if it does not apply."""
    weights = _weights(node) if trace.costs.byte_product and node.op_type in ("Gemm", "MatMul") else None
    if weights is None or node.domain or attribute(node, "alpha", 1) != 1 or any(map(_varies, node.inputs[1:])):
        return math.inf
    costs, (depth, width) = trace.costs, weights.shape
    if not all(trace.is_vector(value) for value in (node.inputs[0], node.outputs[0])):
        return math.inf
    around = sum(costs.move(1, size) + costs.sweep(1, size) for size in weights.shape)
    return around + costs.to_bytes(1, depth) + costs.multiply(1, depth, width, in_bytes=True)


def rounded(trace: Trace, node: ir.Node, vectors: ir.Value) -> ir.Value:
    """A fully connected layer past the cone's end: its clean output, and the change in its input times the weights."""
    source, weights = node.inputs[0], _weights(node)
    assert source is not None and weights is not None
    change = Factor.emit(trace, trace.op("Sub", vectors, trace.clean_whole(source, trace.slots())), in_bytes=True)
    clean = trace.clean_whole(node.outputs[0], trace.slots())
    return trace.op("Add", clean, change.emit_times(weights, *weights.shape))


def _weights(node: ir.Node) -> NDArray[Any] | None:
    """`(inputs, outputs)`, if the node multiplies rows by a constant matrix."""
    if _varies(node.inputs[1]) or attribute(node, "transA", 0) or (weights := constant(node, 1)).ndim != 2:
        return None
    return weights.T if attribute(node, "transB", 0) else weights


def _varies(value: ir.Value | None) -> bool:
    return value is not None and value.const_value is None

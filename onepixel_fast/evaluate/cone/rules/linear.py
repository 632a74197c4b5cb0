"""Fully connected layers. After a flattened map, each changed line of the map meets only its own weights."""

import math
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.geometry import Window
from onepixel_fast.evaluate.cone.patch import Patch
from onepixel_fast.evaluate.cone.products import (
    Factor,
    emit_rounded_product,
    float_width,
    precisions,
    rounded_product_cost,
    rounding_cost,
)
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
        moves = costs.move(count * width, float_width(x.width, in_bytes)) + in_bytes * rounding_cost(x, 1, outputs)
        return moves + costs.multiply(count, depth, outputs, in_bytes)

    in_bytes = min(precisions(trace), key=cost)
    changes = Factor.of_patch(x, in_bytes).emit_through(x, across, lines)
    members, products = [], []
    for line in range(height):
        only = Window(np.where(across.y == line, 0, -1), np.zeros((1, 1), np.int64))
        _, kept = trace.program.taps(lines, everything, only, Link.SCATTER, compact=True)
        members.append(trace.without_spare(trace.index(kept)))
        products.append(changes.emit_picked(members[-1]).emit_times(by_line[line], depth, outputs))

    moves = costs.move(count, depth) + 2 * costs.move(count, outputs) + 3 * height * costs.move(count, 0)
    trace.spend(moves + cost(in_bytes), count * depth)
    candidates = op("Gather", trace.index(trace.owners(lines), 1), op("Concat", *members, axis=0))
    clean = trace.clean_whole(node.outputs[0], trace.slots())
    zeros = op("ConstantOfShape", op("Shape", clean))
    change = changes.emit_rescaled(
        op("ScatterND", zeros, candidates, op("Concat", *products, axis=0), reduction="add"), None
    )
    return op("Add", clean, change if alpha == 1 else op("Mul", change, alpha))


def rounded_cost(trace: Trace, node: ir.Node) -> float:
    """Of `rounded`, for a candidate. Infinite if it does not apply."""
    weights = _weights(node) if trace.costs.byte_product and node.op_type in ("Gemm", "MatMul") else None
    if weights is None or node.domain or attribute(node, "alpha", 1) != 1 or any(map(_varies, node.inputs[1:])):
        return math.inf
    if not all(trace.is_vector(value) for value in (node.inputs[0], node.outputs[0])):
        return math.inf
    return sum(rounded_product_cost(trace, 1, *weights.shape))


def rounded(trace: Trace, node: ir.Node, vectors: ir.Value) -> ir.Value:
    """A fully connected layer past the cone's end: its clean output, and the change in its input times the weights."""
    source, weights = node.inputs[0], _weights(node)
    assert source is not None
    assert weights is not None
    change = trace.op("Sub", vectors, trace.clean_whole(source, trace.slots()))
    clean = trace.clean_whole(node.outputs[0], trace.slots())
    return trace.op("Add", clean, emit_rounded_product(trace, change, weights))


def _weights(node: ir.Node) -> NDArray[Any] | None:
    """`(inputs, outputs)`, if the node multiplies rows by a constant matrix."""
    if _varies(node.inputs[1]) or attribute(node, "transA", 0) or (weights := constant(node, 1)).ndim != 2:
        return None
    return weights.T if attribute(node, "transB", 0) else weights


def _varies(value: ir.Value | None) -> bool:
    return value is not None and value.const_value is None

"""The fully connected layer after a flattened map. Each changed line of the map meets only its own weights."""

import math
from functools import partial

import numpy as np
import onnx_ir as ir

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.geometry import Window
from onepixel_fast.evaluate.cone.patch import Patch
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
    if not isinstance(flat, Flattened) or attribute(node, "transA", 0):
        raise Declined("it mixes positions")
    x, trace, op, costs = flat.whole, flat.trace, flat.trace.op, flat.trace.costs
    weights = constant(node, 1).T if attribute(node, "transB", 0) else constant(node, 1)
    if weights.ndim != 2 or not costs.scatters:
        raise Declined("whole maps are faster")
    height, width, outputs = x.region.height, x.region.width, weights.shape[1]
    # Splitting the first axis is a view, so no weights are read until the graph is saved.
    by_line = weights.reshape(1, *x.shape[1:], outputs).transpose(*x.axes, *x.channel_axes, 0, len(x.shape))
    depth, alpha = width * x.width, np.float32(attribute(node, "alpha", 1))

    def weights_of(line: int) -> ir.Tensor:
        return ir.Tensor(np.ascontiguousarray(alpha * by_line[line].reshape(depth, outputs)))

    across = Window(np.arange(height)[:, None], np.arange(width)[None])
    lines = x.region.through(across)
    everything = lines.through(Window(np.arange(height)[None], np.zeros((1, 1), np.int64)))
    changes = op("Flatten", x.emit_delta_through(across, lines))
    members, products = [], []
    for line in range(height):
        only = Window(np.where(across.y == line, 0, -1), np.zeros((1, 1), np.int64))
        _, kept = trace.program.taps(lines, everything, only, Link.SCATTER, compact=True)
        members.append(trace.without_spare(trace.index(kept)))
        part = ir.LazyTensor(partial(weights_of, line), ir.DataType.FLOAT, ir.Shape([depth, outputs]))
        products.append(op("MatMul", op("Gather", changes, members[-1]), part))

    count = trace.count(lines)
    moves = costs.move(count * width, x.width) + costs.move(count, depth) + 2 * costs.move(count, outputs)
    trace.spend(moves + 3 * height * costs.move(count, 0) + costs.multiply(count, depth, outputs), count * depth)
    candidates = op("Gather", trace.index(trace.program.rows(lines, 0, 1, 0), 1), op("Concat", *members, axis=0))
    clean = trace.clean_whole(node.outputs[0], trace.slots())
    return op("ScatterND", clean, candidates, op("Concat", *products, axis=0), reduction="add")

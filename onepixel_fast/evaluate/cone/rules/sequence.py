"""Operators on a transformer's tokens, other than attention."""

import math
from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.patch import Rows
from onepixel_fast.evaluate.cone.rules.convolution import per_position
from onepixel_fast.evaluate.cone.rules.elementwise import per_channel
from onepixel_fast.evaluate.cone.rules.layout import slice_sources, surviving_axis
from onepixel_fast.evaluate.cone.tokens import Tokens
from onepixel_fast.evaluate.graph.nodes import attribute, constant, static_shape


def broadcasting(node: ir.Node, inputs: Sequence[Rows | None]) -> list[Tokens]:
    parts = [each for each in inputs if each]
    x = parts[0]
    if not isinstance(x, Tokens) or not all(isinstance(each, Tokens) and each.live is x.live for each in parts):
        raise Declined("it combines different tokens")
    y = x.like(node.outputs[0])
    if any((len(each.shape), each.axes) != (len(y.shape), y.axes) or each.width not in (1, y.width) for each in parts):
        raise Declined("it broadcasts over some of the channels")
    operands = [each.emit_new() if each else _constant(constant(node, at), y) for at, each in enumerate(inputs)]
    y.trace.spend(y.trace.costs.sweep(y.count, y.width, node.op_type))
    y.new = y.trace.graph.copy(node, operands)[0]
    return [y]


def gemm(node: ir.Node, x: Tokens) -> Tokens:
    if x.axis != 0 or attribute(node, "transA", 0) or {attribute(node, name, 1) for name in ("alpha", "beta")} != {1}:
        raise Declined("it mixes tokens")
    weights = constant(node, 1).T if attribute(node, "transB", 0) else constant(node, 1)
    return per_position(node, x, weights, constant(node, 2))


def reshape(node: ir.Node, x: Tokens) -> Tokens | ir.Value:
    axis = surviving_axis(x, x.axis, static_shape(node.outputs[0]), taken=())
    if x.length == 1:  # one token was sliced out
        return _read_out(node, x, np.ones(1))
    if axis is None:
        raise Declined("it merges or splits tokens")
    return x.like(node.outputs[0], (axis,), new=x.emit_new())


def transpose(node: ir.Node, x: Tokens) -> Tokens:
    order = list(attribute(node, "perm", reversed(range(len(x.shape)))))
    return _with_columns(node.outputs[0], x, order.index(x.axis), _columns(x).transpose(order))


def split(node: ir.Node, x: Tokens) -> list[Tokens]:
    axis = attribute(node, "axis", 0) % len(x.shape)
    if axis == x.axis:
        raise Declined("it splits the tokens")
    parts = np.split(_columns(x), np.cumsum([static_shape(output)[axis] for output in node.outputs[:-1]]), axis)
    return [_with_columns(output, x, x.axis, part) for output, part in zip(node.outputs, parts, strict=True)]


def slice_(node: ir.Node, x: Tokens) -> Tokens:
    sources, output = slice_sources(node, x), node.outputs[0]
    kept, sources[x.axis] = sources[x.axis], np.zeros(1, np.int64)
    if np.array_equal(kept, np.arange(x.length)):
        return _with_columns(output, x, x.axis, _columns(x)[np.ix_(*sources)])
    if math.prod(map(len, sources)) != x.width:
        raise Declined("it picks both tokens and channels")
    return x.picked(output, x.axis, kept)


def gather(node: ir.Node, x: Tokens) -> Tokens | ir.Value:
    axis, indices = attribute(node, "axis", 0) % len(x.shape), constant(node, 1)
    if axis != x.axis:
        moved = x.axis + (indices.ndim - 1) * (x.axis > axis)
        return _with_columns(node.outputs[0], x, moved, _columns(x).take(indices, axis))
    if indices.size != 1:
        raise Declined("it picks several tokens")
    return _read_out(node, x, np.arange(x.length) == indices.item() % x.length)


def mean(node: ir.Node, x: Tokens) -> Tokens | ir.Value:
    rank = len(x.shape)
    axes = {int(axis) % rank for axis in constant(node, 1, range(2 * (node.op_type == "GlobalAveragePool"), rank))}
    if axes == {x.axis}:
        return _read_out(node, x, np.full(x.length, 1 / x.length))
    if x.axis in axes or math.prod(x.shape[axis] for axis in axes) != x.width or not attribute(node, "keepdims", 1):
        raise Declined("it averages neither the channels nor the tokens")
    return x.like(node.outputs[0], new=x.emit("ReduceMean", x.emit_new(), [1]))


def concat(node: ir.Node, inputs: Sequence[Rows | None]) -> list[Tokens]:
    (at, x), *others = ((at, each) for at, each in enumerate(inputs) if each)
    if others or not isinstance(x, Tokens) or attribute(node, "axis") % len(x.shape) != x.axis:
        raise Declined("it does more than add constant tokens")
    rows = [
        np.empty((0, x.width), np.float32) if each else _rows(constant(node, n), x) for n, each in enumerate(inputs)
    ]
    return [x.with_extras(node.outputs[0], np.concatenate(rows[: at + 1]), np.concatenate(rows[at:]))]


def _read_out(node: ir.Node, x: Tokens, weights: np.ndarray) -> ir.Value:
    """A weighted sum over all the tokens: its clean value, and the change in the live ones."""
    trace, op, output = x.trace, x.trace.op, node.outputs[0]
    if static_shape(output)[0] != 1:
        raise Declined("its output has no batch axis")
    shares = op("Where", x.live.real, op("Gather", weights.astype(np.float32), x.live.places), np.float32(0))
    change = op("MatMul", op("Unsqueeze", shares, [1]), x.emit_by_candidate(x.emit_delta(), x.width))
    total = op("Add", trace.clean_whole(output, trace.slots()), op("Flatten", change))
    return op("Reshape", total, [-1, *static_shape(output)[1:]])


def _rows(values: np.ndarray, x: Tokens) -> np.ndarray:
    return values.transpose(x.order).reshape(-1, x.width)


def _constant(values: np.ndarray, y: Tokens) -> np.ndarray | ir.Value:
    if values.ndim < len(y.shape) - y.axis or values.shape[y.axis - len(y.shape)] == 1:
        return per_channel(values, y)
    return y.emit_at_places(_rows(np.broadcast_to(values, y.shape), y))


def _columns(x: Tokens) -> np.ndarray:
    """One token's values, numbered as a row holds them. Moving these shows what an operator does to a row."""
    return np.arange(x.width).reshape([1 if axis == x.axis else size for axis, size in enumerate(x.shape)])


def _with_columns(output: ir.Value, x: Tokens, axis: int, columns: np.ndarray) -> Tokens:
    columns, new = columns.ravel(), x.emit_new()
    if (np.diff(columns) != 1).any():
        new = x.emit("Gather", new, columns, axis=1)
    elif len(columns) < x.width:
        new = x.emit("Slice", new, columns[:1], columns[-1:] + 1, [1])
    return x.like(output, (axis,), new=new)

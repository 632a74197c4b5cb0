"""Operators that only move values: reshapes, transposes, slices, pads and joins."""

import math
from collections.abc import Container, Sequence

import numpy as np
import onnx_ir as ir

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.geometry import Window
from onepixel_fast.evaluate.cone.patch import Patch, Rows
from onepixel_fast.evaluate.cone.rules.elementwise import common_region
from onepixel_fast.evaluate.cone.rules.linear import flatten
from onepixel_fast.evaluate.cone.tokens import Tokens
from onepixel_fast.evaluate.graph.nodes import attribute, constant, static_shape


def reshape(node: ir.Node, x: Patch) -> Patch | Tokens:
    shape, (y_axis, x_axis), level = static_shape(node.outputs[0]), x.axes, x.trace.level
    rows = surviving_axis(x, y_axis, shape, taken=[0])
    columns = surviving_axis(x, x_axis, shape, taken=[0, rows])
    if rows and columns and shape[0] == x.shape[0]:
        return x.like(node.outputs[0], (rows, columns), new=x.emit_new(), clean_at=x.emit_clean_at)
    if level and x_axis == y_axis + 1 and x.shape[0] == 1:
        mark = (x.region.area, math.prod(x.shape[:y_axis]))
        for axis, size in enumerate(shape):
            if (size, math.prod(shape[:axis])) == mark and len(shape) > 2:
                return Tokens.of_map(x, node.outputs[0], axis, level.side(x.region))
    return flatten(node, x)


def surviving_axis(x: Rows, old: int, shape: tuple[int, ...], taken: Container[int | None]) -> int | None:
    """An axis survives a reshape if the output has one of its size, with as many values before it."""
    mark = (x.shape[old], math.prod(x.shape[:old]))
    return next(
        (new for new, size in enumerate(shape) if new not in taken and (size, math.prod(shape[:new])) == mark), None
    )


def transpose(node: ir.Node, x: Patch) -> Patch:
    order = list(attribute(node, "perm", reversed(range(len(x.shape)))))
    if order[0] != 0:
        raise Declined("it moves the batch axis")
    axes = (order.index(x.axes[0]), order.index(x.axes[1]))
    channels = [1 + x.channel_axes.index(axis) for axis in order if axis in x.channel_axes]
    if channels == sorted(channels):
        return x.like(node.outputs[0], axes, new=x.emit_new(), clean_at=x.emit_clean_at)
    op = x.trace.op
    x.trace.spend(4 * x.trace.costs.sweep(x.count, x.width, "Transpose"))
    shuffled = op("Transpose", op("Reshape", x.emit_new(), [-1, *x.channel_shape]), perm=[0, *channels])
    return x.like(node.outputs[0], axes, new=op("Flatten", shuffled))


def concat(node: ir.Node, inputs: Sequence[Patch | None]) -> list[Patch]:
    patches = [patch for patch in inputs if patch]
    if len(patches) < len(inputs):
        raise Declined("it appends a constant")
    first, region = patches[0], common_region(patches)
    _require_channel_axis(first, attribute(node, "axis"))
    y = Patch(first.trace, node.outputs[0], first.axes, region)
    y.trace.spend(y.trace.costs.move(y.count, y.width), y.count * y.width)
    y.new = y.trace.op("Concat", *(patch.emit_new_over(region) for patch in patches), axis=1)
    return [y]


def split(node: ir.Node, x: Patch) -> list[Patch]:
    _require_channel_axis(x, attribute(node, "axis", 0))
    x.trace.spend(x.trace.costs.move(x.count, x.width))
    parts = x.trace.graph.copy(node, [x.emit_new(), *node.inputs[1:]], axis=1)
    return [x.like(out, new=part) for out, part in zip(node.outputs, parts, strict=True)]


def gather(node: ir.Node, x: Patch) -> Patch:
    axis, indices = attribute(node, "axis", 0) % len(x.shape), constant(node, 1)
    _require_channel_axis(x, axis)
    y_axis, x_axis = (old + (indices.ndim - 1) * (old > axis) for old in x.axes)
    x.trace.spend(x.trace.costs.move(x.count * indices.size, 1))
    new = x.trace.op("Gather", x.emit_new(), indices.ravel(), axis=1)
    return x.like(node.outputs[0], (y_axis, x_axis), new=new)


def slice_(node: ir.Node, x: Patch) -> Patch:
    return _select(node, x, slice_sources(node, x))


def slice_sources(node: ir.Node, x: Rows) -> list[np.ndarray]:
    starts, stops = constant(node, 1).tolist(), constant(node, 2).tolist()
    axes, steps = constant(node, 3, range(len(starts))), constant(node, 4, [1] * len(starts))
    sources = [np.arange(size) for size in x.shape]
    for axis, start, stop, step in zip(axes, starts, stops, steps, strict=True):
        sources[axis] = sources[axis][start:stop:step]
    return sources


def pad(node: ir.Node, x: Patch) -> Patch:
    mode, widths = attribute(node, "mode", "constant"), constant(node, 1).reshape(2, -1).T
    if (widths < 0).any():
        raise Declined("it crops")
    sources = [np.arange(size) for size in x.shape]
    for axis, width in zip(constant(node, 3, range(len(widths))), widths, strict=True):
        sources[axis] = np.pad(sources[axis], width, mode, **({"constant_values": -1} if mode == "constant" else {}))
    return _select(node, x, sources)


def _select(node: ir.Node, x: Patch, sources: list[np.ndarray]) -> Patch:
    """Along each axis the output copies the input at `sources`; -1 is a constant, which never changes."""
    trace, op, region, delta = x.trace, x.trace.op, x.region, x.emit_delta()
    moved = {axis for axis, source in enumerate(sources) if not np.array_equal(source, np.arange(x.shape[axis]))}
    if 0 in moved or not all(map(len, sources)):
        raise Declined("it changes the batch, or leaves nothing")
    if moved & set(x.axes):
        window = Window(*(sources[axis][:, None] for axis in x.axes))
        region = region.through(window)
        trace.spend(trace.costs.move(trace.count(region), x.width))
        delta = op("Flatten", x.emit_delta_through(window, region))
    for axis in moved - set(x.axes):
        _require_channel_axis(x, axis)
        source = sources[axis]
        trace.spend(trace.costs.move(trace.count(region), len(source)))
        if source[0] >= 0 and (np.diff(source) == 1).all():
            delta = op("Slice", delta, source[:1], source[-1:] + 1, [1])
        else:
            delta = op("Gather", op("Pad", delta, [0, 0, 0, 1]), source, axis=1)
    return Patch(trace, node.outputs[0], x.axes, region, delta=delta)


def _require_channel_axis(x: Patch, axis: int) -> None:
    if x.channel_axes != (axis % len(x.shape),):
        raise Declined("it works along another axis than the channels")

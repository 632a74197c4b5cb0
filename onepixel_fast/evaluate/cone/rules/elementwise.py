"""Operators that treat each position alone."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.geometry import Region
from onepixel_fast.evaluate.cone.patch import Patch, Rows
from onepixel_fast.evaluate.graph.nodes import attribute, constant, static_shape

# Applying these to clean rows again costs no more than fetching them, and saves keeping another map.
CHEAP = {"Relu", "LeakyRelu", "Clip", "Neg"}
UNARY = CHEAP | {
    *("Abs", "Cast", "Celu", "Elu", "Erf", "Exp", "Gelu", "HardSigmoid", "HardSwish", "Log", "Mish"),
    *("Reciprocal", "Selu", "Sigmoid", "Softplus", "Softsign", "Sqrt", "Swish", "Tanh", "ThresholdedRelu"),
}
BROADCASTING = {"Add", "Sub", "Mul", "Div", "Pow", "PRelu", "Min", "Max", "Sum"}


def unary[AnyRows: Rows](node: ir.Node, x: AnyRows) -> AnyRows:
    trace = x.trace

    def apply(rows: ir.Value) -> ir.Value:
        trace.spend(trace.costs.sweep(x.count, x.width, node.op_type))
        return trace.graph.copy(node, [rows, *node.inputs[1:]])[0]

    clean_at = (lambda index: apply(x.emit_clean_at(index))) if node.op_type in CHEAP else None
    return x.like(node.outputs[0], new=apply(x.emit_new()), clean_at=clean_at)


def broadcasting(node: ir.Node, inputs: Sequence[Patch | None]) -> list[Patch]:
    patches = [patch for patch in inputs if patch]
    first, region = patches[0], common_region(patches)
    y = Patch(first.trace, node.outputs[0], first.axes, region)
    if any(len(patch.shape) != len(y.shape) or patch.width not in (1, y.width) for patch in patches):
        raise Declined("it broadcasts over some of the channels")
    operands = [
        patch.emit_new_over(region) if patch else _unchanged(node, position, y) for position, patch in enumerate(inputs)
    ]
    y.trace.spend(
        y.trace.costs.sweep(y.count, y.width, node.op_type) + (len(patches) == 1) * y.trace.costs.move(y.count, 0)
    )
    y.new = y.trace.graph.copy(node, operands)[0]
    return [y]


def batch_norm(node: ir.Node, x: Patch) -> Patch:
    if x.channel_axes != (1,) or attribute(node, "training_mode", 0):
        raise Declined("it does not scale each channel by a constant")
    gain, bias, mean, variance = (constant(node, position) for position in range(1, 5))
    scale = gain / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
    new = x.emit("Add", x.emit("Mul", x.emit_new(), scale), bias - mean * scale)
    return x.like(node.outputs[0], new=new)


def layer_norm[AnyRows: Rows](node: ir.Node, x: AnyRows) -> AnyRows:
    last = len(x.shape) - 1
    if not along_last_axis(x) or attribute(node, "axis", -1) not in (-1, last):
        raise Declined("it normalises over positions")
    x.trace.spend(4 * x.trace.costs.sweep(x.count, x.width))
    new = x.trace.graph.copy(node, [x.emit_new(), *node.inputs[1:]], axis=-1)[0]
    return x.like(node.outputs[0], new=new)


def local_response_norm(node: ir.Node, x: Patch) -> Patch:
    if x.channel_axes != (1,):
        raise Declined("it normalises over positions")
    size, alpha, beta = attribute(node, "size"), attribute(node, "alpha", 1e-4), attribute(node, "beta", 0.75)
    offsets = np.arange(x.width)[:, None] - np.arange(x.width)
    neighbours = ((-((size - 1) // 2) <= offsets) & (offsets <= size // 2)) * np.float32(alpha / size)
    bias = np.full(x.width, attribute(node, "bias", 1.0), np.float32)
    x.trace.spend(x.trace.costs.multiply(x.count, x.width, x.width))
    energy = x.trace.op("Gemm", x.emit("Mul", x.emit_new(), x.emit_new()), neighbours, bias)
    # Exp and Log are vectorised, and Pow is not.
    damping = x.emit("Exp", x.emit("Mul", x.emit("Log", energy), np.float32(-beta)))
    return x.like(node.outputs[0], new=x.emit("Mul", x.emit_new(), damping))


def common_region(patches: Sequence[Patch]) -> Region:
    if len({(patch.axes, patch.region.height, patch.region.width) for patch in patches}) > 1:
        raise Declined("it combines maps of different sizes or layouts")
    return reduce(Region.union, (patch.region for patch in patches))


def along_last_axis(x: Rows) -> bool:
    """Whether a row is the value's last axis, and nothing more."""
    return len(x.shape) - 1 in x.channel_axes and x.shape[-1] == x.width


def _unchanged(node: ir.Node, position: int, y: Patch) -> ir.Value | NDArray[Any]:
    trace, value = y.trace, node.inputs[position]
    if trace.level is None or value not in trace.level.gates:
        return per_channel(constant(node, position), y)
    shape = static_shape(value)
    if any(shape[axis] > 1 for axis in y.axes) or math.prod(shape[1:]) not in (1, y.width):
        raise Declined("it broadcasts over some of the channels")
    trace.spend(trace.costs.move(y.count, y.width))
    return trace.clean_whole(value, trace.index(trace.program.rows(y.region, 1, 0, 0)))


def per_channel(values: NDArray[Any], y: Rows) -> NDArray[Any]:
    if values.size == 1:
        return values.reshape(())
    shape = (1,) * (len(y.shape) - values.ndim) + values.shape
    if any(shape[axis] > 1 for axis in (*y.batch_axes, *y.axes)):
        raise Declined("its constant varies with position")
    target = [size if axis in y.channel_axes else 1 for axis, size in enumerate(y.shape)]
    return np.broadcast_to(values.reshape(shape), target).ravel()

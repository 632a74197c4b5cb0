"""Convolutions. They are linear, so only the change in their input is multiplied.

Gathering multiplies every tap of each changed output. Scattering multiplies each changed input and adds it into
the outputs that it reaches, which skips the taps whose input did not change.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onepixel_kernels.cone import Link

from onepixel_fast.evaluate.base import Declined
from onepixel_fast.evaluate.cone.geometry import Region, Table, Window
from onepixel_fast.evaluate.cone.rules.windows import sliding_window
from onepixel_fast.evaluate.cone.trace import Patch
from onepixel_fast.evaluate.graph.nodes import attribute, constant

Weights = NDArray[Any]  # (y taps, x taps, inputs per group, outputs)


class TapGroup(NamedTuple):
    """Taps that are multiplied in one product, by the changed inputs that any of them carries onto the map."""

    y_taps: list[int]
    x_taps: list[int]
    rows: float
    compact: bool  # whether inputs that no tap carries are left out
    cost: float


def conv(node: ir.Node, x: Patch) -> Patch:
    weights, groups = constant(node, 1), attribute(node, "group", 1)
    window = sliding_window(node, x, weights.shape[2:])
    weights = weights.transpose(2, 3, 1, 0)
    region = x.region.through(window)
    if groups == 1 and all(map(np.array_equal, window, Window.identity(x.region.height, x.region.width))):
        return _per_position(node, x, weights[0, 0], constant(node, 2))

    costs, (*_, depth, width) = x.trace.costs, weights.shape
    outputs = x.trace.count(region)
    gather_cost = costs.move(outputs * window.taps, x.width) + costs.multiply(outputs, window.taps * depth, width)
    if costs.scatters and (groups == 1 or groups == x.width == width):
        reaches = window.inverted(x.region.height, x.region.width)
        tap_groups = _cheapest_tap_groups(x, reaches, weights, outputs)
        if groups > 1 or sum(group.cost for group in tap_groups) < gather_cost:
            return _scatter(node, x, region, reaches, weights, tap_groups)
    return _gather(node, x, region, window, weights, groups)


def channel_matmul(node: ir.Node, x: Patch) -> Patch:
    weights = constant(node, 1)
    if x.channel_axes != (len(x.shape) - 1,) or weights.ndim != 2:
        raise Declined("it mixes positions")
    return _per_position(node, x, weights, None)


def _per_position(node: ir.Node, x: Patch, weights: NDArray[Any], bias: NDArray[Any] | None) -> Patch:
    trace = x.trace
    trace.spend(trace.costs.multiply(x.count, *weights.shape), x.count * weights.shape[1])
    return Patch(trace, node.outputs[0], x.axes, x.region, new=trace.op("Gemm", x.new, weights, bias))


def _gather(node: ir.Node, x: Patch, region: Region, window: Window, weights: Weights, groups: int) -> Patch:
    trace, op, (*_, depth, width) = x.trace, x.trace.op, weights.shape
    taps, outputs = x.delta_through(window, region), trace.count(region)
    if groups == 1:
        delta = op("MatMul", op("Flatten", taps), weights.reshape(-1, width))
    elif groups == x.width == width:
        trace.spend(2 * trace.costs.sweep(outputs * window.taps, width))
        delta = op("ReduceSum", op("Mul", taps, weights.reshape(-1, width)), [1], keepdims=0)
    else:
        trace.spend(trace.costs.move(outputs * window.taps * groups, depth) + trace.costs.sweep(outputs, width))
        by_group = op("Transpose", op("Reshape", taps, [-1, groups, depth]), perm=[1, 0, 2])
        stacked = weights.reshape(-1, groups, width // groups).transpose(1, 0, 2)
        products = op("MatMul", op("Reshape", by_group, [groups, -1, window.taps * depth]), stacked)
        delta = op("Flatten", op("Transpose", products, perm=[1, 0, 2]))
    trace.spend(groups * trace.costs.multiply(outputs, window.taps * depth, width // groups) if depth > 1 else 0)
    return Patch(trace, node.outputs[0], x.axes, region, delta=delta)


def _scatter(
    node: ir.Node, x: Patch, region: Region, reaches: Window, weights: Weights, tap_groups: list[TapGroup]
) -> Patch:
    trace, op, (*_, depth, width) = x.trace, x.trace.op, weights.shape
    y = Patch(trace, node.outputs[0], x.axes, region)
    total = y.old
    for group in tap_groups:
        window = Window(reaches.y[:, group.y_taps], reaches.x[:, group.x_taps])
        index, *kept = trace.links(x.region, region, window, Link.SCATTER, group.compact)
        rows = op("Gather", x.delta, kept[0]) if kept else x.delta
        part = weights[np.ix_(group.y_taps, group.x_taps)]
        if depth == x.width:
            products = op("MatMul", rows, part.transpose(2, 0, 1, 3).reshape(depth, -1))
        else:
            products = op("Mul", op("Unsqueeze", rows, [1]), part.reshape(-1, width))
        total = op("ScatterND", total, index, op("Reshape", products, [-1, width]), reduction="add")
        trace.spend(group.cost, group.rows * window.taps * width)
    y.new = total
    return y


def _cheapest_tap_groups(x: Patch, reaches: Window, weights: Weights, outputs: float) -> list[TapGroup]:
    """One product for all taps wastes those that a stride skips or that fall off the map; many cost more moves."""
    costs, chance, (*_, depth, width) = x.trace.costs, x.region.chance(x.trace.pixels), weights.shape

    def tap_group(y_taps: list[int], x_taps: list[int]) -> TapGroup:
        y_lands, x_lands = (reaches.y[:, y_taps] >= 0).any(axis=1), (reaches.x[:, x_taps] >= 0).any(axis=1)
        rows, taps = float(y_lands @ chance @ x_lands), len(y_taps) * len(x_taps)
        compact = not (y_lands.all() and x_lands.all())
        cost = costs.multiply(rows, depth if depth == x.width else 8, taps * width) + costs.move(rows * taps, width)
        cost += costs.sweep(outputs, width) + compact * costs.move(rows, x.width)
        return TapGroup(y_taps, x_taps, rows, compact, cost)

    choices = (
        [tap_group(*pair) for pair in product(y_split, x_split)]
        for y_split, x_split in product(_splits(reaches.y), _splits(reaches.x))
    )
    return min(choices, key=lambda groups: sum(group.cost for group in groups))


def _splits(table: Table) -> list[list[list[int]]]:
    """Ways to divide one axis's taps: not at all, by their phase under the stride, and one by one."""
    landings = {tap: np.flatnonzero(column >= 0) for tap, column in enumerate(table.T) if (column >= 0).any()}
    stride = max((int(inputs[1] - inputs[0]) for inputs in landings.values() if len(inputs) > 1), default=1)
    phases = [[tap for tap, inputs in landings.items() if inputs[0] % stride == phase] for phase in range(stride)]
    return [[list(landings)], [taps for taps in phases if taps], [[tap] for tap in landings]]

"""Multiply each changed input, and add it into the outputs that it reaches. Unchanged taps cost nothing."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np

from onepixel_fast.evaluate.cone.geometry import Reach, Table, Window, expected_count, reads_any
from onepixel_fast.evaluate.cone.products import Factor, float_width, precisions, rounding_cost
from onepixel_fast.evaluate.cone.rules.convolution.form import Convolution, Form
from onepixel_kernels.cone import Link


class TapGroup(NamedTuple):
    """Taps that are multiplied in one product, by the changed inputs that any of them carries onto the map."""

    y_taps: list[int]
    x_taps: list[int]
    compact: bool  # whether some inputs are carried by none, and so left out
    cost: float
    values: float


def forms(conv: Convolution) -> Iterator[Form]:
    """One product for all taps wastes those that a stride skips or that fall off the map; many cost more moves."""
    x, y, costs = conv.x, conv.y, conv.x.trace.costs
    if not costs.scatters or not (conv.groups == 1 or conv.depthwise):
        return
    reaches = conv.window.inverted(x.region.height, x.region.width)

    @cache
    def landing(axis: int, taps: tuple[int, ...]) -> Reach:
        """The changed inputs that these taps carry to a changed output."""
        return x.region.reach[axis] & reads_any(y.region.reach[axis], reaches[axis][:, taps])

    def splits(axis: int) -> list[list[list[int]]]:
        return _splits(reaches[axis], [tap for tap in range(reaches[axis].shape[1]) if landing(axis, (tap,)).any()])

    def tap_group(y_taps: list[int], x_taps: list[int], in_bytes: bool) -> TapGroup:
        lands = landing(0, tuple(y_taps)), landing(1, tuple(x_taps))
        rows, taps = expected_count(*lands, x.trace.pixels), len(y_taps) * len(x_taps)
        compact = not all(map(np.array_equal, lands, x.region.reach, strict=True))
        scatter = costs.move(rows * taps, y.width)
        cost = scatter if conv.depthwise else costs.multiply(rows, x.width, taps * y.width, in_bytes)
        cost += scatter + costs.sweep(y.count, y.width) + compact * costs.move(rows, float_width(x.width, in_bytes))
        return TapGroup(y_taps, x_taps, compact, cost, rows * taps * y.width)

    for y_split, x_split, in_bytes in product(splits(0), splits(1), [False] if conv.depthwise else precisions(x.trace)):
        if groups := [tap_group(*taps, in_bytes) for taps in product(y_split, x_split)]:
            cost = sum(group.cost for group in groups) + in_bytes * rounding_cost(x, y.count, y.width)
            yield Form(cost, max(group.values for group in groups), partial(_write, conv, reaches, groups, in_bytes))


def _write(conv: Convolution, reaches: Window, groups: list[TapGroup], in_bytes: bool) -> None:
    x, y, trace, op = conv.x, conv.y, conv.x.trace, conv.x.trace.op
    changes, parts = Factor.of_patch(x, in_bytes), []
    for group in groups:
        window = Window(reaches.y[:, group.y_taps], reaches.x[:, group.x_taps])
        _, *kept = trace.program.taps(x.region, y.region, window, Link.SCATTER, group.compact)
        landed = changes.emit_picked(trace.index(kept[0])) if kept else changes
        weights = conv.weights[_as_slice(group.y_taps), :][:, _as_slice(group.x_taps)]
        if conv.depthwise:
            products = op("Mul", op("Unsqueeze", landed.rows, [1]), weights.reshape(-1, y.width))
        else:
            products = landed.emit_times(weights.transpose(2, 0, 1, 3), x.width, window.taps * y.width)
        parts.append((window, products, group.compact))
    changes.emit_add_into(y, x.region, parts)


def _as_slice(taps: list[int]) -> slice | list[int]:
    """Where it can be, since a slice copies no weights."""
    step = taps[1] - taps[0] if len(taps) > 1 else 1
    return slice(taps[0], taps[-1] + 1, step) if (np.diff(taps) == step).all() else taps


def _splits(table: Table, taps: list[int]) -> list[list[list[int]]]:
    """Ways to divide one axis's taps: not at all, by their phase under the stride, and one by one."""
    landings = {tap: np.flatnonzero(table[:, tap] >= 0) for tap in taps}
    if not landings:
        return []
    stride = max((int(inputs[1] - inputs[0]) for inputs in landings.values() if len(inputs) > 1), default=1)
    phases = [[tap for tap, inputs in landings.items() if inputs[0] % stride == phase] for phase in range(stride)]
    return [[list(landings)], [taps for taps in phases if taps], [[tap] for tap in landings]]

"""Cut a block around each edit, and run the runtime's own depthwise convolution on it.

It needs blocks of one small size, so only a screen has it. Row by row, each tap would cost several passes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from onepixel_fast.evaluate.cone.geometry import Region, Table, Window, origin
from onepixel_fast.evaluate.cone.rules.convolution.form import Convolution, Form
from onepixel_kernels.cone import Link

_CHANNEL_STEP = 4  # the runtime's fast kernel takes only multiples of this
_REORDERS = 2  # passes that turn a block into the kernel's layout, or back


class _Axis(NamedTuple):
    spans: Table  # per image position: its block, which is numbered by its first output
    reads: Table  # per block: its inputs
    writes: Table  # and its outputs
    taps: slice  # those that join any of them
    pads: tuple[int, int]
    stride: int
    dilation: int


def forms(conv: Convolution) -> Iterator[Form]:
    x, y, trace, op, costs = conv.x, conv.y, conv.x.trace, conv.x.trace.op, conv.x.trace.costs
    if not (trace.level and costs.scatters and conv.depthwise) or x.width % _CHANNEL_STEP:
        return
    down = _axis(conv.window.y, x.region.y_spans, y.region.y_spans, x.region.height, conv.strides[0], conv.dilations[0])
    across = _axis(
        conv.window.x, x.region.x_spans, y.region.x_spans, x.region.width, conv.strides[1], conv.dilations[1]
    )
    if down is None or across is None:
        return
    blocks = Region(len(down.reads), len(across.reads), down.spans, across.spans, y.region.centres)
    reads, writes = Window(down.reads, across.reads), Window(down.writes, across.writes)
    kernel = conv.weights[down.taps, across.taps].transpose(3, 2, 0, 1)

    def write() -> None:
        cut = op(
            "Reshape", x.emit_delta_through(reads, blocks), [-1, down.reads.shape[1], across.reads.shape[1], x.width]
        )
        changes = op(
            "Conv",
            op("Transpose", cut, perm=[0, 3, 1, 2]),
            kernel,
            group=x.width,
            pads=[down.pads[0], across.pads[0], down.pads[1], across.pads[1]],
            strides=[down.stride, across.stride],
            dilations=[down.dilation, across.dilation],
        )
        rows = op("Reshape", op("Transpose", changes, perm=[0, 2, 3, 1]), [-1, y.width])
        (places,) = trace.program.taps(blocks, y.region, writes, Link.SCATTER)
        # Blocks may overlap, so they overwrite. Every row is written, and the clean ones only lend their shape.
        y.delta = op("ScatterND", y.emit_old(), trace.index(places, 1), rows)

    moves = sum(
        costs.move(side.taps, x.width) + (1 + _REORDERS) * costs.sweep(side.taps, x.width) for side in (reads, writes)
    )
    yield Form(moves + costs.depthwise(writes.taps, kernel[0].size, y.width), reads.taps * x.width, write)


def _axis(table: Table, inputs: Table, outputs: Table, size: int, stride: int, dilation: int) -> _Axis | None:
    """None if no pixel changes anything. Inputs are counted from the first tap of a block's first output."""
    live = outputs[:, 1] > outputs[:, 0]
    if not live.any():
        return None
    start = int(origin(table, stride, dilation))
    side, kernel = int(np.diff(outputs).max()), table.shape[1]
    firsts = np.minimum(outputs[:, 0], len(table) - side)
    relative = (inputs - (start + stride * firsts)[:, None])[live]
    low, high = max(0, int(relative.min())), min(int(relative.max()), stride * (side - 1) + dilation * (kernel - 1) + 1)
    first_tap, last_tap = max(0, -((stride * (side - 1) - low) // dilation)), min(kernel - 1, (high - 1) // dilation)
    begin, end = dilation * first_tap, stride * (side - 1) + dilation * last_tap + 1
    low, high = max(low, begin), min(high, end)
    blocks = np.arange(len(table) - side + 1)[:, None]
    reads = start + stride * blocks + np.arange(low, high)
    return _Axis(
        np.stack([firsts, firsts + live], axis=1),
        np.where((reads >= 0) & (reads < size), reads, -1),
        blocks + np.arange(side),
        slice(first_tap, last_tap + 1),
        (low - begin, end - high),
        stride,
        dilation,
    )

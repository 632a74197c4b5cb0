"""Cut out what each edit's block of outputs reads, and run the runtime's own convolution on it.

Only a GPU has it: there every block has one size, and gathering each tap takes longer than multiplying it.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from onepixel_fast.evaluate.cone.geometry import Table, Window, longest, origin
from onepixel_fast.evaluate.cone.rules.convolution.form import Convolution, Form


def forms(conv: Convolution) -> Iterator[Form]:
    x, y, window, weights, groups, strides, dilations = conv
    trace, op, costs = x.trace, x.trace.op, x.trace.costs
    if not costs.fixed_blocks:
        return
    spans = y.region.y_spans, y.region.x_spans
    reads = Window(*map(_reads, window, spans, (x.region.height, x.region.width), strides, dilations, strict=True))
    corners = replace(y.region, y_spans=_first_lines(spans[0]), x_spans=_first_lines(spans[1]))

    def write() -> None:
        cut = x.emit_delta_through(reads, corners)
        blocks = op(
            "Transpose", op("Reshape", cut, [-1, reads.y.shape[1], reads.x.shape[1], x.width]), perm=[0, 3, 1, 2]
        )
        kernel = weights.transpose(3, 2, 0, 1)
        changes = op("Conv", blocks, kernel, group=groups, strides=list(strides), dilations=list(dilations))
        y.delta = op("Reshape", op("Transpose", changes, perm=[0, 2, 3, 1]), [-1, y.width])

    rows = trace.count(corners) * reads.taps
    cost = costs.move(rows, x.width) + costs.multiply(y.count, window.taps * weights.shape[2], y.width)
    yield Form(cost, max(rows * x.width, y.count * y.width), write)


def _reads(table: Table, spans: Table, size: int, stride: int, dilation: int) -> Table:
    """For a block that begins at each output: its inputs."""
    extent = stride * (longest(spans) - 1) + dilation * (table.shape[1] - 1) + 1
    lines = int(origin(table, stride, dilation)) + stride * np.arange(len(table))[:, None] + np.arange(extent)
    return np.where((lines >= 0) & (lines < size), lines, -1)


def _first_lines(spans: Table) -> Table:
    return np.minimum(spans, spans[:, :1] + 1)

"""Winograd's minimal filtering, on the changed tiles. A 4x4 tile of a 3x3 convolution takes 36 products, not 144.

It pays where the cone is wide and the layers have many channels. Its rounding is coarser than a direct
product's, but it rounds only the change, which is small beside the activation.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from onepixel_fast.evaluate.cone.geometry import Region, Table, Window
from onepixel_fast.evaluate.cone.rules.convolution.form import Convolution, Form

_POINTS = (0, 1, -1, 2, -0.5)  # with infinity; more points would round too coarsely
_FEWEST_CHANNELS = 16


def forms(conv: Convolution) -> Iterator[Form]:
    x, y, costs, kernel = conv.x, conv.y, conv.x.trace.costs, conv.weights.shape[0]
    if not costs.scatters or conv.groups > 1 or min(x.width, y.width) < _FEWEST_CHANNELS:
        return
    if kernel != conv.weights.shape[1] or kernel < 3 or not all(map(_slides_by_one, conv.window)):
        return
    for side in range(2, len(_POINTS) + 3 - kernel):
        writes = Window(_tiles(y.region.height, side), _tiles(y.region.width, side))
        reads = Window(_tile_inputs(conv.window.y, writes.y), _tile_inputs(conv.window.x, writes.x))
        tiles = x.region.through(reads)
        count, points = x.trace.count(tiles), reads.taps
        cost = (
            costs.move(count * points, x.width)
            + costs.transform(count * x.width, points, points)
            + costs.multiply(count * points, x.width, y.width)
            + costs.stream(points * x.width * y.width)
            + costs.transform(count * y.width, points, writes.taps)
            + costs.move(count * writes.taps, y.width)
            + costs.sweep(y.count, y.width)
        )
        yield Form(cost, count * points * max(x.width, y.width), partial(_write, conv, tiles, reads, writes))


def _write(conv: Convolution, tiles: Region, reads: Window, writes: Window) -> None:
    x, y, op, points = conv.x, conv.y, conv.x.trace.op, reads.taps
    to_points, kernel_to_points, from_points = _transforms(writes.y.shape[1], conv.weights.shape[0])
    shape, kernel = (points, x.width, y.width), conv.weights
    weights = ir.LazyTensor(  # the walk that only adds up costs never needs them
        lambda: ir.Tensor((kernel_to_points @ kernel.reshape(kernel_to_points.shape[1], -1)).reshape(shape)),
        ir.DataType.FLOAT,
        ir.Shape(shape),
    )
    inputs = op("Reshape", x.emit_delta_through(reads, tiles, taps_first=True), [points, -1])
    spread = op("Reshape", op("MatMul", to_points, inputs), [points, -1, x.width])
    products = op("Reshape", op("MatMul", spread, weights), [points, -1])
    y.new = y.emit_scattered(y.emit_old(), writes, tiles, op("MatMul", from_points, products), taps_first=True)


def _transforms(side: int, kernel: int) -> list[NDArray[np.float32]]:
    """Cook and Toom's construction: evaluate both polynomials at the points, multiply, and interpolate."""
    size = side + kernel - 1

    def powers(terms: int) -> NDArray[np.float64]:
        return np.vstack([np.vander(_POINTS[: size - 1], terms, increasing=True), np.eye(terms)[-1]])

    matrices = np.linalg.inv(powers(size)).T, powers(kernel), powers(side).T
    return [np.kron(matrix, matrix).astype(np.float32) for matrix in matrices]


def _slides_by_one(table: Table) -> bool:
    outputs, taps = np.nonzero(table >= 0)
    return len(set((table[outputs, taps] - outputs - taps).tolist())) == 1 and np.array_equal(
        table[1:, :-1], table[:-1, 1:]
    )


def _tiles(size: int, side: int) -> Table:
    positions = np.arange(math.ceil(size / side) * side).reshape(-1, side)
    return np.where(positions < size, positions, -1)


def _tile_inputs(table: Table, tiles: Table) -> Table:
    side, kernel = tiles.shape[1], table.shape[1]
    line = np.concatenate([table[:, 0], table[-1, 1:], np.full(side, -1)])
    return line[tiles[:, :1] + np.arange(side + kernel - 1)]

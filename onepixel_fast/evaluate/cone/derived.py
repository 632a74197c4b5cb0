"""A cone's index arrays, derived inside its graph from the edits and constant tables. A GPU gets this form.

On each map, every edit has a block of rows of one size, so shapes depend only on how many candidates and edits there
are. A row is *real* if the edit reaches it and no later edit of the candidate does. The rest are filling, which no
real row reads. Candidate 0 has no edits, and takes the writes of the filling.

Rows and columns of a map are independent. So each array is the sum of a small part for each axis, and all the arrays
are computed side by side, in a few operators.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from onepixel_fast.evaluate.cone.geometry import Region, Table, Window, longest
from onepixel_fast.evaluate.cone.indices import COLOURS, RowsRequest, TapsRequest
from onepixel_fast.evaluate.cone.trace import Trace
from onepixel_kernels.cone import Link

EDITS = "edits"  # the graph input. An edit that changes nothing has the row just past the image

_MISSED = -(2**40)
_UNSOUGHT = np.empty((0, 2), np.int64)
# Three int64 arrays, counted as floats. It also keeps row numbers exact in the float32 that CUDA reduces integers in.
_VALUES_PER_LINK = 8


class _Part(NamedTuple):
    """One axis of one array."""

    lines: Table  # (image positions + 1, the block's side, taps): a row or column of a map, or -1
    stride: int
    spans: Table  # (image positions + 1, 2): where each block lies on that map, if the lines are sought in blocks


class _Array(NamedTuple):
    y: _Part
    x: _Part
    weight: int  # of the slot; or where a line is sought, of the number of the edit in whose block it is found


def derive_indices(trace: Trace, inputs: Sequence[ir.Value]) -> int:
    """Replaces these index inputs. Gives how many values a run holds for each pair of a candidate's edits."""
    derivation = _Derivation(trace)
    writers = {name: derivation.request(name) for name in dict.fromkeys(trace.indices[str(v.name)][0] for v in inputs)}
    links = derivation.compute()
    arrays = {name: write() for name, write in writers.items()}
    for value in inputs:
        name, tail = trace.indices[str(value.name)]
        value.replace_all_uses_with(trace.op("Reshape", arrays[name], [-1, *tail]))
    return _VALUES_PER_LINK * links


class _Derivation:
    """Each request gives a function that writes its array, `(candidates, edits, entries)`, after `compute`."""

    def __init__(self, trace: Trace) -> None:
        self._program, self._op = trace.program, trace.op
        self._listed: list[_Array] = []
        self._sought: list[_Array] = []
        self._real: dict[object, Callable[[], ir.Value]] = {}
        self._lists: Sequence[ir.Value] = []
        self._finds: Sequence[ir.Value] = []
        op, channels = trace.op, trace.program.shape.channels
        edits = op(
            "Cast", trace.graph.input(EDITS, ir.DataType.INT32, [None, None, 2 + channels]), to=ir.DataType.INT64
        )
        y, x, self._colours = self._split(edits, [1, 1, channels])
        self._places = y, x
        self._slots = op("Cast", op("Reshape", trace.slots(), [-1, 1, 1]), to=ir.DataType.INT64)
        # Counting on the device needs no shape, which only the host could read.
        ones = op("Add", op("Mul", y, 0), 1)
        each = op("ReduceSum", ones, [1])
        within = op("CumSum", ones, 1, exclusive=1)
        self._candidates = op("CumSum", ones, 0, exclusive=1)
        self._numbers = op("Add", op("Mul", self._candidates, each), within)
        self._from_the_end = op("Sub", within, op("CumSum", each, 0, reverse=1))

    def request(self, name: str) -> Callable[[], ir.Value]:
        if name == COLOURS:
            return lambda: self._op("Add", self._colours, 256 * np.arange(self._program.shape.channels))
        request = self._program.request(name)
        if isinstance(request, RowsRequest):
            return self._rows(request)
        return self._taps(request) if name == request.names[0] else self._halo(request)

    def compute(self) -> int:
        op = self._op
        if self._listed:
            self._lists = self._split(self._joined(self._listed, self._listed_part), list(map(_entries, self._listed)))
        if self._sought:
            latest = op("ReduceMax", self._joined(self._sought, self._sought_part), [2], keepdims=0)
            self._finds = self._split(op("Max", latest, -1), list(map(_entries, self._sought)))
        return sum(map(_entries, self._sought))

    def _rows(self, request: RowsRequest) -> Callable[[], ir.Value]:
        region, op = request.region, self._op
        identity = Window.identity(region.height, region.width)
        rows = self._list(region, identity, region.width, request.position_stride, request.slot_stride)
        if not request.candidate_stride:
            return rows
        real = self._real_rows(region)
        return lambda: op("Add", rows(), op("Where", real(), op("Mul", self._candidates, request.candidate_stride), 0))

    def _taps(self, request: TapsRequest) -> Callable[[], ir.Value]:
        op, found = self._op, self._seek(request.walked, request.sought, request.window)
        if request.link == Link.GATHER:
            return found
        if request.link == Link.SCATTER:  # only ever with one tap, since these graphs add nothing into rows
            real = self._real_rows(request.walked)
            return lambda: op("Where", real(), op("Max", found(), 0), 0)
        count = request.walked.block_area * request.window.taps

        def clean_rows() -> ir.Value:
            return op("Add", op("Mul", self._from_the_end, count), np.arange(count))

        return lambda: op("Where", op("Less", found(), 0), clean_rows(), found())

    def _halo(self, request: TapsRequest) -> Callable[[], ir.Value]:
        """The clean row under every tap."""
        return self._list(request.walked, request.window, request.sought.width, 1, request.sought.area)

    def _real_rows(self, region: Region) -> Callable[[], ir.Value]:
        """A row is real if it is the one that a search for its position finds."""
        if region.key not in self._real:
            op, count = self._op, region.block_area
            found = self._seek(region, region, Window.identity(region.height, region.width))
            own = op("Add", op("Mul", self._numbers, count), np.arange(count))
            self._real[region.key] = cache(lambda: op("Equal", found(), own))
        return self._real[region.key]

    def _list(self, walked: Region, window: Window, width: int, stride: int, weight: int) -> Callable[[], ir.Value]:
        y, x = map(_under_block, window, _spans(walked), strict=True)
        number = len(self._listed)
        self._listed.append(_Array(_Part(y, width * stride, _UNSOUGHT), _Part(x, stride, _UNSOUGHT), weight))
        return lambda: self._lists[number]

    def _seek(self, walked: Region, sought: Region, window: Window) -> Callable[[], ir.Value]:
        """For each row of `walked` and each tap: the real row of `sought` there, or -1."""
        parts = []
        for own, table, stride, spans in zip(_spans(walked), window, (sought.block[1], 1), _spans(sought), strict=True):
            lines = _under_block(table, own)
            lines[np.arange(lines.shape[1]) >= np.diff(own)] = -1
            parts.append(_Part(lines, stride, spans))
        number = len(self._sought)
        self._sought.append(_Array(parts[0], parts[1], sought.block_area))
        return lambda: self._finds[number]

    def _listed_part(self, axis: int, parts: list[_Part], weights: Table) -> ir.Value:
        op, table = self._op, _lines(parts) * _each_column(parts, [part.stride for part in parts])
        part = op("Gather", table, op("Squeeze", self._places[axis], [2]))
        return op("Add", part, op("Mul", self._slots, weights)) if axis == 0 else part

    def _sought_part(self, axis: int, parts: list[_Part], weights: Table) -> ir.Value:
        """`(candidates, edits, edits, columns)`: where each line of one edit's block lies in another edit's."""
        op, own = self._op, self._places[axis]
        other = op("Reshape", own, [0, 1, -1])
        starts, stops = _each_column(parts, np.stack([part.spans for part in parts], axis=2)).transpose(1, 0, 2)
        inside = op("Sub", op("Gather", _lines(parts), own), op("Gather", starts, other))
        hit = op("And", op("Greater", inside, -1), op("Less", inside, op("Gather", stops - starts, other)))
        if axis == 0:
            inside = op("Mul", inside, _each_column(parts, [part.stride for part in parts]))
            inside = op("Add", inside, op("Mul", op("Reshape", self._numbers, [0, 1, -1, 1]), weights))
        return op("Where", hit, inside, _MISSED)

    def _joined(self, arrays: list[_Array], write: Callable[[int, list[_Part], Table], ir.Value]) -> ir.Value:
        """Each array's entries go by row, column, vertical tap and horizontal tap."""
        columns: tuple[list[Table], list[Table]] = [], []
        firsts = [0, 0]
        for array in arrays:
            y, x = (np.arange(part.lines[0].size).reshape(part.lines[0].shape) for part in (array.y, array.x))
            for axis, picks in enumerate(np.broadcast_arrays(y[:, None, :, None], x[None, :, None, :])):
                columns[axis].append(firsts[axis] + picks.ravel())
                firsts[axis] += (y, x)[axis].size
        halves = []
        for axis, parts in enumerate(([array.y for array in arrays], [array.x for array in arrays])):
            part = write(axis, parts, _each_column(parts, [array.weight for array in arrays]))
            halves.append(self._op("Gather", part, np.concatenate(columns[axis]), axis=-1))
        return self._op("Add", *halves)

    def _split(self, joined: ir.Value, sizes: list[int]) -> list[ir.Value]:
        """Along the last axis."""
        bounds = pairwise(accumulate(sizes, initial=0))
        return [self._op("Slice", joined, [start], [stop], [2]) for start, stop in bounds]


def _spans(region: Region) -> list[Table]:
    """With an empty one for an edit that changes nothing."""
    return [np.pad(spans, ((0, 1), (0, 0))) for spans in (region.y_spans, region.x_spans)]


def _under_block(table: Table, spans: Table) -> Table:
    """The table's entries for each block's lines. Lines past the map's edge repeat its last."""
    return table.take(spans[:, :1] + np.arange(longest(spans)), axis=0, mode="clip")


def _entries(array: _Array) -> int:
    return array.y.lines[0].size * array.x.lines[0].size


def _lines(parts: list[_Part]) -> Table:
    return np.hstack([part.lines.reshape(len(part.lines), -1) for part in parts])


def _each_column(parts: list[_Part], values: Sequence[int] | Table) -> Table:
    """One value for each part, along the last axis, repeated for each of its columns."""
    return np.repeat(values, [part.lines[0].size for part in parts], axis=-1)

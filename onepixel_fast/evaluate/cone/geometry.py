"""Which positions of a feature map an edit reaches. Rows and columns are independent, so each has its own table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.int64]
Reach = NDArray[np.bool_]  # for one axis, `(image positions, map positions)`: true where the first changes the second
Centres = NDArray[np.float64]


class Window(NamedTuple):
    """For each row (`y`) and column (`x`) of one map, and each tap: a row or column of another map, or -1."""

    y: Table
    x: Table

    @classmethod
    def identity(cls, height: int, width: int) -> Window:
        return cls(np.arange(height)[:, None], np.arange(width)[:, None])

    @property
    def taps(self) -> int:
        return self.y.shape[1] * self.x.shape[1]

    def inverted(self, height: int, width: int) -> Window:
        """The same links seen from the other map. No two positions may share a tap's target."""
        return Window(_inverted(self.y, height), _inverted(self.x, width))


@dataclass(frozen=True, eq=False)
class Region:
    """The rectangle of a map that changes with each pixel of the image."""

    height: int
    width: int
    y_spans: Table  # per image row: start and stop
    x_spans: Table
    centres: tuple[Centres, Centres]  # per image row, and column: where it lies on the map, in fractional positions

    @classmethod
    def of_image(cls, height: int, width: int) -> Region:
        centres = np.arange(height, dtype=float), np.arange(width, dtype=float)
        return cls.covering(np.eye(height, dtype=bool), np.eye(width, dtype=bool), centres)

    @classmethod
    def covering(cls, y_reach: Reach, x_reach: Reach, centres: tuple[Centres, Centres]) -> Region:
        return cls(y_reach.shape[1], x_reach.shape[1], _spans(y_reach), _spans(x_reach), centres)

    @cached_property
    def key(self) -> tuple[int, int, bytes, bytes]:
        return self.height, self.width, self.y_spans.tobytes(), self.x_spans.tobytes()

    @property
    def area(self) -> int:
        return self.height * self.width

    @cached_property
    def block(self) -> tuple[int, int]:
        """The height and width that hold any pixel's rectangle."""
        return longest(self.y_spans), longest(self.x_spans)

    @property
    def block_area(self) -> int:
        return self.block[0] * self.block[1]

    @cached_property
    def reach(self) -> tuple[Reach, Reach]:
        return _reach(self.y_spans, self.height), _reach(self.x_spans, self.width)

    def through(self, window: Window) -> Region:
        """The region of the map whose positions read this one through the window."""
        y_reach, x_reach = map(reads_any, self.reach, window, strict=True)
        y_centres, x_centres = map(_carried, self.centres, window, strict=True)
        return Region.covering(y_reach, x_reach, (y_centres, x_centres))

    def union(self, other: Region) -> Region:
        if other.key == self.key:
            return self
        return Region.covering(self.reach[0] | other.reach[0], self.reach[1] | other.reach[1], self.centres)

    def capped(self, side: int) -> Region:
        """No more than `side` rows and columns: those nearest to the pixel."""
        y_spans, x_spans = (
            _nearest(spans, centres, side)
            for spans, centres in zip((self.y_spans, self.x_spans), self.centres, strict=True)
        )
        return replace(self, y_spans=y_spans, x_spans=x_spans)

    def widened(self, side: int) -> Region:
        """With the `side` rows and columns nearest to the pixel."""
        y_reach, x_reach = map(np.ones_like, self.reach)
        return self.union(Region.covering(y_reach, x_reach, self.centres).capped(side))


def longest(spans: Table) -> int:
    return max(int(np.diff(spans).max()), 1)


def reads_any(reach: Reach, table: Table) -> Reach:
    """Which positions of the table's own map have a tap inside the reach."""
    return np.logical_or.reduce(reach[:, table] & (table >= 0), axis=2)


def expected_count(y_reach: Reach, x_reach: Reach, pixels: int) -> float:
    """How many positions that many random edits reach, on average."""
    return float((1 - (1 - np.outer(y_reach.mean(axis=0), x_reach.mean(axis=0))) ** pixels).sum())


def origin(table: Table, stride: float, dilation: float) -> float:
    """A table is `origin + stride * position + dilation * tap`, but for its edges, which medians ignore."""
    positions, taps = np.nonzero(table >= 0)
    return float(np.median(table[positions, taps] - stride * positions - dilation * taps)) if len(taps) else 0


def _carried(centres: Centres, table: Table) -> Centres:
    stride, dilation = _step(table), _step(table.T)
    return (centres - origin(table, stride, dilation) - dilation * (table.shape[1] - 1) / 2) / stride


def _step(table: Table) -> float:
    steps = np.diff(table, axis=0)[(table[1:] >= 0) & (table[:-1] >= 0)]
    return float(np.median(steps)) if steps.any() and np.median(steps) else 1


def _nearest(spans: Table, centres: Centres, side: int) -> Table:
    starts, stops = spans.T
    wanted = np.floor(centres - side / 2 + 1).astype(np.int64)
    starts = np.maximum(np.minimum(wanted, stops - side), starts)
    return np.stack([starts, np.minimum(starts + side, stops)], axis=1)


def _inverted(table: Table, size: int) -> Table:
    inverse = np.full((size, table.shape[1]), -1)
    positions, taps = np.nonzero(table >= 0)
    inverse[table[positions, taps], taps] = positions
    return inverse


def _spans(reach: Reach) -> Table:
    spans = np.stack([reach.argmax(axis=1), reach.shape[1] - reach[:, ::-1].argmax(axis=1)], axis=1)
    return spans * reach.any(axis=1, keepdims=True)


def _reach(spans: Table, size: int) -> Reach:
    positions = np.arange(size)
    return (spans[:, :1] <= positions) & (positions < spans[:, 1:])

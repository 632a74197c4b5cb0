"""Which positions of a feature map an edit reaches. Rows and columns are independent, so each has its own table."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Table = NDArray[np.int64]


class Window(NamedTuple):
    """For each row (`y`) and column (`x`) of one map, and each tap: a row or column of another map, or -1."""

    y: Table
    x: Table

    @classmethod
    def identity(cls, height: int, width: int) -> "Window":
        return cls(np.arange(height)[:, None], np.arange(width)[:, None])

    @property
    def taps(self) -> int:
        return self.y.shape[1] * self.x.shape[1]

    def inverted(self, height: int, width: int) -> "Window":
        """The same links seen from the other map. No two positions may share a tap's target."""
        return Window(_inverted(self.y, height), _inverted(self.x, width))


@dataclass(frozen=True, eq=False)
class Region:
    """The rectangle of a map that changes with each pixel of the image."""

    height: int
    width: int
    y_spans: Table  # per image row: start and stop
    x_spans: Table

    @classmethod
    def of_image(cls, height: int, width: int) -> "Region":
        return cls.covering(np.eye(height, dtype=bool), np.eye(width, dtype=bool))

    @classmethod
    def covering(cls, y_reach: NDArray[np.bool_], x_reach: NDArray[np.bool_]) -> "Region":
        return cls(y_reach.shape[1], x_reach.shape[1], _spans(y_reach), _spans(x_reach))

    @cached_property
    def key(self) -> tuple[int, int, bytes, bytes]:
        return self.height, self.width, self.y_spans.tobytes(), self.x_spans.tobytes()

    @property
    def area(self) -> int:
        return self.height * self.width

    @cached_property
    def reach(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Per axis: `(image positions, map positions)`, true where the first changes the second."""
        return _reach(self.y_spans, self.height), _reach(self.x_spans, self.width)

    def through(self, window: Window) -> "Region":
        """The region of the map whose positions read this one through the window."""
        y_reach, x_reach = (
            np.logical_or.reduce(reach[:, table] & (table >= 0), axis=2)
            for reach, table in zip(self.reach, window, strict=True)
        )
        return Region.covering(y_reach, x_reach)

    def union(self, other: "Region") -> "Region":
        return Region.covering(self.reach[0] | other.reach[0], self.reach[1] | other.reach[1])

    def chance(self, pixels: int) -> NDArray[np.float64]:
        """`(height, width)`: how likely each position is to change under that many random edits."""
        return 1 - (1 - np.outer(*(reach.mean(axis=0) for reach in self.reach))) ** pixels


def _inverted(table: Table, size: int) -> Table:
    inverse = np.full((size, table.shape[1]), -1)
    positions, taps = np.nonzero(table >= 0)
    inverse[table[positions, taps], taps] = positions
    return inverse


def _spans(reach: NDArray[np.bool_]) -> Table:
    spans = np.stack([reach.argmax(axis=1), reach.shape[1] - reach[:, ::-1].argmax(axis=1)], axis=1)
    return spans * reach.any(axis=1, keepdims=True)


def _reach(spans: Table, size: int) -> NDArray[np.bool_]:
    positions = np.arange(size)
    return (spans[:, :1] <= positions) & (positions < spans[:, 1:])

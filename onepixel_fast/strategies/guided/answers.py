"""What the guided search remembers.

A move is one edit. A base is the edits that stay fixed while a round tries moves beside them.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Edits
from onepixel_fast.strategies.guided.aim import Leads, Values


class Answers(NamedTuple):
    moves: Edits
    leads: Leads
    before: Leads  # those of each move's base


class Log:
    """Answers, in arrays that double when full."""

    def __init__(self, empty: Answers) -> None:
        self._arrays = empty
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def add(self, answers: Answers) -> None:
        """`before` may be one row for all."""
        start, end = self._length, self._length + len(answers.moves)
        moves, leads, before = self._arrays
        if end > len(moves):
            moves, leads, before = (_with_room(array, start, 2 * end) for array in (moves, leads, before))
            self._arrays = Answers(moves, leads, before)
        moves[start:end], leads[start:end], before[start:end] = answers
        self._length = end

    def all(self) -> Answers:
        return self.since(0)

    def since(self, start: int) -> Answers:
        (moves, leads, before), rows = self._arrays, slice(start, self._length)
        return Answers(moves[rows], leads[rows], before[rows])


def _with_room(array: NDArray[Any], used: int, rows: int) -> NDArray[Any]:
    larger = np.empty((rows, array.shape[1]), array.dtype)
    larger[:used] = array[:used]
    return larger


@dataclass(eq=False)
class Base:
    edits: Edits
    tried: Log
    leads: Leads | None = None  # one row, once the base has been scored alone
    _rows: dict[bytes, int] = field(default_factory=dict)
    _indexed: int = 0

    def rows(self) -> dict[bytes, int]:
        """Where in `tried` each move is, by its key."""
        fresh = self.tried.since(self._indexed).moves
        self._rows.update(zip(keys(fresh), range(self._indexed, len(self.tried)), strict=True))
        self._indexed = len(self.tried)
        return self._rows


def keys(edits: Edits) -> list[bytes]:
    return np.ascontiguousarray(edits).view(f"V{edits.shape[1] * edits.itemsize}").ravel().tolist()


def pixel_codes(edits: Edits) -> NDArray[np.int64]:
    """One number for each edit's position."""
    return edits[..., 0].astype(np.int64) << 32 | edits[..., 1]


def on_top(base: Edits, moves: Edits) -> Edits:
    """One candidate per move: the base, then the move."""
    candidates = np.empty((len(moves), len(base) + 1, moves.shape[1]), np.int32)
    candidates[:, :-1] = base
    candidates[:, -1] = moves
    return candidates


def best_per_pixel(moves: Edits, values: Values, count: int) -> NDArray[np.intp]:
    """Indices of the best moves, best first, no two at one pixel."""
    if count == 1:
        return np.array([values.argmax()])
    order = np.argsort(-values, kind="stable")
    _, firsts = np.unique(pixel_codes(moves)[order], return_index=True)
    return order[np.sort(firsts)[:count]]

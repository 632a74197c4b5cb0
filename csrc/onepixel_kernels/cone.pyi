from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

_Table = NDArray[np.int64]

class Link(IntEnum):
    GATHER = 0
    SCATTER = 1
    HALO = 2

def live_edits(
    images: NDArray[np.uint8], slots: NDArray[np.int32], edits: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each candidate's edits that change its image, then some in the row just past it; and how many change it."""

class Indexer:
    def __init__(
        self,
        shape: tuple[int, int, int],
        regions: Sequence[tuple[int, int, _Table, _Table]],
        rows: Sequence[tuple[int, int, int, int]],
        taps: Sequence[tuple[int, int, Link, bool, _Table, _Table]],
    ) -> None: ...
    def build(
        self, images: NDArray[np.uint8], slots: NDArray[np.int32], edits: NDArray[np.int32]
    ) -> list[NDArray[np.int64]]:
        """Flat arrays: the colours, each of `rows`, then each of `taps` followed by its side list, if it has one."""

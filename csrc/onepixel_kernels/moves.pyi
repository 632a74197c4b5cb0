from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from onepixel_kernels.criterion import Criterion

class Measure(IntEnum):
    SOFT = -2
    MARGIN = -1

class Rivals:
    def __init__(
        self, criterion: Criterion, named: Sequence[int], others: Sequence[int], scales: Sequence[float], unit: float
    ) -> None: ...
    def leads(self, scores: NDArray[np.float64], fallback: NDArray[np.float64]) -> NDArray[np.float64]: ...
    def values(self, leads: NDArray[np.float64], focus: int, softness: float) -> NDArray[np.float64]: ...

def mean_distances(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]: ...
def best_per_pixel(moves: NDArray[np.int32], values: NDArray[np.float64], count: int) -> NDArray[np.intp]: ...

class MoveIndex:
    def find(
        self, listed: NDArray[np.int32], moves: NDArray[np.int32]
    ) -> tuple[NDArray[np.intp], NDArray[np.int32]]: ...

"""The paper's baseline: a random position and a random colour for each pixel of each try."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Edits, Scores
from onepixel_fast.strategies.base import Search, Strategy, Task

# Rounds start small because easy images fall in a few tries, and the rest of that round is wasted.
FIRST_ROUND, LARGEST_ROUND = 16, 256


@dataclass(frozen=True)
class Random(Strategy):
    name: ClassVar[str] = "random"

    def start(self, task: Task) -> Search:
        return _Tries(task)


class _Tries:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._count = FIRST_ROUND

    def ask(self) -> Edits:
        task = self._task
        colours = task.rng.integers(256, size=(self._count, task.pixels, task.image.shape[2]))
        return np.concatenate([task.random_positions(self._count), colours], axis=-1, dtype=np.int32)

    def tell(self, scores: Scores, fitness: NDArray[np.float64]) -> None:
        self._count = min(2 * self._count, LARGEST_ROUND)

"""Sparse-RS (Croce et al., AAAI 2022): random search over sets of pixels at corner colours."""

from dataclasses import dataclass
from typing import ClassVar

from onepixel_fast.strategies.base import Search, Strategy, Task
from onepixel_kernels.sparse_rs import RandomWalk

UNTARGETED_SHARE, TARGETED_SHARE = 0.3, 0.1  # of the pixels swapped in a step, before the schedule divides it


@dataclass(frozen=True)
class SparseRS(Strategy):
    name: ClassVar[str] = "sparse-rs"

    def start(self, task: Task) -> Search:
        share = UNTARGETED_SHARE if task.goal.target is None else TARGETED_SHARE
        return RandomWalk(task.image.shape, task.pixels, task.allowed, task.criterion, share, task.budget, task.rng)

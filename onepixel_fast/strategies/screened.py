"""The strongest search: the screen ranks thousands of moves, and only the best get exact scores."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from onepixel_fast.strategies.base import Head, Search, Task
from onepixel_fast.strategies.fewest.descent import Descent
from onepixel_fast.strategies.guided import Guided, GuidedSearch
from onepixel_fast.strategies.guided.explorer import Explorer


@dataclass(frozen=True)
class Screened(Guided):
    """The screen reads the graph's insides, so this is no black-box attack. With no screen it is the guided search."""

    name: ClassVar[str] = "screened"

    def start(self, task: Task) -> Search:
        if not task.costs.screened:
            return super().start(task)
        explorer, nothing = Explorer(task), np.empty((0, 2 + task.image.shape[2]), np.int32)
        return GuidedSearch(task, Descent(explorer, Head(nothing, nothing, 0, 0), fewest=False).rounds())

"""The default strategy: spend queries where earlier answers say that the model is sensitive."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Edits, Scores
from onepixel_fast.strategies.base import FewestSearch, Head, Search, Strategy, Task
from onepixel_fast.strategies.guided.explorer import Explorer
from onepixel_fast.strategies.guided.plan import plan


@dataclass(frozen=True)
class Guided(Strategy):
    """Best-first over pixels and corner colours, then other colours. It has nothing to set."""

    name: ClassVar[str] = "guided"
    moves_one_pixel: ClassVar[bool] = True
    shares_answers: ClassVar[bool] = True
    bytes_per_query: ClassVar[int] = 512

    def start(self, task: Task) -> Search:
        return GuidedSearch(task, plan(Explorer(task)))

    def start_fewest(self, task: Task, head: Head) -> FewestSearch:
        from onepixel_fast.strategies.fewest.descent import Descent

        descent = Descent(Explorer(task), head, fewest=True)
        search = GuidedSearch(task, descent.rounds())
        search.spares = lambda: descent.scout.spares(48)
        return search


class GuidedSearch:
    """Drives the plan, which is a generator of rounds, by ask and tell."""

    def __init__(self, task: Task, rounds) -> None:
        self._rounds = rounds
        self._answers: Scores | None = None
        self._nothing = np.empty((0, 1, 2 + task.image.shape[2]), np.int32)

    def ask(self) -> Edits:
        try:
            return next(self._rounds) if self._answers is None else self._rounds.send(self._answers)
        except StopIteration:
            return self._nothing

    def tell(self, scores: Scores, fitness: NDArray[np.float64]) -> None:
        self._answers = scores

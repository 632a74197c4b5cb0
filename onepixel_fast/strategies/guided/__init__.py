"""The default strategy: spend queries where earlier answers say that the model is sensitive. And its screened form."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Edits, Scores
from onepixel_fast.strategies.base import FewestSearch, Head, Screening, Search, Strategy, Task
from onepixel_fast.strategies.guided.descent import Descent
from onepixel_fast.strategies.guided.explorer import Explorer, Rounds, recall
from onepixel_fast.strategies.guided.schedule import schedule


@dataclass(frozen=True)
class Guided(Strategy):
    """Best-first over pixels and corner colours, then other colours. It has nothing to set."""

    name: ClassVar[str] = "guided"
    moves_one_pixel: ClassVar[bool] = True
    shares_answers: ClassVar[bool] = True
    bytes_per_query: ClassVar[int] = 512

    def start(self, task: Task) -> Search:
        explorer = Explorer(task)
        recall(explorer)
        return _AskAndTell(task, schedule(explorer, explorer.unedited.edits))

    def start_fewest(self, task: Task, head: Head) -> FewestSearch:
        return _Descending(task, Descent(Explorer(task), head))


@dataclass(frozen=True)
class Screened(Guided):
    """The screen ranks moves, so this reads the graph's insides. With no screen it is the guided search."""

    name: ClassVar[str] = "screened"

    @property
    def default_budget(self) -> int:
        return 1000  # the screen's work comes on top

    def start(self, task: Task) -> Search:
        return _Descending(task, Descent(Explorer(task))) if task.costs.screened else super().start(task)


class _AskAndTell:
    """Drives a generator of rounds."""

    def __init__(self, task: Task, rounds: Rounds[None]) -> None:
        self._rounds = rounds
        self._answers: Scores | None = None
        self._nothing = np.empty((0, 1, 2 + task.image.shape[2]), np.int32)

    def ask(self) -> Edits | Screening:
        try:
            return next(self._rounds) if self._answers is None else self._rounds.send(self._answers)
        except StopIteration:
            return self._nothing

    def tell(self, scores: Scores, fitness: NDArray[np.float64]) -> None:
        self._answers = scores


class _Descending(_AskAndTell):
    def __init__(self, task: Task, descent: Descent) -> None:
        super().__init__(task, descent.rounds())
        self._descent = descent

    def spares(self) -> Edits:
        return self._descent.spares()

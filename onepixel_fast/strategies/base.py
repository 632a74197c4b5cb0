"""What a strategy is given and what it must do. It asks and is told; it never sees a model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.case import Goal
from onepixel_fast.core.edits import Edits, Image, Mask, Scores
from onepixel_kernels.criterion import Criterion

DEFAULT_BUDGET = 10_000


class Costs(NamedTuple):
    """Estimates, in plain passes of the model. They are the same on every run."""

    exact: float = 1.0  # a query that differs from its base in one pixel
    screened: tuple[float, ...] = ()  # a move on each of the screen's levels, narrowest first; empty with no screen
    on_gpu: bool = False  # a round's bookkeeping then costs more than its queries


class Screening(NamedTuple):
    """A round for the screen. Its answers are approximate: they are not queries, and never a success."""

    base: Edits
    moves: Edits  # (n, edits, 2 + C), each painted over the base
    level: int
    with_base: bool = False  # adds a last row: the base's exact scores, which loading it has mostly computed


class Head(NamedTuple):
    """A head start, from a search with a smaller budget or for another target."""

    edits: Edits  # its best; empty if there was none
    spares: Edits
    queries: int


@dataclass(frozen=True, eq=False)
class Task:
    image: Image  # read-only
    goal: Goal
    criterion: Criterion  # what the scores must meet, under the run's rule
    pixels: int  # at most the number of pixels that the mask allows
    mask: Mask | None
    budget: int
    clean: NDArray[np.float64]  # (classes,): the unedited image's scores
    rng: np.random.Generator
    # Earlier searches' answers on this image. Reading them is free. Short candidates repeat their last edit.
    known: Callable[[], tuple[Edits, Scores]]
    costs: Costs = Costs()  # noqa: RUF009 - a tuple

    @cached_property
    def allowed(self) -> NDArray[np.intp] | None:
        """The mask's pixels, as row * width + column."""
        return None if self.mask is None else np.flatnonzero(self.mask)

    def random_positions(self, count: int) -> NDArray[np.intp]:
        """`(count, pixels, 2)` of row and column, each drawn evenly from the pixels that may change."""
        height, width, _ = self.image.shape
        flat = self.rng.choice(height * width if self.allowed is None else self.allowed, (count, self.pixels))
        return np.stack(np.divmod(flat, width), axis=-1)


class Search(Protocol):
    def ask(self) -> Edits | Screening:
        """The next round, C-contiguous `(n, at most pixels, 2 + C)`. An empty round ends the search."""

    def tell(self, scores: Scores, fitness: NDArray[np.float64]) -> None:
        """The answers to the whole last round. Higher fitness is better.

        Fitness follows the rule; for one class it is the target's log-odds, or minus the label's. It is -inf where
        the scores are NaN.
        A round that ends the search is not told.
        """


@runtime_checkable
class Strategy(Protocol):
    """A frozen dataclass of settings. Subclass this to get the defaults."""

    name: ClassVar[str]
    # A round's candidates differ only in their last edit, so the evaluator may paint the rest in once.
    moves_one_pixel: ClassVar[bool] = False
    # With several targets, a success met while searching for another target counts.
    shares_answers: ClassVar[bool] = False
    # What a search keeps of each answer. It limits how many images are searched at once.
    bytes_per_query: ClassVar[int] = 0

    @property
    def default_budget(self) -> int:
        return DEFAULT_BUDGET

    def start(self, task: Task) -> Search: ...


class FewestSearch(Search, Protocol):
    def spares(self) -> Edits:
        """Promising edits, best first, which a later search is given."""


@runtime_checkable
class SeeksFewest(Protocol):
    """A strategy that chooses its own pixel counts under `fewest`. Any other is started again for each count."""

    def start_fewest(self, task: Task, head: Head) -> FewestSearch:
        """`task.budget` includes the head's queries."""

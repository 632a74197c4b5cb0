"""The screen: cones that may not grow past a window. Their scores only rank moves, at a fraction of the cost."""

import copy
import logging
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from onepixel_fast.core.edits import Edits, Image, Scores
from onepixel_fast.evaluate.base import Declined, Fault, Slots, TooFull, attempt
from onepixel_fast.evaluate.dense import DenseEvaluator, DensePath
from onepixel_fast.evaluate.retreat import Retreating

if TYPE_CHECKING:
    from onepixel_fast.evaluate.cone.evaluator import ConeEvaluator, ConePath
    from onepixel_fast.evaluate.cone.pool import CleanRun


class Screen:
    """Each level has its own copy of the weights, so the wider ones are opened when first used."""

    def __init__(
        self, clean: CleanRun, narrowest: ConePath, wider: Sequence[Callable[[], ConePath]], exact_clean: bool
    ) -> None:
        self.clean, self.rounds = clean, narrowest.rounds
        self.exact_clean = exact_clean  # false if the clean run is of a float copy of a quantised graph
        self._opened: dict[int, ConePath | None] = {0: narrowest}
        self._openers = dict(enumerate(wider, 1))
        self._lock = threading.Lock()
        self._block = 1

    def for_blocks(self, block: int) -> Screen:
        """The same levels, opened once for both, for moves that each change this many neighbouring pixels."""
        twin = copy.copy(self)
        twin._block = block
        return twin

    def level(self, number: int) -> ConePath | None:
        """None if it fails to open."""
        with self._lock:
            if number in self._openers:
                try:
                    self._opened[number] = attempt(self._openers[number])
                except Declined as reason:
                    line = f"A level of the screen is left out: {reason}."
                    logging.getLogger(__name__).warning(line if isinstance(reason, TooFull) else Fault(reason).report())
                    self._opened[number] = None
                del self._openers[number]  # the last one lets go of the simplified graph
            return (path := self._opened[number]) and path.for_blocks(self._block)


class _Levels:
    """One clean run of a held image serves the exact path and every level."""

    def __init__(self, path: ConePath | DensePath, screen: Screen, slots: int) -> None:
        from onepixel_fast.evaluate.cone.pool import Pool

        self.slots = slots
        self._screen, self._pool = screen, Pool(screen.clean, self.slots, path.pace.threads)
        self._exact: ConeEvaluator | DenseEvaluator
        if not isinstance(path, DensePath) and path.clean is screen.clean:
            self._exact = path.on(self._pool)
        else:
            self._exact = path.evaluator(self.slots)
        self.batch, self.sparse = self._exact.batch, self._exact.sparse
        self._levels: dict[int, ConeEvaluator] = {}

    def load(self, slot: int, image: Image) -> None:
        self._pool.load(slot, image)
        self._exact.load(slot, image)

    def scores(self, slots: Slots, edits: Edits) -> Scores:
        return self._exact.scores(slots, edits)

    def held_scores(self, slots: Slots) -> Scores:
        return self._pool.scores(slots) if self._screen.exact_clean else self._exact.held_scores(slots)

    def screen(self, level: int, slots: Slots, edits: Edits) -> Scores:
        path = self._screen.level(level)
        if path is None or (path.pair_weight is not None and edits.shape[1] > max(path.most_pixels, 1)):
            return self._exact.scores(slots, edits)
        if level not in self._levels:
            self._levels[level] = path.on(self._pool)
        return self._levels[level].scores(slots, edits)


class ScreenedEvaluator(Retreating[_Levels]):
    """An exact evaluator that can also screen."""

    def __init__(self, path: ConePath | DensePath, screen: Screen, spare: DensePath, slots: int | None) -> None:
        super().__init__(partial(_Levels, path, screen), spare, slots or screen.clean.usual_slots, slots or 1)

    def screen(self, level: int, slots: Slots, edits: Edits) -> Scores:
        """Like `scores`, but approximate. An edit that matches the held image gives the level's score of that image."""
        return self._answer(lambda exact: exact.scores(slots, edits), lambda fast: fast.screen(level, slots, edits))

"""The pursuit of one goal on one image: its budget, its stop rule and its confirmations."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from onepixel_fast.core.edits import Edits, Scores, to_probabilities
from onepixel_fast.core.margins import is_success
from onepixel_fast.engine.requests import Confirm, Steps, confirm
from onepixel_fast.engine.settings import Settings
from onepixel_fast.strategies.base import Search, Task
from onepixel_kernels.memo import Memo
from onepixel_kernels.tally import Tally

MOST_CONFIRMATIONS = 32  # in one request


class Witness(NamedTuple):
    edits: Edits
    scores: Scores  # one row, from the untouched model

    @property
    def doubt(self) -> float:
        """One minus the top class's probability, summed so that it does not round to zero."""
        return float(np.sort(to_probabilities(self.scores))[:-1].sum())


class Pursuit:
    def __init__(self, task: Task, settings: Settings, memo: Memo) -> None:
        self._task = task
        self._settings = settings
        self._memo = memo
        self.tally = Tally(memo, *task.goal)
        self.evaluations = 0
        self.success: Witness | None = None

    def run(self) -> Steps[None]:
        pixels = self._task.pixels
        lead = None if self._task.goal.target is None else self._memo.leader(self._task.goal.target)
        if not self._settings.fewest or pixels == 1:
            yield from self._search(pixels, self._settings.stop, lead)
            return
        yield from self._search(pixels, "flip", lead)
        while self.success is not None and pixels > 1:
            yield from self._drop_needless_edits(self.success.edits)
            count = len(self.success.edits)
            if count == 1 and self._settings.stop == "flip":
                return
            # The user's stop rule takes over at one pixel, where there is nothing left to save.
            pixels = max(1, min(pixels, count) - 1)
            if not (yield from self._search(pixels, "flip" if pixels > 1 else self._settings.stop)):
                return

    @property
    def _budget_left(self) -> int:
        # Evaluations run ahead of queries when a search stops in mid-round, and the budget bounds both.
        return self._task.budget - max(self.tally.queries, self.evaluations)

    def _search(self, pixels: int, rule: str, lead: Edits | None = None) -> Steps[bool]:
        """Run the strategy, after any lead from another target's search, and say whether it succeeded."""
        self.tally.begin(rule)
        if lead is not None:
            yield from self._play(_OneRound(lead))
        if not self.tally.stopped and self._budget_left > 0:
            task = replace(self._task, pixels=pixels, budget=self._budget_left)
            yield from self._play(self._settings.strategy.start(task))
        return (yield from self._keep_success())

    def _drop_needless_edits(self, edits: Edits) -> Steps[None]:
        """Try leaving out each edit in turn, until every one left has proved to be needed."""
        needed = at = 0
        while needed < len(edits) > 1 and self._budget_left > 0:
            at %= len(edits)
            fewer = np.delete(edits, at, axis=0)
            self.tally.begin("flip")
            yield from self._play(_OneRound(fewer))
            if (yield from self._keep_success()):
                edits, needed = fewer, 0
            else:
                needed, at = needed + 1, at + 1

    def _play(self, search: Search) -> Steps[None]:
        memo, tally, left = self._memo, self.tally, self._budget_left
        at_once = 1
        while count := len(candidates := search.ask()):
            if count > left:
                candidates = candidates[:left]
            misses = memo.look_up(candidates)
            if len(misses):
                memo.store((yield misses))
                self.evaluations += len(misses)
            while rows := tally.scan(at_once):
                memo.correct(rows, (yield Confirm(candidates[rows])))
                at_once = min(2 * at_once, MOST_CONFIRMATIONS)  # for a fast path that keeps being wrong
            left -= count
            if tally.stopped or left <= 0:
                return
            search.tell(*tally.answers())

    def _keep_success(self) -> Steps[bool]:
        edits, contender = self.tally.success, self.tally.contender
        if edits is None:
            return False
        found = Witness(edits, self.tally.success_scores)
        if contender is not None:
            rival = Witness(contender, (yield from confirm(contender)))
            if is_success(rival.scores, self._task.goal) and rival.doubt < found.doubt:
                found = rival
        held = self.success
        if held is None or len(found.edits) < len(held.edits) or self.tally.stopped or found.doubt < held.doubt:
            self.success = found
        return True


class _OneRound:
    def __init__(self, edits: Edits) -> None:
        self._round = edits[None]

    def ask(self) -> Edits:
        return self._round

    def tell(self, scores: Scores, fitness: Scores) -> None:
        self._round = self._round[:0]

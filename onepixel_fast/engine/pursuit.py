"""The pursuit of one goal on one image: its budget, its stop rule and its confirmations."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from onepixel_fast.core.edits import Edits, Scores, no_edits
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result
from onepixel_fast.engine.requests import Confirm, Steps, confirm
from onepixel_fast.engine.settings import Settings
from onepixel_fast.strategies.base import Head, Screening, Search, SeeksFewest, Task
from onepixel_kernels.memo import Memo
from onepixel_kernels.tally import Tally

ASKED_TWICE = 2


class Witness(NamedTuple):
    edits: Edits
    scores: Scores  # one row, from the untouched model


class Pursuit:
    """A search for the fewest pixels goes on from the `earlier` result. Any other begins again.

    With `paid`, the model's calls may cost money. Only one clean answer and one success are confirmed outside the
    budget, so those of later passes and smaller successes count as evaluations.
    """

    def __init__(self, task: Task, settings: Settings, memo: Memo, earlier: Result | None, paid: bool) -> None:
        self._confirmation = ASKED_TWICE if paid and settings.fewest else 0
        self._task, self._settings, self._memo = task, settings, memo
        self._earlier = earlier if settings.fewest and earlier and len(earlier.edits) else None
        self.tally = Tally(memo, task.criterion, self._earlier.queries if self._earlier else 0)
        self._evaluations = self._earlier.evaluations if self._earlier else 0
        self._screened = self._earlier.screened if self._earlier else 0
        self._spares: Edits | None = None
        self.success: Witness | None = None

    def run(self, lead: Edits | None) -> Steps[None]:
        """`lead` is a success that another target's search met."""
        settings, pixels = self._settings, self._task.pixels
        if not settings.fewest or pixels == 1:
            yield from self._search(pixels, settings.stop, lead)
            return
        if self._earlier:  # its clean answer, and its success, are asked for again
            self._evaluations = min(self._evaluations + 2 * self._confirmation, self._task.budget)
        if self._earlier and self._earlier.status == "fooled":
            self.success = Witness(self._earlier.edits, (yield from confirm(self._earlier.edits)))
            if not self._task.criterion.holds(self.success.scores):
                raise InputError(
                    f"An earlier success on image {self._earlier.id} no longer fools the model, so the image or the "
                    "model has changed during the run. Put it back, and the same call resumes."
                )
        if isinstance(settings.strategy, SeeksFewest):
            yield from self._descend(settings.strategy, lead)
        else:
            yield from self._search_smaller_counts(lead)
        # The user's stop rule takes over at one pixel, where there is nothing left to save.
        if self.success and len(self.success.edits) == 1 and settings.stop != "flip":
            yield from self._search(1, settings.stop)

    def counted(self, result: Result) -> Result:
        """The result with what this pursuit, and any before it, spent and met."""
        tally, before = self.tally, self._earlier or result
        record = before.history[-1][1] if before.history else -np.inf
        return replace(
            result,
            queries=tally.queries,
            evaluations=self._evaluations,
            screened=self._screened,
            first_success=before.first_success or tally.first_success,
            history=(*before.history, *(point for point in tally.history if point[1] > record)),
            descent=(*before.descent, *tally.descent),
            spares=() if self._spares is None else tuple(map(tuple, self._spares.tolist())),
        )

    @property
    def _budget_left(self) -> int:
        # Evaluations run ahead of queries when a search stops in mid-round, and the budget bounds both.
        reserve = 2 * self._confirmation if self._has_succeeded else 0  # a round seldom holds more smaller successes
        return self._task.budget - max(self.tally.queries, self._evaluations + reserve)

    @property
    def _has_succeeded(self) -> bool:
        return self.success is not None or self.tally.first_success is not None

    def _descend(self, strategy: SeeksFewest, lead: Edits | None) -> Steps[None]:
        """The strategy chooses its own pixel counts, and each smaller success that it meets is confirmed."""
        earlier, channels = self._earlier, self._task.image.shape[2]
        self.tally.begin("flip", len(self.success.edits) if self.success else self._task.pixels + 1)
        if lead is not None:
            yield from self._play(_OneRound(lead))
        start = self.tally.success
        if start is None:
            start = earlier.edits if earlier else no_edits(channels)
        spares = np.array(earlier.spares if earlier else (), np.int32).reshape(-1, 2 + channels)
        search = strategy.start_fewest(self._task, Head(start, spares, self.tally.queries))
        yield from self._play(search)
        yield from self._keep_success()
        self._spares = None if self.tally.stopped else search.spares()

    def _search_smaller_counts(self, lead: Edits | None) -> Steps[None]:
        """For a strategy that takes one pixel count: search with them all, and then with ever fewer."""
        pixels = self._task.pixels
        if self.success is None:
            yield from self._search(pixels, "flip", lead)
        while self.success is not None:
            yield from self._drop_needless_edits(self.success.edits)
            pixels = min(pixels, len(self.success.edits)) - 1
            if not (pixels and (yield from self._search(pixels, "flip"))):
                return

    def _search(self, pixels: int, stop: str, lead: Edits | None = None) -> Steps[bool]:
        """Run the strategy, after any lead, and say whether it succeeded."""
        self.tally.begin(stop)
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
        memo, tally = self._memo, self.tally
        left = self._budget_left
        while left > 0 and not tally.stopped:
            candidates = search.ask()
            if isinstance(candidates, Screening):
                self._screened += len(candidates.moves)
                scores = yield candidates
                search.tell(scores, self._task.criterion.margins(scores))
                continue
            if not (count := len(candidates)):
                return
            if candidates.shape[1] > self._task.pixels:
                raise InputError(
                    f"The strategy {self._settings.strategy.name!r} proposed {candidates.shape[1]} edits in one "
                    f"candidate, and pixels allows {self._task.pixels}. Keep to task.pixels, or raise pixels."
                )
            if count > left:
                candidates = candidates[:left]
            misses = memo.look_up(candidates)
            if len(misses):
                memo.store((yield misses))
                self._evaluations += len(misses)
            while (row := tally.scan()) is not None:
                if self._confirmation and self._has_succeeded:
                    self._evaluations = min(self._evaluations + self._confirmation, self._task.budget)
                memo.correct(row, (yield Confirm(candidates[row : row + 1]))[0])
            left = min(left - count, self._budget_left) if self._confirmation else left - count
            if left > 0 and not tally.stopped:
                search.tell(*tally.answers())

    def _keep_success(self) -> Steps[bool]:
        edits, contender, criterion = self.tally.success, self.tally.contender, self._task.criterion
        if edits is None:
            return False

        def surer(one: Witness, other: Witness) -> bool:
            return criterion.certainty_of(one.scores) > criterion.certainty_of(other.scores)

        found = Witness(edits, self.tally.success_scores)
        if contender is not None:
            rival = Witness(contender, (yield from confirm(contender)))
            if criterion.holds(rival.scores) and surer(rival, found):
                found = rival
        held = self.success
        as_small = held is not None and len(found.edits) == len(held.edits)
        if (
            held is None
            or len(found.edits) < len(held.edits)
            or (as_small and (self.tally.stopped or surer(found, held)))
        ):
            self.success = found
        return True


class _OneRound:
    def __init__(self, edits: Edits) -> None:
        self._round = edits[None]

    def ask(self) -> Edits:
        return self._round

    def tell(self, scores: Scores, fitness: Scores) -> None:
        self._round = self._round[:0]

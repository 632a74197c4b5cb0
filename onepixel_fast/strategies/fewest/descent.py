"""Grow a set of edits until it fools the model. Then, again and again, drop its weakest and swap until it does."""

import math
from contextlib import suppress
from functools import cached_property

import numpy as np

from onepixel_fast.core.edits import Edits
from onepixel_fast.strategies.base import Head
from onepixel_fast.strategies.fewest import tuning
from onepixel_fast.strategies.fewest.scout import Finds, Scout
from onepixel_fast.strategies.guided.answers import best_per_pixel
from onepixel_fast.strategies.guided.explorer import Explorer, Rounds
from onepixel_fast.strategies.guided.plan import plan

REAL_PROGRESS = 0.1  # of the margin that was left
LEAST_MARGIN = 0.1  # of the clean one, for setting the softness


class Descent:
    """With `fewest`, the size to reach is always one less than the smallest success. Without, it stays."""

    def __init__(self, explorer: Explorer, head: Head, fewest: bool) -> None:
        self._explorer, self._fewest, self._rng = explorer, fewest, explorer.task.rng
        self._head = head
        self._edits, self._margin, self._value = head.edits, -1.0, -math.inf
        self._group = explorer.task.pixels
        self._failures: dict[int, int] = {}  # by pixel: how often dropping its edit has led nowhere
        self._fruitless = 0
        self._record, self._record_at = -math.inf, 0

    @cached_property
    def scout(self) -> Scout:
        return Scout(self._explorer, self._head.spares)

    @property
    def _size(self) -> int:
        explorer = self._explorer
        return len(explorer.smallest) - 1 if self._fewest and explorer.smallest is not None else explorer.task.pixels

    def rounds(self) -> Rounds[None]:
        explorer = self._explorer
        if len(self._edits):
            yield from self._take(self._edits)
        if explorer.smallest is None and not explorer.task.costs.screened:
            # With no screen, the guided search reaches a first success soonest, and `fewest` must lose none of its.
            yield from self._guided(plan(explorer), math.inf)
            if explorer.smallest is None:
                return
            yield from self._take(explorer.smallest)
            self._record_at = explorer.queries
        while self._size and not self._has_given_up():
            before, size = explorer.queries, self._size
            if len(self._edits) > size:
                yield from self._prune()
            elif len(self._edits) < size:
                yield from self._grow()
            elif size <= tuning.SMALL and self._fruitless >= tuning.STUCK * size + 1:
                yield from self._start_afresh()
            else:
                yield from self._swap()
            if self._size < size:
                assert explorer.smallest is not None
                if len(self._edits) != len(explorer.smallest) or self._margin <= 0:
                    yield from self._take(explorer.smallest)
                self._record, self._record_at, self._fruitless = -math.inf, explorer.queries, 0
            elif self._margin > self._record + REAL_PROGRESS * abs(self._record) or self._record == -math.inf:
                self._record, self._record_at = self._margin, explorer.queries
            explorer.queries += explorer.queries == before  # so that a search with nothing left to ask ends

    def _guided(self, rounds: Rounds[object], deadline: float) -> Rounds[None]:
        """Follow a part of the guided search, until it has a smaller success."""
        explorer, smallest = self._explorer, self._explorer.smallest
        with suppress(StopIteration):
            request = next(rounds)
            while explorer.smallest is smallest and explorer.queries < deadline:
                request = rounds.send((yield request))

    def _has_given_up(self) -> bool:
        patience = tuning.PATIENCE if self.scout.screens else tuning.BLIND_PATIENCE
        patience = max(patience, self._record_at, self._explorer.task.budget // 3)
        return self._explorer.queries > self._record_at + patience

    def _grow(self) -> Rounds[None]:
        room = self._size - len(self._edits)
        finds = yield from self.scout.survey(
            self._edits, self._edits[:0], min(room, self._group, max(1, len(self._edits) // 2))
        )
        if not len(finds.moves):
            return
        chosen = best_per_pixel(finds.moves, finds.gains, room)
        needed = 1 + np.searchsorted(np.cumsum(finds.gains[chosen].clip(0)), -self._margin)
        if needed > len(chosen):
            needed = (
                room
                if finds.gains[chosen].max() <= 0
                else min(room, -self._margin / finds.gains[chosen[:8]].clip(0).mean())
            )
        count = max(1, min(int(needed) // tuning.GROW_ONE_IN, 2 + len(self._edits) // 2))
        yield from self._add(self._edits, finds, count, always=True)

    def _swap(self) -> Rounds[None]:
        yield from self._know_losses()
        count = max(1, min(self._group, len(self._edits) // tuning.SWAP_ONE_IN))
        order = self._weakest_first(retrying=True)
        dropped, base = self._edits[order[:count]], self._edits[np.sort(order[count:])]
        finds = yield from self.scout.survey(base, dropped, count)
        if len(finds.moves) and (yield from self._add(base, finds, count)):
            self._group, self._fruitless = count + 1, 0
            return
        self._group, self._fruitless = max(1, 2 * count // 3), self._fruitless + 1
        for pixel in self.scout.pixel_numbers(dropped):
            self._failures[pixel] = self._failures.get(pixel, 0) + 1

    def _add(self, base: Edits, finds: Finds, count: int, always: bool = False) -> Rounds[bool]:
        """Put the best moves on the base, and keep the outcome if it is better."""
        chosen = best_per_pixel(finds.moves, finds.gains, count)
        edits, held = np.concatenate([base, finds.moves[chosen]]), {tuple(edit) for edit in self._edits.tolist()}
        new = np.array([tuple(move) not in held for move in finds.moves[chosen].tolist()])
        if not new.any():
            return False
        leads = yield from self._explorer.evaluate(edits[None])
        if not always and self._explorer.value(leads)[0] < self._explorer.value(self._leads)[0]:
            return False
        self._keep(edits, leads)
        self.scout.forget_around(finds.moves[chosen[new]])
        self.scout.losses.update(
            zip(self.scout.pixel_numbers(finds.moves[chosen]), finds.gains[chosen].tolist(), strict=True)
        )
        return True

    def _prune(self) -> Rounds[None]:
        """Drop as many of the weakest edits as the success has room for, and one more."""
        yield from self._know_losses(afresh=not self.scout.screens)
        order = self._weakest_first()
        losses = np.cumsum(self._losses()[order].clip(0))
        spare = int(np.searchsorted(losses, self._margin))
        count = min(max(spare, 1, len(self._edits) - self._size), len(self._edits) - 1)
        yield from self._take(self._edits[np.sort(order[count:])])

    def _start_afresh(self) -> Rounds[None]:
        """From one good move, and perhaps toward another rival."""
        spares = self.scout.spares()
        self._failures, self._fruitless = {}, 0
        if self._size > 1:
            keep = self._rng.random() < 0.5
            start = (
                self._rng.permutation(self._edits)[: len(self._edits) // 2]
                if keep
                else spares[self._rng.integers(min(len(spares), 40), size=1)]
            )
            yield from self._take(start)

    def _take(self, edits: Edits) -> Rounds[None]:
        self._keep(edits, (yield from self._explorer.evaluate(edits[None])))

    def _keep(self, edits: Edits, leads: np.ndarray) -> None:
        self._edits, self._leads = edits, leads
        self._margin = float(self._explorer.aim.value(leads)[0])
        self._explorer.softness = tuning.SOFTNESS * min(max(-self._margin, LEAST_MARGIN), 1)

    def _know_losses(self, afresh: bool = False) -> Rounds[None]:
        """The screen tells them for nothing. Without it, each takes a query."""
        explorer, pixels = self._explorer, self.scout.pixel_numbers(self._edits)
        afresh |= not self.scout.screens and self._fruitless == 0
        unknown = [row for row, pixel in enumerate(pixels) if afresh or pixel not in self.scout.losses]
        if unknown and len(pixels) > 1:
            leads = yield from explorer.evaluate(np.stack([np.delete(self._edits, row, axis=0) for row in unknown]))
            losses = explorer.value(self._leads) - explorer.value(leads)
            self.scout.losses.update(zip([pixels[row] for row in unknown], losses.tolist(), strict=True))

    def _losses(self) -> np.ndarray:
        return np.array([self.scout.losses.get(pixel, 0) for pixel in self.scout.pixel_numbers(self._edits)])

    def _weakest_first(self, retrying: bool = False) -> np.ndarray:
        losses = self._losses()
        if retrying:
            failures = [self._failures.get(pixel, 0) for pixel in self.scout.pixel_numbers(self._edits)]
            losses = losses + np.array(failures) * np.abs(losses).mean() / 3
        return np.argsort(losses, kind="stable")

"""The search for the fewest pixels. Grow a set of edits until it fools the model. Then, again and again, drop its
weakest and swap others until it fools the model once more. What it has learnt of moves serves every size.
"""

import math
from collections import Counter
from contextlib import suppress
from functools import cached_property

import numpy as np

from onepixel_fast.core.edits import Edits
from onepixel_fast.strategies.base import Head
from onepixel_fast.strategies.guided import tuning
from onepixel_fast.strategies.guided.aim import Leads, Values
from onepixel_fast.strategies.guided.explorer import Explorer, Rounds, keys, pixel_codes, recall
from onepixel_fast.strategies.guided.schedule import schedule
from onepixel_fast.strategies.guided.scout import Finds, Scout
from onepixel_kernels.moves import best_per_pixel

REAL_PROGRESS = 0.1  # of the margin that was left
LEAST_MARGIN = 0.1  # of the clean one, in setting the softness
QUERIES_PER_STEP = 10  # at most, while the set grows
START_POOL = 40  # best moves to start afresh from


class Descent:
    """Given a `head`, the size to reach is always one less than the smallest success. With none, it is `pixels`."""

    def __init__(self, explorer: Explorer, head: Head | None = None) -> None:
        self._explorer, self._fewest, self._rng = explorer, head is not None, explorer.task.rng
        self._head = head or Head(explorer.unedited.edits, explorer.unedited.edits, 0)
        self._screens = bool(explorer.task.costs.screened)
        self._edits, self._leads, self._margin = explorer.unedited.edits, explorer.clean, -1.0
        self._losses: dict[int, float] = {}  # by pixel: what the set would lose without its edit there
        self._failures: Counter[int] = Counter()  # by pixel: how often dropping its edit has led nowhere
        self._group = explorer.task.pixels  # the most edits to swap at once
        self._trail: list[tuple[int, float]] = []  # queries and the best margin, while a full set has not succeeded
        self._fruitless = 0  # swaps in a row
        self._record, self._record_at = -math.inf, 0  # the best margin at this size, and the query that reached it

    @cached_property
    def _scout(self) -> Scout:
        return Scout(self._explorer, self._head.spares, self._losses)

    def spares(self) -> Edits:
        return self._scout.spares(tuning.KEPT_SPARES) if self._screens else self._edits[:0]

    def rounds(self) -> Rounds[None]:
        explorer = self._explorer
        recall(explorer)
        if len(self._head.edits):
            yield from self._take(self._head.edits)
        while self._size and explorer.queries < self._deadline and not self._is_out_of_reach():
            before, size = explorer.queries, self._size
            if pruning := len(self._edits) > size:
                yield from self._prune()
            elif not self._scouts():
                yield from self._climb()
                if self._size == size:
                    return
            elif len(self._edits) < size:
                yield from self._grow()
            elif 1 < size <= tuning.SMALL and self._fruitless > tuning.STUCK * size:
                yield from self._start_afresh()
            else:
                yield from self._swap()
            yield from self._note_progress(size, pruning)
            explorer.queries += explorer.queries == before  # so that a search with nothing left to ask ends

    @property
    def _size(self) -> int:
        explorer = self._explorer
        return len(explorer.smallest) - 1 if self._fewest and explorer.smallest is not None else explorer.task.pixels

    @property
    def _queries_left(self) -> int:
        return self._explorer.task.budget - self._head.queries - self._explorer.queries

    @property
    def _deadline(self) -> float:
        """The query at which more work is unlikely to pay."""
        explorer = self._explorer
        if not self._fewest or explorer.smallest is None:
            return math.inf
        least = tuning.PATIENCE if self._screens else tuning.BLIND_PATIENCE
        return self._record_at + max(least, self._record_at, tuning.PATIENCE_SHARE * explorer.task.budget)

    def _scouts(self) -> bool:
        """With no screen, the guided search is the quicker to a first success, and the more thorough on a small set."""
        if self._screens and self._scout.has_screen:
            return True
        return self._explorer.smallest is not None and self._fewest and self._size > tuning.SMALL

    def _is_out_of_reach(self) -> bool:
        """Whether a full set that has never fooled the model would still fail if its recent pace held to the end."""
        explorer = self._explorer
        if not self._fewest or explorer.smallest is not None or len(self._edits) < self._size:
            return False
        self._trail.append((explorer.queries, max(self._margin, self._record)))
        earlier = [point for point in self._trail if point[0] <= explorer.queries - tuning.PACE_QUERIES]
        if not earlier or self._size <= tuning.SMALL:  # a small set succeeds by a lucky find, not by steps
            return False
        (then, before), (now, margin) = earlier[-1], self._trail[-1]
        return margin + (margin - before) * self._queries_left / (now - then) < -tuning.NEAR_MISS

    def _note_progress(self, size: int, pruned: bool) -> Rounds[None]:
        explorer = self._explorer
        if self._size < size and explorer.smallest is not None:
            if len(self._edits) > len(explorer.smallest) or (self._margin <= 0 and not pruned):
                yield from self._take(explorer.smallest)
            self._record, self._record_at, self._fruitless = -math.inf, explorer.queries, 0
        elif self._record == -math.inf or self._margin > self._record + REAL_PROGRESS * abs(self._record):
            self._record, self._record_at = self._margin, explorer.queries

    def _prune(self) -> Rounds[None]:
        """Drop as many of the weakest edits as the success seems to have room for, and at least one."""
        if not self._screens:
            self._losses.clear()
        yield from self._measure_losses()
        losses = self._set_losses()
        order = np.argsort(losses, kind="stable")
        needless = int(np.searchsorted(np.cumsum(losses[order].clip(0)), self._margin))
        # Losses do not quite add up. Too bold a cut is cheap to refill on the screen, and dear without it.
        count = max(needless if self._screens else 2 * needless // 3, len(self._edits) - self._size)
        if self._size:
            yield from self._take(self._edits[np.sort(order[min(count, len(order) - 1) :])])

    def _climb(self) -> Rounds[None]:
        """Follow the guided search from this set, until it has a smaller success."""
        explorer, size, deadline = self._explorer, self._size, self._deadline
        start = self._edits
        if len(start) == size:
            yield from self._measure_losses()
            start = np.delete(start, self._set_losses().argmin(), axis=0)
        explorer.most_edits = size
        rounds = schedule(explorer, start)
        with suppress(StopIteration):
            request = next(rounds)
            while self._size == size and explorer.queries < deadline:
                request = rounds.send((yield request))
        explorer.refocus("soft")

    def _grow(self) -> Rounds[None]:
        """Add a share of the edits that still seem needed. The first go in slowly, since they choose the rival."""
        room, most = self._size - len(self._edits), 2 + int(tuning.GROWTH * len(self._edits))
        finds = yield from self._scout.survey(self._edits, self._edits[:0], min(room, most - 1))
        if len(finds.moves):
            gains = finds.gains[best_per_pixel(finds.moves, finds.gains, most)].clip(1e-9)
            needed = min(-self._margin / gains.mean(), self._size)
            steps_left = max(self._queries_left // QUERIES_PER_STEP, 1)  # a small budget must still reach a success
            hurried = math.ceil(min(-self._margin / gains.mean(), room) / steps_left)
            count = min(max(1, min(int(needed / tuning.GROW_ONE_IN), most), hurried), room)
            yield from self._add(self._edits, finds, count, only_if_better=False)

    def _swap(self) -> Rounds[None]:
        """Let the weakest edits compete with the best moves. More go at once for as long as that pays."""
        yield from self._measure_losses()
        count = max(1, min(self._group, len(self._edits) // tuning.SWAP_ONE_IN))
        losses, pixels = self._set_losses(), pixel_codes(self._edits)
        failures = np.array([self._failures[pixel] for pixel in pixels.tolist()])
        order = np.argsort(losses + tuning.RETRY * failures * np.abs(losses).mean(), kind="stable")
        base = self._edits[np.sort(order[count:])]
        finds = yield from self._scout.survey(base, self._edits[order[:count]], count)
        if len(finds.moves) and (yield from self._add(base, finds, count, only_if_better=True)):
            self._group, self._fruitless = count + 1, 0
        else:
            self._group, self._fruitless = max(1, 2 * count // 3), self._fruitless + 1
            self._failures.update(pixels[order[:count]].tolist())

    def _start_afresh(self) -> Rounds[None]:
        """From half of the set, or from one good move."""
        self._failures.clear()
        self._fruitless = 0
        pool, kept = (self._edits, len(self._edits) // 2)
        if self._rng.random() < 0.5 and len(spares := self._scout.spares(START_POOL)):
            pool, kept = spares, 1
        yield from self._take(self._rng.permutation(pool)[:kept])

    def _add(self, base: Edits, finds: Finds, count: int, only_if_better: bool) -> Rounds[bool]:
        """Put the best moves on the base, and say whether that is now the set."""
        explorer, chosen = self._explorer, best_per_pixel(finds.moves, finds.gains, count)
        moves, held = finds.moves[chosen], set(keys(self._edits))
        new = moves[[key not in held for key in keys(moves)]]
        if not len(new):
            return False
        edits = np.concatenate([base, moves])
        leads = yield from explorer.evaluate(edits[None])
        if only_if_better and explorer.value(leads)[0] < explorer.value(self._leads)[0]:
            return False
        self._keep(edits, leads)
        self._scout.forget_around(new)
        self._losses.update(zip(pixel_codes(moves).tolist(), finds.gains[chosen].tolist(), strict=True))
        return True

    def _take(self, edits: Edits) -> Rounds[None]:
        self._keep(edits, (yield from self._explorer.evaluate(edits[None])))

    def _keep(self, edits: Edits, leads: Leads) -> None:
        self._edits, self._leads, self._margin = edits, leads, float(self._explorer.aim.value(leads)[0])
        if self._screens:  # near a success, only the nearest rival counts
            self._explorer.softness = tuning.SOFTNESS * min(max(-self._margin, LEAST_MARGIN), 1)

    def _measure_losses(self) -> Rounds[None]:
        """A query for each edit whose loss the screen has not told."""
        explorer, pixels = self._explorer, pixel_codes(self._edits).tolist()
        unknown = [row for row, pixel in enumerate(pixels) if pixel not in self._losses]
        if unknown and len(pixels) > 1:
            leads = yield from explorer.evaluate(np.stack([np.delete(self._edits, row, axis=0) for row in unknown]))
            losses = self._margin - explorer.aim.value(leads)
            self._losses.update(zip([pixels[row] for row in unknown], losses.tolist(), strict=True))

    def _set_losses(self) -> Values:
        return np.array([self._losses.get(pixel, 0) for pixel in pixel_codes(self._edits).tolist()])

"""Asks about moves on top of a base, and keeps the ranking of moves up to date with the answers."""

from collections.abc import Generator
from typing import NamedTuple, TypeVar

import numpy as np

from onepixel_fast.core.edits import Edits, Scores
from onepixel_fast.strategies.base import Task
from onepixel_fast.strategies.guided import tuning
from onepixel_fast.strategies.guided.aim import Aim, Focus, Leads, Values
from onepixel_fast.strategies.guided.answers import Answers, Base, Log, keys, on_top, pixel_codes
from onepixel_kernels.ranking import Ranking

T = TypeVar("T")
Rounds = Generator[Edits, Scores, T]  # yields rounds, is sent their scores, and returns what it found

FIRST_ROUND, LAST_ROUND = 8, 64
ROUND_GROWTH = 10  # queries spent for each further candidate in a round


class Candidate(NamedTuple):
    edits: Edits
    value: float  # under the focus that found it
    margin: float


class Explorer:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.image = np.ascontiguousarray(task.image)
        self.aim = Aim.of(task.criterion, task.clean)
        self.clean = self.aim.leads(task.clean[None])
        self.focus: Focus = "soft"
        self.softness = tuning.SOFTNESS
        self.queries = 0
        self.smallest: Edits | None = None  # the smallest success so far
        self.recoloured: set[int] = set()  # pixels
        allowed = np.arange(self.image[..., 0].size) if task.allowed is None else task.allowed
        self.pixels = task.rng.permutation(allowed.astype(np.int32))
        self._no_answers = Answers(np.empty((0, 2 + self.image.shape[2]), np.int32), self.clean[:0], self.clean[:0])
        self.history = Log(self._no_answers)  # on every base
        self._bases: dict[bytes, Base] = {}
        self.unedited = self.base(self._no_answers.moves)
        self.unedited.leads = self.clean
        self._open_on: Base | None = None  # the base whose tried moves the ranking holds closed
        self._rank_afresh()

    def round_size(self) -> int:
        """Small rounds learn sooner and large ones run faster, so they grow as the search goes on."""
        return min(FIRST_ROUND + self.queries // ROUND_GROWTH, LAST_ROUND)

    def base(self, edits: Edits) -> Base:
        key = b"".join(sorted(keys(edits)))
        if key not in self._bases:
            self._bases[key] = Base(edits, Log(self._no_answers))
        return self._bases[key]

    def refocus(self, focus: Focus) -> None:
        """Judge every answer so far again, by another measure."""
        if focus != self.focus:
            self.focus = focus
            self._rank_afresh()

    def read(self, scores: Scores) -> Leads:
        """A row that is not a number counts as no change from the clean image."""
        leads = self.aim.leads(scores)
        return np.where(np.isnan(leads), self.clean, leads)

    def value(self, leads: Leads) -> Values:
        return self.aim.value(leads, self.focus, self.softness)

    def gains(self, answers: Answers) -> Values:
        return self.aim.gains(answers.leads, answers.before, self.focus)

    def responsive_share(self) -> float:
        """Of the pixels tried, the share at which some move has changed some score."""
        moves, leads, before = self.history.all()
        pixels = pixel_codes(moves)
        return len(np.unique(pixels[(leads != before).any(axis=1)])) / max(len(np.unique(pixels)), 1)

    def record(self, base: Base, answers: Answers) -> None:
        base.tried.add(answers)
        self.history.add(answers)

    def propose(self, base: Base, count: int) -> Edits:
        """The most promising corner moves not yet tried on the base."""
        self._teach()
        if base is not self._open_on:
            self._ranking.rebase(base.edits, base.tried.all().moves)
            self._open_on = base
        return self._ranking.propose(count)

    def evaluate(self, candidates: Edits) -> Rounds[Leads]:
        self.queries += len(candidates)
        scores = yield candidates
        for row in np.flatnonzero(self.task.criterion.margins(scores) > 0):
            edits = candidates[row][np.sort(np.unique(pixel_codes(candidates[row]), return_index=True)[1])]
            if self.smallest is None or len(edits) < len(self.smallest):
                self.smallest = edits
        return self.read(scores)

    def scan(self, base: Base, count: int) -> Rounds[int]:
        """Try the best-ranked moves on the base. Returns how many were left to try, up to `count`."""
        moves = self.propose(base, count)
        yield from self._ask(base, moves)
        return len(moves)

    def try_moves(self, base: Base, moves: Edits) -> Rounds[Values]:
        """The true margins of moves of any colour. Only new ones cost a query."""
        wanted, rows = keys(moves), base.rows()
        new = {key: index for index, key in enumerate(wanted) if key not in rows}
        yield from self._ask(base, moves[list(new.values())])
        self._open_on = None  # some may be corners, which the ranking must not propose again
        rows = base.rows()
        return self.aim.value(base.tried.all().leads[[rows[key] for key in wanted]])

    def _ask(self, base: Base, moves: Edits) -> Rounds[None]:
        if not len(moves):
            return
        if base.leads is None:
            # Repeating the base's last edit scores the base alone, within the same round.
            leads = yield from self.evaluate(on_top(base.edits, np.concatenate([moves, base.edits[-1:]])))
            leads, base.leads = leads[:-1], leads[-1:]
        else:
            leads = yield from self.evaluate(on_top(base.edits, moves))
        self.record(base, Answers(moves, leads, base.leads))

    def _rank_afresh(self) -> None:
        self._ranking = Ranking(self.image, self.pixels, tuning.RANKING, int(self.task.rng.integers(2**32)))
        self._open_on = None
        self._taught = 0

    def _teach(self) -> None:
        """Only proposals need the ranking, so it learns then, from all the rounds since the last."""
        answers = self.history.since(self._taught)
        self._taught = len(self.history)
        gains = self.gains(answers)
        spread = np.abs(answers.leads - answers.before).sum(axis=1) / answers.leads.shape[1]
        self._ranking.observe(answers.moves, gains, tuning.SPREAD * spread + (1 - tuning.SPREAD) * np.abs(gains))

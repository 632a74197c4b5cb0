"""Asks about moves on top of a base, and remembers the answers.

A move is one edit. A base is the edits that stay fixed while a round tries moves beside them.
"""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
from onepixel_kernels.ranking import Ranking

from onepixel_fast.core.edits import Edits, Scores
from onepixel_fast.strategies.base import Task
from onepixel_fast.strategies.guided import tuning
from onepixel_fast.strategies.guided.aim import Aim, Leads, Values

T = TypeVar("T")
Rounds = Generator[Edits, Scores, T]  # yields rounds, is sent their scores, and returns what it found


class Candidate(NamedTuple):
    edits: Edits
    value: float


class Answers(NamedTuple):
    moves: Edits
    leads: Leads
    before: Leads  # the base's: one row, or one per move


@dataclass(eq=False)
class Base:
    edits: Edits
    leads: Leads | None = None
    answers: list[Answers] = field(default_factory=list)

    def tried(self) -> Answers | None:
        if len(self.answers) > 1:
            moves, leads, before = zip(*self.answers, strict=True)
            self.answers = [Answers(np.concatenate(moves), np.concatenate(leads), before[0])]
        return self.answers[0] if self.answers else None


def on_top(base: Edits, moves: Edits) -> Edits:
    """One candidate per move: the base, then the move."""
    candidates = np.empty((len(moves), len(base) + 1, moves.shape[1]), np.int32)
    candidates[:, :-1] = base
    candidates[:, -1] = moves
    return candidates


class Explorer:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.image = np.ascontiguousarray(task.image)
        self.aim = Aim.of(task.goal, task.clean)
        self.clean = self.aim.leads(task.clean[None])
        self.nothing: Edits = np.empty((0, 2 + self.image.shape[2]), np.int32)
        self.queries = 0
        self.responds = False  # whether any move has changed any score
        allowed = np.arange(self.image[..., 0].size) if task.mask is None else np.flatnonzero(task.mask)
        self.pixels = task.rng.permutation(allowed).astype(np.int32)
        self._bases: dict[bytes, Base] = {}
        self._log: list[Answers] = []
        self._open_on: Base | None = None
        self.base(self.nothing).leads = self.clean
        self.ranking = self._new_ranking()

    def _new_ranking(self) -> Ranking:
        return Ranking(self.image, self.pixels, tuning.RANKING, int(self.task.rng.integers(2**32)))

    def round_size(self) -> int:
        """Small rounds learn sooner and large ones run faster, so they grow as the search goes on."""
        return int(min(tuning.FIRST_ROUND + self.queries // tuning.ROUND_GROWTH, tuning.LAST_ROUND))

    def base(self, edits: Edits) -> Base:
        key = b"".join(sorted(edit.tobytes() for edit in edits))
        if key not in self._bases:
            self._bases[key] = Base(edits)
        return self._bases[key]

    def back(self, rival: int | None) -> None:
        """Aim at one rival, or at all, and judge every answer so far again."""
        if rival != self.aim.rival:
            self.aim = self.aim.backing(rival)
            self.ranking, self._open_on = self._new_ranking(), None
            if self._log:
                self._teach(self.history())

    def history(self) -> Answers:
        """Every answered move, with a row of `before` for each."""
        if len(self._log) > 1:
            self._log = [
                Answers(
                    np.concatenate([answers.moves for answers in self._log]),
                    np.concatenate([answers.leads for answers in self._log]),
                    np.concatenate([np.broadcast_to(answers.before, answers.leads.shape) for answers in self._log]),
                )
            ]
        return self._log[0] if self._log else Answers(self.nothing, self.clean[:0], self.clean[:0])

    def read(self, scores: Scores) -> Leads:
        """A row that is not a number counts as no change from the clean image."""
        leads = self.aim.leads(scores)
        return np.where(np.isnan(leads), self.clean, leads)

    def evaluate(self, candidates: Edits) -> Rounds[Leads]:
        self.queries += len(candidates)
        return self.read((yield candidates))

    def learn(self, answers: Answers) -> None:
        self._log.append(answers)
        self._teach(answers)

    def _teach(self, answers: Answers) -> None:
        gains = self.aim.value(answers.leads) - self.aim.value(answers.before)
        spread = np.abs(answers.leads - answers.before).sum(axis=1) / answers.leads.shape[1]
        self.responds = self.responds or bool(spread.any())
        self.ranking.observe(answers.moves, gains, tuning.SPREAD * spread + (1 - tuning.SPREAD) * np.abs(gains))

    def propose(self, base: Base, count: int) -> Edits:
        if base is not self._open_on:
            tried = base.tried()
            self.ranking.rebase(base.edits, self.nothing if tried is None else tried.moves)
            self._open_on = base
        return self.ranking.propose(count)

    def scan(self, base: Base, count: int) -> Rounds[int]:
        """Try the best moves not yet tried on the base. Returns how many there were."""
        moves = self.propose(base, count)
        if not len(moves):
            return 0
        if base.leads is None:
            leads = yield from self.evaluate(on_top(base.edits, np.concatenate([moves, base.edits[-1:]])))
            leads, base.leads = leads[:-1], leads[-1:]
        else:
            leads = yield from self.evaluate(on_top(base.edits, moves))
        base.answers.append(Answers(moves, leads, base.leads))
        self.learn(base.answers[-1])
        return len(moves)

    def outcomes(self, base: Base) -> tuple[Edits, Values]:
        """The moves tried on the base, and the values that they reached."""
        tried = base.tried()
        return (self.nothing, np.empty(0)) if tried is None else (tried.moves, self.aim.value(tried.leads))

"""Asks about moves on top of a base, remembers the answers, and keeps the ranking of moves up to date.

A move is one edit. A base is the edits that stay fixed while a round tries moves beside them.
"""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Edits, Scores, no_edits
from onepixel_fast.strategies.base import Screening, Task
from onepixel_fast.strategies.guided import tuning
from onepixel_fast.strategies.guided.aim import Aim, Focus, Leads, Values
from onepixel_kernels.moves import MoveIndex, best_per_pixel, mean_distances
from onepixel_kernels.ranking import Ranking

type Rounds[Found] = Generator[Edits | Screening, Scores, Found]  # yields rounds, and is sent their scores

FIRST_ROUND, LAST_ROUND = 8, 64
REREAD = 12_000  # answers
ROUND_GROWTH = 10  # queries spent for each further candidate in a round

MOST_RECALLED = 200_000  # edits; bounds the cost per target when a model has a thousand classes


class Answers(NamedTuple):
    moves: Edits
    leads: Leads
    before: Leads  # those of each move's base


class Log:
    """Answers, in arrays that double when full."""

    def __init__(self, empty: Answers) -> None:
        self._arrays = empty
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def add(self, answers: Answers) -> None:
        """`before` may be one row for all."""
        start, end = self._length, self._length + len(answers.moves)
        moves, leads, before = self._arrays
        if end > len(moves):
            moves, leads, before = (_with_room(array, start, 2 * end) for array in (moves, leads, before))
            self._arrays = Answers(moves, leads, before)
        moves[start:end], leads[start:end], before[start:end] = answers
        self._length = end

    def all(self) -> Answers:
        return self.since(0)

    def since(self, start: int) -> Answers:
        (moves, leads, before), rows = self._arrays, slice(start, self._length)
        return Answers(moves[rows], leads[rows], before[rows])


def _with_room(array: NDArray[Any], used: int, rows: int) -> NDArray[Any]:
    larger = np.empty((rows, array.shape[1]), array.dtype)
    larger[:used] = array[:used]
    return larger


@dataclass(eq=False)
class Base:
    edits: Edits
    tried: Log
    leads: Leads | None = None  # one row, once the base has been scored alone
    # By focus and count: the rows of the best moves, and how many rows had been tried then.
    best: dict[tuple[Focus, int], tuple[NDArray[np.intp], int]] = field(default_factory=dict)
    index: MoveIndex = field(default_factory=MoveIndex)  # of the moves tried


def keys(edits: Edits) -> list[bytes]:
    return np.ascontiguousarray(edits).view(f"V{edits.shape[1] * edits.itemsize}").ravel().tolist()


def pixel_codes(edits: Edits) -> NDArray[np.int64]:
    """One number for each edit's position."""
    return edits[..., 0].astype(np.int64) << 32 | edits[..., 1]


def on_top(base: Edits, moves: Edits) -> Edits:
    """One candidate per move: the base, then the move."""
    candidates = np.empty((len(moves), len(base) + 1, moves.shape[1]), np.int32)
    candidates[:, :-1] = base
    candidates[:, -1] = moves
    return candidates


def distinct(edits: Edits) -> Edits:
    """The last edit at each pixel, latest first."""
    return edits[best_per_pixel(edits, np.arange(len(edits), dtype=np.float64), len(edits))]


class Candidate(NamedTuple):
    edits: Edits
    value: float  # under the focus that found it
    margin: float


class Explorer:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.image = np.ascontiguousarray(task.image)
        self.aim = Aim(task.criterion, task.clean)
        self.clean = self.aim.leads(task.clean[None])
        self.focus: Focus = "soft"
        self.softness = tuning.SOFTNESS
        self.most_edits = task.pixels
        self.queries = self.recalled = 0
        self.smallest: Edits | None = None  # the smallest success so far
        self.recoloured: set[int] = set()  # pixels
        allowed = np.arange(self.image[..., 0].size) if task.allowed is None else task.allowed
        self.pixels = task.rng.permutation(allowed.astype(np.int32))
        self._no_answers = Answers(no_edits(self.image.shape[2]), self.clean[:0], self.clean[:0])
        self.history = Log(self._no_answers)  # on every base
        self._bases: dict[bytes, Base] = {}
        self.unedited = self.base(self._no_answers.moves)
        self.unedited.leads = self.clean
        self._open_on: Base | None = None  # the base whose tried moves the ranking holds closed
        self._rank_afresh()

    def round_size(self, most: int = LAST_ROUND) -> int:
        """Small rounds learn sooner and large ones run faster, so they grow as the search goes on."""
        return min(FIRST_ROUND + self.queries // ROUND_GROWTH, most)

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

    @property
    def recent(self) -> int:
        """Where in the history a restart begins to read. Reading it all each time would take quadratic time."""
        return max(len(self.history) - self.recalled - REREAD, 0)

    def best_on(self, base: Base, count: int) -> tuple[Edits, Leads]:
        """The best moves tried on the base, no two at one pixel. Only answers since the last call are read."""
        moves, leads, _ = base.tried.all()
        rows, read = base.best.get((self.focus, count), (np.empty(0, np.intp), 0))
        rows = np.concatenate([np.sort(rows), np.arange(read, len(moves))])
        rows = rows[best_per_pixel(moves[rows], self.value(leads[rows]), count)]
        base.best[self.focus, count] = rows, len(moves)
        return moves[rows], leads[rows]

    def value(self, leads: Leads) -> Values:
        return self.aim.value(leads, self.focus, self.softness)

    def gains(self, answers: Answers) -> Values:
        return self.aim.gains(answers.leads, answers.before, self.focus)

    def responsive_share(self) -> float:
        """Of the pixels tried, the share at which some move has changed some score."""
        moves, leads, before = self.history.all()
        effects = mean_distances(leads, before)
        largest = effects[best_per_pixel(moves, effects, len(moves))]
        return int(np.count_nonzero(largest)) / max(len(largest), 1)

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
        smaller = self.smallest is None or len(self.smallest) > 1
        for row in np.flatnonzero(self.task.criterion.margins(scores) > 0) if smaller else ():
            edits = distinct(candidates[row])[::-1]
            if self.smallest is None or len(edits) < len(self.smallest):
                self.smallest = edits.copy()
        return self.aim.leads(scores)

    def scan(self, base: Base, count: int) -> Rounds[int]:
        """Try the best-ranked moves on the base. Returns how many were left to try, up to `count`."""
        moves = self.propose(base, count)
        yield from self._ask(base, moves)
        return len(moves)

    def try_moves(self, base: Base, moves: Edits) -> Rounds[Values]:
        """The true margins of moves of any colour. Only new ones cost a query."""
        rows, new = base.index.find(base.tried.all().moves, np.ascontiguousarray(moves, np.int32))
        yield from self._ask(base, new)
        self._open_on = None  # some may be corners, which the ranking must not propose again
        return self.aim.value(base.tried.all().leads[rows])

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
        self._taught = self.recent

    def _teach(self) -> None:
        """Only proposals need the ranking, so it learns then, from all the rounds since the last."""
        answers = self.history.since(self._taught)
        self._taught = len(self.history)
        gains = self.gains(answers)
        spread = mean_distances(answers.leads, answers.before)
        self._ranking.observe(answers.moves, gains, tuning.SPREAD * spread + (1 - tuning.SPREAD) * np.abs(gains))


def recall(explorer: Explorer) -> None:
    """Wherever one known candidate is another with an edit more, read that edit as a move on a base."""
    edits, scores = explorer.task.known()
    if not len(edits):
        return
    count = MOST_RECALLED // edits.shape[1]
    edits, leads = edits[:count], np.concatenate([explorer.aim.leads(scores[:count]), explorer.clean])
    # A set of edits is named by the wrapping sum of its edits' hashes, so the empty set is 0.
    hashes = edits.astype(np.uint64) @ explorer.task.rng.integers(2**64, size=edits.shape[2], dtype=np.uint64)
    hashes = (hashes ^ (hashes >> 29)) * (hashes | 1) + 1
    real = np.ones(hashes.shape, bool)
    real[:, 1:] = hashes[:, 1:] != hashes[:, :-1]  # short candidates repeat their last edit
    names = np.append((hashes * real).sum(axis=1, dtype=np.uint64), np.uint64(0))
    order = np.argsort(names, kind="stable")
    rows, places = np.nonzero(real)
    base_names = names[rows] - hashes[rows, places]
    bases = order[np.searchsorted(names[order], base_names).clip(max=len(names) - 1)]
    usable, alone = names[bases] == base_names, base_names == 0
    explorer.history.add(Answers(edits[rows[usable], places[usable]], leads[rows[usable]], leads[bases[usable]]))
    explorer.recalled = len(explorer.history)
    explorer.unedited.tried.add(Answers(edits[rows[alone], 0], leads[rows[alone]], explorer.clean))

"""Finds the best moves on a base: it proposes many, ranks them on the screen, and scores the best few exactly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Edits, idle_edit, original_colours
from onepixel_fast.strategies.base import Screening
from onepixel_fast.strategies.guided import tuning
from onepixel_fast.strategies.guided.aim import Leads, Values
from onepixel_fast.strategies.guided.explorer import Explorer, Rounds, on_top, pixel_codes
from onepixel_kernels.moves import best_per_pixel
from onepixel_kernels.ranking import Ranking

Codes = NDArray[np.int64]  # of moves: the pixel's number, then 8 bits for each channel

SPARES = 128
PARENTS = 32  # of them, from which new moves are drawn
MOST_SCALE = 4
LOAD = 1.2  # plain passes, for a new base
RANKING_ROUND = 64
CONTROLS = 6  # random moves scored exactly in the first step; later there is one in every few
CONTROL_EVERY = 3
EVIDENCE = 24  # exact answers before a level is judged
LEAST_WINS = 0.6  # how often the screen's pick must truly beat a random move


class Finds(NamedTuple):
    moves: Edits  # best first
    gains: Values


class Scout:
    def __init__(self, explorer: Explorer, spares: Edits, losses: dict[int, float]) -> None:
        self._explorer, self._task = explorer, explorer.task
        self._ranking = Ranking(
            explorer.image, explorer.pixels, tuning.RANKING | tuning.SCOUT_RANKING, int(self._task.rng.integers(2**32))
        )
        self._levels = list(range(len(self._task.costs.screened)))  # those still trusted
        if not self._levels and len(explorer.history):  # the guided search's answers
            moves, leads, before = answers = explorer.history.since(explorer.recent)
            self._learn(moves, gains := explorer.gains(answers), leads - before)
            spares = np.concatenate([moves[best_per_pixel(moves, gains, SPARES)], spares])
        self._seen: set[int] = set()
        self._spares = dict.fromkeys(self._codes(spares).tolist(), 0.0)  # each one's latest gain
        self._checked: dict[int, tuple[float, float]] = {}  # a move's screened and exact gains, when last scored
        self._pairs: list[tuple[float, float]] = []  # the latest of those
        self._picks: list[float] = []  # the exact gains of new moves that the screen ranked first,
        self._controls: list[float] = []  # and of random ones
        self._scale = 1.0  # of exact gains to screened ones
        self._steps = 0
        self._losses = losses

    @property
    def has_screen(self) -> bool:
        return bool(self._levels)

    def spares(self, count: int = SPARES) -> Edits:
        return self._moves(np.array(sorted(self._spares, key=lambda code: -self._spares[code])[:count], np.int64))

    def survey(self, base: Edits, dropped: Edits, wanted: int) -> Rounds[Finds]:
        """`dropped` have just left the base, and compete to come back. `wanted` moves will be added."""
        if not self._levels:
            return (yield from self._survey_blind(base, dropped, wanted))
        costs, checked = self._task.costs, tuning.CHECKED + min(wanted, tuning.MOST_CHECKED)
        work = min(tuning.SCREENING * (LOAD + checked * costs.exact), tuning.MOST_SCREENED * costs.screened[0])
        count = max(int(work * (1 - tuning.RESCREENING) / costs.screened[self._levels[0]]), checked)
        rescreened = max(int(work * tuning.RESCREENING / costs.screened[self._levels[-1]]), 2 * checked)
        known = np.concatenate([dropped, self.spares(rescreened // 2 + wanted)])
        controls = CONTROLS if not self._steps else int(self._steps % CONTROL_EVERY == 0)
        shortlist = [known]
        for _ in range(1 if len(known) else tuning.FIRST_STEP):
            fresh = yield from self._explore(base, dropped, count)
            shortlist.append(fresh[: max(rescreened - len(known), rescreened // 2)])
        self._steps += 1
        shortlist.append(self._task.rng.permutation(fresh)[:controls])
        moves = self._usable(np.concatenate(shortlist), base)
        if not len(moves):
            return Finds(moves, np.empty(0))
        gains = yield from self._weigh(base, moves, wanted, checked, controls)
        self._remember(moves, gains)
        best = np.argsort(-gains, kind="stable")
        return Finds(moves[best], gains[best])

    def _survey_blind(self, base: Edits, dropped: Edits, wanted: int) -> Rounds[Finds]:
        """With no screen, every move is a query."""
        explorer, held = self._explorer, self._explorer.base(base)
        known = np.concatenate([dropped, self.spares(tuning.BLIND_SPARES + 2 * wanted)])
        tried, fresh = len(held.tried), self._fresh(base, dropped, max(tuning.BLIND_MOVES, len(base)))
        yield from explorer.try_moves(held, self._usable(np.concatenate([known, fresh]), base))
        moves, leads, _ = held.tried.since(tried)
        if held.leads is None or not len(moves):
            return Finds(base[:0], np.empty(0))
        before = explorer.value(held.leads)
        self._learn(moves, explorer.value(leads) - before, leads - held.leads)
        self._remember(moves, explorer.value(leads) - before)
        moves, leads = explorer.best_on(held, 2 * wanted + 2)
        return Finds(moves, explorer.value(leads) - before)

    def _explore(self, base: Edits, dropped: Edits, count: int) -> Rounds[Edits]:
        """New moves, best first by the narrower level."""
        fresh = self._fresh(base, dropped, count)
        gains, changes, _ = yield from self._screen(base, fresh, self._levels[0], False)
        self._learn(fresh, gains, changes)
        order = np.argsort(-gains, kind="stable")
        if not self._steps:
            self._remember(fresh[order[:PARENTS]], gains[order[:PARENTS]])
        return fresh[order]

    def _weigh(self, base: Edits, moves: Edits, wanted: int, checked: int, controls: int) -> Rounds[Values]:
        """The moves' gains, from the wider level and exact scores of the best. Undoing an edit is a move too."""
        explorer, codes = self._explorer, self._codes(moves).tolist()
        undoing = original_colours(explorer.image, base)
        screened, _, before = yield from self._screen(base, np.concatenate([moves, undoing]), self._levels[-1], True)
        screened, removals = screened[: len(moves)], screened[len(moves) :]
        losses = self._corrected(self._codes(base).tolist(), -removals)
        self._losses.update(zip(pixel_codes(base).tolist(), losses.tolist(), strict=True))

        order = np.argsort(-self._corrected(codes, screened), kind="stable").tolist()
        if wanted > 1:  # their sum is scored anyway, so a move that has been checked before can be trusted
            order = [row for row in order[: checked + wanted] if codes[row] not in self._checked]
        at_random = range(max(len(moves) - controls, 0), len(moves))
        picks = [row for row in order[:checked] if codes[row] not in self._checked]
        rows = sorted({*order[:checked], *at_random})
        if not rows:
            return self._corrected(codes, screened)
        exact = explorer.value((yield from explorer.evaluate(on_top(base, moves[rows])))) - before
        pairs = list(zip(screened[rows].tolist(), exact.tolist(), strict=True))
        self._checked.update(zip([codes[row] for row in rows], pairs, strict=True))
        gains = self._corrected(codes, screened)
        if wanted == 1:  # only a move that has been scored exactly may be taken
            gains = np.minimum(gains, np.nextafter(exact.max(), -np.inf))
        gains[rows] = exact
        self._watch(pairs, gains[picks].tolist(), gains[at_random].tolist())
        return gains

    def _corrected(self, codes: list[int], screened: Values) -> Values:
        """What the screen misses of a move varies little with the base. For other moves, only its scale is known."""
        then = np.array([self._checked.get(code, (0, 0)) for code in codes], np.float64).reshape(-1, 2)
        return then[:, 1] + self._scale * (screened - then[:, 0])

    def _remember(self, moves: Edits, gains: Values) -> None:
        self._spares.update(zip(self._codes(moves).tolist(), gains.tolist(), strict=True))
        if len(self._spares) > 2 * SPARES:
            self._spares = {code: self._spares[code] for code in self._codes(self.spares()).tolist()}

    def _screen(self, base: Edits, moves: Edits, level: int, with_base: bool) -> Rounds[tuple[Values, Leads, float]]:
        """Each move's gain and change of leads, and the base's exact value. Both are set against an empty move."""
        explorer = self._explorer
        nothing = base[:1] if len(base) else idle_edit(explorer.image)
        leads = explorer.aim.leads((yield Screening(base, np.concatenate([moves, nothing])[:, None], level, with_base)))
        values = explorer.value(leads)
        count = len(moves)
        return values[:count] - values[count], leads[:count] - leads[count], float(values[-1])

    def _watch(self, pairs: list[tuple[float, float]], picks: list[float], controls: list[float]) -> None:
        """Learn the screen's scale. If its new picks truly gain no more than chance, widen it, and at last drop it."""
        self._pairs = [*self._pairs, *pairs][-4 * EVIDENCE :]
        screened, exact = np.transpose(self._pairs)
        if screened @ screened > 0:
            self._scale = float(np.clip(screened @ exact / (screened @ screened), 1 / MOST_SCALE, MOST_SCALE))
        self._picks, self._controls = [*self._picks, *picks][-2 * EVIDENCE :], [*self._controls, *controls]
        if len(self._picks) < EVIDENCE or len(self._controls) < CONTROLS:
            return
        wins = (1 + np.sign(np.subtract.outer(self._picks, self._controls)).mean()) / 2
        if wins < LEAST_WINS and np.ptp([*self._picks, *self._controls]):
            self._levels = self._levels[1:]
            self._pairs, self._picks, self._checked, self._scale = [], [], {}, 1.0

    def _learn(self, moves: Edits, gains: Values, changes: Leads) -> None:
        spread = np.abs(changes).mean(axis=1)
        effects = tuning.SPREAD * spread + (1 - tuning.SPREAD) * np.abs(gains)
        self._ranking.observe(np.ascontiguousarray(moves), gains, effects)

    def _fresh(self, base: Edits, dropped: Edits, count: int) -> Edits:
        """Moves not yet tried: beside the set, beside good moves, and wherever the ranking expects most."""
        rng, members, spares = self._task.rng, np.concatenate([base, dropped]), self.spares(PARENTS)
        parts = [base[:0]]
        for parents, share, bias in ((members, tuning.BESIDE_SET, 1), (spares, tuning.BESIDE_SPARES, 2)):
            if len(parents):
                parts.append(self._beside(parents[(len(parents) * rng.random(int(count * share)) ** bias).astype(int)]))
        left = count - sum(map(len, parts))
        while left > 0 and len(proposed := self._ranking.propose(min(left, RANKING_ROUND))):
            parts.append(proposed)
            left -= len(proposed)
        if left > 0:  # every move has been tried, but on other bases
            self._seen.clear()
            self._ranking.rebase(base[:0], base[:0])
            parts.append(self._ranking.propose(left))
        moves = self._usable(np.concatenate(parts), base)
        self._seen.update(self._codes(moves).tolist())
        return moves

    def _beside(self, parents: Edits) -> Edits:
        """A step of a power of two keeps a move's place within the strides and patches of the first layers."""
        rng, (height, width, channels) = self._task.rng, self._explorer.image.shape
        moves = parents.repeat(2, axis=0)  # some will have been seen
        rng.shuffle(moves)
        steps = 1 << (rng.geometric(tuning.NEARER, (len(moves), 1)) - 1).clip(max=5)
        moves[:, :2] = (moves[:, :2] + steps * rng.integers(-1, 2, (len(moves), 2))).clip(0, [height - 1, width - 1])
        recoloured = rng.random(len(moves)) > tuning.SAME_COLOUR
        moves[recoloured, 2:] = 255 * rng.integers(2, size=(recoloured.sum(), channels))
        new = [code not in self._seen for code in self._codes(moves).tolist()]
        return moves[np.array(new, bool)][: len(parents)]

    def forget_around(self, edits: Edits) -> None:
        """Neighbours act together, so a move beside a new edit deserves another try."""
        offsets = np.argwhere(np.ones((5, 5))) - 2
        corners = 255 * np.argwhere(np.ones([2] * (edits.shape[1] - 2)))
        moves = np.empty((len(edits), len(offsets), len(corners), edits.shape[1]), np.int32)
        moves[..., :2], moves[..., 2:] = (edits[:, None, :2] + offsets)[:, :, None], corners
        self._seen.difference_update(self._codes(moves.reshape(-1, edits.shape[1])).tolist())

    def _usable(self, moves: Edits, base: Edits) -> Edits:
        """Each move once, in order, without those outside the mask, at the base's pixels or of the image's colour."""
        codes, rows, columns = self._codes(moves), moves[:, 0], moves[:, 1]
        usable = np.zeros(len(moves), bool)
        usable[np.unique(codes, return_index=True)[1]] = True
        usable &= ~np.isin(codes >> 24, self._codes(base) >> 24)
        usable &= (self._explorer.image[rows, columns] != moves[:, 2:]).any(axis=1)
        return moves[usable if self._task.mask is None else usable & self._task.mask[rows, columns]]

    def _codes(self, moves: Edits) -> Codes:
        weights = [self._explorer.image.shape[1] << 24, 1 << 24, 1, 1 << 8, 1 << 16]
        return moves.astype(np.int64) @ np.array(weights[: moves.shape[1]], np.int64)

    def _moves(self, codes: Codes) -> Edits:
        _, width, channels = self._explorer.image.shape
        colours = [codes >> 8 * channel & 255 for channel in range(channels)]
        return np.column_stack([*np.divmod(codes >> 24, width), *colours]).astype(np.int32)

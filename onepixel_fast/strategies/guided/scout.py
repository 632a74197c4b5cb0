"""Finds the best moves on a base: it proposes many, ranks them on the screen, and scores the best few exactly."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Edits, original_colours
from onepixel_fast.strategies.base import Screening
from onepixel_fast.strategies.guided import tuning
from onepixel_fast.strategies.guided.aim import Leads, Values
from onepixel_fast.strategies.guided.explorer import Explorer, Rounds, on_top, pixel_codes
from onepixel_kernels.ranking import Ranking

Codes = NDArray[np.int64]  # of moves: the pixel's number, then 8 bits for each channel

SPARES = 128
LOAD = 1.2  # plain passes, for a new base
RANKING_ROUND = 64
CONTROLS = 6  # random moves scored exactly in the first step; later there is one in every few
CONTROL_EVERY = 3
EVIDENCE = 24  # exact answers before a level is judged
LEAST_AGREEMENT = 0.15  # the correlation below which a level misleads


class Finds(NamedTuple):
    moves: Edits  # best first
    gains: Values
    before: float  # the base's own value


class Scout:
    def __init__(self, explorer: Explorer, spares: Edits, losses: dict[int, float]) -> None:
        self._explorer, self._task = explorer, explorer.task
        self._ranking = Ranking(
            explorer.image, explorer.pixels, tuning.RANKING | tuning.SCOUT_RANKING, int(self._task.rng.integers(2**32))
        )
        self._levels = list(range(len(self._task.costs.screened)))[tuning_levels()]
        self._seen: set[int] = set()
        self._spares = dict.fromkeys(self._codes(spares).tolist(), 0.0)  # each one's latest gain
        self._errors: dict[
            int, float
        ] = {}  # what the screen misses of a move's gain, which varies little with the base
        self._pairs: list[tuple[float, float]] = []  # screened and exact gains, at the wider level
        self._steps = 0
        self._losses = losses

    @property
    def is_trusted(self) -> bool:
        return bool(self._levels)

    def spares(self, count: int = SPARES) -> Edits:
        return self._moves(np.array(sorted(self._spares, key=lambda code: -self._spares[code])[:count], np.int64))

    def survey(self, base: Edits, dropped: Edits, wanted: int) -> Rounds[Finds]:
        """`dropped` have just left the base, and compete to come back. `wanted` moves will be added."""
        size = 1 if self._steps or self._spares else tuning.FIRST_STEP
        self._steps += 1
        finds = yield from self._survey_screened(base, dropped, wanted, size)
        self._spares.update(zip(self._codes(finds.moves).tolist(), finds.gains.tolist(), strict=True))
        if len(self._spares) > 2 * SPARES:
            self._spares = {code: self._spares[code] for code in self._codes(self.spares()).tolist()}
        return finds

    def _survey_screened(self, base: Edits, dropped: Edits, wanted: int, size: int) -> Rounds[Finds]:
        explorer, costs, rng = self._explorer, self._task.costs, self._task.rng
        narrow, wide = self._levels[0], self._levels[-1]
        checked = tuning.CHECKED + min(wanted, 2 * tuning.CHECKED)
        work = tuning.SCREENING * (LOAD + checked * costs.exact)
        count = int(work * (1 - tuning.RESCREENING) / costs.screened[narrow])
        rescreened = max(int(work * tuning.RESCREENING / costs.screened[wide]), 2 * checked)

        # The narrow level meets new moves. The wide one ranks the best of those against the best known.
        known = np.concatenate([dropped, self.spares(rescreened // 2 + wanted)])
        shortlist = [known]
        for _ in range(size):
            fresh = self._fresh(base, dropped, count)
            gains, changes, _ = yield from self._screen(base, fresh, narrow)
            self._learn(fresh, gains, changes)
            order = np.argsort(-gains, kind="stable")
            shortlist.append(fresh[order[: max(rescreened - len(known), rescreened // 2)]])
            if size > 1:
                self._spares.update(
                    zip(self._codes(fresh[order[:16]]).tolist(), gains[order[:16]].tolist(), strict=True)
                )
        controls = CONTROLS if self._steps == 1 else int(self._steps % CONTROL_EVERY == 0)
        moves = self._usable(np.concatenate([*shortlist, fresh[rng.permutation(len(fresh))[:controls]]]), base)
        if not len(moves):
            return Finds(moves, np.empty(0), -np.inf)
        screened, _, before = yield from self._screen(
            base, np.concatenate([moves, original_colours(explorer.image, base)]), wide
        )
        screened, removals = screened[: len(moves)], screened[len(moves) :]
        errors = [self._errors.get(code, 0) for code in self._codes(base).tolist()]
        self._losses.update(zip(pixel_codes(base).tolist(), (errors - removals).tolist(), strict=True))

        codes = self._codes(moves).tolist()
        gains = screened + [self._errors.get(code, 0) for code in codes]
        order = np.argsort(-gains, kind="stable").tolist()
        if wanted > 1:  # their sum is scored anyway, so a move that has been checked before can be trusted
            order = [row for row in order[: checked + wanted] if codes[row] not in self._errors]
        rows = sorted({*order[:checked], *range(max(len(moves) - controls, 0), len(moves))})
        if rows:
            exact = explorer.value((yield from explorer.evaluate(on_top(base, moves[rows])))) - before
            self._errors.update(zip([codes[row] for row in rows], (exact - screened[rows]).tolist(), strict=True))
            if wanted == 1:  # only a move that has been scored exactly may be taken
                gains = np.minimum(gains, exact.max() - 1e-9)
            gains[rows] = exact
            self._watch(screened[rows], exact)
        best = np.argsort(-gains, kind="stable")
        return Finds(moves[best], gains[best], before)

    def _screen(self, base: Edits, moves: Edits, level: int) -> Rounds[tuple[Values, Leads, float]]:
        """Each move's gain and change of leads, and the base's own value. An edit that changes nothing gives that."""
        explorer = self._explorer
        nothing = base[:1] if len(base) else original_colours(explorer.image, np.zeros((1, moves.shape[1]), np.int32))
        leads = explorer.read((yield Screening(base, np.concatenate([moves, nothing])[:, None], level)))
        values = explorer.value(leads)
        return values[:-1] - values[-1], leads[:-1] - leads[-1], float(values[-1])

    def _watch(self, screened: Values, exact: Values) -> None:
        """A screen that disagrees with the exact scores is widened, and at last dropped."""
        self._pairs += zip(screened.tolist(), exact.tolist(), strict=True)
        if len(self._pairs) < EVIDENCE:
            return
        pairs = np.array(self._pairs[-4 * EVIDENCE :])
        pairs -= pairs.mean(axis=0)
        sizes = np.linalg.norm(pairs, axis=0)
        if sizes[1] and not pairs[:, 0] @ pairs[:, 1] > LEAST_AGREEMENT * sizes.prod():
            wider = self._levels[-1] + 1
            self._levels = [self._levels[-1], wider] if wider < len(self._task.costs.screened) else []
            self._pairs, self._errors = [], {}

    def _learn(self, moves: Edits, gains: Values, changes: Leads) -> None:
        spread = np.abs(changes).mean(axis=1)
        effects = tuning.SPREAD * spread + (1 - tuning.SPREAD) * np.abs(gains)
        self._ranking.observe(np.ascontiguousarray(moves), gains, effects)

    def _fresh(self, base: Edits, dropped: Edits, count: int) -> Edits:
        """Moves not yet tried: beside the set, beside good moves, and wherever the ranking expects most."""
        rng, spares = self._task.rng, self.spares(32)
        members = np.concatenate([base, dropped])
        parts = [
            self._beside(
                members[rng.integers(len(members), size=int(count * tuning.BESIDE_SET))] if len(members) else members
            ),
            self._beside(
                spares[(len(spares) * rng.random(int(count * tuning.BESIDE_SPARES)) ** 2).astype(int)]
                if len(spares)
                else spares
            ),
        ]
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
        return moves @ np.array(weights[: moves.shape[1]], np.int64)

    def _moves(self, codes: Codes) -> Edits:
        _, width, channels = self._explorer.image.shape
        colours = [codes >> 8 * channel & 255 for channel in range(channels)]
        return np.column_stack([*np.divmod(codes >> 24, width), *colours]).astype(np.int32)


def tuning_levels() -> slice:
    return slice(*tuning.LEVELS)

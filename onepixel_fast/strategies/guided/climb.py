"""Local search over sets of several edits: fill up greedily, then drop the weakest and refill."""

import numpy as np

from onepixel_fast.core.edits import Edits
from onepixel_fast.strategies.guided import tuning
from onepixel_fast.strategies.guided.answers import best_per_pixel
from onepixel_fast.strategies.guided.explorer import Candidate, Explorer, Rounds

GROUPS_PER_PASS = 5
REAL_PROGRESS = 0.02  # of what is left of the margin


def fill(explorer: Explorer, edits: Edits) -> Rounds[Candidate | None]:
    """Add the best moves until the set is full, several at a time while there is much room.

    It adds a move that gains nothing too: some models answer only to enough pixels together.
    """
    while True:
        room = explorer.task.pixels - len(edits)
        count = max(1, int(room // tuning.ADD_SHARE))
        base = explorer.base(edits)
        yield from explorer.scan(base, max(explorer.round_size(), 2 * count))
        moves, values = explorer.outcomes(base)
        if not len(moves):
            return None
        chosen = best_per_pixel(moves, values, count)
        edits = np.concatenate([edits, moves[chosen]])
        if room == 1:
            return Candidate(edits, values[chosen[0]])


def weakest_first(explorer: Explorer, edits: Edits) -> Rounds[Edits]:
    """The edits, ordered by what is lost when each is left out."""
    bases = [explorer.base(np.delete(edits, index, axis=0)) for index in range(len(edits))]
    if unknown := [base for base in bases if base.leads is None]:
        leads = yield from explorer.evaluate(np.stack([base.edits for base in unknown]))
        for base, row in zip(unknown, leads, strict=True):
            base.leads = row[None]
    values = explorer.aim.value(np.concatenate([base.leads for base in bases if base.leads is not None]))
    return edits[np.argsort(-values, kind="stable")]


def climb(explorer: Explorer, start: Edits, patience: int) -> Rounds[Candidate | None]:
    """Improve on `start`, which has room for an edit, until `patience` queries bring no real progress."""
    best = yield from fill(explorer, start)
    if best is None:
        return None
    group = max(1, int(len(best.edits) // tuning.DROP_SHARE))
    mark, deadline = best.value, explorer.queries + patience
    while explorer.queries < deadline:
        before = explorer.queries
        order = yield from weakest_first(explorer, best.edits)
        for first in range(0, min(len(order), GROUPS_PER_PASS * group), group):
            dropped = (best.edits[:, None] == order[first : first + group]).all(axis=2).any(axis=1)
            if not dropped.any():
                continue
            found = yield from fill(explorer, best.edits[~dropped])
            if found is not None and found.value >= best.value:
                best = found
        if best.value > mark + REAL_PROGRESS * abs(mark):
            mark, deadline = best.value, explorer.queries + patience
        if explorer.queries == before:
            break
    return best

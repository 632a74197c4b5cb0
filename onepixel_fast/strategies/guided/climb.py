"""Local search over sets of several edits: fill up greedily, then drop the weakest and refill."""

import numpy as np

from onepixel_fast.core.edits import Edits
from onepixel_fast.strategies.guided.answers import best_per_pixel
from onepixel_fast.strategies.guided.explorer import Candidate, Explorer, Rounds

ADD_ONE_IN = 3  # of the free places, after each round
DROP_ONE_IN = 4  # of the edits, at a time
REAL_PROGRESS = 0.02  # of what is left of the margin


def fill(explorer: Explorer, edits: Edits) -> Rounds[Candidate]:
    """Add the best moves until the set is full, several at a time while there is much room.

    It adds a move that gains nothing too: some models answer only to enough pixels together.
    """
    while True:
        room = explorer.task.pixels - len(edits)
        count = max(1, room // ADD_ONE_IN)
        base = explorer.base(edits)
        yield from explorer.scan(base, max(explorer.round_size(), 2 * count))
        moves, leads, _ = base.tried.all()
        values = explorer.value(leads)
        chosen = best_per_pixel(moves, values, count)
        edits = np.concatenate([edits, moves[chosen]])
        if room == 1:
            return Candidate(edits, values[chosen[0]], explorer.aim.value(leads[chosen])[0])


def weakest_first(explorer: Explorer, edits: Edits) -> Rounds[Edits]:
    """The edits, ordered by what is lost when each is left out."""
    bases = [explorer.base(np.delete(edits, index, axis=0)) for index in range(len(edits))]
    if unknown := [base for base in bases if base.leads is None]:
        leads = yield from explorer.evaluate(np.stack([base.edits for base in unknown]))
        for base, row in zip(unknown, leads, strict=True):
            base.leads = row[None]
    values = explorer.value(np.concatenate([base.leads for base in bases if base.leads is not None]))
    return edits[np.argsort(-values, kind="stable")]


def climb(explorer: Explorer, start: Edits, patience: int) -> Rounds[Candidate]:
    """Improve on `start`, which has room for an edit, until `patience` queries bring no real progress."""
    best = yield from fill(explorer, start)
    group = max(1, len(best.edits) // DROP_ONE_IN)
    mark, deadline = best.value, explorer.queries + patience
    while explorer.queries < deadline:
        before = explorer.queries
        order = yield from weakest_first(explorer, best.edits)
        for first in range(0, len(order), group):
            dropped = (best.edits[:, None] == order[first : first + group]).all(axis=2).any(axis=1)
            if not dropped.any():
                continue
            found = yield from fill(explorer, best.edits[~dropped])
            if found.value >= best.value:
                best = found
        if best.value > mark + REAL_PROGRESS * abs(mark):
            mark, deadline = best.value, explorer.queries + patience
        if explorer.queries == before:
            break
    return best

"""The order in which the guided search spends its queries."""

import itertools

import numpy as np

from onepixel_fast.strategies.guided import tuning
from onepixel_fast.strategies.guided.climb import climb
from onepixel_fast.strategies.guided.explorer import Explorer, Rounds


def plan(explorer: Explorer) -> Rounds[None]:
    if explorer.task.pixels == 1:
        base = explorer.base(explorer.nothing)
        while (yield from explorer.scan(base, explorer.round_size())):
            pass
        return
    start = explorer.nothing
    idle = 0
    for attempt in itertools.count():
        before = explorer.queries
        yield from climb(explorer, start, tuning.PATIENCE)
        idle = idle + 1 if explorer.queries == before else 0
        if idle > 8:
            return
        if not explorer.aim.targeted:
            explorer.back((attempt + 1) % min(4, explorer.clean.shape[1]))
        moves, leads, before = explorer.history()
        gains = explorer.aim.value(leads) - explorer.aim.value(before)
        start = moves[explorer.task.rng.choice(np.argsort(-gains)[: 30 + 10 * attempt], 1)]

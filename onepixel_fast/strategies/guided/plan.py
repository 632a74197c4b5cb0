"""The order in which the guided search spends its queries."""

import numpy as np

from onepixel_fast.strategies.guided.colours import recolour_best, recolour_promising, sweep_grids
from onepixel_fast.strategies.guided.explorer import LAST_ROUND, Explorer, Rounds
from onepixel_fast.strategies.guided.recall import recall
from onepixel_fast.strategies.guided.restarts import restart_climbs

FIRST_RECOLOURING = 400  # queries
RECOLOURING_SHARE = 0.12  # leaves room, in the default budget, for all the corners of a 32x32 image
THOROUGH_ALLOWANCE = 150  # queries; a pause with more than this begins at the best move
LAST_RECOLOURING = 300  # queries, once the corners have run out


def plan(explorer: Explorer) -> Rounds[None]:
    recall(explorer)
    if explorer.task.pixels == 1:
        yield from sweep_corners(explorer)
        yield from sweep_grids(explorer, explorer.unedited, explorer.task.budget)
    else:
        best = yield from restart_climbs(explorer)
        for index in range(len(best)):
            base = explorer.base(np.delete(best, index, axis=0))
            while (yield from explorer.scan(base, LAST_ROUND)):
                pass
            yield from sweep_grids(explorer, base, explorer.task.budget)


def sweep_corners(explorer: Explorer) -> Rounds[None]:
    """Every corner at every pixel, best first, with pauses to evolve the colours of the best pixels."""
    base, pause, spent, corners_left = explorer.unedited, FIRST_RECOLOURING, 0, True
    while corners_left:
        while corners_left and explorer.queries < pause:
            corners_left = bool((yield from explorer.scan(base, explorer.round_size())))
        start = explorer.queries
        allowance = RECOLOURING_SHARE * start - spent + (0 if corners_left else LAST_RECOLOURING)
        if allowance > THOROUGH_ALLOWANCE:
            yield from recolour_best(explorer, base)
        yield from recolour_promising(explorer, base, max(allowance - (explorer.queries - start), 1))
        spent += explorer.queries - start
        pause = 2 * explorer.queries

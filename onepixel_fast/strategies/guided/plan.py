"""The order in which the guided search spends its queries."""

import itertools

import numpy as np

from onepixel_fast.core.edits import Edits
from onepixel_fast.strategies.guided import tuning
from onepixel_fast.strategies.guided.answers import Answers, best_per_pixel
from onepixel_fast.strategies.guided.climb import climb
from onepixel_fast.strategies.guided.colours import promising, recolour, recolour_each, sweep_grids
from onepixel_fast.strategies.guided.explorer import Candidate, Explorer, Rounds
from onepixel_fast.strategies.guided.recall import recall

FIRST_RECOLOURING = 400  # queries
RECOLOURING_SHARE = 0.12  # leaves room, in the default budget, for all the corners of a 32x32 image
LAST_RECOLOURING = 300  # queries, once the corners have run out
IDLE_CLIMBS = 16  # so many in a row that meet nothing new end the restarts
SCATTERED_MOVES = 512  # most per round


def plan(explorer: Explorer) -> Rounds[None]:
    recall(explorer)
    if explorer.task.pixels == 1:
        yield from sweep_corners(explorer)
        yield from sweep_grids(explorer, explorer.unedited)
    else:
        best = yield from restart_climbs(explorer)
        for index in range(len(best)):
            base = explorer.base(np.delete(best, index, axis=0))
            while (yield from explorer.scan(base, tuning.LAST_ROUND)):
                pass
            yield from sweep_grids(explorer, base)


def sweep_corners(explorer: Explorer) -> Rounds[None]:
    """Every corner at every pixel, best first, with pauses to evolve the colours of the best pixels."""
    base, pause, spent, corners_left = explorer.unedited, FIRST_RECOLOURING, 0, True
    recoloured = set()
    while corners_left:
        while corners_left and explorer.queries < pause:
            corners_left = bool((yield from explorer.scan(base, explorer.round_size())))
        start = explorer.queries
        allowance = RECOLOURING_SHARE * start - spent + (0 if corners_left else LAST_RECOLOURING)
        for move in promising(explorer, base) if explorer.responds else ():
            if explorer.queries - start >= allowance:
                break
            if (pixel := move[:2].tobytes()) not in recoloured:
                recoloured.add(pixel)
                yield from recolour(explorer, base, move)
        spent += explorer.queries - start
        pause = 2 * explorer.queries


def restart_climbs(explorer: Explorer) -> Rounds[Edits]:
    """Climb from one start after another until they meet nothing new. Returns the best edits."""
    best = yield from climb(explorer, explorer.unedited.edits, tuning.PATIENCE)
    assert best is not None  # every pixel has a corner other than its own colour
    if not explorer.responds:
        best = yield from scatter(explorer, best)
    idle, polish_at = 0, tuning.POLISH_AT
    for attempt in itertools.count(1):
        before, rng = explorer.queries, explorer.task.rng
        patience = max(tuning.PATIENCE, explorer.queries * tuning.PATIENCE_SHARE)
        if explorer.queries >= polish_at:
            found = yield from climb(explorer, rng.permutation(best.edits)[1:], patience * tuning.DEEP)
            if found is not None and found.value >= best.value:
                best = found
            if tuning.RECOLOUR:
                best = yield from recolour_each(explorer, best, 5)
            polish_at = 2 * explorer.queries
        if rng.random() < tuning.KICK:
            start = rng.permutation(best.edits)[: len(best.edits) // 2]
        else:
            if not explorer.aim.targeted and rng.random() < tuning.RIVAL:
                explorer.back(min(int(rng.geometric(tuning.RIVAL_P)) - 1, explorer.clean.shape[1] - 1))
            history = explorer.history.all()
            top = best_per_pixel(
                history.moves, explorer.gains(history), int(tuning.POOL + tuning.POOL_GROWTH * attempt)
            )
            start = history.moves[rng.choice(top, 1)]
        found = yield from climb(explorer, start, patience)
        if found is not None and explorer.aim.rival is not None:
            explorer.back(None)
            found = yield from climb(explorer, found.edits[:-1], 0)
        explorer.back(None)
        if found is not None and found.value >= best.value:
            best = found
        idle = idle + 1 if explorer.queries == before else 0
        if idle == IDLE_CLIMBS:
            break
    return best.edits


def scatter(explorer: Explorer, best: Candidate) -> Rounds[Candidate]:
    """While nothing changes the scores, let every edit of a candidate try a new move. Climb from the first to answer."""
    pixels = explorer.task.pixels
    count = max(1, min(tuning.LAST_ROUND, SCATTERED_MOVES // pixels))
    while len(moves := explorer.propose(explorer.unedited, count * pixels)):
        candidates = np.resize(moves, (-(-len(moves) // pixels), pixels, moves.shape[1]))
        leads = yield from explorer.evaluate(candidates)
        silent = (leads == explorer.clean).all(axis=1)
        quiet = candidates[silent].reshape(-1, moves.shape[1])
        explorer.learn(Answers(quiet, np.repeat(explorer.clean, len(quiet), axis=0), explorer.clean))
        if not silent.all():
            yield from explorer.try_moves(explorer.unedited, candidates[~silent].reshape(-1, moves.shape[1]))
            return best
    return best

"""Where each climb of a search for several pixels starts, and which rival it backs."""

import numpy as np

from onepixel_fast.core.edits import Edits
from onepixel_fast.strategies.guided.answers import Answers, best_per_pixel
from onepixel_fast.strategies.guided.climb import climb, weakest_first
from onepixel_fast.strategies.guided.colours import recolour_each, recolour_promising, sweep_grids
from onepixel_fast.strategies.guided.explorer import LAST_ROUND, Candidate, Explorer, Rounds

PATIENCE = 150  # queries
PATIENCE_SHARE = 0.03  # of the queries so far, if that is more
FIRST_POLISH = 800  # queries; the next comes when they have doubled
POLISHED_COLOURS = 5
OTHER_COLOURS_SHARE = 0.05  # of the queries so far, for the colours of pixels outside the best set
KICK_CHANCE = 0.5
RIVAL_CHANCE = 0.7
NEARER_RIVAL_CHANCE = 0.35
START_POOL, POOL_GROWTH = 20, 5  # best pixels to start from, and how many more each restart
IDLE_CLIMBS = 32  # so many in a row that meet nothing new end the restarts
MOSTLY_FLAT = 0.2  # the share of pixels that change any score
SCATTERED_MOVES = 512  # at most, in a round


def restart_climbs(explorer: Explorer) -> Rounds[Edits]:
    """Climb from one start after another until they meet nothing new. Returns the best edits."""
    best = yield from climb(explorer, explorer.unedited.edits, PATIENCE)
    while explorer.responsive_share() < MOSTLY_FLAT and (lead := (yield from scatter(explorer))) is not None:
        best = better(best, (yield from climb(explorer, lead, PATIENCE)))
    if not explorer.responsive_share():  # no corner does anything, but another colour may
        yield from sweep_grids(explorer, explorer.unedited, len(explorer.unedited.tried) + explorer.task.budget // 3)
    idle, pool, polish_at = 0, START_POOL, FIRST_POLISH
    while idle < IDLE_CLIMBS:
        before = explorer.queries
        patience = max(PATIENCE, int(before * PATIENCE_SHARE))
        if before >= polish_at:
            found = yield from polish(explorer, best, 2 * patience)
            polish_at = 2 * explorer.queries
        else:
            start = random_start(explorer) if idle else informed_start(explorer, best, pool)
            found = yield from climb(explorer, start, patience)
        best = better(best, found)
        idle, pool = idle + 1 if explorer.queries == before else 0, pool + POOL_GROWTH
    return best.edits


def better(*candidates: Candidate) -> Candidate:
    """The latest wins a tie, so that a search drifts across a plateau."""
    return max(reversed(candidates), key=lambda candidate: candidate.margin)


def polish(explorer: Explorer, best: Candidate, patience: int) -> Rounds[Candidate]:
    """Climb on from the best, by the true margin, and then let its colours leave the corners."""
    explorer.refocus("margin")
    found = yield from climb(explorer, explorer.task.rng.permutation(best.edits)[1:], patience)
    best = yield from recolour_each(explorer, better(best, found), POLISHED_COLOURS)
    base = explorer.base((yield from weakest_first(explorer, best.edits))[1:])
    return better(best, *(yield from recolour_promising(explorer, base, OTHER_COLOURS_SHARE * explorer.queries)))


def informed_start(explorer: Explorer, best: Candidate, pool: int) -> Edits:
    """Half of the best edits, or else one good move for a newly drawn focus."""
    rng = explorer.task.rng
    if rng.random() < KICK_CHANCE:
        return rng.permutation(best.edits)[: len(best.edits) // 2]
    rivals = explorer.clean.shape[1]
    if rivals > 1 and explorer.aim.one_rival_wins and rng.random() < RIVAL_CHANCE:
        explorer.refocus(min(int(rng.geometric(NEARER_RIVAL_CHANCE)), rivals) - 1)
    else:
        explorer.refocus("soft")
    history = explorer.history.all()
    return history.moves[rng.choice(best_per_pixel(history.moves, explorer.gains(history), pool), 1)]


def random_start(explorer: Explorer) -> Edits:
    """All edits but one at random corners. It reaches what greed cannot, where few pixels may change."""
    task, (_, width, channels) = explorer.task, explorer.image.shape
    rows, columns = np.divmod(task.rng.choice(explorer.pixels, task.pixels - 1, replace=False), width)
    return np.column_stack([rows, columns, 255 * task.rng.integers(2, size=(len(rows), channels))]).astype(np.int32)


def scatter(explorer: Explorer) -> Rounds[Edits | None]:
    """Let every edit of a candidate try a new move, until one changes the scores. Returns a start to climb from."""
    pixels = explorer.task.pixels
    count = max(1, min(LAST_ROUND, SCATTERED_MOVES // pixels))
    while len(moves := explorer.propose(explorer.unedited, count * pixels)):
        candidates = np.resize(moves, (-(-len(moves) // pixels), pixels, moves.shape[1]))
        silent = ((yield from explorer.evaluate(candidates)) == explorer.clean).all(axis=1)
        quiet = candidates[silent].reshape(-1, moves.shape[1])
        explorer.record(explorer.unedited, Answers(quiet, explorer.clean.repeat(len(quiet), axis=0), explorer.clean))
        if not silent.all():
            yield from explorer.try_moves(explorer.unedited, candidates[~silent].reshape(-1, moves.shape[1]))
            latest_first = candidates[~silent][0, ::-1]
            edits = latest_first[best_per_pixel(latest_first, np.zeros(pixels), pixels)]
            yield from explorer.try_moves(explorer.base(edits[1:]), edits[:1])
            return edits[1:]
    return None

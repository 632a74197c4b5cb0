"""The order in which the guided search spends its queries, from the top down.

One pixel: sweep the corner colours, best first, and then other colours. Several: climb, from one start after another.
A climb fills a set greedily, then drops its weakest edits and refills.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from onepixel_fast.core.edits import Edits
from onepixel_fast.strategies.guided.explorer import (
    LAST_ROUND,
    Answers,
    Base,
    Candidate,
    Explorer,
    Rounds,
    distinct,
    pixel_codes,
)
from onepixel_kernels.de import Evolution
from onepixel_kernels.moves import best_per_pixel

GPU_ROUND = 512
FIRST_RECOLOURING = 400  # queries
RECOLOURING_SHARE = 0.12  # leaves room, in the default budget, for all the corners of a 32x32 image
THOROUGH_ALLOWANCE = 150  # queries; a pause with more than this begins at the best move
LAST_RECOLOURING = 300  # queries, once the corners have run out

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

ADD_ONE_IN = 3  # of the free places, after each round
DROP_ONE_IN = 4  # of the edits, at a time
REAL_PROGRESS = 0.02  # of what is left of the margin

POPULATION, LARGE_POPULATION = 10, 30
SCALE = 0.7
REDRAW_CHANCE = 0.3
FIRST_PATIENCE, LATER_PATIENCE = 2, 6  # generations without progress, before and after a better colour is seen
MOST_GENERATIONS = 30
GRID_ROUND = 256  # a sweep's order is fixed, so it loses little by large rounds
FINEST_RGB_STEP = 64
SMALL_GRID = 8192  # moves; a finer RGB grid is swept too where so few pixels may change that it has no more


def schedule(explorer: Explorer, start: Edits) -> Rounds[None]:
    """`start` has room for another edit."""
    if explorer.most_edits == 1:
        yield from sweep_corners(explorer)
        yield from sweep_grids(explorer, explorer.unedited, explorer.task.budget)
    else:
        best = yield from restart_climbs(explorer, start)
        for index in range(len(best)):
            base = explorer.base(np.delete(best, index, axis=0))
            while (yield from explorer.scan(base, LAST_ROUND)):
                pass
            yield from sweep_grids(explorer, base, explorer.task.budget)


def sweep_corners(explorer: Explorer) -> Rounds[None]:
    """Every corner at every pixel, best first, with pauses to evolve the colours of the best pixels."""
    base, pause, spent, corners_left = explorer.unedited, FIRST_RECOLOURING, 0, True
    largest = GPU_ROUND if explorer.task.costs.on_gpu else LAST_ROUND
    origin = explorer.queries  # a search for the fewest pixels comes here last
    while corners_left:
        while corners_left and explorer.queries - origin < pause:
            corners_left = bool((yield from explorer.scan(base, explorer.round_size(largest))))
        start = explorer.queries
        allowance = RECOLOURING_SHARE * (start - origin) - spent + (0 if corners_left else LAST_RECOLOURING)
        if allowance > THOROUGH_ALLOWANCE:
            yield from recolour_best(explorer, base)
        yield from recolour_promising(explorer, base, max(allowance - (explorer.queries - start), 1))
        spent += explorer.queries - start
        pause = 2 * (explorer.queries - origin)


def restart_climbs(explorer: Explorer, start: Edits) -> Rounds[Edits]:
    """Climb from one start after another until they meet nothing new. Returns the best edits."""
    best = yield from climb(explorer, start, PATIENCE)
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
    history = explorer.history.since(explorer.recent)
    return history.moves[rng.choice(best_per_pixel(history.moves, explorer.gains(history), pool), 1)]


def random_start(explorer: Explorer) -> Edits:
    """All edits but one at random corners. It reaches what greed cannot, where few pixels may change."""
    task, (_, width, channels) = explorer.task, explorer.image.shape
    rows, columns = np.divmod(task.rng.choice(explorer.pixels, explorer.most_edits - 1, replace=False), width)
    return np.column_stack([rows, columns, 255 * task.rng.integers(2, size=(len(rows), channels))]).astype(np.int32)


def scatter(explorer: Explorer) -> Rounds[Edits | None]:
    """Let every edit of a candidate try a new move, until one changes the scores. Returns a start to climb from."""
    pixels = explorer.most_edits
    count = max(1, min(LAST_ROUND, SCATTERED_MOVES // pixels))
    while len(moves := explorer.propose(explorer.unedited, count * pixels)):
        candidates = np.resize(moves, (-(-len(moves) // pixels), pixels, moves.shape[1]))
        silent = ((yield from explorer.evaluate(candidates)) == explorer.clean).all(axis=1)
        quiet = candidates[silent].reshape(-1, moves.shape[1])
        explorer.record(explorer.unedited, Answers(quiet, explorer.clean.repeat(len(quiet), axis=0), explorer.clean))
        if not silent.all():
            yield from explorer.try_moves(explorer.unedited, candidates[~silent].reshape(-1, moves.shape[1]))
            edits = distinct(candidates[~silent][0])
            yield from explorer.try_moves(explorer.base(edits[1:]), edits[:1])
            return edits[1:]
    return None


def fill(explorer: Explorer, edits: Edits) -> Rounds[Candidate]:
    """Add the best moves until the set is full, several at a time while there is much room.

    It adds a move that gains nothing too: some models answer only to enough pixels together.
    """
    while True:
        room = explorer.most_edits - len(edits)
        count = max(1, room // ADD_ONE_IN)
        base = explorer.base(edits)
        yield from explorer.scan(base, max(explorer.round_size(), 2 * count))
        moves, leads = explorer.best_on(base, count)
        edits = np.concatenate([edits, moves])
        if room == 1:
            return Candidate(edits, explorer.value(leads)[0], explorer.aim.value(leads)[0])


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


def recolour(explorer: Explorer, base: Base, move: Edits, population: int = POPULATION) -> Rounds[Candidate]:
    """Evolve the colour of one move, for as long as that pays."""
    rng, channels = explorer.task.rng, len(move) - 2
    genes = np.tile(move.astype(np.float64), (population, 1, 1))
    # Good colours mostly lie on the cube's edges and faces, so most members differ in only a channel or two.
    redrawn = rng.random((population - 1, channels)) < REDRAW_CHANCE
    redrawn[np.arange(population - 1), np.arange(population - 1) % channels] = True
    genes[1:, 0, 2:][redrawn] = rng.uniform(0, 255, redrawn.sum())
    evolution = Evolution(genes, [*move[:2], *[0] * channels], [*move[:2], *[255] * channels], SCALE, rng)
    best, record, stale = move, -np.inf, 0
    for _ in range(MOST_GENERATIONS):
        moves = evolution.ask()[:, 0]
        margins = yield from explorer.try_moves(base, moves)
        evolution.tell(margins)
        stale += 1
        if margins.max() > record:
            best, record, stale = moves[margins.argmax()], margins.max(), 0
        if stale >= (FIRST_PATIENCE if population == POPULATION and np.array_equal(best, move) else LATER_PATIENCE):
            break
    return Candidate(np.concatenate([base.edits, best[None]]), record, record)


def recolour_each(explorer: Explorer, candidate: Candidate, count: int) -> Rounds[Candidate]:
    """Recolour the candidate's first few edits in turn. Each goes to the end."""
    for _ in range(min(count, len(candidate.edits))):
        candidate = yield from recolour(explorer, explorer.base(candidate.edits[1:]), candidate.edits[0])
    return candidate


def recolour_best(explorer: Explorer, base: Base) -> Rounds[None]:
    """A near miss may lie among several peaks of colour, so the best move gets a larger population."""
    moves, leads, _ = base.tried.all()
    if len(moves) and np.ptp(margins := explorer.aim.value(leads)) > 0:
        yield from recolour(explorer, base, moves[margins.argmax()], LARGE_POPULATION)


def recolour_promising(explorer: Explorer, base: Base, allowance: float) -> Rounds[list[Candidate]]:
    """Spend about `allowance` queries on the most promising pixels that have not had their turn."""
    found, deadline, taken = [], explorer.queries + allowance, pixel_codes(base.edits)
    for move in promising(explorer, explorer.history.all()) if explorer.responsive_share() else ():
        if explorer.queries >= deadline:
            break
        if (pixel := int(pixel_codes(move))) not in explorer.recoloured and pixel not in taken:
            explorer.recoloured.add(pixel)
            found.append((yield from recolour(explorer, base, move)))
    return found


def promising(explorer: Explorer, answers: Answers) -> Edits:
    """One move per pixel: by turns two that gained most and one that lost most, where another colour may gain."""
    moves, gains = answers.moves, explorer.aim.gains(answers.leads, answers.before)
    gainers, losers = (best_per_pixel(moves, ranks, len(moves)) for ranks in (gains, -gains))
    chosen = np.concatenate([gainers, losers])
    turns = np.concatenate([np.arange(len(gainers)) / 2, np.arange(len(losers)) + 0.75], dtype=np.float64)
    return moves[chosen[best_per_pixel(moves[chosen], -turns, len(gainers))]]


def grids(channels: int, pixels: int) -> Iterator[Edits]:
    """The colours that each halving of the step adds to the corners. On a grey image these are all the levels."""
    for step in (128, 64, 32, 16, 8, 4, 2, 1):
        levels = np.arange(0, 257, step)
        if channels > 1 and step < FINEST_RGB_STEP and pixels * len(levels) ** channels > SMALL_GRID:
            return
        colours = np.array(list(itertools.product(levels, repeat=channels)), np.int32)
        new = colours[(colours % (2 * step)).any(axis=1)].clip(max=255)
        yield new[np.argsort(np.abs(new - 128).sum(axis=1), kind="stable")]  # farthest from the corners first


def sweep_grids(explorer: Explorer, base: Base, most_tried: int) -> Rounds[None]:
    """Try each grid at every pixel, most promising first. A colour that beats all before it is evolved.

    Earlier searches' moves count toward `most_tried`, so that an image is swept once for all its targets.
    """
    positions = promising(explorer, base.tried.all())[:, :2]
    record: float = explorer.aim.value(base.tried.all().leads).max(initial=-np.inf)
    for colours in grids(explorer.image.shape[2], len(explorer.pixels)):
        for first in range(0, len(positions) * len(colours), GRID_ROUND):
            if len(base.tried) >= most_tried:
                return
            indices = np.arange(first, min(first + GRID_ROUND, len(positions) * len(colours)))
            colour, pixel = divmod(indices, len(positions))
            moves = np.column_stack([positions[pixel], colours[colour]])
            margins = yield from explorer.try_moves(base, moves)
            if margins.max() > record:
                record = (yield from recolour(explorer, base, moves[margins.argmax()])).margin

"""Colours other than corners: evolved at promising pixels, and at last swept on ever finer grids."""

import itertools
from collections.abc import Iterator

import numpy as np

from onepixel_fast.core.edits import Edits
from onepixel_fast.strategies.guided.answers import Answers, Base, best_per_pixel, pixel_codes
from onepixel_fast.strategies.guided.explorer import Candidate, Explorer, Rounds
from onepixel_kernels.de import Evolution

POPULATION, LARGE_POPULATION = 10, 30
SCALE = 0.7
REDRAW_CHANCE = 0.3
FIRST_PATIENCE, LATER_PATIENCE = 2, 6  # generations without progress, before and after a better colour is seen
MOST_GENERATIONS = 30
GRID_ROUND = 256  # a sweep's order is fixed, so it loses little by large rounds
FINEST_RGB_STEP = 64
SMALL_GRID = 8192  # moves; a finer RGB grid is swept too where so few pixels may change that it has no more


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
    if np.ptp(margins := explorer.aim.value(leads)) > 0:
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
    record = explorer.aim.value(base.tried.all().leads).max(initial=-np.inf)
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

"""Colours other than corners: evolved at promising pixels, and at last swept on ever finer grids."""

import itertools
from collections.abc import Iterator

import numpy as np
from onepixel_kernels.de import Evolution

from onepixel_fast.core.edits import Edits
from onepixel_fast.strategies.guided import tuning
from onepixel_fast.strategies.guided.answers import Base, best_per_pixel
from onepixel_fast.strategies.guided.explorer import Candidate, Explorer, Rounds

POPULATION = 10
SCALE = 0.7
STALE_GENERATIONS = 2
MOST_GENERATIONS = 40
FINEST_RGB_STEP = 64  # finer grids are swept only where the mask leaves so few pixels that one has
SMALL_GRID = 8192  # at most this many moves


def recolour(explorer: Explorer, base: Base, move: Edits) -> Rounds[Candidate]:
    """Evolve the colour of one move, for as long as that pays."""
    rng, channels = explorer.task.rng, len(move) - 2
    genes = np.tile(move.astype(np.float64), (POPULATION, 1, 1))
    # Good colours mostly lie on the cube's edges and faces, so most members differ in only a channel or two.
    redrawn = rng.random((POPULATION - 1, channels)) < 0.3
    redrawn[np.arange(POPULATION - 1), np.arange(POPULATION - 1) % channels] = True
    genes[1:, 0, 2:][redrawn] = rng.uniform(0, 255, redrawn.sum())
    evolution = Evolution(genes, [*move[:2], *[0] * channels], [*move[:2], *[255] * channels], SCALE, rng)
    best, stale = Candidate(move, -np.inf), 0
    for _ in range(MOST_GENERATIONS):
        moves = evolution.ask()[:, 0]
        values = yield from explorer.try_moves(base, moves)
        evolution.tell(np.ascontiguousarray(values))
        stale += 1
        if values.max() > best.value:
            best, stale = Candidate(moves[values.argmax()], values.max()), 0
        if stale >= STALE_GENERATIONS * (1 if np.array_equal(best.edits, move) else 3):
            break
    return Candidate(np.concatenate([base.edits, best.edits[None]]), best.value)


def recolour_each(explorer: Explorer, candidate: Candidate, count: int) -> Rounds[Candidate]:
    """Recolour the candidate's first few edits in turn."""
    for _ in range(min(count, len(candidate.edits))):
        candidate = yield from recolour(explorer, explorer.base(candidate.edits[1:]), candidate.edits[0])
    return candidate


def promising(explorer: Explorer, base: Base) -> Iterator[Edits]:
    """One tried move per pixel: by turns two that gained most and one that lost most, as another colour may gain."""
    moves, values = explorer.outcomes(base)
    if not len(moves):
        return
    gainers, losers = (best_per_pixel(moves, ranks, len(moves)) for ranks in (values, -values))
    seen = set()
    for index in itertools.chain.from_iterable(itertools.zip_longest(gainers[::2], gainers[1::2], losers)):
        if index is not None and (pixel := moves[index, :2].tobytes()) not in seen:
            seen.add(pixel)
            yield moves[index]


def grids(channels: int, pixels: int) -> Iterator[Edits]:
    """The colours that each halving of the step adds to the corners. On a grey image these are all the levels."""
    for step in (128, 64, 32, 16, 8, 4, 2, 1):
        levels = np.arange(0, 257, step)
        if channels > 1 and step < FINEST_RGB_STEP and pixels * len(levels) ** channels > SMALL_GRID:
            return
        colours = np.array(list(itertools.product(levels, repeat=channels)), np.int32)
        new = colours[(colours % (2 * step)).any(axis=1)].clip(max=255)
        yield new[np.argsort(np.abs(new - 128).sum(axis=1), kind="stable")]  # farthest from the corners first


def sweep_grids(explorer: Explorer, base: Base) -> Rounds[None]:
    """Try each grid at every pixel, most promising first. A colour that beats all before it is evolved.

    Earlier searches' answers count toward the budget here, so that an image is swept once for all its targets.
    """
    positions = np.array([move[:2] for move in promising(explorer, base)], np.int32).reshape(-1, 2)
    record = explorer.outcomes(base)[1].max(initial=-np.inf)
    for colours in grids(explorer.image.shape[2], len(positions)):
        for first in range(0, len(positions) * len(colours), tuning.LAST_ROUND):
            if len(base.tried) >= explorer.task.budget:
                return
            indices = np.arange(first, min(first + tuning.LAST_ROUND, len(positions) * len(colours)))
            colour, pixel = divmod(indices, len(positions))
            moves = np.column_stack([positions[pixel], colours[colour]])
            values = yield from explorer.try_moves(base, moves)
            if values.max() > record:
                record = (yield from recolour(explorer, base, moves[values.argmax()])).value

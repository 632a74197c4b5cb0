"""The numbers behind the report's charts. The page draws them as SVG and tables, whatever the size of the run."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from onepixel_fast.core.results import Results
from onepixel_fast.core.summary import queries_to_success

MOST_CLASSES = 20  # a side of the heat map
MOST_CELLS = 32  # a side of the map of positions
_CURVE_POINTS = 240


class Curves(NamedTuple):
    """Positions are percentages of the plot's width, and of its height from the top."""

    lines: list[str]  # SVG points, one line per run
    query_ticks: list[tuple[float, str]]
    rate_ticks: list[tuple[float, str]]


class Pairs(NamedTuple):
    columns: list[str]
    rows: list[tuple[str, list[int]]]
    most: int
    left_out: int  # successes between classes that did not fit


class Positions(NamedTuple):
    height: int  # in cells
    width: int
    cell: int  # pixels a side
    counts: list[tuple[int, int, int]]  # row, column, edits
    most: int


def success_by_queries(results: Results, queries: np.ndarray) -> np.ndarray:
    """The success rate that each number of queries had reached."""
    firsts = np.sort([queries_to_success(result) for result in results.successes()])
    attacked = sum(result.status in ("fooled", "not_found") for result in results)
    return np.searchsorted(firsts, queries, side="right") / max(attacked, 1)


def curves(runs: Sequence[Results]) -> Curves:
    longest = [max((result.queries for result in results), default=0) for results in runs]
    decades = max(math.log10(max(*longest, 1)), 1.0)
    grids = [np.unique(np.geomspace(1, max(end, 1), _CURVE_POINTS).round()) for end in longest]
    rates = [success_by_queries(results, grid) for results, grid in zip(runs, grids, strict=True)]
    top = next(top for top in (0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0) if top >= max(rate[-1] for rate in rates))
    lines = []
    for grid, rate in zip(grids, rates, strict=True):
        # Each point is repeated, so that the line rises in steps.
        across, down = np.repeat(100 * np.log10(grid) / decades, 2), np.repeat(100 - 100 * rate / top, 2)
        lines.append(" ".join(f"{x:.2f},{y:.2f}" for x, y in zip(across, [100, *down[:-1]], strict=True)))
    return Curves(
        lines,
        [(100 * power / decades, f"{10**power:,}") for power in range(int(decades) + 1)],
        [(100 - 25 * step, f"{25 * step * top:g}%") for step in range(5)],
    )


def class_pairs(results: Results) -> Pairs:
    counts = Counter((result.label, result.predicted) for result in results.successes())
    if results.classes and len(results.classes) <= MOST_CLASSES:
        origins = targets = list(range(len(results.classes)))
    else:
        origins, targets = (_commonest(Counter(pair[side] for pair in counts.elements())) for side in (0, 1))
    rows = [(results.class_name(origin), [counts[origin, target] for target in targets]) for origin in origins]
    shown = [count for _, row in rows for count in row]
    return Pairs(list(map(results.class_name, targets)), rows, max(shown, default=0), counts.total() - sum(shown))


def positions(results: Results, height: int, width: int) -> Positions:
    cell = math.ceil(max(height, width) / MOST_CELLS)
    counts = Counter(
        (row // cell, column // cell) for result in results.successes() for row, column, *_ in result.edits.tolist()
    )
    cells = [(row, column, count) for (row, column), count in sorted(counts.items())]
    return Positions(math.ceil(height / cell), math.ceil(width / cell), cell, cells, max(counts.values(), default=0))


def _commonest(counts: Counter[int | None]) -> list[int]:
    return sorted(index for index, _ in counts.most_common(MOST_CLASSES) if index is not None)

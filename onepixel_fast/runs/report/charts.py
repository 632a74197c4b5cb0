"""The numbers behind the report's charts. The page draws them as SVG and tables, whatever the size of the run."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from onepixel_fast.core.curve import Curve
from onepixel_fast.core.results import Results
from onepixel_fast.core.summary import queries_to_success
from onepixel_fast.runs.report.findings import reached

MOST_CLASSES = 20  # a side of the heat map
MOST_CELLS = 32  # a side of the map of positions
_CURVE_POINTS = 240


class Line(NamedTuple):
    run: int
    points: str  # SVG's
    dashed: bool


class Plot(NamedTuple):
    """Positions are percentages of the plot's width, which is logarithmic, and of its height from the top."""

    lines: list[Line]
    ticks: list[tuple[float, str]]
    rate_ticks: list[tuple[float, str]]


class _Steps(NamedTuple):
    run: int
    counts: np.ndarray
    rates: np.ndarray
    dashed: bool = False


class Pairs(NamedTuple):
    columns: list[str]
    rows: list[tuple[str, list[int]]]
    most: int
    left_out: int  # successes between classes that did not fit


class Positions(NamedTuple):
    height: int  # in cells
    width: int
    counts: list[tuple[int, int, int]]  # row, column, edits
    most: int


def success_by_queries(results: Results, queries: np.ndarray) -> np.ndarray:
    """The success rate that each number of queries had reached."""
    firsts = np.sort([queries_to_success(result) for result in results.successes()])
    attacked = sum(result.attacked for result in results)
    return np.searchsorted(firsts, queries, side="right") / max(attacked, 1)


def query_curves(runs: Sequence[Results]) -> Plot:
    longest = [max((result.queries for result in results), default=1) or 1 for results in runs]
    grids = [np.unique(np.geomspace(1, end, _CURVE_POINTS).round()) for end in longest]
    steps = [_Steps(number, grid, success_by_queries(runs[number], grid)) for number, grid in enumerate(grids)]
    return _plot(steps, [10**power for power in range(int(math.log10(max(*longest, 10))) + 1)])


def pixel_curves(curves: Mapping[int, Curve], with_half_effort: bool) -> Plot | None:
    """`curves` is by the run's number."""
    steps = [
        _Steps(number, np.array(list(each)), np.array([rate.value or 0 for rate in each.values()]), each is not curve)
        for number, curve in curves.items()
        for each in ((curve.half_effort, curve) if with_half_effort else (curve,))
    ]
    if not steps:
        return None
    *ticks, last = max(curves.values(), key=len).landmarks
    return _plot(steps, [*(tick for tick in ticks if 1.4 * tick < last), last])


def _plot(steps: list[_Steps], ticks: list[int]) -> Plot:
    decades = math.log10(max(ticks[-1], *(line.counts[-1] for line in steps)))
    top = next(top for top in (0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0) if top >= max(line.rates[-1] for line in steps))
    lines = []
    for run, counts, rates, dashed in steps:
        # Each point is repeated, so that the line rises in steps.
        across, down = np.repeat(100 * np.log10(counts) / decades, 2), np.repeat(100 - 100 * rates / top, 2)
        points = " ".join(f"{x:.2f},{y:.2f}" for x, y in zip(across[1:], down[:-1], strict=True))
        lines.append(Line(run, points, dashed))
    return Plot(
        lines,
        [(100 * math.log10(tick) / decades, f"{tick:,}") for tick in ticks],
        [(100 - 25 * step, f"{25 * step * top:g}%") for step in range(5)],
    )


def class_pairs(results: Results) -> Pairs:
    counts = Counter((result.label, reached(result)) for result in results.successes())
    if results.classes and len(results.classes) <= MOST_CLASSES:
        origins = targets = list(range(len(results.classes)))
    else:
        origins, targets = (_commonest(Counter(pair[side] for pair in counts.elements())) for side in (0, 1))
    rows = [(results.class_name(origin), [counts[origin, target] for target in targets]) for origin in origins]
    shown = [count for _, row in rows for count in row]
    return Pairs(list(map(results.class_name, targets)), rows, max(shown, default=0), counts.total() - sum(shown))


def positions(results: Results) -> Positions:
    """Images of mixed sizes are each stretched over the grid."""
    shaped = [(result.edits.tolist(), result.image_shape) for result in results.successes() if result.image_shape]
    sizes = {shape[:2] for _, shape in shaped}
    height, width = sizes.pop() if len(sizes) == 1 else (MOST_CELLS, MOST_CELLS)
    cell = math.ceil(max(height, width) / MOST_CELLS)
    rows, columns = math.ceil(height / cell), math.ceil(width / cell)
    counts = Counter(
        (row * rows // shape.height, column * columns // shape.width)
        for edits, shape in shaped
        for row, column, *_ in edits
    )
    cells = [(row, column, count) for (row, column), count in sorted(counts.items())]
    return Positions(rows, columns, cells, max(counts.values(), default=0))


def _commonest(counts: Counter[int | None]) -> list[int]:
    return sorted(index for index, _ in counts.most_common(MOST_CLASSES) if index is not None)

"""The `record` and `timed` fixtures, and the table that ends a run."""

import pytest
from rich.console import Console

from benches.support import Figure, ratio_table
from onepixel_fast.evaluate.timing import measure

FIGURES = pytest.StashKey[list[Figure]]()


@pytest.fixture
def record(request):
    """Put a figure in the table. Its ratio is to the best `baseline` of its group."""

    def add(group, name, value, unit, *, baseline=False, note=""):
        request.config.stash.setdefault(FIGURES, []).append(Figure(group, name, value, unit, baseline, note))

    return add


@pytest.fixture
def timed(benchmark, record):
    """Time a function (once per test), record its best round, and return its result.

    With `work`, a count or a function of the result, the figure is that many `unit` a second; without, it is seconds.
    """

    def run(group, name, function, *, work=None, unit="items", rounds=3, baseline=False, note=""):
        benchmark.group, timings = group, []
        benchmark.pedantic(lambda: timings.append(measure(function)), rounds=rounds)
        seconds, result = min(timings, key=lambda timing: timing.seconds)
        count = work(result) if callable(work) else work
        value, unit = (seconds, "s") if count is None else (count / seconds, f"{unit}/s")
        benchmark.extra_info[unit] = value
        record(group, name, value, unit, baseline=baseline, note=note(result) if callable(note) else note)
        return result

    return run


def pytest_terminal_summary(terminalreporter, config):
    if figures := config.stash.get(FIGURES, None):
        console = Console(width=180, markup=False)
        with console.capture() as captured:
            console.print(ratio_table(figures))
        terminalreporter.write(captured.get())

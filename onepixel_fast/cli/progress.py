"""A progress bar with the time left, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

Report = Callable[[int, int], None]  # (done, total); the first call says where a resumed job starts

_SECONDS_BETWEEN_LOG_LINES = 15.0


@contextmanager
def progress_bar(title: str, unit: str = "images") -> Iterator[Report]:
    """Draws a bar on a terminal, and writes a line now and then to a log. Nothing shows until the first report."""
    if not sys.stderr.isatty():
        yield _LogLines(title, unit).report
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn(f"{unit},", markup=False),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=Console(stderr=True),
        speed_estimate_period=3600,  # images finish in bursts, minutes apart on a large model
        redirect_stdout=False,
    )

    def report(done: int, total: int) -> None:
        if not bar.task_ids:
            bar.add_task(title, total=total, completed=done)
            bar.start()
        bar.update(bar.task_ids[0], completed=done, total=total)

    try:
        yield report
    finally:
        bar.stop()


class _LogLines:
    def __init__(self, title: str, unit: str) -> None:
        self._title, self._unit = title, unit
        self._start: tuple[float, int] | None = None
        self._next_line = 0.0

    def report(self, done: int, total: int) -> None:
        now = monotonic()
        self._start = self._start or (now, done)
        if now < self._next_line and done < total:
            return
        self._next_line = now + _SECONDS_BETWEEN_LOG_LINES
        started, done_before = self._start
        line = f"{self._title}: {done:,}/{total:,} {self._unit}"
        if done_before < done < total:
            line += f", {timedelta(seconds=round((now - started) * (total - done) / (done - done_before)))} left"
        print(line, file=sys.stderr, flush=True)

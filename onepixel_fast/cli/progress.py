"""Progress with the time left, on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from threading import Event, Thread
from time import monotonic

import onepixel_fast as opf

Show = Callable[[float, str, float | None], None]  # the share done, what has been done, and the seconds left

_SECONDS_BETWEEN_LOG_LINES = 10.0


@contextmanager
def progress_bar(title: str, unit: str = "images") -> Iterator[Callable[[int, int], None]]:
    """For equal items: (done, total). The first call says where a resumed job starts."""
    first: list[tuple[float, int]] = []
    with _display(title) as show:

        def report(done: int, total: int) -> None:
            first.append((now := monotonic(), done))
            del first[1:]
            started, before = first[0]
            left = (now - started) * (total - done) / (done - before) if before < done < total else None
            show(done / total if total else 1.0, f"{done:,}/{total:,} {unit}", left)

        yield report


@contextmanager
def work_bar(title: str) -> Iterator[Callable[[opf.Work], None]]:
    with _display(title) as show:

        def watch(work: opf.Work) -> None:
            stage = f" in pass {work.number} of {work.passes}" * (work.passes > 1)
            text = f"{work.images:,}/{work.images_in_all:,} images{stage}, {work.queries:,} queries"
            show(work.share, text, work.seconds_left)

        yield watch


def _line(text: str, seconds_left: float | None) -> str:
    return text if not seconds_left else f"{text}, up to {timedelta(seconds=round(seconds_left))} left"


@contextmanager
def _display(title: str) -> Iterator[Show]:
    """Nothing shows until the first report."""
    with (_bar if sys.stderr.isatty() else _log_lines)(title) as show:
        yield show


@contextmanager
def _bar(title: str) -> Iterator[Show]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[text]}", markup=False),
    )
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=sys.stdout.isatty())

    def show(share: float, text: str, seconds_left: float | None) -> None:
        if not bar.task_ids:
            bar.add_task(title, total=1, text="")
            bar.start()
        bar.update(bar.task_ids[0], completed=share, text=_line(text, seconds_left))

    try:
        yield show
    finally:
        bar.stop()


@contextmanager
def _log_lines(title: str) -> Iterator[Show]:
    """A thread writes the lines, so that they go on through a long call of the model."""
    latest, shown, ended, started = "", "", Event(), monotonic()

    def write(suffix: str = "") -> None:
        nonlocal shown
        shown = latest
        print(f"{title}: {shown}{suffix}", file=sys.stderr, flush=True)

    def show(share: float, text: str, seconds_left: float | None) -> None:
        nonlocal latest
        latest = _line(text, seconds_left)
        if not shown:
            write()

    def tick() -> None:
        while not ended.wait(_SECONDS_BETWEEN_LOG_LINES):
            elapsed = timedelta(seconds=round(monotonic() - started))
            write(f" (after {elapsed})" if latest else f"getting ready (after {elapsed})")

    ticker = Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield show
    finally:
        ended.set()
        ticker.join()
    if latest != shown:
        write()

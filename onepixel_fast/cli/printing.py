"""Plain-text tables and messages. Names are printed as they are: nothing in them is markup, or a control code."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import typer

_NAME_WIDTH = 19


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def print_table(rows: Iterable[Sequence[str]]) -> None:
    table = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        typer.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_fact(name: str, text: str) -> None:
    typer.echo(printable(f"{name:<{_NAME_WIDTH}} {text}"))


def print_message(kind: str, text: str) -> None:
    typer.echo(f"{kind}: " + "\n".join(map(printable, text.split("\n"))), err=True)


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if fact := getattr(record, "fact", None):
            print_fact(*fact)
        elif record.levelno >= logging.WARNING:
            print_message("Warning", record.getMessage())


@contextmanager
def printing_the_log() -> Iterator[None]:
    """What the package logs for Python users is what the command prints."""
    logger, printer = logging.getLogger("onepixel_fast"), _Printer()
    level = logger.level
    logger.addHandler(printer)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(printer)
        logger.setLevel(level)

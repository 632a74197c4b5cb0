"""The tables and figures as files: paper.md to read, tables.csv to compute with, and figures/."""

import csv
import re
from collections.abc import Iterator

from onepixel_fast.api.paper.figures import make_figures
from onepixel_fast.api.paper.study import DOCUMENT, FIGURES, TABLES, Study
from onepixel_fast.api.paper.tables import Figure, Row, Table, make_tables
from onepixel_fast.core.rates import Rate
from onepixel_fast.runs.files import replacing
from onepixel_fast.runs.report.table import spreadsheet_text

_INTRODUCTION = """\
# One Pixel Attack for Fooling Deep Neural Networks, repeated

The paper's figures (Su, Vargas and Sakurai, arXiv 1710.08864v7) stand beside ours. The weights are not the paper's,
so rates differ. In brackets are the 95% interval and the sample: successes / attempts for a rate, and the number of
successes (n) for a mean. A dash marks what was not run or not printed. A search that finds nothing proves nothing.

The DE has {de.population:,} members and {de.generations:,} generations ({de.default_budget:,} queries). \
The guided search has {guided:,} queries. The seed is {seed}.
"""


def write_document(study: Study) -> str:
    """Returns the tables, as they are written."""
    tables = make_tables(study)
    text = "\n".join(map(_markdown, tables))
    parts = [_INTRODUCTION.format(de=study.de, guided=study.guided_budget, seed=study.seed), text]
    (study.folder / FIGURES).mkdir(exist_ok=True)
    for stale in (study.folder / FIGURES).glob("figure-[0-9][0-9]-*.png"):
        stale.unlink()
    for name, caption, figure in make_figures(study):
        figure.savefig(study.folder / FIGURES / f"{name}.png", dpi=90)
        parts.append(f"## {caption}\n\n![{caption}]({FIGURES}/{name}.png)\n")
    with replacing(study.folder / DOCUMENT) as file:
        file.write("\n".join(parts))
    with replacing(study.folder / TABLES) as file:
        writer = csv.writer(file)
        writer.writerow(("table", "row", "network", "paper", "column", "ours", "low", "high", "successes", "n"))
        writer.writerows(line for table in tables for line in _csv_lines(table))
    return text


def _markdown(table: Table) -> str:
    header = ["", "Network", "Paper", *table.columns]
    body = [
        [row.name, _markdown_text(row.network), _printed(row), *(_cell(ours, row.percent) for ours in row.ours)]
        for row in table.rows
    ]
    widths = [max(map(len, column)) for column in zip(header, *body, strict=True)]
    lines = [
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)) + " |"
        for cells in (header, ["-" * width for width in widths], *body)
    ]
    return "\n".join([f"## Table {table.number}. {table.title}", "", *lines, "", table.note, ""])


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", " ".join(text.split()))


def _printed(row: Row) -> str:
    return "-" if row.paper is None else f"{row.paper:,g}{'%' if row.percent else ''}"


def _cell(figure: Figure | None, percent: bool) -> str:
    def number(value: float) -> str:
        return f"{100 * value:.1f}" if percent else f"{value:,.0f}"

    if figure is None:
        return "-"
    if figure.value is None:
        return "no successes"
    sample = f"{figure.count:,}/{figure.total:,}" if isinstance(figure, Rate) else f"n={figure.total:,}"
    interval = f"{number(figure.interval[0])} to {number(figure.interval[1])}; " if figure.interval else ""
    return f"{number(figure.value)}{'%' if percent else ''} ({interval}{sample})"


def _csv_lines(table: Table) -> Iterator[list[object]]:
    for row in table.rows:
        start: list[object] = [table.number, row.name, spreadsheet_text(row.network), row.paper]
        if not any(row.ours):
            yield [*start, *[None] * 6]
        for column, figure in zip(table.columns, row.ours, strict=True):
            if figure is not None:
                values = (figure.value, *(figure.interval or (None, None)))
                numbers = [None if value is None else round(value * (100 if row.percent else 1), 3) for value in values]
                yield [*start, column, *numbers, figure.count if isinstance(figure, Rate) else None, figure.total]

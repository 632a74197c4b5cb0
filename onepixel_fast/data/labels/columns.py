"""What a label table says of each image: a cell that holds its class or tags, or a column of 0 and 1 for each."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from onepixel_fast.core.errors import InputError
from onepixel_fast.data.labels.label_files import LabelTable, label_columns
from onepixel_fast.data.labels.names import ClassFinder, plain
from onepixel_fast.data.labels.tables import Row, whole_number

SEVERAL_TAGS = "If an image may have several tags, load the model with multilabel=True (--multilabel)."
_MARKS = {"": False, "false": False, "no": False, "true": True, "yes": True, "x": True}


class Marks(NamedTuple):
    """Rows of 0 and 1, in the model's order."""

    rows: list[Any]  # None where an image has none
    titles: list[str] | None = None  # the columns' names, where the model has none of its own


def marks(table: LabelTable, classes: Sequence[str] | None, multilabel: bool) -> Marks | None:
    """None unless the table has a column a class."""
    rows = [row for own in table.rows for row in own]
    columns = [at for at in table.columns if all(_mark(cell) is not None for cell in {row.cell(at) for row in rows})]
    titles = {at: table.titles[at] for at in columns if at < len(table.titles) and table.titles[at]}
    finder = ClassFinder(classes or ())
    named = {at: index for at, title in titles.items() if (index := finder.find(title)) is not None}
    if len(columns) < 2 or (not table.titles and columns != table.columns):
        return None
    if titled := [at for at in label_columns(table.titles) if at in table.columns and at not in named]:
        could_be_class = plain(table.titles[titled[0]]) in ("y", "target", "true") and titled[0] in columns
        if not could_be_class or not (multilabel or all(sum(_row(row, columns)) == 1 for row in rows)):
            return None

    places: Sequence[int | None] = columns
    if classes and titles and [whole_number(title) for title in titles.values()] != list(range(len(classes))):
        by_class = {index: at for at, index in named.items()}
        missing = [name for index, name in enumerate(classes) if index not in by_class]
        others = [title for at, title in titles.items() if at not in named]
        if len(by_class) < len(named):
            raise InputError(f"{table.name} has two columns for one class; keep one.")
        for at in sorted(set(table.columns) - set(columns)):
            if at < len(table.titles) and finder.find(table.titles[at]) is not None:
                row = next(row for row in rows if _mark(row.cell(at)) is None)
                raise InputError(
                    f"{table.name}, line {row.line}: column {table.titles[at]!r} holds {row.cell(at)!r}; give 0 or 1."
                )
        if missing and (multilabel or others):
            beside = f", and {others[0]!r} is not among the model's class names" if others else ""
            raise InputError(
                f"{table.name} has no column of 0 and 1 for the class {missing[0]!r}{beside}. Title the columns as "
                "the classes are named, or title a column of labels 'label'."
            )
        places = [by_class.get(index) for index in range(len(classes))]
    elif len(named) == len(columns):
        places = sorted(named, key=named.__getitem__)
    found = [[any(column) for column in zip(*(_row(row, places) for row in own), strict=True)] for own in table.rows]
    return Marks([row or None for row in found], None if classes or len(titles) < len(columns) else [*titles.values()])


def _mark(cell: str) -> bool | None:
    number = whole_number(cell)
    return bool(number) if number in (0, 1) else _MARKS.get(cell.lower())


def _row(row: Row, columns: Sequence[int | None]) -> list[bool]:
    return [at is not None and bool(_mark(row.cell(at))) for at in columns]


def class_cells(table: LabelTable, ids: Sequence[str]) -> Sequence[str | list[bool] | None]:
    column = _label_column(table)
    labels: list[str | None] = []
    for name, own in zip(ids, table.rows, strict=True):
        first, *others = [row for row in own if row.cell(column)] or [Row(0, [])]
        for row in others:
            if _spelled_alike(row.cell(column)) != _spelled_alike(first.cell(column)):
                raise InputError(
                    f"{table.name}, line {row.line}: {name} has two labels, {first.cell(column)!r} and "
                    f"{row.cell(column)!r}; keep one. {SEVERAL_TAGS}"
                )
        labels.append(first.cell(column) or None)
    # A whole one-hot row may stand in one cell, as NumPy prints it.
    rows = {label: [whole_number(part) for part in re.findall(r"[^][(), ]+", label)] for label in set(labels) if label}
    if all(len(row) > 1 and set(row) <= {0, 1} and whole_number(label) is None for label, row in rows.items()):
        return [[mark == 1 for mark in rows[label]] if label else None for label in labels]
    return labels


def tag_cells(table: LabelTable) -> list[str | None]:
    """Each image's tags as one text. They may spill into untitled cells, and an image may have a row for each."""
    untitled = [at for at in table.columns if at >= len(table.titles) or not table.titles[at]]
    titled = [at for at in table.columns if at not in untitled]
    columns = [_label_column(table._replace(columns=titled))] if titled else []
    if columns == titled[-1:]:
        columns += untitled
    return [
        ";".join(filter(None, (row.cell(at) for row in own for at in columns))) if own else None for own in table.rows
    ]


def _label_column(table: LabelTable) -> int:
    rows = [row for own in table.rows for row in own]
    filled = [at for at in table.columns if any(row.cell(at) for row in rows)]
    columns = [at for at in label_columns(table.titles) if at in table.columns] or filled or table.columns or [1]
    if len({tuple(_spelled_alike(row.cell(at)) for row in rows) for at in columns}) > 1:
        raise InputError(
            f"Which column of {table.name} holds the labels is unclear; title it alone 'label' in a header row."
        )
    return columns[0]


def _spelled_alike(label: str) -> object:
    number = whole_number(label)
    return plain(label) if number is None else number

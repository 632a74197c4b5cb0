"""Label tables: where the header is, and which rows belong to which image."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.folders import PICTURE_SUFFIXES
from onepixel_fast.data.images.sources import Source
from onepixel_fast.data.labels.image_names import ImageFinder
from onepixel_fast.data.labels.names import plain
from onepixel_fast.data.labels.tables import Row, counts_up, read_text, split_rows, whole_number

# Best first, for a table that has several.
_LABEL_TITLES = (
    r"(true|ground truth) ?(labels?|class|tags)?",
    r"labels?",
    r"(class|label|category) ?(ids?|idx|index|number)",
    r"class(es)?|categor(y|ies)|targets?",
    r"(class|label|category) ?names?",
    r"tags?",
    r"y",
)
_FILE_TITLE = re.compile(r"(image|img|file|photo|picture)s? ?(id|name|path|file|file ?name|number|no\.?)?|path|fname")
_ROW_TITLE = re.compile(r"|index|idx|row( ?(id|number|no\.?))?|#|no\.?|nr\.?|unnamed: 0")
_ROWS_TO_CHOOSE_BY = 2000


class LabelTable(NamedTuple):
    name: str
    titles: list[str]  # empty without a header
    columns: list[int]  # those that hold anything but an image's name or number
    rows: list[list[Row]]  # each image's


def read_table(path: Path, source: Source) -> LabelTable:
    rows = split_rows(read_text(path))
    if sum(len(row.cells) == 1 for row in rows) * 2 > len(rows):  # perhaps "file label", as Caffe's lists have it
        for row in rows:
            if len(row.cells) == 1:
                row.cells[:] = _file_and_label(row.cells[0])
    rows = [row for row in rows if not row.cells[0].startswith("# ")]
    if not rows:
        raise InputError(f"{path} is empty; write rows of file,label.")
    return _by_name(str(path), rows, source) if source.named_files else _in_order(str(path), rows, source)


def frame_table(frame: Any, source: Source) -> LabelTable:
    """A pandas frame, whose columns' titles matter as a file's do."""
    lines = [list(frame.columns), *frame.astype(object).where(frame.notna(), "").to_numpy().tolist()]
    rows = [Row(line, [str(cell) for cell in cells]) for line, cells in enumerate(lines, 1)]
    by_name = source.named_files and _has_suffix(rows[-1].cells)
    return (_by_name if by_name else _in_order)("the table", rows, source, rows[0])


def label_columns(titles: Sequence[str]) -> list[int]:
    """The columns with the best title for labels."""
    names = [plain(title) for title in titles]
    patterns = _LABEL_TITLES[:-1] if "x" in names else _LABEL_TITLES  # beside x, y is a coordinate
    found = ([at for at, name in enumerate(names) if re.fullmatch(pattern, name)] for pattern in patterns)
    return next(filter(None, found), [])


def _file_and_label(line: str) -> list[str]:
    words = line.split(" ")
    end = next((end for end in range(len(words) - 1, 0, -1) if _has_suffix(words[end - 1 : end])), None)
    return [line] if end is None else [" ".join(words[:end]), " ".join(words[end:]).strip()]


def _has_suffix(cells: Sequence[str]) -> bool:
    return any(cell.lower().endswith(PICTURE_SUFFIXES) for cell in cells)


def _by_name(name: str, rows: list[Row], source: Source, header: Row | None = None) -> LabelTable:
    ids = source.pixels.ids
    finder = ImageFinder(ids, source.location)
    header = header or _header(rows) or _row_above_images(rows, finder)
    titles = header.cells if header else []
    body = [row for row in rows if header is None or row.line > header.line]
    key = _image_column(name, titles, body, finder)
    if key is None or all(len(row.cells) == 1 for row in rows):
        raise InputError(f"No row of {name} has a label and the name of an image, such as {ids[0]}; write file,label.")
    assigned = finder.assign([row.cell(key) for row in body], name)
    return _table(name, titles, [[body[position] for position in positions] for positions in assigned], key)


def _image_column(name: str, titles: list[str], body: list[Row], finder: ImageFinder) -> int | None:
    labels = label_columns(titles)
    found: dict[int, list[list[int]]] = {}
    ranks, counts = {}, {}
    for column in range(max((len(row.cells) for row in body), default=0)):
        cells = [row.cell(column) for row in body]
        images = {cell: finder.find(cell).images for cell in set(cells)}
        title = plain(titles[column]) if column < len(titles) else None
        found[column], counts[column] = [images[cell] for cell in cells], sum(map(bool, images.values()))
        if _has_suffix(cells):
            ranks[column] = 4
        elif title is not None and _FILE_TITLE.fullmatch(title):
            ranks[column] = 3
        elif title in ("id", "name"):
            ranks[column] = 1 if counts_up(cells) else 2
        elif title is not None and _ROW_TITLE.fullmatch(title) and counts_up(cells):
            # Row numbers stand for files only where they number exactly these files.
            if counts[column] == len(cells) == len(finder):
                ranks[column] = 0
        elif column not in labels:
            ranks[column] = 0
    best = max(ranks, key=lambda at: (ranks[at] > 1 and counts[at] > 0, ranks[at], counts[at]), default=None)
    if best is None or not counts[best]:
        return None
    for other, rank in ranks.items():
        as_likely = rank == ranks[best] > 0 or (ranks[best] < 2 and bool(labels))
        if titles and as_likely and counts[other] >= counts[best] and found[other] != found[best]:
            raise InputError(
                f"Columns {best + 1} and {other + 1} of {name} may both name the images; "
                "title the right one 'file', and remove the other."
            )
    return best


def _in_order(name: str, rows: list[Row], source: Source, header: Row | None = None) -> LabelTable:
    """One row an image, in the order of the rows or of a column that numbers them."""
    count = len(source.pixels.ids)
    if len(rows) == 1 and len(rows[0].cells) == count:
        rows = [Row(rows[0].line, [cell]) for cell in rows[0].cells]
    header = header or _header(rows)
    if header is None and len(rows) > count > 0 and _titles_numbers(rows[:-count], rows[-count]):
        header = rows[-count - 1]
    titles = header.cells if header else []
    rows = [row for row in rows if header is None or row.line > header.line]
    if len(rows) != count:
        raise InputError(f"{name} has {len(rows):,} labels for {count:,} images; give one row per image.")
    width = min((len(row.cells) for row in rows), default=0)
    for column in range(width if width > 1 or (titles and _ROW_TITLE.fullmatch(plain(titles[0]))) else 0):
        numbers = {whole_number(row.cell(column)) for row in rows}
        title = plain(titles[column]) if column < len(titles) else ""
        may_number = _ROW_TITLE.fullmatch(title) or _FILE_TITLE.fullmatch(title) or title == "id"
        if (may_number or (column == 0 and count > 2 and column not in label_columns(titles))) and numbers in (
            set(range(count)),
            set(range(1, count + 1)),
        ):
            rows.sort(key=lambda row: whole_number(row.cell(column)) or 0)
            return _table(name, titles, [[row] for row in rows], column)
    return _table(name, titles, [[row] for row in rows], None)


def _titles_numbers(above: list[Row], first: Row) -> bool:
    """Words above numbers are titles, and so is the 0,1,2 that pandas writes."""
    if len(above) == 1 and len(cells := [cell for cell in above[0].cells if cell]) > 2 and counts_up(cells):
        return True
    numbers = any(_has_number(row) for row in above)
    return not numbers and (_has_number(first) or any(cell.lower() in ("true", "false") for cell in first.cells))


def _has_number(row: Row) -> bool:
    return any(whole_number(cell) is not None for cell in row.cells)


def _table(name: str, titles: list[str], rows: list[list[Row]], key: int | None) -> LabelTable:
    filled = {column for own in rows for row in own for column, cell in enumerate(row.cells) if cell}
    columns = sorted({*filled, *(column for column, title in enumerate(titles) if title)} - {key})
    if titles and not titles[0] and 0 in columns and len(columns) > 1:  # pandas' row numbers
        columns.remove(0)
    return LabelTable(name, titles, columns, rows)


def _header(rows: list[Row]) -> Row | None:
    """The widest row with a label title among those above the data."""
    header = None
    for row in rows[:_ROWS_TO_CHOOSE_BY]:
        if _has_suffix(row.cells) or (header is not None and _has_number(row)):
            break
        if label_columns(row.cells) and not _has_number(row):
            if header is not None and _width(row) <= _width(header):
                break
            header = row
    if header is not None and _width(header) == 1 < _width(rows[-1]):
        below = rows[rows.index(header) + 1]
        if _has_number(rows[-1]) and not _has_number(below) and not _has_suffix(below.cells):
            return None  # a caption, with the columns' titles beneath it
    return header


def _width(row: Row) -> int:
    return sum(map(bool, row.cells))


def _row_above_images(rows: list[Row], finder: ImageFinder) -> Row | None:
    """The header of a table whose titles are its classes."""
    above = None
    for row in rows[:_ROWS_TO_CHOOSE_BY]:
        if _has_suffix(row.cells):
            break
        if _width(row) > 1 and any(_FILE_TITLE.fullmatch(title) or title == "id" for title in map(plain, row.cells)):
            return row
        if any(finder.find(cell).images for cell in row.cells):
            break
        above = above if above and _width(above) > _width(row) else row
    return above if above and _width(above) > 1 else None

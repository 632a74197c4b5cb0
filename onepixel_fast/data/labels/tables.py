"""Small text tables, as spreadsheets and editors save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import MAX_TEXT_BYTES

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

SEPARATORS = "\t;|,"
_ROWS_TO_CHOOSE_BY = 200
_FENCE = re.compile(r"^ *```.*\n((?s:.*?))^ *```", re.MULTILINE)
_TABLE_RULE = re.compile(r"^(?=.*\|)(?=.*--)[-|: ]+$", re.MULTILINE)
_TABLE_FRAME = re.compile(r"^ *\||\|(?= *$)", re.MULTILINE)
_EXPONENT = re.compile(r"-?\d(\.\d+)?[eE]\+0\d")
_WHOLE_NUMBER = re.compile(r"'?([+-]?\d{1,18})(?:[.,]0*)?")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def whole_number(text: str) -> int | None:
    """The number in `3`, or in a spreadsheet's `3.0` and `3,00`, or in NumPy's `3.0e+00`."""
    if _EXPONENT.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    match = _WHOLE_NUMBER.fullmatch(text.strip())
    return int(match[1]) if match else None


def counts_up(cells: Sequence[str]) -> bool:
    """Whether the cells are 0, 1, 2 and so on, or the same from 1."""
    numbers = [whole_number(cell) for cell in cells]
    return any(numbers == list(range(first, first + len(cells))) for first in (0, 1))


def read_text(path: Path) -> str:
    from charset_normalizer import from_path

    if not path.is_file():
        raise InputError(f"There is no file {path}; check the path.")
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TEXT_BYTES >> 20} MB; keep only the rows that you need.")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook; save the sheet as CSV and give that.")
    readings = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10.0)
    best = next((text for text in readings if "utf_8" in text.could_be_from_charset), None) or readings.best()
    # Windows-1252 reads almost any bytes, so another code page comes out of it as a jumble.
    if best is None or "\0" in (text := str(best)) or (_is_jumbled(best) and "utf_8" not in best.could_be_from_charset):
        raise InputError(f"{path} is not text in an encoding that can be read; save it as UTF-8.")
    return _without_markdown(text.replace("\N{NO-BREAK SPACE}", " ").replace("\r\n", "\n").replace("\r", "\n"))


def _is_jumbled(text: CharsetMatch) -> bool:
    return text.encoding == "cp1252" and (text.chaos > 0.2 or bool(re.search(r"[^\0-\x7f\xa0]{3}", str(text))))


def _without_markdown(text: str) -> str:
    """What a code fence holds, and a table without its frame. Lines keep their numbers."""
    if "```" in text and (fence := _FENCE.search(text)):
        text = "\n" * text.count("\n", 0, fence.start(1)) + fence[1]
    if "|" in text and _TABLE_RULE.search(text):
        text = _TABLE_FRAME.sub("", _TABLE_RULE.sub("", text))
    return text


def split_rows(text: str) -> list[Row]:
    """The rows that hold anything, split by the separator that gives most of them the same number of cells."""
    lines = io.StringIO(text, newline=None).readlines()
    opening = [line for line in lines if line.strip()][:_ROWS_TO_CHOOSE_BY]

    def even_rows(separator: str) -> int:
        widths = Counter(len(row.cells) for row in _split(opening, separator))
        return max((count for width, count in widths.items() if width > 1), default=0)

    rows = _split(lines, max(SEPARATORS, key=even_rows))
    # A spreadsheet's sums, beneath a column of numbers.
    is_total = len(rows) > 2 and rows[-1].cells[0].lower() == "total" and whole_number(rows[-2].cells[0]) is not None
    return rows[:-1] if is_total else rows


def _split(lines: list[str], separator: str) -> list[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        rows = [Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num} of the table cannot be read ({error}); save it as CSV.") from error
    return [row for row in rows if any(row.cells)]

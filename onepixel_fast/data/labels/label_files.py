"""Label tables: which column names the image, and which its class."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.folders import PICTURE_SUFFIXES
from onepixel_fast.data.labels.classes import plain
from onepixel_fast.data.labels.tables import SEPARATORS, Row, read_text, split_rows, whole_number

# Best first, for a table that has several.
_LABEL_TITLES = (
    r"(true|ground truth) ?(label|class)?",
    r"labels?",
    r"(class|label|category) ?(id|idx|index|number)",
    r"class(es)?|category|target|y",
    r"(class|label|category) ?name",
)
_IMAGE_TITLE = re.compile(r"(image|img|file|photo)?s? ?(id|name|path|file)?|index|idx|row")
_ROWS_TO_CHOOSE_BY = 2000


class ImageFinder:
    """Finds an image by its path, by a longer or shorter form of the path, or by its name without the suffix."""

    def __init__(self, ids: Sequence[str], folder: Path | None) -> None:
        self._ids, self._folder = ids, folder and _parts(folder.resolve().name)[0]
        self._exact: dict[str, list[int]] = {}
        self._whole: dict[str, list[int]] = {}
        self._tails: dict[str, list[int]] = {}
        self._numbered: dict[int | None, list[int]] = {}  # a spreadsheet turns 007 into 7
        for index, name in enumerate(ids):
            self._exact.setdefault(name, []).append(index)
            tails = _tails(name)
            self._whole.setdefault(tails[0], []).append(index)
            if (number := whole_number(tails[-1].rpartition(".")[0])) is not None:
                self._numbered.setdefault(number, []).append(index)
            for tail in {*tails, *(tail.rpartition(".")[0] for tail in tails)} - {""}:
                self._tails.setdefault(tail, []).append(index)

    def find(self, name: str) -> list[int]:
        if name in self._exact:
            return self._exact[name]
        tails = _tails(name)
        longer = next((self._whole[tail] for tail in tails if tail in self._whole), None)
        return longer or self._tails.get(tails[0]) or self._numbered.get(whole_number(name), [])

    def assign(self, entries: Iterable[tuple[str, object, str]]) -> list[object]:
        """Each image's label, or None, from entries of (image name, label, where the entry stands)."""
        best: dict[int, tuple[int, object]] = {}
        for closeness, name, label, where in sorted(
            ((self._closeness(entry[0]), *entry) for entry in entries), key=lambda entry: -entry[0]
        ):
            found = self.find(name)
            if len({self._ids[index] for index in found}) > 1:
                first, second = (self._ids[index] for index in found[:2])
                raise InputError(f"{where}: {name!r} may be {first} or {second}; give the path within the folder.")
            for index in found:
                as_close, earlier = best.setdefault(index, (closeness, label))
                if as_close == closeness and _spelled_alike(earlier) != _spelled_alike(label):
                    raise InputError(
                        f"{where}: {self._ids[index]} has two labels, {earlier!r} and {label!r}; keep one."
                    )
        return [best[index][1] if index in best else None for index in range(len(self._ids))]

    def _closeness(self, name: str) -> int:
        """One table may list train/1.png and test/1.png. The row that names this folder is the one meant."""
        return 2 if name in self._exact else int(self._folder in _parts(name)[:-1])


def _spelled_alike(label: object) -> object:
    number = whole_number(str(label))
    return plain(str(label)) if number is None else number


def _parts(path: str) -> list[str]:
    return unicodedata.normalize("NFKC", path).casefold().replace("\\", "/").split("/")


def _tails(path: str) -> list[str]:
    parts = _parts(path)
    return ["/".join(parts[start:]) for start in range(len(parts))]


def labels_by_name(path: Path, ids: Sequence[str], folder: Path | None) -> list[object]:
    """Each file's label, or None where the table has none."""
    rows, finder = _read_rows(path), ImageFinder(ids, folder)
    if not rows:
        raise InputError(f"{path} is empty; write rows of file,label.")
    columns = range(max(len(row.cells) for row in rows))
    header = _header(rows)
    body = [row for row in rows if header is None or row.line > header.line]

    def evidence(column: int) -> tuple[bool, bool, bool, int]:
        cells = {row.cell(column) for row in body}
        found = [cell for cell in cells if finder.find(cell)]
        title = plain(header.cell(column)) if header else ""
        has_suffix = any(cell.lower().endswith(PICTURE_SUFFIXES) for cell in cells)
        return has_suffix, bool(title and _IMAGE_TITLE.fullmatch(title)), bool(found), len(found)

    scores = [evidence(column) for column in columns]
    image_column = max(columns, key=scores.__getitem__)
    named = [row for row in body if finder.find(row.cell(image_column))]
    if not named or len(columns) == 1:
        raise InputError(f"No row of {path} has a label and the name of an image, such as {ids[0]}; write file,label.")
    label_column = _label_column(path, header, named, image_column)
    return finder.assign(
        (row.cell(image_column), row.cell(label_column), f"{path}, line {row.line}")
        for row in named
        if row.cell(label_column)
    )


def labels_in_order(path: Path, count: int) -> list[object]:
    """The labels of an array's images: one a row, in the order of the rows or of a column that numbers them."""
    rows = _read_rows(path)
    if len(rows) == 1 and len(rows[0].cells) == count:
        return list(rows[0].cells)
    header = _header(rows)
    if header is not None:
        rows = [row for row in rows if row.line > header.line]
    elif len(rows) > count and not any(whole_number(cell) is not None for row in rows[:-count] for cell in row.cells):
        numbered = any(whole_number(cell) is not None for cell in rows[-count].cells)
        rows = rows[-count:] if numbered else rows  # words above numbers are titles
    if len(rows) != count:
        raise InputError(f"{path} has {len(rows):,} labels for {count:,} images; give one row per image.")
    width = max((len(row.cells) for row in rows), default=0)
    titled = _titled_column(header) if header else None
    numbering = None
    for column in range(width if width > 1 else 0):
        numbers = {whole_number(row.cell(column)) for row in rows}
        if column != titled and numbers in (set(range(count)), set(range(1, count + 1))):
            numbering = column
            rows.sort(key=lambda row: whole_number(row.cell(column)) or 0)
            break
    label_column = _label_column(path, header, rows, numbering)
    return [row.cell(label_column) or None for row in rows]


def _read_rows(path: Path) -> list[Row]:
    text = read_text(path)
    rows = split_rows(text, SEPARATORS)
    if sum(len(row.cells) == 1 for row in rows) * 2 > len(rows):  # perhaps "file label", as Caffe's lists have it
        for row in rows:
            words = row.cells[0].rsplit(maxsplit=1)
            if len(row.cells) == 1 and len(words) == 2 and words[0].lower().endswith(PICTURE_SUFFIXES):
                row.cells[:] = words
    return [row for row in rows if not row.cells[0].startswith("# ")]


def _header(rows: list[Row]) -> Row | None:
    """The last row with a label title among those above the data."""
    header = None
    for row in rows[:_ROWS_TO_CHOOSE_BY]:
        if any(cell.lower().endswith(PICTURE_SUFFIXES) for cell in row.cells):
            break
        if _titled_column(row) is not None and all(whole_number(cell) is None for cell in row.cells):
            if header is not None and len(row.cells) <= len(header.cells):
                break
            header = row
    return header


def _titled_column(header: Row) -> int | None:
    titles = [plain(cell) for cell in header.cells]
    return next((at for name in _LABEL_TITLES for at, title in enumerate(titles) if re.fullmatch(name, title)), None)


def _label_column(path: Path, header: Row | None, rows: list[Row], image_column: int | None) -> int:
    titled = _titled_column(header) if header else None
    if titled is not None and titled != image_column:
        return titled
    filled = {column for row in rows for column, cell in enumerate(row.cells) if cell} - {image_column}
    if len(filled) != 1:
        raise InputError(f"Which column of {path} holds the labels is unclear; title it 'label' in a header row.")
    return filled.pop()

"""Class names, from a file of them as people keep it."""

import ast
import json
import re
import warnings
from collections.abc import Container, Iterable, KeysView, Mapping, Sequence, Set
from os import PathLike
from pathlib import Path
from typing import Any

from onepixel_fast.core.errors import InputError
from onepixel_fast.data.labels.names import plain
from onepixel_fast.data.labels.tables import counts_up, read_text, split_rows, whole_number

# A lone "label" or "name" may well be a class, so it is no title.
_TITLE = re.compile(
    r"classes|labels|categories|names|(class|label|category) ?names?|(class|label|category|name|list).*:"
)
_NAME_TITLES = (r"((class|label|category|display) ?)?names?", r"class|label|category|description")
_COUNT_TITLE = re.compile(r"counts?|total|n|images|samples|(num|number of|n) .*|.* count|frequency|weight")
_NUMBERED_LINE = re.compile(r"(\d+)([:.)]?)\s+(\S.*)|(\d+)(:)([^\s\d].*)")
_PRINTED = re.compile(r"(?:[\w. ]+[=:]\s*)?([\[{(].*[\]})])[;,]?", re.DOTALL)
_LONG_LIST = 100


def class_names(classes: str | PathLike[str] | Iterable[Any] | Mapping[Any, Any]) -> tuple[str, ...]:
    """The names in the model's order, from a file, a list, or a mapping between names and indices."""
    if isinstance(classes, str | PathLike):
        return read_classes(Path(classes))
    return _from_values(classes, "classes")


def read_classes(path: Path) -> tuple[str, ...]:
    """One name a line, a table of indices and names, or a list or dict as JSON or Python prints it."""
    text = read_text(path)
    lines = [line.strip() for line in text.split("\n")]
    if sum(len(line) == 1 for line in lines) * 2 > sum(map(bool, lines)) and path.suffix.lower() != ".json":
        return _untitled([line for line in lines if line])  # an alphabet, in which # and , are classes too
    lines = [line for line in lines if line.strip(" \t,;") and not line.startswith(("# ", "sep="))]
    text = "\n".join(lines)
    if path.suffix.lower() == ".json" or (_PRINTED.fullmatch(text) and re.match(r"[^\n]*?[\[{(]\s*['\"\d\[(]", text)):
        return printed_names(text, str(path))
    if not lines:
        raise InputError(f"{path} holds no class names; write one a line, in the model's order.")
    return _from_lines(lines, str(path))


def printed_names(text: str, source: str) -> tuple[str, ...]:
    printed = match[1] if (match := _PRINTED.fullmatch(text.strip())) else text
    try:
        values = json.loads(printed)
    except (ValueError, RecursionError) as error:
        try:
            with warnings.catch_warnings(action="ignore"):
                values = ast.literal_eval(printed)  # reads constants, and runs nothing
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            raise InputError(
                f"{source} is not valid JSON ({error}), nor a printed list or dict; give one class name a line."
            ) from error
    if isinstance(values, dict):
        inner = (values.get(key) for key in ("id2label", "names", "classes", "labels", "class_names"))
        values = next((value for value in inner if isinstance(value, dict | list)), values)
    return _from_values(values, source)


def _from_values(values: Any, source: str) -> tuple[str, ...]:
    if isinstance(values, Set) and not isinstance(values, KeysView):
        raise InputError(f"{source} is a set, which has no order; give a list of names in the model's order.")
    if isinstance(values, Mapping):
        names = _by_index([(str(key), _joined(value)) for key, value in values.items()], source)
    else:
        names = tuple(map(_joined, values)) if isinstance(values, Iterable) and not isinstance(values, str) else None
    if not names:
        raise InputError(f"{source} holds no class names; give a list of them, or a mapping from index to name.")
    return names


def _joined(name: Any) -> str:
    return " ".join(map(str, name)) if isinstance(name, list | tuple) else str(name).strip()


def _from_lines(lines: list[str], source: str) -> tuple[str, ...]:
    rows = [row.cells for row in split_rows("\n".join(lines))]
    if len(rows) == 1:
        return tuple(filter(None, rows[0]))
    if names := _from_table(rows, source) or _from_numbered_lines(lines, source):
        return names
    names = _untitled([_unquoted(line) for line in lines])  # ImageNet's names hold commas
    bulleted = all(name.startswith(("- ", "* ")) for name in names)
    return tuple(_unquoted(name[2:]) for name in names) if bulleted else names


def _untitled(names: list[str]) -> tuple[str, ...]:
    return tuple(names[1:] if len(names) > 2 and _TITLE.fullmatch(plain(names[0])) else names)


def _unquoted(line: str) -> str:
    name = line.strip(",;").strip()
    return name[1:-1].strip() if len(name) > 2 and name[0] == name[-1] and name[0] in "'\"" else name


def _from_numbered_lines(lines: list[str], source: str) -> tuple[str, ...] | None:
    """`0 cat` and `1 dog` have indices, but `0 mm` and `5 mm`, or `1 star` and `2 stars`, are names."""
    matches = [_NUMBERED_LINE.fullmatch(line) for line in lines]
    start = next((at for at, match in enumerate(matches) if match), len(lines))
    has_title = start > 0 and (lines[start - 1].endswith(":") or _name_column(lines[start - 1].split()) is not None)
    if (
        len(lines) - start < 2
        or not all(matches[start:])
        or (start and not has_title and not _TITLE.fullmatch(plain(lines[0])))
    ):
        return None
    numbers, marks, names = zip(
        *(match.groups()[:3] if match[1] else match.groups()[3:] for match in matches if match), strict=True
    )
    names = tuple(_unquoted(name.removeprefix("- ")) for name in names)
    if set(marks) == {":"} and not counts_up(numbers):
        return _by_index(list(zip(numbers, names, strict=True)), source)
    repeats = len(names) - len({plain(name).removesuffix("s") for name in names})
    # A long list may repeat a name: ImageNet has two cranes.
    return names if counts_up(numbers) and (all(marks) or repeats <= len(names) // _LONG_LIST) else None


def _from_table(rows: list[list[str]], source: str) -> tuple[str, ...] | None:
    start = next((at for at, row in enumerate(rows) if _is_numbered(row)), len(rows))
    body = rows[start:]
    if len(body) <= max(start - 2, 1) or not all(map(_is_numbered, body)):
        column = _name_column(rows[0]) if sum(map(bool, rows[0])) > 1 else None
        is_even = not body and len({len(row) for row in rows}) == 1
        return tuple(row[column] for row in rows[1:]) if is_even and column is not None else None
    titles = rows[start - 1] if start else []
    width = min(map(len, body))
    numeric = [at for at in range(width) if all(_is_figure(row[at]) for row in body)]
    counts = [at for at, title in enumerate(titles) if _COUNT_TITLE.fullmatch(plain(title))]
    indices = [at for at in numeric if at not in counts] or ([] if numeric else [-1])
    # A column that is in order may only number the rows, so one that is not comes first.
    complete = [at for at in indices if {whole_number(row[at]) for row in body} == set(range(len(body)))]
    shuffled = [at for at in complete if not counts_up([row[at] for row in body])]
    index = next(iter((shuffled if titles[:1] == [""] else []) + complete + indices), None)
    if (column := _name_column(titles, {index, *counts})) is not None and column < width:
        names = [row[column] for row in body]
    else:
        left_out = {index} if len(numeric) == sum(map(bool, body[0])) else {index, *numeric}
        names = [
            ", ".join(cell for at, cell in enumerate(row[: -1 if index == -1 else None]) if cell and at not in left_out)
            for row in body
        ]
    if not all(names):
        raise InputError(f"Row {names.index('') + 1} of the classes in {source} has no name; give it one.")
    if index is None:
        return tuple(names)
    return _by_index([(row[index], name) for row, name in zip(body, names, strict=True)], source)


def _is_figure(cell: str) -> bool:
    return whole_number(cell) is not None or bool(re.fullmatch(r"\d[\d.,]*%?", cell))


def _is_numbered(row: list[str]) -> bool:
    return sum(map(bool, row)) > 1 and any(whole_number(cell) is not None for cell in row)


def _name_column(titles: list[str], others: Container[int | None] = ()) -> int | None:
    candidates = [(at, plain(title)) for at, title in enumerate(titles) if at not in others]
    return next((at for name in _NAME_TITLES for at, title in candidates if re.fullmatch(name, title)), None)


def _has_index(cells: Sequence[str], end: int) -> bool:
    return len(cells) > 1 and whole_number(cells[end]) is not None


def _by_index(rows: Sequence[Sequence[str]], source: str) -> tuple[str, ...] | None:
    """The names of rows that have an index at one end, or None if they have none."""
    ends = [end for end in (0, -1) if all(_has_index(row, end) for row in rows)]
    for end in ends:
        names = {whole_number(row[end]): ", ".join(row[:-1] if end else row[1:]) for row in rows}
        if set(names) == set(range(len(rows))):
            return tuple(names[index] for index in range(len(rows)))
    if ends:
        raise InputError(
            f"The class indices in {source} are not 0 to {len(rows) - 1}, each once; "
            "number the classes as the model's outputs, from 0."
        )
    return None

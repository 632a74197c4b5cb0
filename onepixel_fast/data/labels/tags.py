"""The tags of a multi-label model's images, as people list them."""

import re
from collections.abc import Callable, Sequence, Set
from typing import Any

from onepixel_fast.core.errors import InputError
from onepixel_fast.data.labels.names import ClassFinder
from onepixel_fast.data.labels.numbering import Name, as_name
from onepixel_fast.data.labels.tables import whole_number

_BETWEEN_TAGS = re.compile(r"[;|,\n]")
_AROUND_TAGS = " \t'\""
_LONGEST_NAME = 8  # words


def is_collection(value: Any) -> bool:
    return isinstance(value, list | tuple | Set | range) or getattr(value, "ndim", 0) > 0


def tag_lists(values: Sequence[Any], classes: Sequence[str] | None) -> list[list[Name] | None]:
    finder = ClassFinder(classes or ())
    texts = {value for value in values if isinstance(value, str)}
    # Where tags have another separator, a space lies inside a name.
    spaces_part = not any(_BETWEEN_TAGS.search(text) for text in texts)
    split = {text: _split(text, finder, spaces_part) for text in texts}

    def tags(value: Any) -> list[Name]:
        if isinstance(value, str):
            return split[value]
        value = value.tolist() if hasattr(value, "tolist") else value
        return [as_name(tag, "label") for tag in (value if is_collection(value) else [value])]

    return [None if value is None else tags(value) for value in values]


def as_marks(
    values: Sequence[Any], lists: Sequence[list[Name] | None], tag_count: Callable[[], int]
) -> list[list[bool] | None] | None:
    """The lists as rows of 0 and 1, if that is what they are: as wide as the model has tags."""
    rows = [[whole_number(str(tag)) for tag in tags] for tags in lists if tags is not None]
    if any(isinstance(value, Set) for value in values) or not {tag for row in rows for tag in row} <= {0, 1}:
        return None
    count = tag_count()
    if all(len(row) == count for row in rows):
        return [None if tags is None else [whole_number(str(tag)) == 1 for tag in tags] for tags in lists]
    if repeating := [row for row in rows if len(set(row)) < len(row)]:
        width = next(len(row) for row in (*repeating, *rows) if len(row) != count)
        raise InputError(
            f"A row of labels has {width:,} zeros and ones, but the model has {count:,} tags; give one each."
        )
    if len(rows) > 1 and {tuple(row) for row in rows} == {(0, 1), (1, 0)}:
        raise InputError(f"The rows of labels have 2 zeros and ones, but the model has {count:,} tags; give one each.")
    return None


def _split(text: str, finder: ClassFinder, spaces_part: bool) -> list[Name]:
    text = text.strip()
    if finder.find(text) is not None:
        return [text]
    if text[:1] + text[-1:] in ("[]", "()", "{}"):  # a printed list
        text = text[1:-1]
    tags: list[Name] = []
    for part in filter(None, (part.strip(_AROUND_TAGS) for part in _BETWEEN_TAGS.split(text))):
        words = [word.strip(_AROUND_TAGS) for word in part.split()]
        if finder.find(part) is not None:
            tags.append(part)
        elif names := _known_names(words, finder):
            tags += names
        else:
            tags += words if spaces_part or all(whole_number(word) is not None for word in words) else [part]
    return tags


def _known_names(words: list[str], finder: ClassFinder) -> list[str] | None:
    """The words as a series of class names, some of which hold spaces."""
    readings: list[list[list[str]]] = [[[]]]  # at most two of each beginning of the words
    for end in range(1, len(words) + 1):
        names = {start: " ".join(words[start:end]) for start in range(max(end - _LONGEST_NAME, 0), end)}
        known = [start for start, name in names.items() if readings[start] and finder.find(name) is not None]
        readings.append([[*before, names[start]] for start in known for before in readings[start]][:2])
    if len(readings[-1]) > 1:
        first, second = readings[-1]
        raise InputError(f"The tags {' '.join(words)!r} may be {first} or {second}; separate them with semicolons.")
    return readings[-1][0] if readings[-1] else None

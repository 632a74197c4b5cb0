"""Class names: reading a file of them, and finding the class that a person means."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from onepixel_fast.core.errors import InputError
from onepixel_fast.data.labels.tables import read_text, split_rows, whole_number

_TITLE = re.compile(r"(class(es)?|labels?|categor(y|ies)|((class|label|category) ?)?names?):?")
_NUMBERED_LINE = re.compile(r"(\d+)[:.)]?\s+(\S.*)")
_SYNSET = re.compile(r"(n\d{8}) (.+)")


def class_names(classes: str | PathLike[str] | Iterable[Any] | Mapping[Any, Any]) -> tuple[str, ...]:
    """The names in the model's order, from a file, a list, or a mapping between names and indices."""
    if isinstance(classes, str | PathLike):
        return read_classes(Path(classes))
    return _from_values(classes, "classes")


def read_classes(path: Path) -> tuple[str, ...]:
    """One name a line, a table of indices and names, or JSON."""
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")
    if path.suffix.lower() != ".json":
        return _from_text(text, str(path))
    try:
        values = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not valid JSON ({error}); mend it, or give one class name a line.") from error
    return _from_values(values.get("id2label", values) if isinstance(values, dict) else values, str(path))


def _from_values(values: Any, source: str) -> tuple[str, ...]:
    if isinstance(values, Mapping):
        names = _by_index([(str(key), _joined(value)) for key, value in values.items()], source)
    else:
        names = tuple(map(_joined, values)) if isinstance(values, Iterable) else None
    if not names:
        raise InputError(f"{source} holds no class names; give a list of them, or a mapping from index to name.")
    return names


def _joined(name: Any) -> str:
    return " ".join(map(str, name)) if isinstance(name, list | tuple) else str(name)


def _from_text(text: str, source: str) -> tuple[str, ...]:
    lines = [line.strip() for line in text.splitlines() if line.strip(" \t,;") and not line.startswith("#")]
    rows = [[cell for cell in row.cells if cell] for row in split_rows("\n".join(lines))]
    numbered = [list(match.groups()) if (match := _NUMBERED_LINE.fullmatch(line)) else [] for line in lines]
    counts_from_zero = any(cells[:1] == ["0"] for cells in numbered)  # else the numbers may be part of the names
    for table in (rows, numbered) if counts_from_zero else (rows,):
        start = next(
            (at for at, cells in enumerate(table) if _has_index(cells, 0) or _has_index(cells, -1)), len(table)
        )
        if len(table) - start > max(start, 1) and (names := _by_index(table[start:], source)):
            return names
    whole_lines = [line.strip(",;").strip().strip('"') for line in lines]  # ImageNet's names hold commas
    names = tuple(rows[0] if len(rows) == 1 else whole_lines)
    if not names:
        raise InputError(f"{source} holds no class names; write one a line, in the model's order.")
    return names[1:] if len(names) > 2 and _TITLE.fullmatch(plain(names[0])) else names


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


def plain(name: str) -> str:
    """The name without what people vary: letter case, accents' encoding, and what stands between words."""
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFKC", name).casefold())).strip()


class ClassFinder:
    """Looks a class up by its exact name, else its plain name, else one of its comma-separated synonyms."""

    def __init__(self, names: Sequence[str]) -> None:
        self._tiers: list[defaultdict[str, set[int]]] = [defaultdict(set) for _ in range(3)]
        exact, whole, parts = self._tiers
        for index, name in enumerate(names):
            exact[name].add(index)
            whole[plain(name)].add(index)
            for part in _SYNSET.sub(r"\1,\2", name).split(","):
                parts[plain(part)].add(index)

    def find(self, name: str) -> int | None:
        for tier, key in zip(self._tiers, (name, plain(name), plain(name)), strict=True):
            if found := sorted(tier.get(key, ())):
                if len(found) > 1:
                    raise InputError(f"The name {name!r} fits classes {found}; give the index instead.")
                return found[0]
        return None

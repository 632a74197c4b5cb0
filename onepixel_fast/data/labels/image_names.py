"""Which image a label's row means."""

import filecmp
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from onepixel_fast.core.errors import InputError
from onepixel_fast.data.labels.tables import whole_number

Parts = tuple[str, ...]

_SPLIT = re.compile(
    r"(?<![a-z])(?:(train)(?:ing)?|(test)(?:ing)?|(val)(?:id|idation)?|(eval|dev))(?:set|data)?(?![a-z])"
)


def split_named(folder: str) -> str | None:
    """The part of a data set that a folder is named for, as `Training`, `seg_test` and `val2017` are."""
    match = _SPLIT.search(folder.casefold())
    return match[match.lastindex or 0] if match else None


class Match(NamedTuple):
    images: list[int]
    outside: Parts = ()  # the start of the path, which the images' ids do not hold


class ImageFinder:
    """Finds an image by its path, by a longer or shorter form of the path, or by its name without the suffix."""

    def __init__(self, ids: Sequence[str], folder: Path | None) -> None:
        self._ids, self._folder = ids, folder and folder.resolve()
        self._exact: dict[str, list[int]] = {}
        self._whole: dict[str, list[int]] = {}
        self._tails: dict[str, list[int]] = {}
        self._numbered: dict[int | None, list[int]] = {}  # a spreadsheet turns 007 into 7
        for index, name in enumerate(ids):
            self._exact.setdefault(name, []).append(index)
            tails = _tails(_parts(name))
            self._whole.setdefault(tails[0], []).append(index)
            if (number := whole_number(tails[-1].rpartition(".")[0])) is not None:
                self._numbered.setdefault(number, []).append(index)
            for tail in {*tails, *(tail.rpartition(".")[0] for tail in tails)} - {""}:
                self._tails.setdefault(tail, []).append(index)

    def __len__(self) -> int:
        return len(self._ids)

    def find(self, name: str) -> Match:
        if name in self._exact:
            return Match(self._exact[name])
        parts = _parts(name)
        for start, tail in enumerate(tails := _tails(parts)):
            if tail in self._whole:
                return Match(self._whole[tail], parts[:start])
        found = self._tails.get("".join(tails[:1])) or self._numbered.get(whole_number(name), [])
        return Match(found, () if found else parts[:-1])

    def assign(self, names: Sequence[str], origin: str) -> list[list[int]]:
        """For each image, the positions of the names that mean it."""
        matches = [self.find(name) for name in names]
        foreign = self._other_folders(names, matches, origin)
        assigned: list[list[int]] = [[] for _ in self._ids]
        # A row that spells an id exactly is not contradicted by one that only resembles it.
        exact = {index for name in names for index in self._exact.get(name, ())}
        for position, (name, (found, outside)) in enumerate(zip(names, matches, strict=True)):
            if outside in foreign:
                continue
            if len({self._ids[index] for index in found}) > 1:
                first, second = (self._ids[index] for index in found[:2])
                raise InputError(f"{origin}: {name!r} may be {first} or {second}; give the path within the folder.")
            for index in found:
                if index not in exact or name in self._exact:
                    assigned[index].append(position)
        if not any(assigned) and (stray := next((n for n, m in zip(names, matches, strict=True) if m.images), None)):
            raise InputError(
                f"{origin} labels another folder's images, such as {stray}, not those in {self._folder}; "
                "give this folder's table, or paths within this folder."
            )
        return assigned

    def _other_folders(self, names: Sequence[str], matches: Sequence[Match], origin: str) -> set[Parts]:
        """One table may list train/1.png and test/1.png. Only this folder's rows count."""
        if self._folder is None:
            return set()
        here = _parts(self._folder.as_posix())
        depths = {outside: _shared_end(outside, here) for outside in {match.outside for match in matches}}
        closest, split = max(depths.values(), default=0), _last_split(here[-2:])
        elsewhere = {outside for outside, depth in depths.items() if depth < len(outside)}
        foreign = {
            outside
            for outside in elsewhere
            if depths[outside] < closest or (split and _last_split(outside[-2:]) not in (None, split))
        }
        examples = {outside: (name, found[0]) for name, (found, outside) in zip(names, matches, strict=True) if found}
        foreign |= {start for start in examples.keys() & elsewhere - foreign if self._is_other_file(*examples[start])}

        claims: defaultdict[int, dict[Parts, str]] = defaultdict(dict)
        for name, (found, outside) in zip(names, matches, strict=True):
            if found and outside in elsewhere and outside not in foreign:
                claims[found[0]][outside] = name
        for index, rivals in claims.items():
            if len(rivals) > 1:
                first, second, *_ = rivals.values()
                raise InputError(
                    f"{origin} lists both {first} and {second}, and which is {self._ids[index]} in {self._folder} is "
                    "unclear; keep only this folder's rows."
                )
        return foreign

    def _is_other_file(self, name: str, index: int) -> bool:
        """Whether the path leads to a file nearby that is not a copy of the image."""
        assert self._folder is not None
        for parent in self._folder.parents[:3]:
            try:
                return not filecmp.cmp(parent / name.replace("\\", "/"), self._folder / self._ids[index])
            except OSError, ValueError:
                continue
        return False


def _parts(path: str) -> Parts:
    parts = unicodedata.normalize("NFKC", path).casefold().replace("\\", "/").split("/")
    return tuple(part for part in parts if part not in ("", ".", ".."))


def _tails(parts: Parts) -> list[str]:
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _shared_end(first: Parts, second: Parts) -> int:
    pairs = list(zip(first[::-1], second[::-1], strict=False))
    return next((depth for depth, (one, other) in enumerate(pairs) if one != other), len(pairs))


def _last_split(parts: Parts) -> str | None:
    return next(filter(None, map(split_named, parts[::-1])), None)

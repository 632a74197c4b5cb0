"""results.jsonl: one line per result. An image counts as finished once all its lines are there.

A later search of an image adds new lines, which stand in place of its earlier ones.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result
from onepixel_fast.core.rules import MultiLabel
from onepixel_fast.runs.given import Given
from onepixel_fast.runs.manifest import Manifest
from onepixel_fast.runs.migrations import line_from_version_1
from onepixel_fast.runs.schema import line_fault

_encode = json.JSONEncoder(separators=(", ", ": "), allow_nan=False).encode


class Entry(NamedTuple):
    """A finished image."""

    given: Given
    results: list[Result]
    from_version_1: bool = False

    def lines(self) -> bytes:
        shared = {**self.given._asdict(), "image_results": len(self.results)}
        return "".join(_encode(result.record() | shared) + "\n" for result in self.results).encode()


class Journal(NamedTuple):
    entries: dict[int, Entry]  # by index
    length: int  # in bytes, to the end of the last finished image; what follows was cut short
    ends_line: bool  # false if the cut took only that image's last newline


def read_journal(lines: Iterable[bytes], path: Path, manifest: Manifest) -> Journal:
    entries: dict[int, Entry] = {}
    position, length, ends_line = 0, 0, True
    unreadable, has_tags = None, manifest.settings["rule"]["name"] == MultiLabel.name
    group: list[Result] = []
    for number, line in enumerate(lines, 1):
        position += len(line)
        if line.isspace():
            continue
        if unreadable is not None:  # only the last line can have been torn
            raise _damaged(path, unreadable, "it is not JSON")
        try:
            record = json.loads(line)
        except ValueError, RecursionError:
            unreadable = number
            continue
        try:
            budget = manifest.version_1_budget
            old = budget is not None and "budget" not in record
            if old:
                record = line_from_version_1(record, budget or 0, manifest.settings["fewest"])
            if cause := line_fault(record, has_tags):
                raise _damaged(path, number, cause)
            result = Result.from_record(record)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, OverflowError) as error:  # of the migration, or of the edits
            cause = f"it lacks {error}" if isinstance(error, KeyError) else "a field has the wrong form"
            raise _damaged(path, number, cause) from None
        if not _may_follow(result, entries.get(result.index)):
            raise _damaged(path, number, f"its index, {result.index}, was met before")
        if group and (group[-1].index != result.index or (group[-1].target or 0) >= (result.target or 0)):
            group = []  # one of that image's lines was deleted
        group.append(result)
        if len(group) == record["image_results"]:
            entries[result.index] = Entry(Given.from_record(record), group, old)
            length, ends_line, group = position, line.endswith(b"\n"), []
    return Journal(entries, length, ends_line)


def _may_follow(result: Result, entry: Entry | None) -> bool:
    """Only a search with a larger budget takes another's place. An image that was never scored had none."""
    return (
        entry is None or not entry.results[0].clean_classes or result.budget > min(old.budget for old in entry.results)
    )


def _damaged(path: Path, number: int, cause: str) -> InputError:
    return InputError(
        f"Line {number:,} of {path} is damaged: {cause}. Delete that line, and the attack will redo its image."
    )

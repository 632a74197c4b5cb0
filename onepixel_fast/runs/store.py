"""A run folder as it stands on disk. Reading takes no lock, so a run can be looked at while it goes on."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result
from onepixel_fast.core.results import Results
from onepixel_fast.core.setup import Setup
from onepixel_fast.runs.evidence import Evidence, read_evidence
from onepixel_fast.runs.files import JOURNAL
from onepixel_fast.runs.journal import Entry, read_journal
from onepixel_fast.runs.manifest import Manifest


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    manifest: Manifest
    entries: dict[int, Entry]

    @cached_property
    def results(self) -> Results:
        return gather(
            self.entries.values(), self.manifest.model["classes"], self.manifest.setup(), self.manifest.images
        )

    def evidence(self, result: Result) -> Evidence:
        """Raises `InputError`, with a clause that names the cause, unless the PNG is sound."""
        return read_evidence(self.folder, result, self.entries[result.index].given)


def load_run(folder: str | PathLike[str]) -> StoredRun:
    if not isinstance(folder, str | PathLike):
        raise InputError(f"A {type(folder).__name__} is not a run folder. Give the path that out= (--out) named.")
    folder = Path(folder).expanduser()
    manifest = Manifest.read(folder)
    path = folder / JOURNAL
    if not path.is_file():
        raise InputError(f"{folder} has no {JOURNAL}. Restore it, or run the attack again.")
    with path.open("rb") as lines:
        return StoredRun(folder, manifest, read_journal(lines, path, manifest).entries)


def load_results(folder: str | PathLike[str]) -> Results:
    """The finished results in a run folder, in input order."""
    return load_run(folder).results


def gather(entries: Collection[Entry], classes: Sequence[str] | None, setup: Setup, planned: int) -> Results:
    return Results(
        (result for entry in entries for result in entry.results),
        classes,
        setup=setup,
        planned=planned,
        hashes={entry.results[0].index: entry.given.image_sha256 for entry in entries},
        masks={entry.results[0].index: entry.given.mask for entry in entries if entry.given.mask},
    )

"""Writing a run, so that a stop at any moment loses only the images that were in progress."""

import io
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from onepixel_fast.core.case import Case, CaseList, Finished
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result
from onepixel_fast.core.results import Results
from onepixel_fast.runs.evidence import is_our_png, read_evidence, save_png
from onepixel_fast.runs.files import (
    DRAFT_NAME,
    JOURNAL,
    MANIFEST,
    PICTURES,
    PNG_PATH,
    REPORT,
    TABLE,
    draft_of,
    png_path,
    refuse_to_overwrite,
)
from onepixel_fast.runs.given import Given
from onepixel_fast.runs.journal import Entry, Journal, read_journal
from onepixel_fast.runs.manifest import Description, Manifest, is_run
from onepixel_fast.runs.resume import Predict, refuse_foreign_files, refuse_other_run
from onepixel_fast.runs.store import StoredRun, gather

_SECONDS_BETWEEN_SYNCS = 1.0  # a killed process loses nothing either way; this bounds what a power cut takes


class RunWriter:
    def __init__(self, stored: StoredRun, cases: CaseList, journal: io.FileIO) -> None:
        self.path, self._manifest, self._entries = stored.folder, stored.manifest, stored.entries
        self._cases, self._asked, self._journal = cases, set(cases.indices), journal
        self._next_sync = 0.0

    def found(self, index: int) -> Sequence[Result]:
        return self._entries[index].results if index in self._entries else ()

    def write(self, finished: Finished, reading: str) -> None:
        """Pictures go first, so that no line names a PNG that is not there."""
        case, results, fast_path = finished
        if results == self.found(case.index):  # it still cannot be used
            return
        noted = self._manifest.fast_path if fast_path is None else fast_path._asdict()
        with _reporting_write_failure(self.path):
            if (reading, noted) != (self._manifest.reading, self._manifest.fast_path) and results[0].clean_classes:
                self._manifest = replace(self._manifest, reading=reading, fast_path=noted)
                self._manifest.write(self.path)
            self._commit(case, results)

    def _commit(self, case: Case, results: list[Result]) -> None:
        """A PNG that an earlier line names stays until the new line is there. Should a kill part them, `mend` joins."""
        before = {result.png: result.edits for result in self.found(case.index)}
        results = [replace(result, png=png_path(result)) if result.pixels else result for result in results]
        entry, drafts = Entry(Given.of(case), results), {}
        for result in results:
            if result.png and case.image is not None and not np.array_equal(before.get(result.png, ()), result.edits):
                path = self.path / result.png
                if result.png in before:
                    drafts[path] = draft_of(path)
                save_png(result, case.image, drafts.get(path, path))
        self._append(entry.lines())
        for path, draft in drafts.items():
            draft.replace(path)
        self._entries[case.index] = entry

    def results(self) -> Results:
        """Those of today's cases. With a lowered limit, the folder holds more."""
        asked = [entry for index, entry in self._entries.items() if index in self._asked]
        return gather(asked, self._manifest.model["classes"], self._manifest.setup(), len(self._asked))

    def mend(self, found: Journal) -> None:
        """Clear away what an interrupted write left, and paint again any picture that is gone, cut or stale."""
        folder = self.path
        if self._journal.seek(0, os.SEEK_END) != found.length:
            self._journal.truncate(found.length)
        if not found.ends_line:
            self._append(b"\n")
        (folder / PICTURES).mkdir(exist_ok=True)
        claimed = {result.png for entry in self._entries.values() for result in entry.results}
        for path in (*folder.iterdir(), *(folder / PICTURES).iterdir()):
            name = f"{path.parent.name}/{path.name}"
            unclaimed = name not in claimed and (match := PNG_PATH.fullmatch(name)) and int(match[1]) in self._asked
            if DRAFT_NAME.fullmatch(path.name) or (unclaimed and is_our_png(path)):
                path.unlink(missing_ok=True)
        for index in self._asked & self._entries.keys():
            self._mend_pictures(self._entries[index])

    def _mend_pictures(self, entry: Entry) -> None:
        for result in entry.results:
            try:
                if result.png == png_path(result) and result.fits:
                    read_evidence(self.path, result, entry.given)
            except InputError:
                if (image := self._cases.at(result.index).image) is not None:
                    save_png(result, image, self.path / png_path(result))

    def _append(self, data: bytes) -> None:
        unwritten = memoryview(data)
        while unwritten:  # a nearly full disk takes part, and raises on the rest
            unwritten = unwritten[self._journal.write(unwritten) :]
        if time.monotonic() >= self._next_sync:
            os.fsync(self._journal.fileno())
            self._next_sync = time.monotonic() + _SECONDS_BETWEEN_SYNCS


@contextmanager
def open_run(
    path: str | PathLike[str],
    *,
    model: Description,
    device: str,
    settings: Description,
    inputs: Description,
    cases: CaseList,
    predict: Predict | None = None,
) -> Iterator[RunWriter]:
    """Begin or resume a run. `predict` lets a function or a module be recognised by its answers."""
    folder = Path(path).expanduser()
    manifest = Manifest.of(settings=settings, model=model, inputs=inputs, images=len(cases), device=device)
    if is_run(folder):
        Manifest.read(folder)  # someone else's run.json is refused before a journal is made beside it
        refuse_to_overwrite(folder / TABLE)
        refuse_to_overwrite(folder / REPORT)
    else:
        refuse_foreign_files(folder)
    with _locked_journal(folder) as journal:
        stored = Manifest.read(folder) if is_run(folder) else None
        with open(journal.fileno(), "rb", closefd=False) as lines:
            lines.seek(0)
            found = read_journal(lines, folder / JOURNAL, stored or manifest)
        if stored is not None:
            refuse_other_run(folder, stored, manifest, found.entries, cases, predict)
            images = min(max(stored.images, len(cases)), inputs["count"])
            kept = {name: getattr(stored, name) for name in ("reading", "fast_path", "version_1_budget")}
            manifest = replace(manifest, images=images, **kept)
        writer = RunWriter(StoredRun(folder, manifest, found.entries), cases, journal)
        with _reporting_write_failure(folder):
            if manifest != stored:
                manifest.write(folder)
            writer.mend(found)
        try:
            yield writer
        except InputError:
            if stored is None and not found.entries:
                _withdraw(folder, journal)
            raise
        with _reporting_write_failure(folder):
            os.fsync(journal.fileno())


@contextmanager
def _locked_journal(folder: Path) -> Iterator[io.FileIO]:
    """The system holds the lock, so it ends with the process and there is never a stale one to clear."""
    from filelock import lock_descriptor, unlock_descriptor

    with ExitStack() as stack:
        with _reporting_write_failure(folder):
            folder.mkdir(parents=True, exist_ok=True)
            journal = stack.enter_context((folder / JOURNAL).open("a+b", buffering=0))
        if not lock_descriptor(journal.fileno(), blocking=False):
            raise InputError(f"{folder} is in use: another attack is writing to it. Wait, or give another folder.")
        stack.callback(unlock_descriptor, journal.fileno())  # a forked child would otherwise keep it
        yield journal


def _withdraw(folder: Path, journal: io.FileIO) -> None:
    """A run refused before its first result must not hold the folder against the corrected command."""
    with suppress(OSError):
        (folder / PICTURES).rmdir()
        journal.truncate(0)
        (folder / MANIFEST).unlink()


@contextmanager
def _reporting_write_failure(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror or error}. Make room there, or make it writable, "
            "and run the same command again; what was finished is kept."
        ) from error

"""Whether a stored run may go on with today's model, settings and images. Nothing here writes."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.case import CaseList
from onepixel_fast.core.edits import Image, apply_edits
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result
from onepixel_fast.runs import migrations
from onepixel_fast.runs.files import DRAFT_NAME, JOURNAL
from onepixel_fast.runs.given import Given
from onepixel_fast.runs.journal import Entry
from onepixel_fast.runs.manifest import Manifest

Predict = Callable[[Image], NDArray[np.floating]]

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", "lost+found"}  # a folder with only these is empty
_VERSION_1_DRAFT = re.compile(r"\.run\.json\.[0-9]+\.draft")
# How many finished images are asked about, each with and without its edits, and how far a probability may move.
_PROBE_OF_CODE = 2, 5e-3  # a function's calls may be paid for; half precision on another device stays within this
_PROBE_OF_FILE = 32, 0.1  # an int8 model moves by a few points between processors


def refuse_foreign_files(folder: Path) -> None:
    """For a folder with no run.json. A run killed before it wrote one leaves an empty journal and a draft."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a new or empty folder for the run.")
    for path in folder.iterdir():
        draft = DRAFT_NAME.fullmatch(path.name) or _VERSION_1_DRAFT.fullmatch(path.name)
        if not (draft or path.name in _LITTER or (path.name == JOURNAL and not path.stat().st_size)):
            raise InputError(
                f"{folder} is not empty and is not a run folder: it holds {path.name!r}. Give a new or empty folder."
            )


def refuse_other_run(
    folder: Path,
    stored: Manifest,
    now: Manifest,
    entries: dict[int, Entry],
    cases: CaseList,
    predict: Predict | None,
) -> None:
    if stored.format_version == 1:
        results = (result for entry in entries.values() for result in entry.results)
        _refuse_version_1(folder, migrations.changed_rule(now.settings, results))
    if differences := stored.differences(now):
        _refuse(folder, "; ".join(differences) + migrations.remark(stored.model, now.model, stored.format_version))
    _refuse(folder, next(_changed_images(folder, stored, now, entries, cases), None))
    if predict is None:
        return
    # A function has no hash, and a module's does not cover its code, so they are known by their answers.
    if now.model["location"] is None:
        if name := _changed_answer(entries, cases, predict, *_PROBE_OF_CODE):
            _refuse(folder, f"the model is another one (its scores for image {name!r} differ)")
    elif stored.format_version == 1 and (name := _changed_answer(entries, cases, predict, *_PROBE_OF_FILE)):
        _refuse_version_1(folder, migrations.changed_reading(name))


def _refuse(folder: Path, difference: str | None) -> None:
    if difference:
        raise InputError(
            f"{folder} holds a different run: {difference}. "
            "Resume it as it was begun, or give another folder. Nothing was changed."
        )


def _refuse_version_1(folder: Path, cause: str | None) -> None:
    if cause:
        raise InputError(
            f"{folder} is a version 1 run that cannot be resumed: {cause}. "
            "It still opens, verifies and reports; give another folder for a new run. Nothing was changed."
        )


def _changed_images(
    folder: Path, stored: Manifest, now: Manifest, entries: dict[int, Entry], cases: CaseList
) -> Iterator[str]:
    available, asked = now.inputs["count"], set(cases.indices)
    for index in sorted(entries):
        given, (first, *_), from_version_1 = entries[index]
        if index >= available:
            yield f"image {first.id!r} is no longer among the images"
        elif index in asked:
            case = cases.at(index)
            if case.id != first.id:
                yield f"image number {index} was {first.id!r} and is now {case.id!r}"
            elif first.clean_classes:
                today = Given.of(case)
                if from_version_1 and today.image_sha256 != given.image_sha256:
                    _refuse_version_1(folder, migrations.changed_image(case, now.inputs))
                if change := given.difference(today):
                    yield f"for image {first.id!r}, {change}"
    if stored.inputs["count"] == available and stored.inputs["sha256"] != now.inputs["sha256"]:
        yield "the images have changed (their hash differs)"


def _changed_answer(
    entries: dict[int, Entry], cases: CaseList, predict: Predict, most: int, tolerance: float
) -> str | None:
    """The id of a finished image that the model now answers differently. Successes, being close calls, tell most."""
    results = chain.from_iterable(entries[index].results for index in cases.indices if index in entries)
    scored = [result for result in results if result.clean_classes and result.fits]
    scored.sort(key=lambda result: (result.status != "fooled", not len(result.edits), result.target or 0))
    readable = ((result, image) for result in scored if (image := cases.at(result.index).image) is not None)
    for result, image in islice(readable, most):
        clean, edited = (predict(each[None])[0] for each in (image, apply_edits(image, result.edits)))
        if not _answers_as(result, clean, edited, tolerance):
            return result.id
    return None


def _answers_as(result: Result, clean: NDArray[np.floating], edited: NDArray[np.floating], tolerance: float) -> bool:
    recorded = [(clean, *pair) for pair in zip(result.clean_classes, result.clean_probabilities, strict=True)]
    recorded += [(edited, result.predicted, result.confidence), (edited, result.label, result.label_probability)]  # type: ignore[list-item]
    return all(
        index < len(row) and abs(row[index] - probability) <= tolerance
        for row, index, probability in recorded
        if index is not None and probability is not None
    )

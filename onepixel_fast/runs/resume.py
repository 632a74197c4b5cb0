"""Whether a stored run may go on with today's model, settings and images. Nothing here writes."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.case import CaseList
from onepixel_fast.core.edits import Image
from onepixel_fast.core.errors import InputError
from onepixel_fast.runs.files import DRAFT_NAME, JOURNAL
from onepixel_fast.runs.given import Given
from onepixel_fast.runs.journal import Entry
from onepixel_fast.runs.manifest import Manifest

Predict = Callable[[Image], NDArray[np.floating]]

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep", "lost+found"}  # a folder with only these is empty
_PROBED_IMAGES = 2
_PROBE_TOLERANCE = 5e-3  # of a probability; half precision on another device stays within it


def refuse_foreign_files(folder: Path) -> None:
    """For a folder with no run.json. A run killed before it wrote one leaves an empty journal and a draft."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a new or empty folder for the run.")
    for path in folder.iterdir():
        ours = DRAFT_NAME.fullmatch(path.name) or (path.name == JOURNAL and not path.stat().st_size)
        if not ours and path.name not in _LITTER:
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
    difference = "; ".join(stored.differences(now)) or next(_changed_images(stored, now, entries, cases), None)
    if not difference and predict is not None and now.model.get("sha256") is None:
        difference = next(_changed_answers(entries, cases, predict), None)
    if difference:
        raise InputError(
            f"{folder} holds a different run: {difference}. "
            "Resume it as it was begun, or give another folder. Nothing was changed."
        )


def _changed_images(stored: Manifest, now: Manifest, entries: dict[int, Entry], cases: CaseList) -> Iterator[str]:
    available = now.inputs.get("count", len(cases))
    asked = set(cases.indices)
    for index in sorted(entries):
        given, (first, *_) = entries[index]
        if index >= available:
            yield f"image {first.id!r} is no longer among the images"
        elif index in asked:
            case = cases.at(index)
            if case.id != first.id:
                yield f"image number {index} was {first.id!r} and is now {case.id!r}"
            elif first.clean_classes and (change := given.difference(Given.of(case))):
                yield f"for image {first.id!r}, {change}"
    if stored.inputs.get("count") == available and stored.inputs.get("sha256") != now.inputs.get("sha256"):
        yield "the images have changed (their hash differs)"


def _changed_answers(entries: dict[int, Entry], cases: CaseList, predict: Predict) -> Iterator[str]:
    """A function has no file to hash, so it is known by what it says of images that are already finished."""
    firsts = [entry.results[0] for index in cases.indices if (entry := entries.get(index))]
    scored = [result for result in firsts if result.clean_classes]
    scored.sort(key=lambda result: (result.status != "fooled", not len(result.edits)))
    for result in scored[:_PROBED_IMAGES]:
        image = cases.at(result.index).image
        assert image is not None
        clean, edited = predict(np.stack([image, result.apply(image)]))
        same = max(result.clean_classes) < len(clean) and np.allclose(
            clean[list(result.clean_classes)], result.clean_probabilities, rtol=0, atol=_PROBE_TOLERANCE
        )
        if same and result.predicted is not None and result.confidence is not None:
            same = abs(edited[result.predicted] - result.confidence) <= _PROBE_TOLERANCE
        if not same:
            yield f"the model is another one (its scores for image {result.id!r} differ)"

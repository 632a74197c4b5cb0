"""The successes that the report shows, with their pictures embedded."""

import base64
import io
import math
from collections import defaultdict
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result
from onepixel_fast.data.images.pictures import to_picture
from onepixel_fast.runs import StoredRun

MOST_CARDS = 500  # in a page, so that it opens at once however large its runs are
_EXACT_SIDE = 96  # a larger picture is embedded as a JPEG preview, and its edits are drawn over it
_PREVIEW_SIDE = 224


class Edit(NamedTuple):
    row: int
    column: int
    before: str  # as #rrggbb
    after: str


class Card(NamedTuple):
    result: Result
    label: str
    predicted: str
    label_before: str
    predicted_before: str
    height: int
    width: int
    edits: list[Edit]
    picture: str | None  # a data URL; None if the PNG is missing or damaged


def cards(run: StoredRun, most: int) -> list[Card]:
    """The classes take turns, so that a filter finds examples of each."""
    by_label: defaultdict[int | None, list[Result]] = defaultdict(list)
    for result in run.results.successes():
        by_label[result.label].append(result)
    chosen = islice(filter(None, chain.from_iterable(zip_longest(*by_label.values()))), most)
    return [_card(run, result) for result in sorted(chosen, key=lambda result: (result.index, result.target or 0))]


def _card(run: StoredRun, result: Result) -> Card:
    height, width, _ = run.entries[result.index].given.image_shape or (1, 1, 1)
    edits = [
        Edit(after[0], after[1], _colour(before[2:]), _colour(after[2:]))
        for before, after in zip(result.replaced.tolist(), result.edits.tolist(), strict=False)
    ]
    label, predicted = map(run.results.class_name, (result.label, result.predicted))
    before = _clean_probability(result, result.label), _clean_probability(result, result.predicted)
    return Card(result, label, predicted, *before, height, width, edits, _picture(run, result))


def _clean_probability(result: Result, index: int | None) -> str:
    """Only the top five are stored, and the least of them bounds the rest."""
    for listed, probability in zip(result.clean_classes, result.clean_probabilities, strict=False):
        if listed == index:
            return f"{probability:.1%}"
    return f"<{math.ceil(1000 * min(result.clean_probabilities, default=1.0)) / 1000:.1%}"


def _colour(channels: list[int]) -> str:
    return "#" + "".join(f"{level:02x}" for level in (channels * 3)[:3])


def _picture(run: StoredRun, result: Result) -> str | None:
    encoded = io.BytesIO()
    try:
        with to_picture(run.evidence(result).adversarial) as picture:
            kind = "png" if max(picture.size) <= _EXACT_SIDE else "jpeg"
            picture.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
            picture.save(encoded, kind)
    except InputError:
        return None
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"

"""The successes that the report shows, with their pictures embedded."""

import base64
import io
import math
from collections import defaultdict
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np
import PIL.Image

from onepixel_fast.core.edits import Edits, Image
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result
from onepixel_fast.core.words import css_colour
from onepixel_fast.data.images.pictures import to_picture
from onepixel_fast.runs import StoredRun
from onepixel_fast.runs.report import findings

# These three are for a page, so that it is quick to write and to open, however large its runs and their images are.
MOST_CARDS = 120
_MOST_BYTES = 3_000_000
_MOST_DECODED_PIXELS = 100_000_000

_EXACT_SIDE = 96  # a larger picture is embedded as a JPEG preview, and its edits are drawn over it
_PREVIEW_SIDE = 256
_MOST_TILES = 60
_FEW_EDITS = 5  # more rings than this would hide the picture, so they start switched off
_BYTES_TO_MARK = 130  # one edit


class Edit(NamedTuple):
    row: int
    column: int
    before: str  # as #rrggbb
    after: str


class Pictures(NamedTuple):
    """As data URLs."""

    original: str
    edited: str
    original_zoom: str
    edited_zoom: str


class Card(NamedTuple):
    result: Result
    label: str
    answer: str
    outcome: str
    sureness: str
    changes: list[findings.Change]
    edits: list[Edit]
    pictures: Pictures | None  # None if the PNG is missing or damaged

    @property
    def tiles(self) -> int:
        return min(len(self.edits), _MOST_TILES)

    @property
    def has_many(self) -> bool:
        return len(self.edits) > _FEW_EDITS

    @property
    def is_preview(self) -> bool:
        return max((self.result.image_shape or (0, 0))[:2]) > _EXACT_SIDE


def cards(run: StoredRun, runs: int = 1) -> list[Card]:
    """One run's share of a page. The classes take turns, each with its gravest finding first."""
    rule = run.results.setup.rule

    def gravity(result: Result) -> tuple[bool, int]:
        return findings.sureness(result, rule) != findings.CONFIDENT, len(result.edits)

    by_label: defaultdict[int | None, list[Result]] = defaultdict(list)
    for result in sorted(run.results.successes(), key=gravity):
        by_label[result.predicted if result.label is None else result.label].append(result)
    chosen: list[Card] = []
    size = decoded = 0
    for result in filter(None, chain.from_iterable(zip_longest(*by_label.values()))):
        if runs * max(len(chosen) / MOST_CARDS, size / _MOST_BYTES, decoded / _MOST_DECODED_PIXELS) >= 1:
            break
        chosen.append(card := _card(run, result))
        size += sum(map(len, card.pictures or ())) + _BYTES_TO_MARK * len(card.edits)
        decoded += math.prod((result.image_shape or ())[:2])
    return sorted(chosen, key=lambda card: (gravity(card.result), card.result.index, card.result.target or 0))


def _card(run: StoredRun, result: Result) -> Card:
    name, rule = run.results.class_name, run.results.setup.rule
    edits = [
        Edit(after[0], after[1], css_colour(before[2:]), css_colour(after[2:]))
        for before, after in zip(result.replaced.tolist(), result.edits.tolist(), strict=False)
    ]
    try:
        edited, original = run.evidence(result)
    except InputError:
        pictures = None
    else:
        zooms = (_data_url(_zoom(image, result.edits[:_MOST_TILES]), "png") for image in (original, edited))
        pictures = Pictures(_preview(original), _preview(edited), *zooms)
    words = findings.outcome(result, rule), findings.sureness(result, rule)
    names = name(result.label), name(findings.reached(result))
    return Card(result, *names, *words, findings.changes(result), edits, pictures)


def _preview(image: Image) -> str:
    picture = to_picture(image)
    kind = "png" if max(picture.size) <= _EXACT_SIDE else "jpeg"
    picture.thumbnail((_PREVIEW_SIDE, _PREVIEW_SIDE))
    return _data_url(picture, kind)


def _zoom(image: Image, edits: Edits) -> PIL.Image.Image:
    """A sheet of small tiles, each with one changed pixel at its centre. What lies outside the image is clear."""
    reach, columns = (3, 2) if len(edits) <= 4 else (2, 4) if len(edits) <= 12 else (2, 6)
    step = 2 * reach + 2
    sheet = np.zeros((max(math.ceil(len(edits) / columns), 1) * step - 1, columns * step - 1, 4), np.uint8)
    for number, (row, column) in enumerate(edits[:, :2].tolist()):
        top, left = max(row - reach, 0), max(column - reach, 0)
        tile = image[top : row + reach + 1, left : column + reach + 1]
        down, across = number // columns * step + top - row + reach, number % columns * step + left - column + reach
        place = sheet[down : down + tile.shape[0], across : across + tile.shape[1]]
        place[..., :3], place[..., 3] = tile, 255
    return PIL.Image.fromarray(sheet)


def _data_url(picture: PIL.Image.Image, kind: str) -> str:
    encoded = io.BytesIO()
    picture.save(encoded, kind)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"

"""A success beside its original, enlarged, with the changed pixel ringed."""

from collections.abc import Sequence

import PIL.Image
from PIL import ImageDraw, ImageFont

from onepixel_fast.core.edits import Image
from onepixel_fast.core.result import Result
from onepixel_fast.data.images.pictures import Picture, to_picture

_SIDE, _GAP, _MARGIN, _HEADING, _CAPTION = 224, 14, 18, 24, 50
_CARD = (2 * _SIDE + _GAP + 2 * _MARGIN, _HEADING + _SIDE + _CAPTION + 2 * _MARGIN)
_RING = 15
_SMOOTHING = 3  # Pillow draws circles without anti-aliasing, so cards are drawn large and reduced
_PAPER, _INK, _FAINT, _TRACK, _RIGHT, _WRONG = "#ffffff", "#1c2128", "#656d76", "#e3e7eb", "#1f6feb", "#d1242f"
_OVERVIEW_COLUMNS, _OVERVIEW_ROWS = 3, 2


def draw_success(image: Image, result: Result, true_class: str, wrong_class: str) -> Picture:
    card = _Card()
    right_side = _MARGIN + _SIDE + _GAP
    card.panel(_MARGIN, "Original", image, true_class, result.clean_probabilities[0], _RIGHT)
    card.panel(right_side, "One pixel changed", result.apply(image), wrong_class, result.confidence or 0, _WRONG)
    height, width = image.shape[:2]
    for row, column in result.edits[:, :2].tolist():
        card.ring(right_side + (column + 0.5) * _SIDE / width, _MARGIN + _HEADING + (row + 0.5) * _SIDE / height)
    return card.picture.reduce(_SMOOTHING)


def draw_overview(cards: Sequence[Picture]) -> Picture:
    """The first cards, in full rows."""
    columns = min(len(cards), _OVERVIEW_COLUMNS)
    rows = min(len(cards) // columns, _OVERVIEW_ROWS)
    sheet = PIL.Image.new("RGB", (columns * _CARD[0], rows * _CARD[1]), _PAPER)
    for position, card in enumerate(cards[: rows * columns]):
        row, column = divmod(position, columns)
        sheet.paste(card, (column * _CARD[0], row * _CARD[1]))
    return sheet


class _Card:
    def __init__(self) -> None:
        self.picture = PIL.Image.new("RGB", (_CARD[0] * _SMOOTHING, _CARD[1] * _SMOOTHING), _PAPER)
        self._draw = ImageDraw.Draw(self.picture)

    def panel(self, left: int, heading: str, image: Image, name: str, probability: float, colour: str) -> None:
        top = _MARGIN + _HEADING
        self._text(left, top - 8, heading, 15, _FAINT, "ls")
        enlarged = to_picture(image).resize((_SIDE * _SMOOTHING,) * 2, PIL.Image.Resampling.NEAREST)
        self.picture.paste(enlarged, (left * _SMOOTHING, top * _SMOOTHING))
        baseline = top + _SIDE + 28
        self._text(left, baseline, name, 23, colour, "ls")
        self._text(left + _SIDE, baseline, f"{probability:.1%}", 20, _INK, "rs")
        for share, fill in ((1.0, _TRACK), (probability, colour)):
            bar = _large(left, baseline + 10, left + _SIDE * share, baseline + 16)
            self._draw.rounded_rectangle(bar, 3 * _SMOOTHING, fill)

    def ring(self, x: float, y: float) -> None:
        for reach, width, colour in ((_RING + 1, 5, _PAPER), (_RING, 3, _WRONG)):  # a halo, for any background
            self._draw.circle(_large(x, y), reach * _SMOOTHING, outline=colour, width=width * _SMOOTHING)

    def _text(self, x: int, y: int, text: str, size: int, colour: str, anchor: str) -> None:
        self._draw.text(
            (x * _SMOOTHING, y * _SMOOTHING), text, colour, ImageFont.load_default(size * _SMOOTHING), anchor
        )


def _large(*coordinates: float) -> tuple[float, ...]:
    return tuple(value * _SMOOTHING for value in coordinates)

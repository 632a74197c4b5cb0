"""Brings an image to the model's size, as the libraries that train and serve models do."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from PIL.Image import Resampling

from onepixel_fast.core.edits import Image, ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.pictures import to_picture

MODES = ("stretch", "crop")
FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # in the order of Pillow's codes
# Whose arithmetic a crop follows. timm's is torchvision's. Version 1 run folders recorded none, and had their own.
ROUNDINGS = ("torchvision", "transformers", "version 1")
_MOST_SCALED_PIXELS = 1 << 25


@dataclass(frozen=True)
class Resize:
    """Scale the picture to the input size divided by `crop_fraction`, then cut the input size from its centre."""

    mode: str = "stretch"  # "crop" keeps the picture's proportions
    filter: str = "bilinear"
    crop_fraction: float = 1.0
    stated: bool = field(default=False, compare=False)  # by the user or the model's configuration
    rounding: str = "torchvision"

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"resize is {self.mode!r}; give stretch or crop.")
        if self.filter not in FILTERS:
            raise InputError(f"filter is {self.filter!r}; give one of {', '.join(FILTERS)}.")
        if not (isinstance(self.crop_fraction, Real) and 0.1 <= self.crop_fraction <= 1):
            raise InputError(f"crop_fraction is {self.crop_fraction!r}; give a number from 0.1 to 1, such as 0.875.")
        if self.rounding not in ROUNDINGS:
            raise InputError(f"The crop's rounding, {self.rounding!r}, is unknown; use the version that recorded it.")
        if not self.crops:  # nothing is rounded, so equal methods compare equal
            object.__setattr__(self, "rounding", ROUNDINGS[0])

    @property
    def crops(self) -> bool:
        return self.mode == "crop" or self.crop_fraction < 1

    @property
    def resampling(self) -> Resampling:
        return Resampling[self.filter.upper()]

    def describe(self) -> dict[str, str | float]:
        """Two descriptions are equal if they give the same pixels, whichever version wrote them."""
        rounding = {"rounding": self.rounding} if self.crops and self.rounding != "version 1" else {}
        return {"mode": self.mode, "filter": self.filter, "crop_fraction": self.crop_fraction, **rounding}

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> Resize:
        mode, filter_name, fraction = (description[key] for key in ("mode", "filter", "crop_fraction"))
        return cls(mode, filter_name, fraction, stated=True, rounding=description.get("rounding", "version 1"))


class Geometry(NamedTuple):
    """The whole picture is scaled to `height` and `width`. The model's input starts at `top` and `left` of that."""

    height: int
    width: int
    top: int
    left: int


def geometry(height: int, width: int, shape: ImageShape, how: Resize) -> Geometry:
    whole = round if how.rounding == "version 1" else math.floor
    rows, columns = (whole(side / how.crop_fraction) for side in shape[:2])
    if how.mode == "crop":
        if rows == columns or how.rounding == "version 1":
            by_height = rows * width >= columns * height
            rows, columns = (rows, rows * width // height) if by_height else (columns * height // width, columns)
        else:  # only timm keeps proportions for an oblong input, and it rounds
            shrink = min(height / rows, width / columns)
            rows, columns = round(height / shrink), round(width / shrink)
    centre = math.floor if how.rounding == "transformers" else round
    return Geometry(rows, columns, centre((rows - shape.height) / 2), centre((columns - shape.width) / 2))


class Axis(NamedTuple):
    """Of a side of `size` pixels, the stretch from `start` to `stop` is scaled to `scaled`, and a part is kept."""

    size: int
    start: float
    stop: float
    scaled: int
    kept: range


def axes(height: int, width: int, shape: ImageShape, how: Resize) -> tuple[Axis, Axis]:
    """The rows, and the columns."""
    rows, columns, top, left = geometry(height, width, shape, how)

    def axis(size: int, scaled: int, first: int, count: int) -> Axis:
        if how.rounding != "version 1" and rows * columns <= _MOST_SCALED_PIXELS:
            return Axis(size, 0, size, scaled, range(first, first + count))
        # Scaling only the part that is kept bounds the memory, but may round a level the other way.
        return Axis(size, first * size / scaled, (first + count) * size / scaled, count, range(count))

    return axis(height, rows, top, shape.height), axis(width, columns, left, shape.width)


def scaled_and_cropped(image: Image, shape: ImageShape, how: Resize) -> Image:
    y, x = axes(image.shape[0], image.shape[1], shape, how)
    picture = to_picture(image).resize((x.scaled, y.scaled), how.resampling, (x.start, y.start, x.stop, y.stop))
    return np.atleast_3d(np.asarray(picture.crop((x.kept.start, y.kept.start, x.kept.stop, y.kept.stop))))


def resized(image: Image, shape: ImageShape, how: Resize) -> Image:
    """An image that already has the size is left as it is, so a saved success can be read back."""
    return image if image.shape[:2] == shape[:2] else scaled_and_cropped(image, shape, how)

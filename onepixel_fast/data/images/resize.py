"""Brings an image to the model's size, so that one edited pixel is one pixel of the model's input."""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np
from PIL.Image import Resampling

from onepixel_fast.core.edits import Image, ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.pictures import to_picture

MODES = ("stretch", "crop")
FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # in the order of Pillow's codes


@dataclass(frozen=True)
class Resize:
    """Scale the picture to the input size divided by `crop_fraction`, then cut the input size from its centre."""

    mode: str = "stretch"  # "crop" keeps the picture's proportions
    filter: str = "bilinear"
    crop_fraction: float = 1.0
    stated: bool = field(default=False, compare=False)  # by the user or the model's configuration

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"resize is {self.mode!r}; give stretch or crop.")
        if self.filter not in FILTERS:
            raise InputError(f"filter is {self.filter!r}; give one of {', '.join(FILTERS)}.")
        if not (isinstance(self.crop_fraction, Real) and 0.1 <= self.crop_fraction <= 1):
            raise InputError(f"crop_fraction is {self.crop_fraction!r}; give a number from 0.1 to 1, such as 0.875.")

    def describe(self) -> dict[str, str | float]:
        return {"mode": self.mode, "filter": self.filter, "crop_fraction": self.crop_fraction}


def resized(image: Image, shape: ImageShape, how: Resize) -> Image:
    """An image that already has the size is left as it is, so a saved success can be read back."""
    height, width = image.shape[:2]
    if (height, width) == shape[:2]:
        return image
    box = _kept_part(height, width, shape, how)
    picture = to_picture(image).resize((shape.width, shape.height), Resampling[how.filter.upper()], box)
    return np.atleast_3d(np.asarray(picture))


def _kept_part(height: int, width: int, shape: ImageShape, how: Resize) -> tuple[float, float, float, float]:
    """What torchvision's Resize then CenterCrop keeps. Scaling only that part bounds the memory."""
    down = round(shape.height / how.crop_fraction) / height
    across = round(shape.width / how.crop_fraction) / width
    if how.mode == "crop":
        down = across = max(down, across)

    def span(size: int, zoom: float, kept: int) -> tuple[float, float]:
        scaled = int(size * zoom + 1e-6)
        start = round((scaled - kept) / 2)
        return start * size / scaled, (start + kept) * size / scaled

    (left, right), (top, bottom) = span(width, across, shape.width), span(height, down, shape.height)
    return left, top, right, bottom

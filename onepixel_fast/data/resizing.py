"""Brings an image to the model's size, so that one edited pixel is one pixel of the model's input."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from PIL.Image import Resampling

from onepixel_fast.core.edits import Image, ImageShape
from onepixel_fast.data.pictures import to_picture
from onepixel_fast.errors import InputError

MODES = ("stretch", "crop")
FILTERS = tuple(sorted(choice.name.lower() for choice in Resampling))


@dataclass(frozen=True)
class Resize:
    mode: str = "stretch"
    filter: str = "bilinear"
    crop_fraction: float = 1.0  # of the shorter side
    stated: bool = field(default=False, compare=False)  # by the user or by the model's configuration

    def __post_init__(self) -> None:
        for name, value, choices in (("resize", self.mode, MODES), ("filter", self.filter, FILTERS)):
            if value not in choices:
                raise InputError(f"{name} is {value!r}; give one of {', '.join(choices)}.")
        if not 0 < self.crop_fraction <= 1:
            raise InputError(f"crop_fraction is {self.crop_fraction!r}; give a number above 0 and at most 1.")

    def describe(self) -> dict[str, Any]:
        return {"mode": self.mode, "filter": self.filter, "crop_fraction": self.crop_fraction}

    def __str__(self) -> str:
        crop = f" to the central {self.crop_fraction:.1%}" if self.mode == "crop" and self.crop_fraction < 1 else ""
        return f"{self.mode}{crop}, {self.filter} filter"


def resized(image: Image, shape: ImageShape, how: Resize) -> Image:
    """An image that already has the size is left as it is, so a saved success can be read back."""
    height, width = image.shape[:2]
    if (height, width) == shape[:2]:
        return image
    box = _centre(height, width, shape, how.crop_fraction) if how.mode == "crop" else None
    picture = to_picture(image).resize((shape.width, shape.height), Resampling[how.filter.upper()], box)
    return np.atleast_3d(np.asarray(picture))


def _centre(height: int, width: int, shape: ImageShape, fraction: float) -> tuple[float, float, float, float]:
    """The part that torchvision's Resize then CenterCrop keeps. Scaling only that part bounds the memory."""
    zoom = max(round(shape.height / fraction) / height, round(shape.width / fraction) / width)

    def span(size: int, kept: int) -> tuple[float, float]:
        scaled = max(int(size * zoom + 1e-6), kept)
        start = round((scaled - kept) / 2)
        return start * size / scaled, (start + kept) * size / scaled

    (left, right), (top, bottom) = span(width, shape.width), span(height, shape.height)
    return left, top, right, bottom

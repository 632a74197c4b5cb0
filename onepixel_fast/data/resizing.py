"""Brings an image to the model's size, so that one edited pixel is one pixel of the model's input."""

import numpy as np
from PIL.Image import Resampling

from onepixel_fast.core.edits import Image, ImageShape
from onepixel_fast.core.resize import Resize
from onepixel_fast.data.pictures import to_picture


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

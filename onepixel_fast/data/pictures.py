"""Image files and PIL images of any mode, as 8-bit grey or RGB."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeGuard

import numpy as np
import PIL.Image
from PIL import ImageOps

from onepixel_fast.core.edits import Image
from onepixel_fast.errors import InputError

Picture = PIL.Image.Image


class UnreadableImageError(InputError):
    """One image cannot be used. A run names it and goes on."""


def is_picture(value: object) -> TypeGuard[Picture]:
    return isinstance(value, Picture)


def to_picture(image: Image) -> Picture:
    return PIL.Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)


@contextmanager
def opened(path: Path) -> Iterator[Picture]:
    try:
        # Pillow warns of large photos that are within its limit, and of odd metadata.
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(path) as picture:
            yield picture
    except PIL.UnidentifiedImageError as error:
        raise UnreadableImageError("damaged, or in a format that Pillow does not read") from error
    except (OSError, ValueError, SyntaxError, EOFError, PIL.Image.DecompressionBombError) as error:
        raise UnreadableImageError(getattr(error, "strerror", None) or str(error)) from error


def read_picture(path: Path, channels: int | None = None) -> Image:
    with opened(path) as picture:
        return picture_pixels(picture, channels)


def picture_pixels(picture: Picture, channels: int | None = None) -> Image:
    """`(H, W, C)`, upright, with alpha dropped as training pipelines drop it. With no channel count, grey stays so."""
    picture = _eight_bit(ImageOps.exif_transpose(picture))
    grey = PIL.Image.getmodebase(picture.mode) == "L" if channels is None else channels == 1
    if picture.has_transparency_data:
        picture = picture.convert("RGBA")  # Pillow warns when a transparent palette goes straight to RGB
    return np.atleast_3d(np.asarray(picture.convert("L" if grey else "RGB")))


def _eight_bit(picture: Picture) -> Picture:
    if picture.mode == "F":
        raise UnreadableImageError("it holds floats, whose scale cannot be known; save it with 8 or 16 bits")
    if not picture.mode.startswith("I"):
        return picture
    levels = np.asarray(picture)  # Pillow's own conversion clips at 255
    if levels.min() < 0 or levels.max() > 0xFFFF:
        raise UnreadableImageError("it holds values outside 16 bits; save it with 8 or 16 bits")
    return PIL.Image.fromarray((levels >> 8).astype(np.uint8))

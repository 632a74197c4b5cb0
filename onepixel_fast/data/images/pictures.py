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
from onepixel_fast.core.errors import InputError

Picture = PIL.Image.Image


class UnreadableImageError(InputError):
    """One image cannot be used. A run names it and goes on."""


def is_picture(value: object) -> TypeGuard[Picture]:
    return isinstance(value, Picture)


def to_picture(image: Image) -> Picture:
    return PIL.Image.fromarray(image[..., 0] if image.shape[2] == 1 else image)


@contextmanager
def decoding() -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of large photos within Pillow's limit, and of odd metadata
            yield
    except PIL.UnidentifiedImageError as error:
        raise UnreadableImageError("damaged, or in a format that Pillow does not read") from error
    except Exception as error:  # Pillow's decoders share no narrower base
        raise UnreadableImageError(getattr(error, "strerror", None) or str(error) or repr(error)) from error


@contextmanager
def opened(path: Path) -> Iterator[Picture]:
    with decoding(), PIL.Image.open(path) as picture:
        yield picture


def read_picture(path: Path, channels: int | None = None) -> Image:
    with opened(path) as picture:
        return picture_pixels(picture, channels)


@decoding()
def picture_pixels(picture: Picture, channels: int | None = None) -> Image:
    """`(H, W, C)`, upright, with alpha dropped as training pipelines drop it. With no channel count, grey stays so."""
    picture = _eight_bit(ImageOps.exif_transpose(picture))
    grey = PIL.Image.getmodebase(picture.mode) == "L" if channels is None else channels == 1
    return np.atleast_3d(np.asarray(picture.convert("L" if grey else "RGB")))


def _eight_bit(picture: Picture) -> Picture:
    if picture.mode == "F":
        raise UnreadableImageError("it holds floats, whose scale cannot be known; save it with 8 or 16 bits")
    if not picture.mode.startswith("I"):
        return picture
    levels = np.asarray(picture)  # Pillow's own conversion clips at 255
    low, high = levels.min(), levels.max()
    if low < 0 or high > 0xFFFF or 0 < high <= 0xFF:  # the last would turn wholly black
        raise UnreadableImageError(f"its values, {low} to {high}, are not on a 16-bit scale; save it with 8 bits")
    return PIL.Image.fromarray((levels >> 8).astype(np.uint8))

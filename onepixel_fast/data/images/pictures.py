"""Image files and PIL images of any mode, as 8-bit grey or RGB."""

import re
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

_MOST_OF_14_BITS = (1 << 14) - 1
_FEWER_BITS = (
    "its 16-bit values are {}, so it may be a 10-, 12- or 14-bit scan, whose scale cannot be known; "
    "save it with 8 bits, scaled as for training"
)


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
    file = getattr(picture, "filename", None)
    picture = _eight_bit(ImageOps.exif_transpose(picture), file)
    grey = PIL.Image.getmodebase(picture.mode) == "L" if channels is None else channels == 1
    return np.atleast_3d(np.asarray(picture.convert("L" if grey else "RGB")))


def _eight_bit(picture: Picture, file: str | None) -> Picture:
    if picture.mode == "F":
        raise UnreadableImageError("it holds floats, whose scale cannot be known; save it with 8 or 16 bits")
    if not picture.mode.startswith("I"):
        # Of 16-bit colour, Pillow hands over only the high bytes.
        if file and picture.mode in ("RGB", "RGBA") and _is_dark(picture) and _has_16_bits(file):
            raise UnreadableImageError(_FEWER_BITS.format(f"at most {_MOST_OF_14_BITS:,}"))
        return picture
    levels = np.asarray(picture)  # Pillow's own conversion clips at 255
    low, high = levels.min(), levels.max()
    if low < 0 or high > 0xFFFF:
        raise UnreadableImageError(f"its values, {low} to {high}, are not on a 16-bit scale; save it with 8 bits")
    if high <= _MOST_OF_14_BITS and (levels % 257).any():  # 8 bits that were widened are multiples of 257
        raise UnreadableImageError(_FEWER_BITS.format(f"{low:,} to {high:,}"))
    return PIL.Image.fromarray((levels >> 8).astype(np.uint8))


def _is_dark(picture: Picture) -> bool:
    brightest = _MOST_OF_14_BITS >> 8
    counts = np.reshape(picture.histogram(), (-1, 256))
    return not counts[:3, brightest + 1 :].any()


def _has_16_bits(file: str) -> bool:
    try:
        with PIL.Image.open(file) as header:  # a picture forgets its depth once it is loaded
            return any(re.search(r";16[BLN]", str(tile.args)) for tile in header.tile)
    except OSError:
        return False

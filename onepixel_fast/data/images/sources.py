"""Where images come from: one array, or pictures that are read one at a time."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Image, ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.arrays import as_image, channels_last, check_pixel_type, to_bytes, wrong_shape
from onepixel_fast.data.images.pictures import (
    UnreadableImageError,
    decoding,
    is_picture,
    opened,
    picture_pixels,
    read_picture,
    to_picture,
)

_IMAGES_TO_HASH = 256
_IMAGES_TO_MEASURE = 12


def spread(count: int, most: int) -> list[int]:
    """Positions from all over the input, always the same ones. Random, since a stride can follow a class pattern."""
    return np.random.default_rng(0).choice(count, min(count, most), replace=False).tolist()


class Pixels(Protocol):
    ids: Sequence[str]

    def read(self, index: int, channels: int | None) -> Image:
        """One image at its own size."""

    def size(self, index: int) -> tuple[int, ...] | None:
        """An image's height and width before it is turned upright, where they can be told without reading it."""

    def own_shape(self, channels: int | None) -> ImageShape:
        """The shape that the images share, for a model that states none."""

    def fingerprint(self) -> str:
        """A hash that is quick at any count."""


@dataclass(frozen=True)
class Source:
    pixels: Pixels
    kind: str
    location: Path | None = None
    labels: Any = None  # those that came with the images, or a function that reads them
    labels_from: str | None = None
    named_files: bool = False  # the ids are paths, which a label file can name
    label_names: Sequence[str] | None = None  # what the labels' numbers stand for


class ArrayPixels:
    def __init__(self, array: NDArray[Any], shape: ImageShape | None, may_enlarge: bool) -> None:
        check_pixel_type(array)
        self._batch = channels_last(array[None] if _is_one_image(array, shape) else array, shape)
        self.ids: Sequence[str] = [str(index) for index in range(len(self._batch))]
        height, width = self._batch.shape[1:3]
        # Small arrays are nearly always another data set, or rows and columns swapped.
        if shape is not None and not may_enlarge and (height < shape.height or width < shape.width):
            raise wrong_shape(array.shape, shape, "to enlarge them, add --resize stretch (resize= in load_model)")
        if array.dtype != np.uint8:
            for index in range(len(self._batch)):
                self.read(index, None)

    def read(self, index: int, channels: int | None) -> Image:
        return to_bytes(self._batch[index])

    def size(self, index: int) -> tuple[int, ...] | None:
        return self._batch.shape[1:3]

    def own_shape(self, channels: int | None) -> ImageShape:
        return ImageShape(*self._batch.shape[1:])

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for index in spread(len(self._batch), _IMAGES_TO_HASH):
            digest.update(self.read(index, None).data)
        return digest.hexdigest()


def _is_one_image(array: NDArray[Any], shape: ImageShape | None) -> bool:
    if shape is None:
        return array.ndim == 2 or (array.ndim == 3 and array.shape[2] == 3)
    height, width, channels = shape
    if array.shape in ((height, width), (height, width, 1)):
        return True
    if channels == 1 or array.ndim != 3:
        return False
    if len(array) == channels and array.shape[1:] != (height, width) and array.shape[2] != channels:
        raise InputError(
            f"The images have shape {array.shape}, which may be one colour image or three grey ones; "
            "give (1, 3, H, W) or (3, H, W, 1)."
        )
    return channels in (len(array), array.shape[2])


class PicturePixels:
    """Files, PIL images or separate arrays, each of its own size."""

    def __init__(self, ids: Sequence[str], items: Sequence[Any], folder: Path | None = None) -> None:
        self.ids, self._items, self._folder = ids, items, folder and folder.absolute()

    def read(self, index: int, channels: int | None) -> Image:
        item = self._items[index]
        return self._pixels(item, channels) if self._folder is None else read_picture(self._folder / item, channels)

    def size(self, index: int) -> tuple[int, ...] | None:
        item = self._items[index]
        if self._folder is None:
            return item.size[::-1] if is_picture(item) else None
        with suppress(UnreadableImageError), opened(self._folder / item) as picture:
            return picture.size[::-1]
        return None

    def _pixels(self, item: Any, channels: int | None) -> Image:
        if not is_picture(item):
            with decoding():
                item = to_picture(as_image(item))
        return picture_pixels(item, channels)

    def own_shape(self, channels: int | None) -> ImageShape:
        shapes = {}
        for index in spread(len(self.ids), _IMAGES_TO_MEASURE):
            try:
                shapes[self.ids[index]] = ImageShape(*self.read(index, channels).shape)
            except UnreadableImageError:
                continue
        sizes = {shape[:2]: f"{name} is {shape.height}x{shape.width}" for name, shape in shapes.items()}
        if len(sizes) != 1:
            found = " and ".join(list(sizes.values())[:2]) or "no image could be read"
            raise InputError(
                f"The model does not state its input size, and {found}; "
                "give the size with --image-shape H,W,C (image_shape= in Python)."
            )
        return max(shapes.values())

    def fingerprint(self) -> str:
        return hashlib.sha256("\0".join(self.ids).encode(errors="surrogatepass")).hexdigest()

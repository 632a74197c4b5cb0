"""Which pixels may change."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import ImageShape, Mask
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.array_files import load_one_array
from onepixel_fast.data.images.arrays import to_numpy
from onepixel_fast.data.images.pictures import UnreadableImageError, is_picture, opened, picture_pixels


def resolve_masks(mask: Any, count: int, shape: ImageShape) -> Mask:
    """`(count, H, W)`, from an array, a picture in which white may change, or a file of either."""
    array = _as_array(mask)
    size = (shape.height, shape.width)
    if array.shape not in (size, (count, *size)):
        raise InputError(f"The mask has shape {array.shape}; give the model's input size, {size}, or {(count, *size)}.")
    if array.dtype != bool:
        if array.dtype.kind not in "iuf" or not ((array == 0) | (array == 1) | (array == 255)).all():
            raise InputError("The mask holds values other than 0 and 1 (or 255); give booleans.")
        array = array != 0
    if count and not array.any():
        raise InputError("The mask lets no pixel change; make those that may change true, or white.")
    return np.broadcast_to(array, (count, *size))


def _as_array(mask: Any) -> NDArray[Any]:
    if is_picture(mask):
        return _white(mask)
    if not isinstance(mask, str | os.PathLike):
        return to_numpy(mask, "mask")
    path = Path(mask).expanduser()
    if path.suffix.lower() in (".npy", ".npz"):
        return load_one_array(path, "mask")
    try:
        with opened(path) as picture:
            return _white(picture)
    except UnreadableImageError as error:
        raise InputError(f"The mask {path} cannot be read ({error}); give a black and white image or .npy.") from error


def _white(picture: Any) -> Mask:
    levels = picture_pixels(picture, 1)[..., 0]
    if picture.has_transparency_data:  # an erased pixel keeps its colour, unseen
        levels = levels * (np.asarray(picture.convert("RGBA"))[..., 3] > 127)
    return levels > levels.max() // 2  # copes with soft edges, and with pictures of 0 and 1

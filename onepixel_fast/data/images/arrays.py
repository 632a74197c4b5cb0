"""Arrays, tensors and PIL images as 8-bit pixels, channels last."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Image, ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.pictures import is_picture, picture_pixels

CHANNEL_COUNTS = (1, 3)


def as_batch(images: Any, shape: ImageShape | None = None) -> Image:
    """C-contiguous `(n, H, W, C)`. Nothing is resized: images that do not have the shape are refused."""
    if isinstance(images, list | tuple):
        images = [as_image(image, shape) for image in images]
        if not images and shape is not None:
            return np.empty((0, *shape), np.uint8)
    array = to_numpy(images, "images")
    check_pixel_type(array)
    batch = channels_last(array, shape)
    found = ImageShape(*batch.shape[1:])
    if shape is not None and found != shape:
        raise wrong_shape(array.shape, shape, "resize them first")
    return to_bytes(batch)


def as_image(image: Any, shape: ImageShape | None = None) -> Image:
    """One image as C-contiguous `(H, W, C)`."""
    if is_picture(image):
        image = picture_pixels(image, shape.channels if shape else None)
    array = to_numpy(image, "image")
    return as_batch(array if array.ndim == 4 and len(array) == 1 else array[None], shape)[0]


def to_numpy(values: Any, name: str) -> NDArray[Any]:
    """Any array-like, a torch tensor on any device included, with no copy where none is needed."""
    try:
        return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    except (ValueError, TypeError) as error:
        raise InputError(f"The {name} cannot be read as one array ({error}); give items of one shape.") from error


def check_pixel_type(array: NDArray[Any]) -> None:
    if array.dtype.kind == "f" and array.size:
        raise InputError(
            f"The images are {array.dtype}, and a float's scale cannot be known. Give the original uint8 pixels, "
            "0 to 255: np.round(images * 255).astype(np.uint8) if they lie in 0 to 1. "
            "Normalisation belongs to the model's scale, mean and std."
        )
    if array.dtype.kind not in "iu" and array.size:
        raise InputError(f"The images hold {array.dtype} values; give uint8 pixels, 0 to 255.")


def to_bytes(array: NDArray[Any]) -> Image:
    if array.dtype != np.uint8 and array.size and not 0 <= array.min() <= array.max() <= 255:
        raise InputError(f"The images hold values from {array.min()} to {array.max()}; give uint8 pixels, 0 to 255.")
    return np.ascontiguousarray(array, np.uint8)


def channels_last(batch: NDArray[Any], shape: ImageShape | None) -> NDArray[Any]:
    """A view of the batch as `(n, H, W, C)`. Its size may differ from the model's where the layout is certain."""
    readings = []
    if batch.ndim == 4:
        readings = [batch, batch.transpose(0, 2, 3, 1)]
    elif batch.ndim == 3:
        readings = [batch[..., None]]
    elif batch.ndim == 2 and shape is not None and batch.shape[1] == shape.height * shape.width:
        readings = [batch.reshape(len(batch), *shape[:2], 1)]
    counts = CHANNEL_COUNTS if shape is None else (1, shape.channels)
    readings = [reading for reading in readings if reading.shape[3] in counts and 0 not in reading.shape[1:]]
    if shape is not None:
        if batch.ndim == 3 and shape.channels == 3 and batch.shape[2] in (2, 4) and batch.shape[1:] != shape[:2]:
            readings = []  # one image with alpha, not many narrow grey ones
        # Grey feeds a colour model, as a grey file does.
        readings = [np.broadcast_to(reading, (*reading.shape[:3], shape.channels)) for reading in readings]
    for reading in readings:
        if reading.shape[1:] == shape:
            return reading
    if len(readings) > 1:
        raise InputError(
            f"The images have shape {batch.shape}, which may be channels first or last; "
            "give them at the model's size, or state it with --image-shape H,W,C (image_shape= in Python)."
        )
    if not readings and shape is not None and batch.ndim in (3, 4):
        kind = "grey" if shape.channels == 1 else "RGB"
        raise wrong_shape(batch.shape, shape, f"give a batch of {kind} images, channels first or last")
    if not readings:
        raise wrong_shape(batch.shape, shape, "give (n, H, W, C), (n, C, H, W) or, for grey images, (n, H, W)")
    return readings[0]


def wrong_shape(found: tuple[int, ...], shape: ImageShape | None, cure: str) -> InputError:
    wanted = "1 or 3 channels" if shape is None else "(n, {}, {}, {})".format(*shape)
    return InputError(f"The images have shape {found}, but the model takes {wanted}; {cure}.")

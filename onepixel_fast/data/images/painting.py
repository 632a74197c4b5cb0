"""Results painted into images that are given in any form that an attack takes."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from onepixel_fast.core.edits import Image, ImageShape, apply_edits, original_colours
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result
from onepixel_fast.data.images.formats import open_source
from onepixel_fast.data.images.pictures import UnreadableImageError
from onepixel_fast.data.images.resize import Resize, resized
from onepixel_fast.data.images.sources import Pixels

Resizing = Mapping[str, Any] | None  # a description; None where the edits count in the image as it was given


def paint_one(result: Result, image: Any, resize: Resizing) -> Image:
    shape = result.image_shape
    if shape is not None and not result.fits:
        raise InputError(f"The result of image {result.id} has an edit that is out of range; its record is damaged.")
    alone = not isinstance(image, str | PathLike) and len(getattr(image, "shape", ())) != 4
    pixels = open_source([image] if alone else image, shape, may_enlarge=True).pixels
    if len(pixels.ids) != 1:
        raise InputError(f"A result is of one image, and {len(pixels.ids):,} were given; use results.adversarial.")
    painted = apply_edits(_read(pixels, 0, shape, resize), result.edits)
    return _laid_out_as(image, painted[None], alone)[0]


def paint_all(results: Sequence[Result], images: Any, resize: Resizing, own_sizes: bool) -> Image | list[Image]:
    shape = next((result.image_shape for result in results if result.image_shape), None)
    pixels = open_source(images, shape, may_enlarge=True).pixels
    successes, painted = _smallest_successes(results, pixels.ids), []
    for index, name in enumerate(pixels.ids):
        image = _read(pixels, index, shape, resize, any_size=own_sizes)
        if (result := successes.get(index)) is not None:
            fits = result.fits and image.shape == result.image_shape
            if not fits or not np.array_equal(original_colours(image, result.edits), result.replaced):
                raise InputError(f"Image {name} is not the one that was attacked; give the same images, in order.")
            image = apply_edits(image, result.edits)
        painted.append(image)
    if len({image.shape for image in painted}) > 1:
        return painted
    batch = np.stack(painted) if painted else np.empty((0, *(shape or (0, 0, 0))), np.uint8)
    return _laid_out_as(images, batch, False)


def _smallest_successes(results: Sequence[Result], ids: Sequence[str]) -> dict[int, Result]:
    """By position among the images. A file is found by its name, so others may have come or gone."""
    positions = {name: position for position, name in enumerate(ids)}
    chosen: dict[int, Result] = {}
    for result in sorted((result for result in results if result.pixels), key=lambda result: len(result.edits)):
        if result.id not in positions:
            raise InputError(f"Image {result.id} is not among the {len(ids):,} given; give all that were attacked.")
        in_place = result.index < len(ids) and ids[result.index] == result.id
        chosen.setdefault(result.index if in_place else positions[result.id], result)
    return chosen


def _read(pixels: Pixels, index: int, shape: ImageShape | None, resize: Resizing, any_size: bool = False) -> Image:
    try:
        image = pixels.read(index, shape.channels if shape else None)
    except UnreadableImageError as error:
        raise InputError(f"Image {pixels.ids[index]} cannot be read: {error}. Mend it, or take it away.") from error
    if shape is None or any_size or image.shape == shape:
        return image
    if resize is None:
        raise InputError(
            f"These edits are for an image of shape {tuple(shape)}, and this one has {image.shape}. "
            "Give the image at that size, or use the PNG that a run folder (out=) holds."
        )
    return resized(image, shape, Resize.from_description(resize))


def _laid_out_as(given: Any, batch: Image, alone: bool) -> Image:
    """An array that had the right size keeps its layout. All else comes back as `(n, H, W, C)`."""
    sizes = (1,) * alone + tuple(getattr(given, "shape", ()))
    for laid_out in (batch, batch.transpose(0, 3, 1, 2), *([batch[..., 0]] if batch.shape[3] == 1 else [])):
        if laid_out.shape == sizes:
            return np.ascontiguousarray(laid_out)
    return batch

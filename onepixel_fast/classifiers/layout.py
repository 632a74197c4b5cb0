"""How an image fits a graph's input: NCHW, NHWC, grey without a channel axis, or flat."""

import math
from dataclasses import dataclass
from typing import Literal

from onepixel_fast.core.edits import ImageShape
from onepixel_fast.core.errors import InputError

Layout = Literal["nchw", "nhwc"]
Dims = tuple[int | None, ...]  # None is symbolic

_BOTH: tuple[Layout, ...] = ("nchw", "nhwc")
ASK_LAYOUT = "Say which with layout='nchw' or layout='nhwc' (--layout)"


@dataclass(frozen=True)
class ImageInput:
    dims: Dims  # without the batch axis
    layouts: tuple[Layout, ...]  # those still possible
    shape: ImageShape | None
    channels: int | None

    def tensor_shape(self, shape: ImageShape, layout: Layout) -> tuple[int, ...] | None:
        """The input's shape for such an image, or None if it does not fit."""
        height, width, channels = shape
        sizes = {
            1: (math.prod(shape),),
            2: (height, width) if channels == 1 else None,
            3: (channels, height, width) if layout == "nchw" else (height, width, channels),
        }[len(self.dims)]
        if sizes is None or any(dim not in (None, size) for dim, size in zip(self.dims, sizes, strict=True)):
            return None
        return sizes

    def fits(self, shape: ImageShape) -> dict[Layout, tuple[int, ...]]:
        """Each distinct way to feed such an image."""
        found = {layout: sizes for layout in self.layouts if (sizes := self.tensor_shape(shape, layout))}
        if not found:
            raise InputError(
                f"The model's input, {self}, does not fit images of height, width and channels {tuple(shape)}. "
                "Give the shape that it was trained on with image_shape (--image-shape H,W,C)."
            )
        same_in_memory = shape.channels == 1 and len(set(found.values())) == 1
        return dict([next(iter(found.items()))]) if same_in_memory else found

    def __str__(self) -> str:
        return _show(self.dims)


def understand_input(dims: Dims, reshaped: Dims, stated: ImageShape | None, layout: Layout | None) -> ImageInput:
    """`reshaped` is what the graph first makes of the input, if anything: it shows a flat input's layout."""
    layouts = (layout,) if layout else _BOTH
    if len(dims) == 1 and len(reshaped) == 3 and None not in reshaped and _plausible(reshaped, layouts):
        inner = understand_input(reshaped, (), stated, layout)
        return ImageInput(dims, inner.layouts, inner.shape, inner.channels)
    if len(dims) == 1:
        # A stated H, W, C is also the order of a flat input's values.
        grey = 1 if dims[0] and dims[0] % 3 else None
        return _with_shape(ImageInput(dims, ("nhwc",) if stated and not layout else layouts, None, grey), stated)
    if len(dims) == 2:
        return _with_shape(ImageInput(dims, ("nchw",), None, 1), stated or _known(*dims, 1))
    if len(dims) != 3 or not (layouts := _plausible(dims, layouts)):
        raise InputError(
            f"The model's input, {_show(dims)}, is not a batch of {layout or 'grey or RGB'} images. Export it with "
            "the input (batch, C, H, W) or (batch, H, W, C), where C is 1 or 3."
        )
    if stated:
        layouts = tuple(ImageInput(dims, layouts, None, None).fits(stated))
    if len(layouts) == 1:
        height, width, channels = (*dims[1:], dims[0]) if layouts == ("nchw",) else dims
        return ImageInput(dims, layouts, stated or _known(height, width, channels), channels)
    if None not in (dims[0], dims[2]):
        raise InputError(
            f"The model's input, {_show(dims)}, fits two layouts: channels first and channels last. {ASK_LAYOUT}"
            + ("." if stated or len(set(dims)) == 1 else ", or give image_shape (--image-shape H,W,C).")
        )
    return ImageInput(dims, layouts, stated, stated.channels if stated else None)


def _plausible(dims: Dims, layouts: tuple[Layout, ...]) -> tuple[Layout, ...]:
    """An axis stated as 1 or 3 holds the channels, rather than one left open."""
    channels = {layout: dims[0 if layout == "nchw" else 2] for layout in layouts}
    stated = tuple(layout for layout in layouts if channels[layout] in (1, 3))
    return stated or tuple(layout for layout in layouts if channels[layout] is None)


def _with_shape(image_input: ImageInput, shape: ImageShape | None) -> ImageInput:
    if shape is None:
        return image_input
    return ImageInput(image_input.dims, tuple(image_input.fits(shape)), shape, shape.channels)


def _known(*sizes: int | None) -> ImageShape | None:
    known = [size for size in sizes if size is not None]
    return ImageShape(*known) if len(known) == 3 else None


def _show(dims: Dims) -> str:
    return f"({', '.join(['batch', *(str(dim or 'any') for dim in dims)])})"

"""The stated limits. Input past one is refused before any work is done."""

from numbers import Integral

from onepixel_fast.core.edits import ImageShape
from onepixel_fast.core.errors import InputError

MAX_SIDE = 2048  # of the model's input
MAX_PHOTO_PIXELS, MAX_PHOTO_SIDE = 64_000_000, 32_768  # of an image that is edited as given
MAX_PIXELS = 256  # edited in one image
MAX_BUDGET = 10_000_000  # queries for one result
MAX_TEXT_BYTES = 256 * 2**20  # of a label or class file


def check_count(name: str, value: object, least: int, most: int | None = None) -> int:
    """The value as an int, if it is a whole number in range."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        count = int(value)
        if count >= least and (most is None or count <= most):
            return count
    allowed = f"of at least {least:,}" if most is None else f"from {least:,} to {most:,}"
    raise InputError(f"{name} is {value!r}; give a whole number {allowed}.")


def check_choice(name: str, value: object, choices: list[str]) -> str:
    choice = value.strip().lower().replace("_", "-") if isinstance(value, str) else None
    if choice is None or choice not in choices:
        raise InputError(f"{name} is {value!r}; choose from {', '.join(choices)}.")
    return choice


def check_shape(shape: ImageShape) -> ImageShape:
    height, width, channels = shape
    if channels not in (1, 3):
        raise InputError(f"The image shape {tuple(shape)} has {channels} channels; only 1 (grey) or 3 (RGB) work.")
    if not (1 <= height <= MAX_SIDE and 1 <= width <= MAX_SIDE):
        raise InputError(
            f"The image size {height}x{width} is outside the limit of 1 to {MAX_SIDE:,} pixels a side; "
            "give the size that the model was trained at with --image-shape H,W,C (image_shape= in Python)."
        )
    return shape

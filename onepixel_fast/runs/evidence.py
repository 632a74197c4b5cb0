"""A success's PNG: writing it, and reading it back together with the original that it proves."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL.PngImagePlugin import PngInfo

from onepixel_fast.core.edits import Image, apply_edits
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.result import Result
from onepixel_fast.data.images.pictures import read_picture, to_picture
from onepixel_fast.runs.files import PNG_PATH, opening
from onepixel_fast.runs.given import Given, pixel_hash

_MARK = PngInfo()
_MARK.add_text("Software", "onepixel-fast")


class Evidence(NamedTuple):
    adversarial: Image
    original: Image


def save_png(result: Result, original: Image, path: Path) -> None:
    to_picture(apply_edits(original, result.edits)).save(path, "PNG", compress_level=1, pnginfo=_MARK)


def is_our_png(path: Path) -> bool:
    return path.is_file() and b"Software\0onepixel-fast" in opening(path)


def read_evidence(folder: Path, result: Result, given: Given) -> Evidence:
    """Painting the replaced colours back must give the original's hash. Then no other pixel can have changed."""
    if result.png is None or not PNG_PATH.fullmatch(result.png):  # a record cannot point outside the folder
        raise InputError(f"its PNG path, {result.png!r}, is not one that a run writes")
    if not result.fits:
        raise InputError("its record has an edit that is out of range")
    try:
        adversarial = read_picture(folder / result.png)
    except InputError as error:
        raise InputError(f"{result.png} cannot be read: {error}") from None
    if adversarial.shape != given.image_shape:
        raise InputError(f"{result.png} has the shape {adversarial.shape}, not the original's {given.image_shape}")
    original = apply_edits(adversarial, result.replaced)
    repainted = apply_edits(original, result.edits)
    if pixel_hash(original) != given.image_sha256 or not np.array_equal(repainted, adversarial):
        raise InputError(f"{result.png} is not the original image with the recorded edits")
    return Evidence(adversarial, original)

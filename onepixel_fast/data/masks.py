"""Which pixels may change."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.ImageOps import exif_transpose

from onepixel_fast.core.edits import Mask
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.array_files import load_one_array
from onepixel_fast.data.images.arrays import to_numpy
from onepixel_fast.data.images.folders import PICTURE_SUFFIXES, list_files
from onepixel_fast.data.images.pictures import UnreadableImageError, is_picture, opened, picture_pixels

Size = tuple[int, ...]

_ARRAY_SUFFIXES = (".npy", ".npz")


@dataclass(frozen=True, eq=False)
class Masks:
    """One for each image: an array, a picture in which white may change, or a file that is read in its turn."""

    ids: Sequence[str]
    items: Any
    input_size: Size | None  # None where each has its own image's size

    def at(self, index: int, size: Size) -> Mask:
        mask = _booleans(_as_array(self.items[index]))
        if mask.shape != size:
            raise self._misfit(index, mask.shape, size)
        return np.ascontiguousarray(mask)

    def may_fit(self, index: int, size: Size) -> bool:
        """Without decoding a picture, so that either may yet be turned upright."""
        item = self.items[index]
        if isinstance(item, str | os.PathLike) and Path(item).suffix.lower() not in _ARRAY_SUFFIXES:
            found = _from_picture(Path(item).expanduser(), lambda picture: picture.size[::-1])
        else:
            found = item.size[::-1] if is_picture(item) else _as_array(item).shape
        return sorted(found) == sorted(size)

    def _misfit(self, index: int, found: Size, size: Size) -> InputError:
        cure = (
            f"give the model's input size, {size}, or edit the photos themselves with --space original (space=)"
            if self.input_size
            else f"give the image's own size, {size}. For mixed sizes, give a list or a folder with a mask for each"
        )
        return InputError(f"The mask of image {self.ids[index]} has shape {found}; {cure}.")


def resolve_masks(mask: Any, ids: Sequence[str], input_size: Size | None) -> Masks:
    if isinstance(mask, str | os.PathLike) and (folder := Path(mask).expanduser()).is_dir():
        return Masks(ids, _files_by_name(folder, ids), input_size)
    if isinstance(mask, list | tuple) and any(map(_is_whole_mask, mask[:1])):
        if len(mask) != len(ids):
            raise InputError(f"There are {len(mask):,} masks for {len(ids):,} images; give one for each, or one alone.")
        return Masks(ids, mask, input_size)
    array = _as_array(mask)
    size = input_size or array.shape[-2:]
    if array.ndim < 2 or array.shape not in (size, (len(ids), *size)):
        wanted = f"the model's input size, {size}, or {(len(ids), *size)}"
        wanted = wanted if input_size else f"the images' (H, W), or ({len(ids)}, H, W), or a list"
        raise InputError(f"The mask has shape {array.shape}; give {wanted}.")
    array = _booleans(array)
    if ids and not array.any():
        raise InputError("The mask lets no pixel change; make those that may change true, or white.")
    return Masks(ids, np.broadcast_to(array, (len(ids), *size)), input_size)


def _is_whole_mask(item: Any) -> bool:
    """As against a row of one."""
    return isinstance(item, str | os.PathLike) or is_picture(item) or to_numpy(item, "mask").ndim > 1


def _files_by_name(folder: Path, ids: Sequence[str]) -> list[Path]:
    """A mask is named as its image is, with a suffix added or changed, and with or without the class folder."""
    try:
        files = [name for name in list_files(folder) if name.lower().endswith(PICTURE_SUFFIXES + _ARRAY_SUFFIXES)]
    except OSError as error:
        raise InputError(f"The folder {error.filename} cannot be listed ({error.strerror}); check it.") from error
    named: defaultdict[str, list[str]] = defaultdict(list)
    for file in files:
        named[_stem(file)].append(file)
    owners: dict[str, str] = {}
    for image in ids:
        bare = image.rpartition("/")[2]
        found = next((named[name] for name in (image, _stem(image), bare, _stem(bare)) if name in named), [])
        found = [image] if image in found else found
        if len(found) != 1:
            held = f"both {found[0]} and {found[1]}" if found else "no mask"
            raise InputError(f"The folder {folder} has {held} for image {image}; give one, named {_stem(image)}.png.")
        if (other := owners.setdefault(found[0], image)) != image:
            raise InputError(f"The mask {found[0]} may be that of {other} or of {image}; name one {image}.png.")
    return [folder / file for file in owners]


def _stem(name: str) -> str:
    return os.path.splitext(name)[0]  # noqa: PTH122 (ids have forward slashes on every system)


def _booleans(array: NDArray[Any]) -> Mask:
    if array.dtype == bool:
        return array
    if array.dtype.kind not in "iuf" or not ((array == 0) | (array == 1) | (array == 255)).all():
        raise InputError("The mask holds values other than 0 and 1 (or 255); give booleans.")
    return array != 0


def _as_array(mask: Any) -> NDArray[Any]:
    if is_picture(mask):
        return _white(mask)
    if not isinstance(mask, str | os.PathLike):
        return to_numpy(mask, "mask")
    path = Path(mask).expanduser()
    return load_one_array(path, "mask") if path.suffix.lower() in _ARRAY_SUFFIXES else _from_picture(path, _white)


def _from_picture(path: Path, read: Any) -> Any:
    try:
        with opened(path) as picture:
            return read(picture)
    except UnreadableImageError as error:
        raise InputError(f"The mask {path} cannot be read ({error}); give a black and white image or .npy.") from error


def _white(picture: Any) -> Mask:
    levels = picture_pixels(picture, 1)[..., 0]
    if picture.has_transparency_data:  # an erased pixel keeps its colour, unseen
        levels = levels * (np.asarray(exif_transpose(picture).convert("RGBA"))[..., 3] > 127)
    return levels > levels.max() // 2  # copes with soft edges, and with pictures of 0 and 1

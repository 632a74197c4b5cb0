"""Tells what kind of input the user gave, and opens it without reading its pixels."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from onepixel_fast.core.edits import ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.data.images.array_files import load_cifar, load_npy, load_npz
from onepixel_fast.data.images.arrays import as_image, to_numpy
from onepixel_fast.data.images.datasets import is_dataset, open_dataset
from onepixel_fast.data.images.folders import PICTURE_SUFFIXES, list_files
from onepixel_fast.data.images.pictures import UnreadableImageError, is_picture, opened
from onepixel_fast.data.images.sources import ArrayPixels, PicturePixels, Source

_KINDS = "an image, a folder of images, a .npy or .npz file, or CIFAR-10's binary version (.bin), unpacked"


def open_source(images: Any, shape: ImageShape | None, may_enlarge: bool) -> Source:
    if isinstance(images, str | os.PathLike):
        return _open_path(Path(images).expanduser(), shape, may_enlarge)
    if is_dataset(images):
        return open_dataset(images)
    if is_picture(images):
        images = [images]
    if hasattr(images, "shape"):
        return Source(ArrayPixels(to_numpy(images, "images"), shape, may_enlarge), "array")
    if not isinstance(images, Iterable):
        raise InputError(f"The images are a {type(images).__name__}; give an array, PIL images, paths or a folder.")

    items = list(images)
    if not items:
        shape = shape or ImageShape(1, 1, 1)
        return open_source(np.empty((0, *shape), np.uint8), shape, may_enlarge)
    if all(isinstance(item, str | os.PathLike) for item in items):
        return _open_files([Path(item).expanduser() for item in items])
    if len({getattr(item, "shape", None) for item in items}) == 1 and not any(map(is_picture, items)):
        array = to_numpy([to_numpy(item, "images") for item in items], "images")
        return Source(ArrayPixels(array, shape, may_enlarge), "array")
    for item in items:
        if not is_picture(item):
            as_image(item)  # refuses an unclear array now, not in the middle of a run
    return Source(PicturePixels([str(index) for index in range(len(items))], items), "pictures")


def _open_path(path: Path, shape: ImageShape | None, may_enlarge: bool) -> Source:
    if path.is_dir():
        return _open_folder(path, shape)
    if not path.is_file():
        raise InputError(f"There is no file or folder {path}; give {_KINDS}.")
    match path.suffix.lower():
        case ".npy":
            return Source(ArrayPixels(load_npy(path), shape, may_enlarge), "npy", path)
        case ".npz":
            name, array, labels = load_npz(path)
            return Source(ArrayPixels(array, shape, may_enlarge), f"npz, array {name}", path, labels, path.name)
        case ".bin":
            return _open_cifar([path], shape)
    try:
        with opened(path):
            return _open_files([path])
    except UnreadableImageError as error:
        raise InputError(f"{path} cannot be read ({error}); give {_KINDS}.") from error


def _open_folder(folder: Path, shape: ImageShape | None) -> Source:
    try:
        files = list_files(folder)
    except OSError as error:
        raise InputError(f"The folder {error.filename} cannot be listed ({error.strerror}); check it.") from error
    if ids := [name for name in files if name.lower().endswith(PICTURE_SUFFIXES)]:
        classes = [name.partition("/")[0] if "/" in name else None for name in ids]
        labels = classes if any(classes) else None
        return Source(PicturePixels(ids, ids, folder), "folder", folder, labels, "folder names", named_files=True)
    batches = [folder / name for name in files if name.lower().endswith(".bin")]
    if not batches:
        raise InputError(f"The folder {folder} holds no images; give {_KINDS}.")
    # Beside the test batch lie the training batches, which are no fair test of a model.
    return _open_cifar([path for path in batches if path.name.lower() == "test_batch.bin"] or batches, shape)


def _open_cifar(paths: list[Path], shape: ImageShape | None) -> Source:
    array, labels = load_cifar(paths)
    location = paths[0] if len(paths) == 1 else paths[0].parent
    return Source(ArrayPixels(array, shape, may_enlarge=True), "CIFAR-10 binary", location, labels, location.name)


def _open_files(paths: list[Path]) -> Source:
    if missing := next((path for path in paths if not path.is_file()), None):
        raise InputError(f"There is no image file {missing}; check the path.")
    paths = [path.absolute() for path in paths]
    folder = Path(os.path.commonpath([path.parent for path in paths]))
    ids = [path.relative_to(folder).as_posix() for path in paths]
    return Source(PicturePixels(ids, ids, folder), "files", folder, named_files=True)

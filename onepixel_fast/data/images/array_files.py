"""NumPy files and CIFAR-10's binary batches. Nothing is ever unpickled."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib.format import open_memmap
from numpy.lib.npyio import NpzFile
from numpy.typing import NDArray

from onepixel_fast.core.errors import InputError

_PLAIN_LABEL_NAMES = ("labels", "label", "y", "targets", "target", "arr_1")
# An image array's usual names, best first, each with the names that its labels may have.
_PAIRED_NAMES = {
    **dict.fromkeys(("images", "image", "imgs", "x", "data", "arr_0"), _PLAIN_LABEL_NAMES),
    "x_test": ("y_test",),
    "test_x": ("test_y",),
    "test_images": ("test_labels",),
    "x_val": ("y_val",),
    "val_images": ("val_labels",),
    "x_train": ("y_train",),
    "train_images": ("train_labels",),
}
_CIFAR_RECORD = np.dtype([("label", np.uint8), ("image", np.uint8, (3, 32, 32))])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, EOFError, BadZipFile, zlib.error, TokenError) as error:
        raise InputError(
            f"{path} cannot be read ({error}); save plain arrays of numbers with np.save or np.savez."
        ) from error


def load_npy(path: Path) -> NDArray[Any]:
    with _reading(path):
        return open_memmap(path, mode="r")


def load_npz(path: Path) -> tuple[str, NDArray[Any], NDArray[Any] | None]:
    """The image array's name, the images, and their labels if the file has them."""
    with _reading(path), path.open("rb") as file, NpzFile(file) as arrays:
        keys = {key.lower(): key for key in arrays.files}
        usual = [name for name in _PAIRED_NAMES if name in keys]
        names = usual[:1] or [name for name, key in keys.items() if np.ndim(arrays[key]) >= 3]
        if len(names) != 1:
            raise InputError(
                f"{path} holds the arrays {arrays.files}, and which are the images is unclear; "
                "save it with np.savez(path, images=..., labels=...)."
            )
        label_key = next((keys[name] for name in _PAIRED_NAMES.get(names[0], _PLAIN_LABEL_NAMES) if name in keys), None)
        return keys[names[0]], np.asarray(arrays[keys[names[0]]]), arrays[label_key] if label_key else None


def load_one_array(path: Path, name: str) -> NDArray[Any]:
    """A .npy file, or from a .npz file its only array or the one of this name."""
    if path.suffix.lower() == ".npy":
        return load_npy(path)
    with _reading(path), path.open("rb") as file, NpzFile(file) as arrays:
        if name not in arrays and len(arrays) != 1:
            raise InputError(f"{path} holds the arrays {arrays.files}; name the one to use {name!r}.")
        return np.asarray(arrays[name if name in arrays else arrays.files[0]])


def load_cifar(paths: list[Path]) -> tuple[NDArray[Any], NDArray[Any]]:
    for path in paths:
        size = path.stat().st_size
        if size == 0 or size % _CIFAR_RECORD.itemsize:
            raise InputError(
                f"{path} is not a whole CIFAR-10 binary batch: its {size:,} bytes are no multiple of "
                f"{_CIFAR_RECORD.itemsize:,}. Give test_batch.bin from cifar-10-binary.tar.gz."
            )
    batches = [np.memmap(path, _CIFAR_RECORD, mode="r") for path in paths]
    records = batches[0] if len(batches) == 1 else np.concatenate(batches)
    return records["image"], np.array(records["label"])

"""How 8-bit pixels become a model's input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from onepixel_fast.core.edits import Image
from onepixel_fast.core.errors import InputError

PerChannel = float | Sequence[float] | NDArray[Any]

_MOST_CLIPPED = 0.25  # of the levels; calibration may have cut off the extremes


class Quantisation(NamedTuple):
    """An 8-bit level stands for `(level - zero) * step`."""

    step: float
    zero: int

    def values(self, levels: NDArray[Any]) -> NDArray[np.float32]:
        return (levels.astype(np.float32) - self.zero) * np.float32(self.step)


@dataclass(frozen=True)
class Preprocessing:
    """`(pixel * scale - mean) / std`. With `bgr` the channels are swapped first."""

    scale: float = 1 / 255
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    bgr: bool = False

    @classmethod
    def of(cls, scale: float = 1 / 255, mean: PerChannel = 0, std: PerChannel = 1, bgr: bool = False) -> Preprocessing:
        scales, means, stds = _numbers("scale", scale, (1,)), _numbers("mean", mean), _numbers("std", std)
        for name, values in (("scale", scales), ("std", stds)):
            if 0 in values:
                raise InputError(f"{name} must not be 0: the model is fed (pixel * scale - mean) / std.")
        return cls(scales[0], means, stds, bool(bgr))

    def describe(self) -> dict[str, Any]:
        return {"scale": self.scale, "mean": list(self.mean), "std": list(self.std), "bgr": self.bgr}

    def table(self, channels: int, dtype: DTypeLike, quantisation: Quantisation | None = None) -> NDArray[Any]:
        """What the model is fed for each of the 256 levels, by its own channels.

        A quantised input takes whole numbers that it can hold as they are, and other values through its own scale.
        """
        for name, values in (("mean", self.mean), ("std", self.std)):
            if channels == 1 and len(values) > 1:
                raise InputError(f"{name} has 3 values, but the images are grey. Give one value.")
        mean, std = (np.resize(values, (channels, 1)) for values in (self.mean, self.std))
        exact = (np.arange(256) * self.scale - mean) / std
        with np.errstate(over="ignore", invalid="ignore"):
            table = exact.astype(dtype)
        if quantisation and not np.array_equal(table, exact):
            levels, bounds = np.rint(exact / quantisation.step) + quantisation.zero, np.iinfo(table.dtype)
            if np.mean((levels < bounds.min) | (levels > bounds.max)) <= _MOST_CLIPPED:
                return levels.clip(bounds.min, bounds.max).astype(dtype)
        if not (np.isfinite(table).all() if table.dtype.kind == "f" else np.array_equal(table, exact)):
            raise InputError(
                f"The model's input is {table.dtype}, which cannot hold (pixel * scale - mean) / std, here from "
                f"{exact.min():g} to {exact.max():g}. Correct scale, mean and std, or leave them out."
            )
        return table


@dataclass(frozen=True, eq=False)
class Encoding:
    shape: tuple[int, ...]  # the model's input, without the batch axis
    channels_first: bool  # the order in memory is C, H, W, else H, W, C; this holds for flat inputs too
    order: tuple[int, ...]  # the model's channel c reads the image's channel order[c]
    table: NDArray[Any]  # (C, 256), in the model's type and channel order

    @classmethod
    def of(
        cls,
        preprocessing: Preprocessing,
        shape: tuple[int, ...],
        channels: int,
        channels_first: bool,
        dtype: DTypeLike,
        quantisation: Quantisation | None = None,
    ) -> Encoding:
        order = tuple(range(channels))[:: -1 if preprocessing.bgr else 1]
        return cls(shape, channels_first, order, preprocessing.table(channels, dtype, quantisation))

    def __call__(self, images: Image) -> NDArray[Any]:
        planes = [levels.take(images[..., source]) for levels, source in zip(self.table, self.order, strict=True)]
        return np.stack(planes, axis=1 if self.channels_first else 3).reshape(len(images), *self.shape)


def _numbers(name: str, given: PerChannel, counts: tuple[int, ...] = (1, 3)) -> tuple[float, ...]:
    try:
        values = np.asarray(given, dtype=np.float64).ravel()
    except TypeError, ValueError:
        values = np.empty(0)
    if len(values) not in counts or not np.isfinite(values).all():
        wanted = "one finite number, or one for each of 3 channels" if 3 in counts else "one finite number"
        raise InputError(f"{name} must be {wanted}, not {given!r}.")
    return tuple(values[: 1 if (values == values[0]).all() else None].tolist())

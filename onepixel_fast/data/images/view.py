"""How a model sees a photo as given: which pixels it reads, and what an edit of one does to its input."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from onepixel_fast.core.edits import Image, ImageShape, Mask
from onepixel_fast.data.images.resize import Axis, Resize, axes, scaled_and_cropped
from onepixel_kernels.resample import ONE, Resampler

Size = tuple[int, int]
Taps = NDArray[np.int32]  # rows of a position in the photo, one in the model's input, and the weight between them

_WIDEST_SUPPORT = 3  # Lanczos reads so many scaled pixels on each side
_COMB_VALUES = 2**22
_KEPT_SIZES = 64


@dataclass(frozen=True)
class View:
    shape: ImageShape  # of the model's input
    resize: Resize

    def __call__(self, photo: Image) -> Image:
        """The untouched resize. A deployed one also crops a photo that happens to have the model's size."""
        return scaled_and_cropped(photo, self.shape, self.resize)

    def readable(self, photo: Image, mask: Mask | None = None) -> Mask | None:
        """The mask, less what the crop discards or the filter never reads. None allows every pixel."""
        rows, columns = (reach > 0 for reach in self._reaches(photo.shape[:2]))
        if rows.all() and columns.all():
            return mask
        return np.outer(rows, columns) & (True if mask is None else mask)

    def block(self, size: Size) -> int:
        """The most pixels of the input that one pixel of such a photo changes."""
        return math.prod(int(reach.max()) for reach in self._reaches(size))

    def resampler(self, photo: Image) -> Resampler:
        size = photo.shape[:2]
        return Resampler(photo, self.shape[:2], *_taps(self, size), _goes_down_first(self, size))

    def _reaches(self, size: Size) -> list[NDArray[np.intp]]:
        """For each row of the photo, and then each column: how many of the input's read it."""
        return [np.bincount(taps[:, 0], minlength=side) for taps, side in zip(_taps(self, size), size, strict=True)]


@lru_cache(_KEPT_SIZES)
def _goes_down_first(view: View, size: Size) -> bool:
    """The order of the passes changes the rounding, and Pillow's choice depends on its version. So noise asks it."""
    noise = np.random.default_rng(0).integers(256, size=(*size, 1), dtype=np.uint8)
    across_first = Resampler(noise, view.shape[:2], *_taps(view, size), False)
    return not np.array_equal(across_first.resized, view(noise))


@lru_cache(_KEPT_SIZES)
def _taps(view: View, size: Size) -> tuple[Taps, Taps]:
    rows, columns = axes(*size, view.shape, view.resize)
    return _taps_along(rows, view.resize), _taps_along(columns, view.resize)


def _taps_along(axis: Axis, how: Resize) -> Taps:
    """Pillow's own weights: it resizes combs of 32-bit teeth, so far apart that no target reads two of one comb."""
    scale = (axis.stop - axis.start) / axis.scaled
    reach = math.ceil(_WIDEST_SUPPORT * max(scale, 1)) + 1
    period, step, found = 2 * reach + 1, max(1, _COMB_VALUES // max(axis.size, axis.scaled)), []
    earliest = (axis.start + (np.array(axis.kept) + 0.5) * scale).astype(int) - reach  # that each target may read
    for first in range(0, period, step):
        phases = np.arange(first, min(first + step, period))
        combs = PIL.Image.fromarray((np.arange(axis.size) % period == phases[:, None]) * np.int32(ONE))
        scaled = combs.resize((axis.scaled, len(phases)), how.resampling, (axis.start, 0, axis.stop, len(phases)))
        weights = np.asarray(scaled)[:, axis.kept.start : axis.kept.stop]
        comb, targets = np.nonzero(weights)
        sources = earliest[targets] + (phases[comb] - earliest[targets]) % period
        found.append(np.column_stack([sources, targets, weights[comb, targets]]))
    taps = np.concatenate(found, dtype=np.int32)
    return taps[np.lexsort((taps[:, 1], taps[:, 0]))]

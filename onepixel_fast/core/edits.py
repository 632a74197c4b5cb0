"""Images, and the lists of pixel edits that stand for changed images."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]  # (H, W, C), or (n, H, W, C) for a batch
Edits = NDArray[np.int32]  # (pixels, 2 + C) of row, column and colour, or (n, pixels, 2 + C) for a batch
Mask = NDArray[np.bool_]  # (H, W); only true pixels may change
Scores = NDArray[np.float64]  # (n, classes): log-probabilities, up to a constant per row


class ImageShape(NamedTuple):
    height: int
    width: int
    channels: int

    @property
    def is_small(self) -> bool:
        """Queries cover so much of such an image that approximate scores pay less."""
        return self.height * self.width <= 64 * 64


def no_edits(channels: int) -> Edits:
    return np.empty((0, 2 + channels), np.int32)


def idle_edit(image: Image) -> Edits:
    """One edit that changes nothing, since a candidate cannot be empty."""
    return original_colours(image, np.zeros((1, 2 + image.shape[2]), np.int32))


def apply_edits(image: Image, edits: Edits) -> Image:
    """A copy of the image with the edits painted in order, so that the later of two at a pixel wins."""
    painted = np.array(image)
    for row, column, *colour in edits.tolist():
        painted[row, column] = colour if painted.ndim == 3 else colour[0]
    return painted


def joined(rounds: list[Edits]) -> Edits:
    """One round, in which short candidates repeat their last edit."""
    widths = {candidates.shape[1] for candidates in rounds}
    if len(widths) > 1:
        rounds = [candidates[:, np.arange(max(widths)).clip(max=candidates.shape[1] - 1)] for candidates in rounds]
    return np.ascontiguousarray(np.concatenate(rounds))


def original_colours(image: Image, edits: Edits) -> Edits:
    """The edits that would undo these."""
    undoing = edits.copy()
    undoing[:, 2:] = image[edits[:, 0], edits[:, 1]]
    return undoing

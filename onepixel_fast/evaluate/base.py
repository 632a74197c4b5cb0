"""What the scheduler needs of an evaluator: edits in, scores out."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Edits, Image, Scores

Slots = NDArray[np.int32]  # (n,): which held image each candidate edits

_HELD_BYTES = 400 * 2**20
_MOST_SLOTS = 256


class Evaluator(Protocol):
    """Holds some images and scores edits of them. One thread at a time may call it."""

    slots: int  # how many images it can hold
    batch: int  # about how many candidates a call needs to keep every thread busy
    sparse: bool  # an edit that matches the held image is free, and loading an image costs about two plain runs

    def load(self, slot: int, image: Image) -> None:
        """Hold a copy of the image. The work is put off until the slot is used."""

    def scores(self, slots: Slots, edits: Edits) -> Scores:
        """One row per candidate. Where a candidate names a pixel twice, the later entry wins."""


class Declined(Exception):
    """A fast path does not apply. The message says why, for `onepixel inspect`."""


class Fault(Declined):
    """A fast path should have applied, and our own code failed."""


def slots_for(bytes_per_image: int) -> int:
    return min(max(_HELD_BYTES // bytes_per_image, 2), _MOST_SLOTS)

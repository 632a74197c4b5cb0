"""What the engine needs of an evaluator: edits in, scores out."""

import logging
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.classifiers.runtime import brief, out_of_memory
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

    def held_scores(self, slots: Slots) -> Scores:
        """The held images' own scores."""

    def scores(self, slots: Slots, edits: Edits) -> Scores:
        """One row per candidate. Where a candidate names a pixel twice, the later entry wins."""


class Declined(Exception):
    """A fast path does not apply. The message says why, for `onepixel inspect`."""


class TooFull(Declined):
    """Memory ran out, which is no fault of ours."""


class Fault(Declined):
    """A fast path should have applied, and our own code failed."""

    def report(self) -> str:
        return (
            f"A fast path failed through a bug in onepixel_fast, not in your model ({self}). A slower path is used, "
            "and the results are still right. Please report this bug."
        )


def attempt[Built](build: Callable[[], Built]) -> Built:
    """A fast path is only an optimisation, so whatever goes wrong in building one declines it."""
    try:
        return build()
    except Declined:
        raise
    except Exception as error:  # onnx, onnx-ir and ONNX Runtime share no narrower base
        if out_of_memory(error):
            raise TooFull("memory is too full for it") from None
        logging.getLogger(__name__).debug("A fast path failed", exc_info=True)
        raise Fault(f"the rewritten graph does not run: {brief(error)}") from error


def slots_for(bytes_per_image: int) -> int:
    return min(max(_HELD_BYTES // bytes_per_image, 2), _MOST_SLOTS)

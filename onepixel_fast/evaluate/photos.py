"""Scoring edits of photos as given. Each becomes a block of edits of the model's input, for any other evaluator."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from onepixel_fast.core.edits import Edits, Image, Scores, joined
from onepixel_fast.data.images.view import View
from onepixel_fast.evaluate.base import Slots
from onepixel_fast.evaluate.plan import Plan
from onepixel_fast.evaluate.screen import ScreenedEvaluator
from onepixel_kernels.resample import Resampler

_MOST_EDITS = 2**21  # in one call. A pixel of a small photo that is enlarged changes thousands


class PhotoEvaluator:
    """Its photos may differ in size, and still share batches."""

    def __init__(self, plan: Plan, view: View, slots: int | None = None) -> None:
        height, width, _ = view.shape
        inner = plan.for_blocks(view.block((2 * height, 2 * width))).evaluator(slots)
        self.slots, self.batch, self.sparse = inner.slots, inner.batch, inner.sparse
        self._inner, self._view = inner, view
        self._photos: dict[int, Resampler] = {}
        self._blocks: dict[int, int] = {}

    def load(self, slot: int, image: Image) -> None:
        self._photos[slot], self._blocks[slot] = self._view.resampler(image), self._view.block(image.shape[:2])
        self._inner.load(slot, self._photos[slot].resized)

    def paint(self, slot: int, base: Edits) -> None:
        """Hold the loaded photo with these edits, without resizing it again."""
        self._photos[slot].hold(np.ascontiguousarray(base))
        self._inner.load(slot, self._photos[slot].resized)

    def release(self, slot: int) -> None:
        del self._photos[slot], self._blocks[slot]

    def held_scores(self, slots: Slots) -> Scores:
        return self._inner.held_scores(slots)

    def scores(self, slots: Slots, edits: Edits) -> Scores:
        return self._through(self._inner.scores, slots, edits)

    def screen(self, level: int, slots: Slots, edits: Edits) -> Scores:
        assert isinstance(self._inner, ScreenedEvaluator)
        return self._through(partial(self._inner.screen, level), slots, edits)

    def _through(self, score: Callable[[Slots, Edits], Scores], slots: Slots, edits: Edits) -> Scores:
        height, width, _ = self._view.shape
        widest = min(edits.shape[1] * max(self._blocks[slot] for slot in set(slots.tolist())), height * width)
        step = max(1, _MOST_EDITS // widest)
        pieces = [slice(start, start + step) for start in range(0, len(slots), step)]
        return np.concatenate([score(slots[rows], self._translated(slots[rows], edits[rows])) for rows in pieces])

    def _translated(self, slots: Slots, edits: Edits) -> Edits:
        bounds = [0, *(np.flatnonzero(np.diff(slots)) + 1).tolist(), len(slots)]
        edits = np.ascontiguousarray(edits)
        return joined([self._photos[slots[start]].translate(edits[start:end]) for start, end in pairwise(bounds)])

"""Going on when memory runs out: with fewer held images, and at last through the untouched model."""

import logging
from collections.abc import Callable

from onepixel_fast.classifiers.runtime import out_of_memory
from onepixel_fast.core.edits import Edits, Image, Scores
from onepixel_fast.evaluate.base import Evaluator, Slots
from onepixel_fast.evaluate.dense import DensePath


class Retreating[Fast: Evaluator]:
    """The fast evaluator shrinks its own runs. This takes over where even one image or candidate does not fit."""

    def __init__(self, make: Callable[[int], Fast], spare: DensePath, slots: int, least: int) -> None:
        self.slots, self._spare = slots, spare
        self._images: dict[int, Image] = {}
        self._fast = self._largest(make, least)
        self._evaluator: Evaluator = self._fast or self._retreat()
        self.batch, self.sparse = self._evaluator.batch, self._evaluator.sparse

    def load(self, slot: int, image: Image) -> None:
        self._images[slot] = image.copy()
        self._evaluator.load(slot, image)

    def held_scores(self, slots: Slots) -> Scores:
        return self._answer(lambda evaluator: evaluator.held_scores(slots))

    def scores(self, slots: Slots, edits: Edits) -> Scores:
        return self._answer(lambda evaluator: evaluator.scores(slots, edits))

    def _answer(self, ask: Callable[[Evaluator], Scores], ask_fast: Callable[[Fast], Scores] | None = None) -> Scores:
        if self._fast:
            try:
                return (ask_fast or ask)(self._fast)
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                if not out_of_memory(error):
                    raise
            self._fast, self._evaluator = None, self._retreat()
            self.batch, self.sparse = self._evaluator.batch, self._evaluator.sparse
        return ask(self._evaluator)

    def _largest(self, make: Callable[[int], Fast], least: int) -> Fast | None:
        while True:
            try:
                return make(self.slots)
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                if not out_of_memory(error):
                    raise
            if self.slots <= least:
                return None
            self.slots = max(self.slots // 4, least)  # a pool that only just fits would leave no room to run

    def _retreat(self) -> Evaluator:
        logging.getLogger(__name__).warning(
            "Memory is too full for the fast path, so the search goes on through the untouched model, more slowly."
        )
        evaluator = self._spare.evaluator(self.slots)
        for slot, image in self._images.items():
            evaluator.load(slot, image)
        return evaluator

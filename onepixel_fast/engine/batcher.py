"""Keeps just enough images live to fill the model's batches, and replaces each as it finishes."""

from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from functools import cached_property
from math import ceil
from threading import Event

import numpy as np

from onepixel_fast.core.case import Case, Finished
from onepixel_fast.core.edits import Image, ImageShape, Scores
from onepixel_fast.engine.batches import LiveImage, paint_shared_base, score_fast, score_untouched
from onepixel_fast.engine.image_attack import MEMO_BYTES, attack_image, skip_case
from onepixel_fast.engine.requests import Confirm
from onepixel_fast.engine.settings import Settings
from onepixel_fast.evaluate.base import Evaluator
from onepixel_fast.model import Model
from onepixel_kernels.memo import entry_bytes

BATCHES_PER_STEP = 2  # more is no faster, and leaves more to redo after an interruption
LIVE_BYTES = 512 * 2**20  # for the memos and searches of all live images


def run_cases(
    model: Model, cases: Iterable[Case], settings: Settings, cancelled: Event | None = None
) -> Iterator[Finished]:
    """Attack each case, reading them only as there is room, and yield them as they finish.

    Another thread may set `cancelled`, which raises `CancelledError` at the next step.
    """
    batcher: Batcher | None = None
    for case in cases:
        if case.image is None or case.problem is not None:
            yield Finished(case, skip_case(case))
            continue
        if batcher is not None and batcher.shape != case.image.shape:
            yield from batcher.drain()
            batcher = None
        batcher = batcher or Batcher(model, ImageShape(*case.image.shape), settings, cancelled or Event())
        batcher.admit(case, np.ascontiguousarray(case.image))
        while batcher.is_full:
            yield from batcher.step()
    if batcher is not None:
        yield from batcher.drain()


class Batcher:
    def __init__(self, model: Model, shape: ImageShape, settings: Settings, cancelled: Event) -> None:
        self.shape = shape
        self._cancelled = cancelled
        self._model = model
        self._settings = settings
        self._confirming: list[LiveImage] = []
        self._searching: list[LiveImage] = []
        self._unloaded: set[LiveImage] = set()
        self._live = 0
        self._free_slots: list[int] = []
        self._room = 1
        self._rounds = self._candidates = 0
        self._image_bytes = 1

    @cached_property
    def _evaluator(self) -> Evaluator:
        """Built at the first search, so that a bad label or a NaN is reported at once."""
        strategy = self._settings.strategy
        return self._model.evaluator(self.shape, 1 if strategy.moves_one_pixel else self._settings.pixels)

    @property
    def is_full(self) -> bool:
        return self._live >= self._room

    def admit(self, case: Case, image: Image) -> None:
        steps = attack_image(case, image, self._settings)
        request = next(steps)
        assert isinstance(request, Confirm)  # the clean prediction comes first
        live = LiveImage(
            case, image, self._free_slots.pop() if self._free_slots else self._live, steps, request.candidates
        )
        self._live += 1
        self._confirming.append(live)
        self._unloaded.add(live)

    def drain(self) -> Iterator[Finished]:
        while self._live:
            yield from self.step()

    def step(self) -> Iterator[Finished]:
        """One call of the untouched model and one of the fast path, each for all the images that wait on it."""
        if self._cancelled.is_set():
            raise CancelledError
        if waiting := self._confirming:
            self._confirming = []
            answers = score_untouched(self._model, waiting)
            self._note_image_size(waiting[-1].case, classes=answers[0].shape[1])
            yield from self._answer(waiting, answers)
        if waiting := self._searching:
            self._searching = []
            self._load(waiting)
            answers = score_fast(self._evaluator, waiting)
            self._resize(rounds=len(waiting), candidates=sum(map(len, answers)))
            yield from self._answer(waiting, answers)

    def _answer(self, waiting: list[LiveImage], answers: list[Scores]) -> Iterator[Finished]:
        for live, scores in zip(waiting, answers, strict=True):
            try:
                request = live.steps.send(scores)
            except StopIteration as end:
                self._live -= 1
                self._free_slots.append(live.slot)
                self._unloaded.discard(live)
                yield Finished(live.case, end.value)
            else:
                if isinstance(request, Confirm):
                    live.candidates = request.candidates
                    self._confirming.append(live)
                else:
                    live.candidates = request
                    self._searching.append(live)

    def _load(self, waiting: list[LiveImage]) -> None:
        evaluator = self._evaluator
        for live in self._unloaded:
            evaluator.load(live.slot, live.image)
        self._unloaded.clear()
        if evaluator.sparse and self._settings.strategy.moves_one_pixel and self._settings.pixels > 1:
            for live in waiting:
                paint_shared_base(evaluator, live)

    def _note_image_size(self, case: Case, classes: int) -> None:
        settings = self._settings
        answers = settings.budget * (classes - 1 if case.target == "all" else 1)
        memo = min(MEMO_BYTES, answers * entry_bytes(classes, settings.pixels))
        self._image_bytes = min(memo + settings.budget * settings.strategy.bytes_per_query, LIVE_BYTES)

    def _resize(self, rounds: int, candidates: int) -> None:
        self._rounds += rounds
        self._candidates += candidates
        needed = ceil(BATCHES_PER_STEP * self._evaluator.batch * self._rounds / self._candidates)
        # Growing by steps keeps a small first round from flooding the batcher.
        self._room = min(needed, 4 * self._room, self._evaluator.slots, LIVE_BYTES // self._image_bytes)

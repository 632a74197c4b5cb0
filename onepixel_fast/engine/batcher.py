"""Keeps just enough images live to fill the model's batches, and replaces each as it finishes."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise
from math import ceil

import numpy as np

from onepixel_fast.core.case import Case, FastPath, Finished
from onepixel_fast.core.edits import Edits, Image, ImageShape, Scores, apply_edits, joined
from onepixel_fast.data.images.view import View
from onepixel_fast.engine.image_attack import MEMO_BYTES, ImageAttack, skip_case
from onepixel_fast.engine.live_image import LiveImage
from onepixel_fast.engine.requests import Confirm
from onepixel_fast.engine.settings import Settings
from onepixel_fast.evaluate.base import Evaluator, Slots
from onepixel_fast.evaluate.photos import PhotoEvaluator
from onepixel_fast.evaluate.plan import Plan
from onepixel_fast.evaluate.screen import ScreenedEvaluator
from onepixel_fast.model import Model
from onepixel_fast.strategies.base import Screening
from onepixel_kernels.memo import entry_bytes

# Called between model calls with the candidates that each live image has had so far. It may raise, to end the run.
Pulse = Callable[[Sequence[int]], None]

BATCHES_PER_STEP = 2  # more is no faster, and leaves more to redo after an interruption
BATCHES_PER_PULSE = 4
LIVE_BYTES = 512 * 2**20  # for the memos and searches of all live images, and as much again for their pixels
BYTES_PER_PIXEL = 48  # of a live image: its copies and masks, and a search's permutation and rankings


def run_cases(
    model: Model, cases: Iterable[Case], settings: Settings, pulse: Pulse | None = None
) -> Generator[Finished]:
    """Attack each case, reading them only as there is room, and yield them as they finish."""
    batcher: Batcher | None = None
    for case in cases:
        if case.image is None or case.problem is not None:
            yield Finished(case, skip_case(case))
            continue
        shape = case.input_shape or ImageShape(*case.image.shape)
        if batcher is not None and batcher.shape != shape:
            yield from batcher.drain()
            batcher = None
        batcher = batcher or Batcher(model, shape, settings, pulse)
        batcher.admit(case, np.ascontiguousarray(case.image))
        while batcher.is_full:
            yield from batcher.step()
    if batcher is not None:
        yield from batcher.drain()


class Batcher:
    def __init__(self, model: Model, shape: ImageShape, settings: Settings, pulse: Pulse | None) -> None:
        self.shape = shape
        self._model, self._settings, self._pulse = model, settings, pulse
        self._live: dict[int, LiveImage] = {}  # by slot
        self._free_slots: list[int] = []
        self._room = 1
        self._rounds = self._candidates = 0
        self._search_bytes, self._live_pixels = 1, 0
        self._view = View(shape, model.resize) if settings.space == "original" else None
        self._fast_path: FastPath | None = None
        self._paints_bases = settings.strategy.moves_one_pixel and settings.pixels > 1

    @cached_property
    def _plan(self) -> Plan:
        """Made at the first search, so that a bad label or a NaN is reported at once."""
        plan = self._settings.plan(self._model, self.shape)
        self._fast_path = fast_path_of(plan)
        return plan

    @cached_property
    def _evaluator(self) -> Evaluator:
        return PhotoEvaluator(self._plan, self._view) if self._view else self._plan.evaluator()

    @property
    def is_full(self) -> bool:
        return len(self._live) >= self._room or self._live_pixels * BYTES_PER_PIXEL >= LIVE_BYTES

    def admit(self, case: Case, image: Image) -> None:
        searched = replace(case, mask=self._view.readable(image, case.mask)) if self._view else case
        self._live_pixels += image[..., 0].size
        steps = ImageAttack(
            searched, image, self._settings, lambda: self._plan, asks_once=self._model.is_function
        ).steps()
        slot = self._free_slots.pop() if self._free_slots else len(self._live)
        self._live[slot] = LiveImage(case, image, slot, steps, next(steps))

    def drain(self) -> Iterator[Finished]:
        while self._live:
            yield from self.step()

    def step(self) -> Iterator[Finished]:
        """Serve the confirmations and screenings, then make one call of the fast path for all who wait on it."""
        searching, rounds = [], []
        self._load_bases()
        for live in list(self._live.values()):
            while not isinstance(request := live.request, np.ndarray):
                self._beat()
                scores = self._confirm(live, request) if isinstance(request, Confirm) else self._screen(live, request)
                if finished := self._answer(live, scores):
                    yield finished
                    break
            else:
                searching.append(live)
                rounds.append(self._as_held(live, request))
        if not searching:
            return
        counts = list(map(len, rounds))
        scores = self._score(np.array([live.slot for live in searching], np.int32).repeat(counts), rounds)
        self._resize(len(counts), len(scores))
        for live, (start, end) in zip(searching, pairwise(accumulate(counts, initial=0)), strict=True):
            live.asked += end - start
            if finished := self._answer(live, scores[start:end]):
                yield finished

    def _load_bases(self) -> None:
        """A base's clean run takes one thread, so those that are due run side by side."""
        due = [(live, live.request) for live in self._live.values() if isinstance(live.request, Screening)]
        if len(due) > 1:
            for live, request in due:
                live.hold(self._evaluator, request.base)
            self._evaluator.held_scores(np.array([live.slot for live, _ in due], np.int32))

    def _beat(self) -> None:
        if self._pulse:
            self._pulse([live.asked for live in self._live.values()])

    def _answer(self, live: LiveImage, scores: Scores) -> Finished | None:
        try:
            live.request = live.steps.send(scores)
        except StopIteration as end:
            del self._live[live.slot]
            self._free_slots.append(live.slot)
            self._live_pixels -= live.image[..., 0].size
            if live.base is not None and isinstance(self._evaluator, PhotoEvaluator):
                self._evaluator.release(live.slot)
            return Finished(live.case, end.value, self._fast_path)
        return None

    def _confirm(self, live: LiveImage, request: Confirm) -> Scores:
        edited = apply_edits(live.image, request.candidates[0])
        if live.case.judge:
            scores = live.case.judge(edited)
        else:
            scores = self._model.scores_alone((self._view(edited) if self._view else edited)[None])
        self._note_search_size(live.case, classes=scores.shape[1])
        return scores

    def _screen(self, live: LiveImage, request: Screening) -> Scores:
        assert isinstance(self._evaluator, ScreenedEvaluator | PhotoEvaluator)
        live.hold(self._evaluator, request.base)
        slots = np.full(len(request.moves), live.slot, np.int32)
        parts = [self._evaluator.screen(request.level, slots, request.moves)]
        if request.with_base:
            parts.append(self._evaluator.held_scores(slots[:1]))
        return np.concatenate(parts, dtype=np.float64)

    def _as_held(self, live: LiveImage, candidates: Edits) -> Edits:
        if self._paints_bases:
            return live.on_base(self._evaluator, candidates)
        if live.base is None:
            live.hold(self._evaluator, candidates[0, :0])
        return candidates

    def _score(self, slots: Slots, rounds: list[Edits]) -> Scores:
        edits, parts = joined(rounds), []
        pieces = max(1, len(slots) // (BATCHES_PER_PULSE * self._evaluator.batch))
        for start, end in pairwise(len(slots) * piece // pieces for piece in range(pieces + 1)):
            self._beat()
            parts.append(self._evaluator.scores(slots[start:end], edits[start:end]))
        return np.ascontiguousarray(parts[0] if pieces == 1 else np.concatenate(parts), np.float64)

    def _note_search_size(self, case: Case, classes: int) -> None:
        settings = self._settings
        answers = settings.budget * (classes if case.target == "all" else 1)
        memo = min(MEMO_BYTES, answers * entry_bytes(classes, settings.pixels))
        self._search_bytes = min(memo + settings.budget * settings.strategy.bytes_per_query, LIVE_BYTES)

    def _resize(self, rounds: int, candidates: int) -> None:
        self._rounds += rounds
        self._candidates += candidates
        needed = ceil(BATCHES_PER_STEP * self._evaluator.batch * self._rounds / self._candidates)
        if self._plan.screen_costs:  # one image's screenings fill the batches, and more would only finish later
            needed = self._model.threads
        # Growing by steps keeps a small first round from flooding the batcher.
        self._room = min(needed, 4 * self._room, self._evaluator.slots, LIVE_BYTES // self._search_bytes)


def fast_path_of(plan: Plan) -> FastPath:
    screens = bool(plan.screen_costs)
    return FastPath(plan.kind == "cone", plan.reason, plan.fault, screens, plan.no_screen, plan.least_precision)

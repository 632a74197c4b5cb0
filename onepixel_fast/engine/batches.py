"""Scores the requests of many images in shared model calls."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from onepixel_fast.core.case import Case
from onepixel_fast.core.edits import Edits, Image, Scores, apply_edits
from onepixel_fast.core.result import Result
from onepixel_fast.engine.requests import Steps
from onepixel_fast.evaluate.base import Evaluator
from onepixel_fast.model import Model

SHARED_BASE_ROUND = 8  # fewer candidates than this do not repay loading an image
CONFIRM_BYTES = 32 * 2**20  # of painted images in one call


@dataclass(eq=False, slots=True)
class LiveImage:
    """A live image, and the candidates that it is waiting on."""

    case: Case
    image: Image
    slot: int
    steps: Steps[list[Result]]
    candidates: Edits
    base: Edits | None = None  # painted into the evaluator's copy of the image


def score_painted(model: Model, candidates: list[tuple[Image, Edits]]) -> Scores:
    """The untouched model's scores, from 8-bit pixels."""
    step = max(1, CONFIRM_BYTES // candidates[0][0].nbytes)
    parts = (candidates[start : start + step] for start in range(0, len(candidates), step))
    return np.concatenate([model.scores(np.stack([apply_edits(*candidate) for candidate in part])) for part in parts])


def score_untouched(model: Model, waiting: list[LiveImage]) -> list[Scores]:
    scores = score_painted(model, [(live.image, edits) for live in waiting for edits in live.candidates])
    return _split(scores, [len(live.candidates) for live in waiting])


def score_fast(evaluator: Evaluator, waiting: list[LiveImage]) -> list[Scores]:
    rounds = [live.candidates for live in waiting]
    counts = [len(candidates) for candidates in rounds]
    widths = {candidates.shape[1] for candidates in rounds}
    if len(widths) > 1:
        rounds = [candidates[:, np.arange(max(widths)).clip(max=candidates.shape[1] - 1)] for candidates in rounds]
    slots = np.array([live.slot for live in waiting], np.int32).repeat(counts)
    return _split(evaluator.scores(slots, np.ascontiguousarray(np.concatenate(rounds))), counts)


def paint_shared_base(evaluator: Evaluator, live: LiveImage) -> None:
    """Paint in the edits that the whole round shares, so that each candidate changes just one more pixel."""
    shared = live.candidates[0, :-1]
    if len(shared) and (live.candidates[:, :-1] == shared).all():
        if live.base is not None and np.array_equal(live.base, shared):
            return
        if len(live.candidates) >= SHARED_BASE_ROUND:
            live.base = shared.copy()
            evaluator.load(live.slot, apply_edits(live.image, shared))
            return
    if live.base is not None:
        live.base = None
        evaluator.load(live.slot, live.image)


def _split(scores: Scores, counts: list[int]) -> list[Scores]:
    scores = np.ascontiguousarray(scores, np.float64)
    return [scores[start:end] for start, end in pairwise(accumulate(counts, initial=0))]

"""Scores the requests of many images in shared model calls."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from onepixel_fast.core.case import Case
from onepixel_fast.core.edits import Edits, Image, Scores, apply_edits
from onepixel_fast.core.result import Result
from onepixel_fast.evaluate.base import Evaluator
from onepixel_fast.model import Model
from onepixel_fast.scheduler.requests import Steps

SHARED_BASE_ROUND = 8  # fewer candidates than this do not repay loading an image
CONFIRM_BYTES = 32 * 2**20  # of painted images in one call


@dataclass(eq=False, slots=True)
class Lane:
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


def score_untouched(model: Model, lanes: list[Lane]) -> list[Scores]:
    scores = score_painted(model, [(lane.image, edits) for lane in lanes for edits in lane.candidates])
    return _split(scores, [len(lane.candidates) for lane in lanes])


def score_fast(evaluator: Evaluator, lanes: list[Lane]) -> list[Scores]:
    rounds = [lane.candidates for lane in lanes]
    counts = [len(candidates) for candidates in rounds]
    widths = {candidates.shape[1] for candidates in rounds}
    if len(widths) > 1:
        rounds = [candidates[:, np.arange(max(widths)).clip(max=candidates.shape[1] - 1)] for candidates in rounds]
    slots = np.array([lane.slot for lane in lanes], np.int32).repeat(counts)
    return _split(evaluator.scores(slots, np.ascontiguousarray(np.concatenate(rounds))), counts)


def paint_shared_base(evaluator: Evaluator, lane: Lane) -> None:
    """Paint in the edits that the whole round shares, so that each candidate changes just one more pixel."""
    shared = lane.candidates[0, :-1]
    if len(shared) and (lane.candidates[:, :-1] == shared).all():
        if lane.base is not None and np.array_equal(lane.base, shared):
            return
        if len(lane.candidates) >= SHARED_BASE_ROUND:
            lane.base = shared.copy()
            evaluator.load(lane.slot, apply_edits(lane.image, shared))
            return
    if lane.base is not None:
        lane.base = None
        evaluator.load(lane.slot, lane.image)


def _split(scores: Scores, counts: list[int]) -> list[Scores]:
    scores = np.ascontiguousarray(scores, np.float64)
    return [scores[start:end] for start, end in pairwise(accumulate(counts, initial=0))]

"""Scores the requests of many images in shared model calls."""

from collections.abc import Iterator
from dataclasses import dataclass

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


def score_untouched(model: Model, lanes: list[Lane]) -> Iterator[Scores]:
    wanted = [(lane.image, edits) for lane in lanes for edits in lane.candidates]
    step = max(1, CONFIRM_BYTES // lanes[0].image.nbytes)
    parts = [
        model.scores(np.stack([apply_edits(image, edits) for image, edits in wanted[start : start + step]]))
        for start in range(0, len(wanted), step)
    ]
    return _split(np.concatenate(parts), [len(lane.candidates) for lane in lanes])


def score_fast(evaluator: Evaluator, lanes: list[Lane]) -> Iterator[Scores]:
    rounds = [lane.candidates for lane in lanes]
    counts = [len(candidates) for candidates in rounds]
    widths = {candidates.shape[1] for candidates in rounds}
    if len(widths) > 1:
        rounds = [candidates[:, np.arange(max(widths)).clip(max=candidates.shape[1] - 1)] for candidates in rounds]
    slots = np.array([lane.slot for lane in lanes], np.int32).repeat(counts)
    return _split(evaluator.scores(slots, np.ascontiguousarray(np.concatenate(rounds))), counts)


def paint_shared_base(evaluator: Evaluator, lane: Lane) -> None:
    """Hold the image with the edits that the whole round shares painted in, so that each candidate changes one pixel."""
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


def _split(scores: Scores, counts: list[int]) -> Iterator[Scores]:
    scores = np.ascontiguousarray(scores, np.float64)
    start = 0
    for count in counts:
        yield scores[start : start + count]
        start += count

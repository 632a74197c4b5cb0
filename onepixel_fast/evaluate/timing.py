"""The one loop that times things."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from onepixel_fast.core.edits import Edits, Image
from onepixel_fast.evaluate.base import Evaluator

Clock = Callable[[], float]


class Timing[Answer](NamedTuple):
    seconds: float  # of one call, on average
    answer: Answer  # of the last


def measure[Answer](
    call: Callable[[], Answer], at_least: float = 0, clock: Clock = time.perf_counter
) -> Timing[Answer]:
    """Call it once, and again until `at_least` seconds have passed."""
    start, calls, answer = clock(), 1, call()
    while (elapsed := clock() - start) < at_least:
        calls, answer = calls + 1, call()
    return Timing(elapsed / calls, answer)


def warmed_scoring(evaluator: Evaluator, image: Image, edits: Edits) -> Callable[[], object]:
    """A call that scores these edits, after one that has allocated its memory and made the clean run."""
    evaluator.load(0, image)
    slots = np.zeros(len(edits), np.int32)
    evaluator.scores(slots, edits)
    return lambda: evaluator.scores(slots, edits)

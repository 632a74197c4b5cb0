"""How far ahead a class is."""

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.case import Goal
from onepixel_fast.core.edits import Scores


def margins(scores: Scores, chosen: int) -> NDArray[np.float64]:
    """The class's score minus the best other's, along the last axis. NaN stays NaN."""
    return scores[..., chosen] - np.delete(scores, chosen, axis=-1).max(axis=-1)


def is_success(scores: Scores, goal: Goal) -> bool:
    """Of one row of scores. A tie or a NaN is never a success."""
    return bool(margins(scores, goal.label) < 0 if goal.target is None else margins(scores, goal.target) > 0)

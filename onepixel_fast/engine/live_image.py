"""An image that is being attacked, and the picture that the evaluator holds for it."""

from dataclasses import dataclass

import numpy as np

from onepixel_fast.core.case import Case
from onepixel_fast.core.edits import Edits, Image, apply_edits
from onepixel_fast.core.result import Result
from onepixel_fast.engine.requests import Request, Steps
from onepixel_fast.evaluate.base import Evaluator
from onepixel_fast.evaluate.photos import PhotoEvaluator
from onepixel_kernels.edits import differences

SHARED_BASE_ROUND = 8  # fewer candidates than this do not repay loading an image


@dataclass(eq=False, slots=True)
class LiveImage:
    case: Case
    image: Image
    slot: int
    steps: Steps[list[Result]]
    request: Request  # what it is waiting on
    base: Edits | None = None  # painted into the evaluator's copy of the image; None until it has one
    asked: int = 0  # candidates so far

    def hold(self, evaluator: Evaluator, base: Edits) -> None:
        if self.base is None or not np.array_equal(self.base, base):
            if isinstance(evaluator, PhotoEvaluator):
                if self.base is None:
                    evaluator.load(self.slot, self.image)
                evaluator.paint(self.slot, base)
            else:
                evaluator.load(self.slot, apply_edits(self.image, base))
            self.base = base.copy()

    def on_base(self, evaluator: Evaluator, candidates: Edits) -> Edits:
        """The candidates as edits of the held picture. Where they share all but one, those are painted in first."""
        shared = candidates[0, :-1]
        is_held = self.base is not None and np.array_equal(self.base, shared)
        worth_loading = evaluator.sparse and len(candidates) >= SHARED_BASE_ROUND
        if (is_held or worth_loading) and (candidates[:, :-1] == shared).all():
            self.hold(evaluator, shared)
            return candidates[:, -1:]
        if self.base is not None and len(self.base):
            edits, counts = differences(self.image, self.base, np.ascontiguousarray(candidates))
            if counts.mean() <= candidates.shape[1] or not worth_loading:
                return edits
        self.hold(evaluator, shared[:0])
        return candidates

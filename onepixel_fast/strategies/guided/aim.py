"""What the guided search tries to raise."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.case import Goal
from onepixel_fast.core.edits import Scores
from onepixel_fast.strategies.guided import tuning

Values = NDArray[np.float64]
# (n, rivals): each rival's lead over the label, or over the target, in units of the clean margin.
Leads = NDArray[np.float64]

NAMED_RIVALS = 11  # beyond these, the best of all other classes stands as one more rival
LARGEST_LEAD = 1e9  # keeps sums of leads finite in the kernel's single precision


@dataclass(frozen=True, eq=False)
class Aim:
    pivot: int  # the label, which must be passed, or the target, which must pass all
    targeted: bool
    named: NDArray[np.intp]  # rivals, nearest first
    others: NDArray[np.intp]
    unit: float
    rival: int | None = None  # an untargeted search may back one column of the leads

    @classmethod
    def of(cls, goal: Goal, clean: Values) -> "Aim":
        pivot = goal.label if goal.target is None else goal.target
        ranked = np.argsort(-clean, kind="stable")
        rivals = ranked[ranked != pivot]
        unit = abs(float(clean[pivot] - clean[rivals[0]])) or 1.0
        return cls(pivot, goal.target is not None, rivals[:NAMED_RIVALS], np.sort(rivals[NAMED_RIVALS:]), unit)

    def backing(self, rival: int | None) -> "Aim":
        return replace(self, rival=rival)

    def leads(self, scores: Scores) -> Leads:
        rivals = scores[:, self.named]
        if len(self.others):
            rivals = np.column_stack([rivals, scores[:, self.others].max(axis=1)])
        return ((rivals - scores[:, self.pivot, None]) / self.unit).clip(-LARGEST_LEAD, LARGEST_LEAD)

    def value(self, leads: Leads) -> Values:
        """A softened margin, so that progress on any near rival counts. About -1 when clean, about 0 at a flip."""
        if self.rival is not None:
            return leads[:, self.rival]
        top = leads.max(axis=1)
        soft = top + tuning.SOFTNESS * np.log(np.exp((leads - top[:, None]) / tuning.SOFTNESS).sum(axis=1))
        return -soft if self.targeted else soft

"""What the guided search tries to raise."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.case import Goal
from onepixel_fast.core.edits import Scores
from onepixel_fast.strategies.guided import tuning

Values = NDArray[np.float64]
# (n, rivals): each rival's lead over the label, or over the target, in units of the clean margin.
Leads = NDArray[np.float64]
# The true margin, a softened one in which progress on any near rival counts, or one rival's lead.
Focus = Literal["margin", "soft"] | int

NAMED_RIVALS = 11  # beyond these, the best of all other classes stands as one more rival
LARGEST_LEAD = 1e9  # keeps sums of leads finite in the kernel's single precision


@dataclass(frozen=True, eq=False)
class Aim:
    pivot: int  # the label, which must be passed, or the target, which must pass all
    targeted: bool
    named: NDArray[np.intp]  # rivals, nearest first
    others: NDArray[np.intp]
    others_scale: Values
    unit: float

    @classmethod
    def of(cls, goal: Goal, clean: Values) -> "Aim":
        pivot = goal.label if goal.target is None else goal.target
        ranked = np.argsort(-clean, kind="stable")
        rivals = ranked[ranked != pivot]
        unit = abs(float(clean[pivot] - clean[rivals[0]])) or 1.0
        named, others = rivals[:NAMED_RIVALS], np.sort(rivals[NAMED_RIVALS:])
        scale = np.ones(len(others))
        gaps = clean[pivot] - clean[others]
        if goal.target is None and len(gaps) and gaps.min() > 0:
            scale = gaps.min() / gaps  # all start level, so whichever has closed most of its own gap shows
        return cls(pivot, goal.target is not None, named, others, scale, unit)

    def leads(self, scores: Scores) -> Leads:
        pivot = scores[:, self.pivot, None]
        leads = scores[:, self.named] - pivot
        if len(self.others):
            leads = np.column_stack([leads, ((scores[:, self.others] - pivot) * self.others_scale).max(axis=1)])
        return (leads / self.unit).clip(-LARGEST_LEAD, LARGEST_LEAD)

    def value(self, leads: Leads, focus: Focus = "margin") -> Values:
        """Higher is better. The true margin is -1 on the clean image, and above 0 at a success."""
        lead = leads[:, focus] if isinstance(focus, int) else leads.max(axis=1)
        if focus == "soft":
            lead += tuning.SOFTNESS * np.log(np.exp((leads - lead[:, None]) / tuning.SOFTNESS).sum(axis=1))
        return -lead if self.targeted else lead

    def gains(self, leads: Leads, before: Leads, focus: Focus = "margin") -> Values:
        return self.value(leads, focus) - self.value(before, focus)

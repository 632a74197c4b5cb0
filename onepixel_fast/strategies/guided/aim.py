"""What the guided search tries to raise."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Scores
from onepixel_fast.strategies.guided import tuning
from onepixel_kernels.criterion import Criterion

Values = NDArray[np.float64]
# (n, rivals): each rival's lead over the label, or over the target, in units of the clean margin.
Leads = NDArray[np.float64]
# The true margin, a softened one in which progress on any near rival counts, or one rival's lead.
Focus = Literal["margin", "soft"] | int

NAMED_RIVALS = 11  # beyond these, the best of all other classes stands as one more rival
LARGEST_LEAD = 1e9  # keeps sums of leads finite in the kernel's single precision


@dataclass(frozen=True, eq=False)
class Aim:
    """The criterion's leads as rivals: those that could pass the label, or that the target must pass."""

    criterion: Criterion
    named: NDArray[np.intp]  # rivals, nearest first
    others: NDArray[np.intp]
    others_scale: Values
    unit: float  # negative where every lead must be won, which turns a lead into the rival's

    @classmethod
    def of(cls, criterion: Criterion, clean: Values) -> "Aim":
        sign = -1 if criterion.every else 1
        leads = sign * criterion.leads(clean[None])[0]
        rivals, count = np.argsort(-leads, kind="stable"), NAMED_RIVALS + criterion.spare
        named, others = rivals[:count], np.sort(rivals[count:])
        scale, gaps = np.ones(len(others)), -leads[others]
        if not criterion.every and len(gaps) and gaps.min() > 0:
            scale = gaps.min() / gaps  # all start level, so whichever has closed most of its own gap shows
        return cls(criterion, named, others, scale, sign * (abs(float(leads[rivals[criterion.spare]])) or 1.0))

    @property
    def one_rival_wins(self) -> bool:
        return not self.criterion.every and not self.criterion.spare

    def leads(self, scores: Scores) -> Leads:
        every = self.criterion.leads(scores) / self.unit
        leads = every[:, self.named]
        if len(self.others):
            leads = np.column_stack([leads, (every[:, self.others] * self.others_scale).max(axis=1)])
        return leads.clip(-LARGEST_LEAD, LARGEST_LEAD)

    def value(self, leads: Leads, focus: Focus = "margin", softness: float = tuning.SOFTNESS) -> Values:
        """Higher is better. The true margin is -1 on the clean image, and above 0 at a success."""
        if spare := self.criterion.spare:
            leads = np.sort(leads, axis=1)[:, :-spare]
        lead = leads[:, focus] if isinstance(focus, int) else leads.max(axis=1)
        if focus == "soft":
            lead += softness * np.log(np.exp((leads - lead[:, None]) / softness).sum(axis=1))
        return -lead if self.criterion.every else lead

    def gains(self, leads: Leads, before: Leads, focus: Focus = "margin") -> Values:
        return self.value(leads, focus) - self.value(before, focus)

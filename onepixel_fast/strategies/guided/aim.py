"""What the guided search tries to raise."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Scores
from onepixel_fast.strategies.guided import tuning
from onepixel_kernels.criterion import Criterion
from onepixel_kernels.moves import Measure, Rivals

Values = NDArray[np.float64]
# (n, rivals): each rival's lead over the label, or over the target, in units of the clean margin.
Leads = NDArray[np.float64]
# The true margin, a softened one in which progress on any near rival counts, or one rival's lead.
Focus = Literal["margin", "soft"] | int

NAMED_RIVALS = 11  # beyond these, the best of all other classes stands as one more rival
_MEASURES = {"margin": int(Measure.MARGIN), "soft": int(Measure.SOFT)}


class Aim:
    """The criterion's leads as rivals, nearest first: those that could pass the label, or that the target must pass."""

    def __init__(self, criterion: Criterion, clean: Values) -> None:
        sign = -1 if criterion.every else 1  # where every lead must be won, this turns a lead into the rival's
        leads = sign * criterion.leads(clean[None])[0]
        rivals, count = np.argsort(-leads, kind="stable"), NAMED_RIVALS + criterion.spare
        named, others = rivals[:count], np.sort(rivals[count:])
        scale, gaps = np.ones(len(others)), -leads[others]
        if not criterion.every and len(gaps) and gaps.min() > 0:
            scale = gaps.min() / gaps  # all start level, so whichever has closed most of its own gap shows
        unit = sign * (abs(float(leads[rivals[criterion.spare]])) or 1.0)
        self._rivals, self._clean = Rivals(criterion, named.tolist(), others.tolist(), scale.tolist(), unit), clean
        self.one_rival_wins = not criterion.every and not criterion.spare

    def leads(self, scores: Scores) -> Leads:
        """A row that is not a number counts as no change from the clean image."""
        return self._rivals.leads(scores, self._clean)

    def value(self, leads: Leads, focus: Focus = "margin", softness: float = tuning.SOFTNESS) -> Values:
        """Higher is better. The true margin is -1 on the clean image, and above 0 at a success."""
        return self._rivals.values(leads, focus if isinstance(focus, int) else _MEASURES[focus], softness)

    def gains(self, leads: Leads, before: Leads, focus: Focus = "margin") -> Values:
        return self.value(leads, focus) - self.value(before, focus)

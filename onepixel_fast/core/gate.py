"""A pass or fail on the success rate, which nothing that went unjudged could overturn."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self

from onepixel_fast.core.curve import Curve
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import check_count
from onepixel_fast.core.rates import Rate
from onepixel_fast.core.result import Result
from onepixel_fast.core.rules import MultiLabel, TopClasses
from onepixel_fast.core.setup import Setup
from onepixel_fast.core.words import counted


@dataclass(frozen=True, repr=False)
class Gate:
    ceiling: float
    at: int | None  # the most pixels that count; None is the run's own
    rate: Rate
    worst: Rate  # if all that could not be judged were fooled
    unjudged: dict[str, int]  # images, by cause

    @classmethod
    def of(cls, results: Sequence[Result], setup: Setup, unreached: int, ceiling: float, at: int | None) -> Self:
        if isinstance(ceiling, bool) or not isinstance(ceiling, Real) or not 0 <= ceiling <= 1:
            raise InputError(f"The gate's rate is {ceiling!r}; give a number from 0 to 1, such as 0.2.")
        pixels = setup.pixels if at is None else check_count("at", at, 1, setup.pixels)
        rate = Curve(results, setup)[pixels]
        # An image that was never scored has one result, or none, and stands for as many as the others have.
        goals = max(Counter(result.index for result in results).values(), default=1)
        causes: dict[int, str] = {}
        doubted, added = 0, unreached * goals
        for result in results:
            if cause := _doubt(result, setup, pixels):
                causes[result.index] = cause
                doubted += result.attacked
                added += 0 if result.attacked else 1 if result.clean_classes else goals
        unjudged = Counter(causes.values()) + Counter({"not reached": unreached})
        return cls(float(ceiling), at, rate, Rate(rate.count + doubted + added, rate.total + added), dict(unjudged))

    @property
    def passed(self) -> bool:
        return self.rate.total > 0 and self.worst.count / self.worst.total <= self.ceiling

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        causes = ", ".join(f"{count:,} {cause}" for cause, count in self.unjudged.items())
        unjudged = f"{counted(sum(self.unjudged.values()), 'image')} that could not be judged ({causes})"
        if self.rate.value is None:
            return f"Gate failed: nothing was attacked{f', with {unjudged}' if causes else ''}."
        name = "the success rate" if self.at is None else f"the rate within {counted(self.at, 'pixel')}"
        rate, ceiling = f"{name}, {self.rate.percent},", f"{self.ceiling:.1%}"
        if self.passed:
            return f"Gate passed: {rate} is not above {ceiling}{f', even with {unjudged}' if causes else ''}."
        if self.rate.value > self.ceiling:
            return f"Gate failed: {rate} is above {ceiling}."
        return f"Gate failed: {unjudged} could take {rate} to {self.worst.percent}, which is above {ceiling}."


def _doubt(result: Result, setup: Setup, pixels: int) -> str | None:
    """Why a result that is no success within `pixels` might have been one."""
    if not result.clean_classes:
        return "unreadable or unlabelled"
    if result.status == "skipped":  # with no search, there was nothing to look for
        return "with NaN scores" if result.queries else None
    if result.pixels is not None and result.pixels <= pixels:
        return None
    if _ties_for_first(result, setup):
        return "with tied scores"
    if result.attacked and result.budget < setup.budget:
        return "not searched to the full budget"
    if result.attacked and pixels < setup.pixels and not setup.fewest:
        return "not searched for the fewest pixels"
    return None


def _ties_for_first(result: Result, setup: Setup) -> bool:
    """Whether the order of the classes, and not the model, decided if the clean image was right."""
    rule, best = setup.rule, result.clean_probabilities
    if len(best) < 2:
        return False
    if isinstance(rule, MultiLabel):
        return best[0] == best[-1]
    places = rule.top if isinstance(rule, TopClasses) else 1
    return best[0] == best[min(places, len(best) - 1)] == result.clean_label_probability

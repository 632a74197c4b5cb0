"""Rates, with their denominators and 95% intervals."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

Z95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Rate:
    count: int
    total: int
    independent: float | None = None  # how many independent trials the total is worth, where that is fewer
    balanced: float | None = None  # stands for count / total where present and absent tags weigh the same

    @classmethod
    def of(cls, outcomes: Iterable[bool]) -> Self:
        trials = list(outcomes)
        return cls(sum(trials), len(trials))

    @classmethod
    def of_groups(cls, groups: Iterable[tuple[int, int]]) -> Self:
        """From (successes, trials) per image. One image's targets fall together, so they count for less (Kish)."""
        groups = list(groups)
        count, total = sum(hits for hits, _ in groups), sum(trials for _, trials in groups)
        if total == len(groups):
            return cls(count, total)
        rate = count / total
        variance = sum((hits - rate * trials) ** 2 for hits, trials in groups) / total**2
        worth = rate * (1 - rate) / variance if variance > 1e-15 else len(groups)
        return cls(count, total, min(max(worth, len(groups)), total))

    @classmethod
    def of_tags(cls, images: Iterable[tuple[Collection[int], Collection[int]]], tags: int) -> Self:
        """From each image's (true tags, answered tags): the mean of the accuracies on present and on absent tags."""
        present = absent = missed = added = 0
        for truth, answer in images:
            present, absent = present + len(truth), absent + tags - len(truth)
            missed, added = missed + len({*truth} - {*answer}), added + len({*answer} - {*truth})
        right, total = present + absent - missed - added, present + absent
        if not (present and absent):
            return cls(right, total)
        return cls(right, total, 4 / (1 / present + 1 / absent), 1 - (missed / present + added / absent) / 2)

    @property
    def value(self) -> float | None:
        if self.balanced is not None:
            return self.balanced
        return self.count / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's score interval. Importing scipy.stats for it would take longer than a small attack."""
        if self.value is None:
            return 0.0, 1.0
        rate, trials = self.value, self.independent or self.total
        pull = Z95**2 / trials
        centre = (rate + pull / 2) / (1 + pull)
        half = math.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
        return max(centre - half, 0.0), min(centre + half, 1.0)

    @property
    def percent(self) -> str:
        return f"{self.value:.1%}" if self.total else "n/a"

    @property
    def basis(self) -> str:
        if not self.total:
            return "0 of 0"
        low, high = self.interval
        kind = "" if self.balanced is None else " tags, balanced between present and absent"
        return f"{self.count:,} of {self.total:,}{kind}; 95% interval {low:.1%} to {high:.1%}"

    def __str__(self) -> str:
        return f"{self.percent} ({self.basis})"


def sign_test(more: int, fewer: int) -> float:
    """The chance that fair coins split at least so far this way. Importing scipy.stats would outlast a small run."""
    tosses, ways, total = more + fewer, 1, 0
    for heads in range(fewer + 1):
        total, ways = total + ways, ways * (tosses - heads) // (heads + 1)
    return total / (1 << tosses)

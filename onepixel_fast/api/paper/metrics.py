"""The paper's metrics, from stored results."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats

from onepixel_fast.core.result import Result
from onepixel_fast.core.results import Results
from onepixel_fast.core.summary import by_image, queries_to_success


@dataclass(frozen=True)
class Mean:
    """A mean over successes, with Student's 95% interval where there are two or more."""

    value: float | None
    interval: tuple[float, float] | None
    total: int

    @classmethod
    def of(cls, values: Iterable[float], most: float = math.inf) -> Self:
        values = list(values)
        if len(values) < 2:
            return cls(values[0] if values else None, None, len(values))
        mean = fmean(values)
        half = float(stats.t.ppf(0.975, len(values) - 1)) * stdev(values) / math.sqrt(len(values))
        return cls(mean, (max(mean - half, 0.0), min(mean + half, most)), len(values))


def confidence(results: Results) -> Mean:
    return Mean.of((result.confidence or 0.0 for result in results.successes()), most=1.0)


def confidence_at_first_success(results: Results) -> Mean:
    """The target's probability for the fittest candidate at the end of the round that first succeeded.

    That is the paper's answer on the original CIFAR-10, and it can be read from a run that searched on.
    """

    def fittest(result: Result) -> float:
        first = queries_to_success(result)
        return next((fitness for queries, fitness in result.history if queries >= first), result.history[-1][1])

    return Mean.of((float(special.expit(fittest(result))) for result in results.successes()), most=1.0)


def evaluations(results: Results, round_size: int) -> Mean:
    """The paper counts whole generations."""
    return Mean.of(math.ceil(result.queries / round_size) * round_size for result in results.successes())


def distortion(results: Results) -> Mean:
    changes = (np.abs(result.edits[:, 2:] - result.replaced[:, 2:]).mean() for result in results.successes())
    return Mean.of(map(float, changes), most=255.0)


def classes_reached(results: Results) -> list[int]:
    """Per image, how many targets it was fooled into."""
    return [sum(result.status == "fooled" for result in image) for image in by_image(results)]


def class_pairs(results: Results, classes: int) -> NDArray[np.int64]:
    """Successes, by true class (rows) and adversarial class."""
    counts = np.zeros((classes, classes), np.int64)
    for result in results.successes():
        counts[result.label, result.predicted] += 1
    return counts


def label_probability_by_generation(
    results: Sequence[Result], population: int, generations: int
) -> NDArray[np.float64]:
    """`(results, 1 + generations)`, for untargeted runs: the fittest member's, from the first population on."""
    ends = population * np.arange(1, generations + 2)
    curves = []
    for result in results:
        queries, fitness = np.array(result.history).T
        curves.append(special.expit(-fitness[np.searchsorted(queries, ends, side="right") - 1]))
    return np.array(curves).reshape(len(results), len(ends))

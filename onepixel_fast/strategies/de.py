"""The paper's differential evolution (Su, Vargas and Sakurai, arXiv 1710.08864)."""

from dataclasses import dataclass
from numbers import Real
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from onepixel_fast.core.edits import Edits, Mask, Scores
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import MAX_BUDGET, check_count
from onepixel_fast.strategies.base import Search, Strategy, Task
from onepixel_kernels.de import Evolution

MAX_POPULATION = 100_000
COLOUR_MEAN, COLOUR_DEVIATION = 128, 127
HALF_A_PIXEL = 0.5 - 1e-9  # a gene this far from a pixel's centre still rounds to it


@dataclass(frozen=True)
class DE(Strategy):
    """Each generation, child i = x[r1] + scale * (x[r2] - x[r3]) replaces member i if it is fitter."""

    population: int = 400
    generations: int = 100
    scale: float = 0.5

    name: ClassVar[str] = "de"

    def __post_init__(self) -> None:
        if not (isinstance(self.scale, Real) and 0 < float(self.scale) <= 2):
            raise InputError(f"The DE's scale is {self.scale!r}; give a number above 0 and at most 2.")
        object.__setattr__(self, "scale", float(self.scale))
        object.__setattr__(self, "population", check_count("population", self.population, 3, MAX_POPULATION))
        object.__setattr__(self, "generations", check_count("generations", self.generations, 0, MAX_BUDGET))

    @property
    def default_budget(self) -> int:
        return self.population * (self.generations + 1)

    def start(self, task: Task) -> Search:
        height, width, channels = task.image.shape
        size = (self.population, task.pixels)
        positions = task.random_positions(self.population) + task.rng.uniform(-HALF_A_PIXEL, HALF_A_PIXEL, (*size, 2))
        colours = task.rng.normal(COLOUR_MEAN, COLOUR_DEVIATION, (*size, channels))
        corners = np.array([[0, 0], [height - 1, width - 1]]) if task.mask is None else np.argwhere(task.mask)
        evolution = Evolution(
            np.concatenate([positions, colours], axis=-1),
            lower=[*(corners.min(axis=0) - HALF_A_PIXEL), *[0] * channels],
            upper=[*(corners.max(axis=0) + HALF_A_PIXEL), *[255] * channels],
            scale=self.scale,
            rng=task.rng,
            nearest=None if task.mask is None else _nearest_allowed(task.mask),
        )
        return _Generations(evolution, self.generations + 1)


class _Generations:
    def __init__(self, evolution: Evolution, rounds: int) -> None:
        self._evolution = evolution
        self._rounds_left = rounds

    def ask(self) -> Edits:
        return self._evolution.ask() if self._rounds_left else np.empty((0, 1, 3), np.int32)

    def tell(self, scores: Scores, fitness: NDArray[np.float64]) -> None:
        self._evolution.tell(fitness)
        self._rounds_left -= 1


def _nearest_allowed(mask: Mask) -> NDArray[np.int32]:
    from scipy.ndimage import distance_transform_edt

    indices = distance_transform_edt(~mask, return_distances=False, return_indices=True)
    return np.ascontiguousarray(np.moveaxis(indices, 0, -1), np.int32)

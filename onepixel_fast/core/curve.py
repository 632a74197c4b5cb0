"""The share of attacked images that were fooled with at most so many pixels."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Integral

import numpy as np

from onepixel_fast.core.errors import InputError
from onepixel_fast.core.rates import Rate
from onepixel_fast.core.result import Result
from onepixel_fast.core.setup import Setup
from onepixel_fast.core.words import counted

NOT_MINIMISED = "This run did not look for the fewest pixels, so with fewer than {} the rates are only lower bounds."
_LANDMARKS = (1, 2, 5, 10, 20, 50, 100, 200)


class _OffTheCurve(InputError, KeyError):
    def __str__(self) -> str:  # a KeyError would quote it
        return str(self.args[0])


class Curve(Mapping[int, Rate]):
    """Maps each pixel count, from 1 to the run's, to a rate. Its denominator is the success rate's."""

    def __init__(self, results: Sequence[Result], setup: Setup, *, half_effort: bool = False) -> None:
        self._attacked, self._setup = [result for result in results if result.attacked], setup
        self.pixels = setup.pixels
        self.minimised = setup.fewest or setup.pixels == 1  # if false, the rates below `pixels` are lower bounds
        deepest = max((result.budget for result in self._attacked), default=0)
        sizes = (self._at_half(result, deepest) if half_effort else result.pixels for result in self._attacked)
        self._sizes = np.array([np.inf if size is None else size for size in sizes])
        self._images = np.unique([result.index for result in self._attacked], return_inverse=True)[1]

    def __getitem__(self, pixels: int) -> Rate:
        if not isinstance(pixels, Integral) or not 1 <= pixels <= self.pixels:
            raise _OffTheCurve(f"The curve has no point at {pixels!r}; give a pixel count from 1 to {self.pixels}.")
        within, trials = self._sizes <= pixels, np.bincount(self._images)
        if len(trials) == len(within):
            return Rate(int(within.sum()), len(within))
        hits = np.bincount(self._images[within], minlength=len(trials))
        return Rate.of_groups(zip(hits.tolist(), trials.tolist(), strict=True))

    def __iter__(self) -> Iterator[int]:
        return iter(range(1, self.pixels + 1))

    def __len__(self) -> int:
        return self.pixels

    @cached_property
    def half_effort(self) -> Curve:
        """The curve as it stood halfway through each search. A wide gap says that a larger budget would raise it."""
        return Curve(self._attacked, self._setup, half_effort=True)

    @property
    def median(self) -> int | None:
        """The fewest pixels that fool half of the attacked. None if the run's pixels do not."""
        middle = np.sort(self._sizes)[(len(self._sizes) - 1) // 2] if len(self._sizes) else np.inf
        return int(middle) if middle <= self.pixels else None

    @property
    def median_text(self) -> str:
        if not self._attacked:
            return "n/a"
        if self.median is None:
            return f"more than {self.pixels}"
        return str(self.median) if self.minimised else f"at most {self.median}"

    @property
    def landmarks(self) -> list[int]:
        """A few pixel counts that show the curve's shape."""
        return [*(count for count in _LANDMARKS if count < self.pixels), self.pixels]

    def rows(self) -> list[tuple[str, str]]:
        """The figures as (name, text), for any table."""
        half = self.half_effort
        rows = [
            (f"Fooled within {counted(count, 'pixel')}", f"{self[count]}; {half[count].percent} at half the effort")
            for count in self.landmarks
        ]
        return [*rows, ("Median pixels to fool", f"{self.median_text}; {half.median_text} at half the effort")]

    def __repr__(self) -> str:
        lines = [f"{name}: {text}" for name, text in self.rows()]
        return "\n".join(lines if self.minimised else [*lines, NOT_MINIMISED.format(self.pixels)])

    def _at_half(self, result: Result, deepest: int) -> int | None:
        # A search with nothing left to gain stops at its success, so its own queries say nothing of the effort.
        effort = max(deepest, result.queries) if self._setup.is_settled(result) else result.queries
        return min((pixels for queries, pixels in result.descent if 2 * queries <= effort), default=None)

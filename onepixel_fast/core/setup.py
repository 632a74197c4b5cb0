"""What a reader of results must know about the run behind them."""

from dataclasses import dataclass

from onepixel_fast.core.case import FastPath


@dataclass(frozen=True)
class Setup:
    labelled: bool = True  # false where the model's own answers stood in for labels, so that accuracy is unknown
    pixels: int = 1  # the most that could change
    fewest: bool = False
    reading: str | None = None  # how the model's output was read; None where a run did not record it
    fast_path: FastPath | None = None  # None there too, and where nothing was searched

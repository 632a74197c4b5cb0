"""What the forms of a convolution share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from onepixel_fast.evaluate.cone.geometry import Window
from onepixel_fast.evaluate.cone.patch import Patch


class Convolution(NamedTuple):
    x: Patch
    y: Patch
    window: Window
    weights: NDArray[Any]  # (y taps, x taps, inputs per group, outputs)
    groups: int
    strides: Sequence[int]
    dilations: Sequence[int]

    @property
    def depthwise(self) -> bool:
        return 1 < self.groups == self.x.width == self.y.width


class Form(NamedTuple):
    cost: float  # estimated nanoseconds per candidate
    widest: float  # the most values that one of its operators writes per candidate
    write: Callable[[], None]  # adds the operators, and gives `y` its new rows or their change

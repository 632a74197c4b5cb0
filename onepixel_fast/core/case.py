"""One image's share of a run, before and after it is attacked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from onepixel_fast.core.edits import Image, ImageShape, Mask, Scores
from onepixel_fast.core.result import Result
from onepixel_fast.core.result import Tags as Tags

Label = int | Tags
SPACES = ["input", "original"]  # whose pixels are edited: the model's input, or the image as given


class Goal(NamedTuple):
    label: int | None  # None for a multi-label model
    target: int | None  # None is untargeted


@dataclass(frozen=True, eq=False)
class Case:
    """An image with all its targets: the unit of scheduling and of resuming."""

    index: int
    id: str
    image: Image | None  # what is edited; None if it could not be read
    label: Label | None = None  # None takes the model's prediction
    target: int | Literal["all"] | None = None
    mask: Mask | None = None
    problem: str | None = None  # why the case is skipped
    earlier: tuple[Result, ...] = ()  # what a smaller budget found, to keep and go on from
    input_shape: ImageShape | None = None  # the model's, where the image is as given and is resized after each edit
    judge: Callable[[Image], Scores] | None = None  # scores one edited image, in place of the untouched model


class CaseList(Protocol):
    """A run's cases, each read when it is asked for."""

    @property
    def indices(self) -> Sequence[int]:
        """Where in the input each case is, in the order of their turns."""

    def at(self, index: int) -> Case: ...

    def __len__(self) -> int: ...


class FastPath(NamedTuple):
    """How a search's candidates were scored."""

    cone: bool
    reason: str | None = None  # why there was no cone
    fault: str | None = None  # a bug of ours that cost a faster path
    screen: bool = False
    no_screen: str | None = None  # why a search that asked for the screen did not get it
    precision: str = "exact"  # or "8-bit", "8-bit screen" or "TF32"

    def __str__(self) -> str:
        exact = "the cone" if self.cone else f"no cone ({self.reason})"
        screen = f"; no screen ({self.no_screen})" if self.no_screen else ""
        screen = "; and the screen, which reads the graph's insides" if self.screen else screen
        return f"{exact}{screen}; precision: {self.precision}"


class Finished(NamedTuple):
    case: Case
    results: list[Result]  # in order of target
    fast_path: FastPath | None = None  # None if nothing was searched

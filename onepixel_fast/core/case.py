"""One image's share of a run, before and after it is attacked."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from onepixel_fast.core.edits import Image, Mask
from onepixel_fast.core.result import Result

Tags = tuple[int, ...]  # the tags that are present, in rising order
Label = int | Tags


class Goal(NamedTuple):
    label: int
    target: int | None  # None is untargeted


@dataclass(frozen=True, eq=False)
class Case:
    """An image with all its targets: the unit of scheduling and of resuming."""

    index: int
    id: str
    image: Image | None  # at the model's input size; None if it could not be read
    label: int | None = None  # None takes the model's prediction
    target: int | Literal["all"] | None = None
    mask: Mask | None = None
    problem: str | None = None  # why the case is skipped


class Finished(NamedTuple):
    case: Case
    results: list[Result]  # in order of target

"""How a model's candidates are scored. A model that is no graph needs none of ONNX's packages for it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, cast

from onepixel_fast.classifiers.base import Classifier
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.evaluate.base import Evaluator
from onepixel_fast.evaluate.dense import DensePath, through_classifier
from onepixel_fast.evaluate.retreat import Retreating
from onepixel_fast.evaluate.screen import Screen, ScreenedEvaluator

if TYPE_CHECKING:
    from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
    from onepixel_fast.evaluate.cone.evaluator import ConePath

_BYTE_ERROR = 0.15  # the most that is expected, as a share of an edit's effect


@dataclass(frozen=True)
class Plan:
    path: DensePath | ConePath
    spare: DensePath  # the untouched model, for when memory runs out
    notes: dict[str, str]  # for people to read
    reason: str | None = None  # why there is no cone
    fault: str | None = None  # a fast path failed through a bug of ours
    move_cost: float = 1  # the estimated cost of an exact candidate, in plain passes
    screen: Screen | None = None
    screen_costs: tuple[float, ...] = ()  # the same for a screened move at each level, narrowest first
    no_screen: str | None = None  # why there is none, if one was asked for
    precision: Literal["exact", "8-bit", "TF32"] = "exact"  # of the path; reduced scores compare only with its own

    @property
    def least_precision(self) -> str:
        """Of the path or the screen."""
        return "8-bit screen" if self.screen and self.screen.rounds else self.precision

    @property
    def error_share(self) -> float:
        return _BYTE_ERROR if self.precision == "8-bit" else 0

    @property
    def kind(self) -> Literal["cone", "dense"]:
        return "dense" if isinstance(self.path, DensePath) or not self.path.sparse else "cone"

    @property
    def on_gpu(self) -> bool:
        return self.path.pace.pad

    def for_blocks(self, block: int) -> Plan:
        """For edits that come in blocks of this many neighbouring pixels."""
        path = self.path if isinstance(self.path, DensePath) else self.path.for_blocks(block)
        return replace(self, path=path, screen=self.screen and self.screen.for_blocks(block))

    def evaluator(self, slots: int | None = None) -> Evaluator:
        """A `ScreenedEvaluator` if the plan has a screen."""
        if self.screen:
            return ScreenedEvaluator(self.path, self.screen, self.spare, slots)
        if self.path is self.spare:
            return self.path.evaluator(slots)
        return Retreating(self.path.evaluator, self.spare, slots or self.path.usual_slots, slots or 1)


def pixel_bucket(pixels: int) -> int:
    """Similar pixel counts share a plan, since each plan holds a copy of the weights."""
    return next((typical for most, typical in ((1, 1), (3, 3), (8, 5), (32, 20)) if pixels <= most), 50)


def make_plan(
    classifier: Classifier, shape: ImageShape, pixels: int, *, exact: bool = False, screened: bool = False
) -> Plan:
    """Unless `exact`, products may be in TF32 or 8 bits. If `screened`, the plan has a screen wherever one pays."""
    classifier = classifier.prepare(shape)
    if not (reason := getattr(classifier, "untouched_only", "the model is not an ONNX graph")):
        from onepixel_fast.evaluate.planner import Planner

        return Planner(cast("OnnxClassifier", classifier), shape, pixel_bucket(pixels), exact, screened).plan()
    path = through_classifier(classifier, shape)
    return Plan(path, path, {"No cone": reason}, reason, no_screen=reason if screened else None)

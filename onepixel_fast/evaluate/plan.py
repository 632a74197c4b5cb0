"""Choosing the fastest path that agrees with the untouched model."""

import contextlib
import dataclasses
import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeVar

from onepixel_fast.classifiers.base import Classifier
from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
from onepixel_fast.classifiers.runtime import brief
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.evaluate.base import Declined, Evaluator, Fault
from onepixel_fast.evaluate.checks import Check, faster
from onepixel_fast.evaluate.cone.evaluator import ConePath
from onepixel_fast.evaluate.dense import DensePath
from onepixel_fast.evaluate.paths import Simplified, through_classifier, through_original

Built = TypeVar("Built")

_HOPELESS_GAIN = 1.05  # below this estimated gain the cone is not built,
_CERTAIN_GAIN = 2.0  # and above this one it is not timed
_FAULT = (
    "A fast path failed through a bug in onepixel_fast, not in your model ({}). A slower path is used, and the "
    "results are still right. Please report this bug."
)


@dataclass(frozen=True)
class Plan:
    path: DensePath | ConePath
    notes: dict[str, str]  # for people to read
    reason: str | None = None  # why there is no cone
    fault: str | None = None  # a fast path failed through a bug of ours

    @property
    def kind(self) -> Literal["cone", "dense"]:
        return "cone" if isinstance(self.path, ConePath) and self.path.sparse else "dense"

    def evaluator(self, slots: int | None = None) -> Evaluator:
        return self.path.evaluator(slots)


def pixel_bucket(pixels: int) -> int:
    """Similar pixel counts share a plan, since each plan holds a copy of the weights."""
    return next((typical for most, typical in ((1, 1), (3, 3), (8, 5), (32, 20)) if pixels <= most), 50)


def make_plan(classifier: Classifier, shape: ImageShape, pixels: int, *, exact: bool = False) -> Plan:
    """Unless `exact`, a GPU may multiply in TF32."""
    classifier = classifier.prepare(shape)
    if not isinstance(classifier, OnnxClassifier) or not classifier.has_batch_axis:
        is_graph = isinstance(classifier, OnnxClassifier)
        reason = "the input has no batch axis" if is_graph else "the model is not an ONNX graph"
        return Plan(through_classifier(classifier, shape), {"No cone": reason}, reason)
    return _Planner(classifier, shape, pixel_bucket(pixels), exact).plan()


class _Planner:
    """Tries the paths, fastest first, and keeps the reasons why some failed."""

    def __init__(self, classifier: OnnxClassifier, shape: ImageShape, pixels: int, exact: bool) -> None:
        self._classifier, self._shape, self._pixels, self._exact = classifier, shape, pixels, exact
        self._check = Check(classifier, shape, exact)
        self._notes: dict[str, str] = {}
        self._reason: str | None = None
        self._fault: str | None = None

    def plan(self) -> Plan:
        classifier, shape, pace = self._classifier, self._shape, None
        try:
            if classifier.batch_dependent:
                raise Declined("an image's scores depend on the rest of its batch, so each runs alone")
            with tempfile.TemporaryDirectory(prefix="onepixel-", ignore_cleanup_errors=True) as folder:
                simplified = self._attempt(lambda: Simplified(classifier, shape, Path(folder), self._exact))
                pace = simplified.dense_pace()
                path = self._fastest(simplified)
            if classifier.fixed_batch:
                self._notes["Batch"] = f"freed from {classifier.fixed_batch}, with equal scores"
        except Declined as reason:
            self._reason = self._reason or str(reason)
            try:
                path = self._attempt(
                    lambda: self._check(through_original(classifier, shape, self._exact, pace), freed=False)
                )
            except Declined:  # the file has changed, or gone, since it was loaded
                path = through_classifier(classifier, shape)
        if self._fault:
            logging.getLogger(__name__).warning(self._fault)
        notes = {"No cone": self._reason} if self._reason else {}
        notes |= self._notes | {"Candidates per run": f"{path.pace.chunk}, on each of {path.pace.threads} thread(s)"}
        return Plan(path, notes, self._reason, self._fault)

    def _fastest(self, simplified: Simplified) -> DensePath | ConePath:
        try:
            rewritten = self._attempt(lambda: simplified.rewrite(self._pixels))
            gain = rewritten.dense_cost / max(rewritten.cost, 1)
            if gain < _HOPELESS_GAIN:
                raise Declined(f"it would save nothing; it stops {rewritten.stop}")
            cone = self._attempt(lambda: self._check(simplified.cone(rewritten, self._pixels)))
        except Declined as reason:
            self._reason = str(reason)
            return self._whole_maps(simplified)
        if gain < _CERTAIN_GAIN and not faster(cone, rival := self._whole_maps(simplified)):
            self._reason = f"it was timed and saves nothing; it stops {rewritten.stop}"
            return rival
        self._notes.update({"Cone reaches": rewritten.reach, "Cone stops": rewritten.stop})
        return cone

    def _whole_maps(self, simplified: Simplified) -> DensePath | ConePath:
        if simplified.device == "cuda":  # a cone that ends at once paints on the device, so no image crosses
            with contextlib.suppress(Declined):
                painter = self._attempt(lambda: simplified.cone(simplified.rewrite(self._pixels, end=0), self._pixels))
                return self._attempt(lambda: self._check(dataclasses.replace(painter, sparse=False)))
        return self._attempt(lambda: self._check(simplified.dense()))

    def _attempt(self, build: Callable[[], Built]) -> Built:
        """A fast path is only an optimisation, so whatever goes wrong in building one declines it."""
        try:
            return build()
        except Fault as fault:
            self._fault = self._fault or _FAULT.format(fault)
            raise
        except Declined:
            raise
        except Exception as error:  # onnx, onnx-ir and ONNX Runtime share no narrower base
            logging.getLogger(__name__).debug("A fast path failed", exc_info=True)
            cause = f"the rewritten graph does not run: {brief(error)}"
            self._fault = self._fault or _FAULT.format(cause)
            raise Fault(cause) from error

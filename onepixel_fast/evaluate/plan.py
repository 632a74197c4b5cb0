"""Choosing the fastest path that agrees with the untouched model."""

import contextlib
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
from onepixel_fast.evaluate.base import Declined, Evaluator
from onepixel_fast.evaluate.checks import Check, faster
from onepixel_fast.evaluate.cone.evaluator import ConePath
from onepixel_fast.evaluate.dense import DensePath
from onepixel_fast.evaluate.paths import Simplified, through_classifier, through_original

Built = TypeVar("Built")

_HOPELESS_GAIN = 1.05  # below this estimated gain the cone is not built,
_CERTAIN_GAIN = 2.0  # and above this one it is not timed


@dataclass(frozen=True)
class Plan:
    path: DensePath | ConePath
    notes: dict[str, str]

    @property
    def kind(self) -> Literal["cone", "dense"]:
        return "dense" if "No cone" in self.notes else "cone"

    def evaluator(self, slots: int | None = None) -> Evaluator:
        return self.path.evaluator(slots)


def pixel_bucket(pixels: int) -> int:
    """Similar pixel counts share a plan, since each plan holds a copy of the weights."""
    return next((typical for most, typical in ((1, 1), (3, 3), (8, 5), (32, 20)) if pixels <= most), 50)


def make_plan(classifier: Classifier, shape: ImageShape, pixels: int, *, exact: bool = False) -> Plan:
    """Unless `exact`, a GPU may multiply in TF32."""
    classifier = classifier.prepare(shape)
    if not isinstance(classifier, OnnxClassifier):
        return Plan(through_classifier(classifier, shape), {"No cone": "the model is not an ONNX graph"})
    if not classifier.has_batch_axis:
        return Plan(through_classifier(classifier, shape), {"No cone": "the input has no batch axis"})
    notes: dict[str, str] = {}
    check, pace = Check(classifier, shape, exact), None
    try:
        if classifier.batch_dependent:
            raise Declined("an image's scores depend on the rest of its batch, so each runs alone")
        with tempfile.TemporaryDirectory(prefix="onepixel-", ignore_cleanup_errors=True) as folder:
            simplified = _attempt(lambda: Simplified(classifier, shape, Path(folder), exact))
            pace = simplified.dense_pace()
            path = _fastest(simplified, check, pixel_bucket(pixels), notes)
        if classifier.fixed_batch:
            notes["Batch"] = f"freed from {classifier.fixed_batch}, with equal scores"
    except Declined as reason:
        notes.setdefault("No cone", str(reason))
        try:
            path = _attempt(lambda: check(through_original(classifier, shape, exact, pace), freed=False))
        except Declined:  # the file has changed, or gone, since it was loaded
            path = through_classifier(classifier, shape)
    return Plan(path, notes | {"Candidates per run": f"{path.pace.chunk}, on each of {path.pace.threads} thread(s)"})


def _fastest(simplified: Simplified, check: Check, pixels: int, notes: dict[str, str]) -> DensePath | ConePath:
    def whole_maps() -> DensePath | ConePath:
        if simplified.device == "cuda":  # a cone that ends at once paints on the device, so no image crosses
            with contextlib.suppress(Declined):
                return _attempt(lambda: check(simplified.cone(simplified.rewrite(pixels, end=0), pixels)))
        return _attempt(lambda: check(simplified.dense()))

    try:
        rewritten = _attempt(lambda: simplified.rewrite(pixels))
        gain = rewritten.dense_cost / max(rewritten.cost, 1)
        if gain < _HOPELESS_GAIN:
            raise Declined(f"it would save nothing; it stops {rewritten.stop}")
        cone = _attempt(lambda: check(simplified.cone(rewritten, pixels)))
    except Declined as reason:
        notes["No cone"] = str(reason)
        return whole_maps()
    if gain < _CERTAIN_GAIN and not faster(cone, rival := whole_maps()):
        notes["No cone"] = f"it was timed and saves nothing; it stops {rewritten.stop}"
        return rival
    notes.update({"Cone reaches": rewritten.reach, "Cone stops": rewritten.stop})
    return cone


def _attempt(build: Callable[[], Built]) -> Built:
    """A fast path is only an optimisation, so whatever goes wrong in building one declines it."""
    try:
        return build()
    except Declined:
        raise
    except Exception as error:  # onnx, onnx-ir and ONNX Runtime share no narrower base
        logging.getLogger(__name__).debug("A fast path failed", exc_info=True)
        raise Declined(f"the rewritten graph does not run: {brief(error)}") from error

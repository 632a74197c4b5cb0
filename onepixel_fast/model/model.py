"""A loaded model: the untouched classifier, its class names, and its fast paths."""

import dataclasses
import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from onepixel_fast.classifiers.base import Classifier
from onepixel_fast.classifiers.runtime import Device
from onepixel_fast.core.edits import Edits, Image, ImageShape, Scores
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import MAX_PIXELS, check_count
from onepixel_fast.core.rules import MultiLabel, Rule, Threshold, TopClasses
from onepixel_fast.data.images.arrays import as_batch, as_image, to_numpy
from onepixel_fast.data.images.resize import Resize
from onepixel_fast.evaluate.base import Evaluator
from onepixel_fast.evaluate.plan import Plan, make_plan, pixel_bucket
from onepixel_kernels.edits import first_outside

Source = Path | Callable[..., Any]  # an ONNX file, a torch module or a function

_KEPT_PLANS = 3  # each holds a copy of the weights


@dataclasses.dataclass(frozen=True)
class Provenance:
    """Where a model came from, with the options that its classifier does not hold."""

    source: Source
    name: str
    kind: str  # "named", "file", "module" or "function"
    scores: str
    output: str | None
    layout: str | None
    threshold: tuple[float, ...] | None
    multilabel: bool | None  # as stated; None leaves it to the graph and its configuration
    device: str  # as asked for, so that a cluster's workers can each resolve "auto"


@dataclasses.dataclass
class _Held:
    """What `predict_edits` keeps, so that further edits of one image reuse its clean activations."""

    plan: Plan
    evaluator: Evaluator
    image: Image = dataclasses.field(default_factory=lambda: np.empty(0, np.uint8))


class Model:
    """Made by `load_model`."""

    def __init__(
        self, classifier: Classifier, provenance: Provenance, classes: tuple[str, ...] | None, resize: Resize
    ) -> None:
        self.source, self.name, self.resize = provenance.source, provenance.name, resize
        self.image_shape, self.channels, self.threads = classifier.image_shape, classifier.channels, classifier.threads
        self.preprocessing, self.requested_device = classifier.preprocessing, provenance.device
        self.classifier = classifier  # the one that served the latest images: a torch module hands over to its export
        self._loaded, self._provenance, self._classes = classifier, provenance, classes
        self._plans: dict[tuple[ImageShape, int, bool, bool], Plan] = {}  # the least recently used comes first
        self._held: _Held | None = None
        self._lock = threading.RLock()
        if self.image_shape:
            self.prepare(self.image_shape)

    @property
    def device(self) -> Device:
        return self.classifier.device

    @property
    def classes(self) -> tuple[str, ...] | None:
        return self._classes or self.classifier.class_names

    @property
    def batch_size(self) -> int | None:
        """The cap on a call's images that another copy of this model must keep to."""
        classifier = self.classifier
        alone = classifier.batch_dependent and not getattr(classifier, "fixed_batch", None)
        return 1 if alone else classifier.most_images

    @property
    def declares_classes(self) -> bool:
        """The user has said, in one way or another, that the output is class scores."""
        stated = self._provenance.threshold or self._provenance.multilabel
        return self.classifier.kind_stated or self.classifier.multilabel or bool(stated)

    @property
    def is_function(self) -> bool:
        """Its calls may be paid for, so none is made that a result does not need."""
        return self._provenance.kind == "function"

    def rule(self, top: int = 1) -> Rule:
        """How its scores become an answer. A model of no stated size must have been prepared."""
        top, threshold = check_count("top", top, 1), self._provenance.threshold
        if top > 1 and (threshold or self.classifier.multilabel):
            raise InputError("top ranks classes, and this model is read by a threshold. Leave out one of the two.")
        if self.classifier.multilabel:
            return MultiLabel(threshold) if threshold else MultiLabel()
        if threshold and len(threshold) > 1:
            raise InputError("Only tags take a threshold each. Give one threshold, or multilabel=True (--multilabel).")
        return Threshold(threshold[0]) if threshold else TopClasses(top)

    def reading(self, rule: Rule) -> str:
        """How the output is read, for people. What a function reveals is known once it has answered."""
        classifier, revealed = self.classifier, self.classifier.revealed
        if revealed and (words := revealed.words()):
            return f"{rule.words()}; {words}"
        if label := getattr(classifier, "label_name", None):
            return f"{rule.words()}, from its label output {label!r}; its scores only steer the search"
        return rule.words() + {None: "", "logits": ", from logits"}.get(classifier.score_kind, ", from probabilities")

    def check_revealed(self, rule: Rule) -> None:
        """Refuse a rule that the model's answers so far could not settle."""
        revealed = self.classifier.revealed
        if isinstance(rule, TopClasses) and revealed and (revealed.fewest or rule.top) < rule.top:
            raise InputError(
                f"top is {rule.top}, but the model revealed only its first {revealed.fewest}, so its first "
                f"{rule.top} classes are not known. Return at least that many, or give a smaller top."
            )

    def run_one_at_a_time(self) -> None:
        """For a model whose answers have turned out to depend on their batch."""
        with self._lock:
            self.classifier.batch_dependent, self._held = True, None
            self._plans.clear()

    def has_tags(self, images: Image) -> bool | None:
        """Whether labels are tags. None where the model only looks multi-label, so that labels may say otherwise."""
        if self._provenance.multilabel:
            self.class_count(images)  # a lone output is two classes
        return self.prepare(ImageShape(*images.shape[1:])).multilabel and self._provenance.multilabel

    def predict(self, images: ArrayLike) -> NDArray[np.float64]:
        """Probabilities `(n, classes)` from the untouched model, for uint8 images at its input size."""
        scores = self.scores(as_batch(images, self.image_shape))
        if len(broken := np.flatnonzero(np.isnan(scores).any(axis=1))):
            raise InputError(
                f"The model returned NaN or infinity for image {broken[0]}. Check its weights, and its preprocessing "
                "(scale, mean and std)."
            )
        return self.rule().probabilities(scores) if len(scores) else scores

    def predict_edits(self, image: ArrayLike, edits: ArrayLike) -> NDArray[np.float64]:
        """Probabilities `(n, classes)` of one image under each of `n` candidates, on the fastest exact path.

        `edits` is `(n, pixels, 2 + C)`: row, column, colour. Of two entries for one pixel, the later wins.
        """
        pixels = as_image(image, self.image_shape)
        shape = ImageShape(*pixels.shape)
        candidates = _checked_edits(edits, shape)
        if candidates.size == 0:
            return self.predict(pixels[None]).repeat(len(candidates), axis=0)
        with self._lock:
            plan = self.plan(shape, candidates.shape[1], exact=True)
            if self._held is None or self._held.plan is not plan:
                self._held = _Held(plan, plan.evaluator(1))
            if not np.array_equal(self._held.image, pixels):
                self._held.evaluator.load(0, pixels)
                self._held.image = pixels.copy()
            scores = self._held.evaluator.scores(np.zeros(len(candidates), np.int32), candidates)
            return self.rule().probabilities(scores)

    def scores(self, images: Image) -> Scores:
        """Log-scores from the untouched model, for a checked batch `(n, H, W, C)`. A broken answer is a row of NaN."""
        scores = self.prepare(ImageShape(*images.shape[1:])).scores(images)
        self._check_classes()
        return scores

    def scores_alone(self, images: Image) -> Scores:
        """`scores`, with each image in a call of its own. This has the last word on every success."""
        scores = self.prepare(ImageShape(*images.shape[1:])).scores_alone(images)
        self._check_classes()
        return scores

    def class_count(self, images: Image) -> int:
        """A function is asked about the first image, unless it has answered before."""
        return self.prepare(ImageShape(*images.shape[1:])).class_count or self.scores(images[:1]).shape[1]

    def prepare(self, shape: ImageShape) -> Classifier:
        """The untouched classifier for images of this shape. A torch module is exported now, if it has not been."""
        with self._lock:
            self.classifier = self._loaded.prepare(shape)
            self._check_classes()
            return self.classifier

    def plan(self, shape: ImageShape, pixels: int, *, exact: bool = False, screened: bool = False) -> Plan:
        """`exact` rules out the reduced precision that a search may use."""
        shape, pixels = ImageShape(*shape), pixel_bucket(pixels)
        with self._lock:
            classifier = self.prepare(shape)
            if (usual := self._plans.get((shape, pixels, False, screened))) and usual.least_precision == "exact":
                exact = False  # one plan serves both
            plan = self._plans.pop((shape, pixels, exact, screened), None)
            if len(self._plans) == _KEPT_PLANS:
                del self._plans[next(iter(self._plans))]
            plan = plan or make_plan(classifier, shape, pixels, exact=exact, screened=screened)
            self._plans[shape, pixels, exact, screened] = plan
            return plan

    def files(self) -> list[Path]:
        """The graph, then its side files. Empty for a function, and for a module that has no export."""
        return self.classifier.files()

    def describe(self) -> dict[str, Any]:
        """Plain JSON that `reload_model` rebuilds the model from. Using the model does not change it."""
        provenance, preprocessing = self._provenance, self.preprocessing
        return {
            "name": provenance.name,
            "kind": provenance.kind,
            "location": str(provenance.source) if isinstance(provenance.source, Path) else None,
            "sha256": self._sha256,
            "preprocessing": preprocessing and preprocessing.describe(),
            "image_shape": self.image_shape and list(self.image_shape),
            "layout": provenance.layout,
            "scores": provenance.scores,
            "output": provenance.output,
            "threshold": provenance.threshold and list(provenance.threshold),
            "multilabel": provenance.multilabel,
            "classes": self._classes and list(self._classes),
            "resize": self.resize.describe(),
        }

    def __repr__(self) -> str:
        size = "x".join(map(str, self.image_shape)) if self.image_shape else "any size"
        return f"<Model {self.name}, {size}, on {self.device}>"

    @functools.cached_property
    def _sha256(self) -> str | None:
        return self._loaded.sha256()

    def _check_classes(self) -> None:
        count = self.classifier.class_count
        if count is not None and self._provenance.threshold:
            self.rule().check(count)
        if self._classes and count not in (None, len(self._classes)):
            raise InputError(
                f"There are {len(self._classes)} class names, but the model scores {count} classes. "
                "Give one name for each, in the model's order, with classes= (--classes)."
            )


def _checked_edits(edits: ArrayLike, shape: ImageShape) -> Edits:
    array, width = to_numpy(edits, "edits"), 2 + shape.channels
    if array.ndim != 3 or array.shape[2] != width or (array.size and array.dtype.kind not in "iu"):
        raise InputError(
            f"The edits are {array.dtype} with shape {array.shape}. Give integers with shape (n, pixels, {width}): "
            "row, column and colour."
        )
    if array.shape[1] > MAX_PIXELS:
        raise InputError(f"A candidate has {array.shape[1]:,} edits; give at most {MAX_PIXELS}.")
    if array.size and (outside := first_outside(array, shape)) is not None:
        candidate, edit = divmod(outside, array.shape[1])
        raise InputError(
            f"Candidate {candidate} has the edit {array[candidate, edit].tolist()}, which is out of range. Rows run "
            f"from 0 to {shape.height - 1}, columns from 0 to {shape.width - 1}, and colours from 0 to 255."
        )
    return np.ascontiguousarray(array, np.int32)

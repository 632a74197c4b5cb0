"""What was understood of a model, whether it suits some images, and how fast it can be attacked."""

import time
from collections.abc import Iterator
from typing import Any

from onepixel_fast.api.accuracy import Sample
from onepixel_fast.api.facts import counted, input_facts, model_facts, resize_words
from onepixel_fast.api.job import as_model, cases_for
from onepixel_fast.classifiers.base import probe_images
from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
from onepixel_fast.core.edits import Image, ImageShape
from onepixel_fast.core.errors import InputError
from onepixel_fast.core.limits import MAX_PIXELS, check_count
from onepixel_fast.data.cases import Cases
from onepixel_fast.evaluate.checks import random_edits
from onepixel_fast.evaluate.plan import Plan
from onepixel_fast.evaluate.timing import measure, warmed_scoring
from onepixel_fast.model import Model
from onepixel_fast.model.checks import check_model

_SECONDS_FOR_ACCURACY = 10.0
_MOST_SCORED_IMAGES = 10_000
_SECONDS_PER_TIMING = 0.5
_SHOWN_CLASSES = 4


def inspect_model(model: Any, images: Any = None, labels: Any = None, *, pixels: int = 1) -> Iterator[tuple[str, str]]:
    """Named facts, the quick ones first. The arguments are `attack`'s."""
    check_count("pixels", pixels, 1, MAX_PIXELS)
    if labels is not None and images is None:
        raise InputError("labels (--labels) was given without images; give IMAGES too.")
    model = as_model(model)
    return _facts(model, None if images is None else cases_for(model, images, labels), pixels)


def _facts(model: Model, cases: Cases | None, pixels: int) -> Iterator[tuple[str, str]]:
    shape = cases.shape if cases is not None else model.image_shape
    yield from model_facts(model)
    if shape is None:
        if isinstance(graph := model.classifier, OnnxClassifier):
            yield "Graph input", f"{graph.input_name}: {graph.dtype} {graph.input}"
            yield "Graph output", graph.output_name
        yield "Size", "not stated by the model; give IMAGES or --image-shape H,W,C to see the rest"
        return
    yield from _graph_facts(model, shape)
    if cases is None:
        yield "Size", "{}x{}x{}; other sizes: ".format(*shape) + resize_words(model.resize)
    else:
        yield from input_facts(cases)
        yield from _refusal(model, cases)
        yield from _accuracy_facts(model, cases)
    plan = model.plan(shape, pixels)
    yield "Evaluator", f"{plan.kind}, for {counted(pixels, 'pixel')}"
    yield "Precision of a search", plan.precision
    yield from ((name[:1].upper() + name[1:], note) for name, note in plan.notes.items())
    image = next((case.image for case in cases or () if case.image is not None), probe_images(shape)[0])
    yield "Speed", _speed(model, image, pixels)


def _graph_facts(model: Model, shape: ImageShape) -> Iterator[tuple[str, str]]:
    classifier = model.prepare(shape)
    count = model.class_count(probe_images(shape))
    if isinstance(classifier, OnnxClassifier):
        encoding = classifier.encoding(shape)
        layout = "NCHW" if encoding.channels_first else "NHWC"
        sizes = ", ".join(map(str, (classifier.fixed_batch or "n", *encoding.shape)))
        flat = ", flattened" * (len(encoding.shape) == 1)
        yield "Graph input", f"{classifier.input_name}: {encoding.table.dtype} ({sizes}), {layout}{flat}"
        if classifier.batch_dependent:
            yield "Batch", "one image at a time, since this graph's answers depend on the batch"
        yield "Graph output", ", ".join(filter(None, (classifier.output_name, classifier.label_name)))
    elif problem := getattr(classifier, "export_problem", None):
        yield "Runs in torch", str(problem)
    yield "Output read as", model.reading(model.rule())
    names = model.classes or ()
    shown = "; ".join(names[:_SHOWN_CLASSES]) + "; ..." * (len(names) > _SHOWN_CLASSES)
    yield "Classes", f"{count:,} ({shown or 'no names; --classes FILE gives them'})"


def _refusal(model: Model, cases: Cases) -> Iterator[tuple[str, str]]:
    try:
        check_model(model, cases, cases.classes)
    except InputError as error:
        yield "Cannot be attacked", str(error)


def _accuracy_facts(model: Model, cases: Cases) -> Iterator[tuple[str, str]]:
    if cases.labels is None:
        yield "Clean accuracy", "unknown without labels"
        return
    sample = Sample(model, cases, _MOST_SCORED_IMAGES)
    deadline = time.monotonic() + _SECONDS_FOR_ACCURACY
    sample.grow(lambda _: time.monotonic() > deadline)
    near_chance = sample.is_near_chance()
    sampled = ", on a sample" * (sample.images < cases.available)
    yield "Clean accuracy", f"{sample.accuracy}{sampled}" + ": near chance, so check the preprocessing" * near_chance
    for preset in sample.better_presets():
        yield "Scores better", str(preset)


def evaluations_a_second(plan: Plan, image: Image, pixels: int, seconds: float = _SECONDS_PER_TIMING) -> float:
    evaluator = plan.evaluator(1)
    edits = random_edits(ImageShape(*image.shape), evaluator.batch, pixels)
    return len(edits) / measure(warmed_scoring(evaluator, image, edits), seconds).seconds


def plain_images_a_second(model: Model, image: Image, seconds: float = _SECONDS_PER_TIMING) -> float:
    shape = ImageShape(*image.shape)
    images = image[None].repeat(model.prepare(shape).batch_size(shape), axis=0)
    model.scores(images)  # the first call allocates
    return len(images) / measure(lambda: model.scores(images), seconds).seconds


def _speed(model: Model, image: Image, pixels: int) -> str:
    fast = evaluations_a_second(model.plan(ImageShape(*image.shape), pixels), image, pixels)
    plain = plain_images_a_second(model, image)
    digits = int(plain < 100)
    return f"{fast:,.{digits}f} evaluations a second; the plain model makes {plain:,.{digits}f} ({fast / plain:.1f}x)"

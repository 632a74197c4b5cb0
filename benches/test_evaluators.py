"""`predict_edits` beside plain ONNX Runtime at its best batch, and the kernels under it beside NumPy."""

import time
from functools import partial
from itertools import cycle

import numpy as np
import pytest

from benches.networks import ALL, BUNDLED, MAIN, images_for, network
from benches.support import DEVICE, best_plain_batch, calls_a_second, plain_caller, plain_rate, size
from onepixel_fast.classifiers.encoding import Encoding, Preprocessing
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.evaluate.checks import random_edits
from onepixel_fast.evaluate.cone import costs
from onepixel_fast.evaluate.cone.rules import convolution
from onepixel_fast.evaluate.cone.rules.convolution import gathering, scattering
from onepixel_fast.evaluate.paths import Simplified
from onepixel_fast.evaluate.plan import make_plan
from onepixel_kernels.paint import Canvas
from tests.evaluate.reference import assert_same_scores, slow_scores
from tests.evaluate.test_kernels import three_by_three
from tests.support.evaluation_references import changed_rows_in_numpy, paint_in_numpy

CANDIDATES = size("CANDIDATES", 400 if DEVICE == "cpu" else 8000)
MOVES, KEPT = 120, 6  # a screened round, and how many of its moves get exact scores
PIXELS, MOST_IMAGES, SECONDS, TURNS = (1, 3, 5, 20), 8, size("SECONDS", 1), size("TURNS", 4)


@pytest.mark.parametrize(("name", "pixels"), [(name, k) for name in ALL for k in (PIXELS if name in MAIN else (1,))])
def test_predict_edits(benchmark, record, name, pixels):
    """Each image is new, so its clean run counts. The two sides take turns, and each one's best turn counts."""
    model = network(name)
    shape, images = model.image_shape, images_for(model, MOST_IMAGES + 1)
    batch, estimate = best_plain_batch(model, images[0], seconds=0.15)
    # A dense path gains nothing from more candidates, and some take seconds for a few.
    plan = model.plan(shape, pixels, exact=DEVICE == "cuda")
    count = CANDIDATES if plan.kind == "cone" and pixels == 1 else min(CANDIDATES, max(16, int(estimate * SECONDS)))
    edits = random_edits(shape, count, pixels)
    first = np.log(model.predict_edits(images[-1], edits[: plan.path.pace.batch]))
    assert_same_scores(first[:4], slow_scores(model, images, [-1] * len(first[:4]), edits[: len(first[:4])]), 1e-3)
    unseen, plain_call = cycle(images[:-1]), plain_caller(model, images[0])(batch)

    def turn():
        time.sleep(0.2)  # plain's idle threads spin for a while
        start = time.perf_counter()
        ours = count * calls_a_second(lambda: model.predict_edits(next(unseen), edits), SECONDS / 4)
        return ours, batch * calls_a_second(plain_call, time.perf_counter() - start)

    rate, plain = np.max(benchmark.pedantic(lambda: [turn() for _ in range(TURNS)]), axis=0)
    group = f"{name}: predict_edits, {pixels} pixel(s)"
    record(group, "plain ONNX Runtime", plain, "images/s", baseline=True)
    record(group, plan.kind, rate, "images/s")


@pytest.mark.parametrize("name", MAIN)
def test_the_arithmetic_limit(record, monkeypatch, name):
    """The model's multiplications over those of the changed inputs alone. Winograd's form can pass it."""
    monkeypatch.setitem(costs.COSTS, DEVICE, costs.Costs(product=1, element=0, row=0, operator=0, scatters=True))
    monkeypatch.setattr(costs, "VECTOR", 1)
    monkeypatch.setattr(convolution, "FORMS", (gathering.forms, scattering.forms))
    model = network(name)
    simplified = Simplified(model.classifier, model.image_shape, exact=True)
    for pixels in PIXELS:
        rewritten = simplified.rewrite(pixels)
        record(f"{name}: arithmetic limit", f"{pixels} pixel(s)", simplified.cost / rewritten.cost, "times")


@pytest.mark.parametrize("name", MAIN)
def test_the_screen(record, name):
    """What a search pays for a new base, an exact move and a screened one, and how well each level ranks."""
    model = network(name)
    shape, images = model.image_shape, images_for(model, 2)
    plan = make_plan(model.classifier, shape, 1, screened=True)
    if not plan.screen_costs:
        pytest.skip(plan.no_screen)
    evaluator, bases, group = plan.evaluator(1), cycle(images), f"{name}: the screen"
    edits, slots = random_edits(shape, MOVES, 1), np.zeros(MOVES, np.int32)
    edits[..., 2:] = 255 * (edits[..., 2:] > 127)

    def new_base():
        evaluator.load(0, next(bases))
        return evaluator.held_scores(slots[:1])[0]

    record(group, "plain ONNX Runtime", plain_rate(model, images[0]), "images/s", baseline=True)
    record(group, "a clean run", calls_a_second(new_base, SECONDS), "images/s")
    rate = KEPT * calls_a_second(lambda: evaluator.scores(slots[:KEPT], edits[:KEPT]), SECONDS)
    record(group, f"{KEPT} exact moves", rate, "images/s")
    held = new_base()
    rival, label = np.argsort(held)[-2:]

    def gains(scores):
        return scores[:, rival] - scores[:, label] - (held[rival] - held[label])

    truth = gains(evaluator.scores(slots, edits))
    for level in range(len(plan.screen_costs)):
        screen = partial(evaluator.screen, level, slots, edits)
        share = truth[np.argsort(gains(screen()))[-KEPT:]].max() / truth.max()
        note = f"{share:.0%} of the best gain in its top {KEPT}"
        record(group, f"level {level}", MOVES * calls_a_second(screen, SECONDS), "images/s", note=note)


@pytest.mark.parametrize("name", BUNDLED)
def test_the_dense_evaluator(timed, record, name):
    model = network(name)
    image, edits = images_for(model, 1)[0], random_edits(model.image_shape, CANDIDATES, 1)
    evaluator = Simplified(model.classifier, model.image_shape, exact=False).dense().evaluator(1)
    evaluator.load(0, image)
    group, slots = f"{name}: the dense evaluator", np.zeros(len(edits), np.int32)
    record(group, "plain ONNX Runtime", plain_rate(model, image), "images/s", baseline=True)
    timed(group, "dense", lambda: evaluator.scores(slots, edits), work=len(edits), unit="images")


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("side", [32, 224])
@pytest.mark.parametrize("job", ["painting", "cone indices"])
def test_kernels(timed, job, side, compiled):
    shape, count = ImageShape(side, side, 3), 64
    images, slots, edits = np.zeros((1, *shape), np.uint8), np.zeros(count, np.int32), random_edits(shape, count, 1)
    encoding = Encoding.of(Preprocessing(), (images.size,), 3, True, np.float32)
    bases, versions = encoding(images), np.ones(1, np.int64)
    canvas, indexer = Canvas(count, shape, encoding.table, encoding.order, True), three_by_three(shape)[0].indexer()
    run = {
        ("painting", False): lambda: paint_in_numpy(bases, shape, encoding, slots, edits),
        ("painting", True): lambda: canvas.paint(bases, versions, slots, edits),
        ("cone indices", False): lambda: changed_rows_in_numpy(images, slots, edits),
        ("cone indices", True): lambda: indexer.build(images, slots, edits),
    }[job, compiled]
    name = "Cython" if compiled else "NumPy reference"
    timed(f"{job}, {side}x{side}", name, run, work=count, unit="candidates", rounds=20, baseline=not compiled)

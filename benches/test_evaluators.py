"""`predict_edits` and a search's evaluator beside plain ONNX Runtime, and their kernels beside NumPy."""

import time
from functools import partial
from itertools import cycle

import numpy as np
import pytest

from benches.networks import ALL, BUNDLED, MAIN, images_for, network
from benches.support import CLOCK, DEVICE, QUICK, best_plain_batch, plain_rate, size
from onepixel_fast.api.inspect import evaluations_a_second
from onepixel_fast.classifiers.encoding import Encoding, Preprocessing
from onepixel_fast.core.edits import ImageShape
from onepixel_fast.evaluate.checks import random_edits
from onepixel_fast.evaluate.paths import Simplified
from onepixel_fast.evaluate.plan import make_plan
from onepixel_fast.evaluate.timing import measure, warmed_scoring
from onepixel_kernels.paint import Canvas
from tests.evaluate.reference import assert_same_scores, slow_scores
from tests.evaluate.test_kernels import three_by_three
from tests.support.evaluation_references import changed_rows_in_numpy, paint_in_numpy

CANDIDATES = size("CANDIDATES", 400 if DEVICE == "cpu" else 8000)
MOVES, KEPT = 120, 6  # a screened round, and how many of its moves get exact scores
IMAGES, SECONDS = 8, 0.1 if QUICK else 0.3  # about what each side spends on an image


@pytest.mark.parametrize(("name", "pixels"), [(name, k) for name in ALL for k in ((1, 5) if name in MAIN else (1,))])
def test_one_evaluation(record, name, pixels):
    """Averages over the images. Each is new, so its clean run counts, and the sides take turns on each."""
    model = network(name)
    shape, (first, *images) = model.image_shape, images_for(model, 1 + IMAGES)
    batch, _, plain = best_plain_batch(model, first, seconds=0.1)
    search = model.plan(shape, pixels)
    count = int(np.clip(SECONDS * evaluations_a_second(search, first, pixels, 0.05), 4, CANDIDATES))
    edits, evaluator = random_edits(shape, count, pixels), search.evaluator(1)
    exact = np.log(model.predict_edits(first, edits))[:4]
    assert_same_scores(exact, slow_scores(model, [first], [0] * 4, edits[:4]), 1e-3)
    warmed_scoring(evaluator, first, edits)

    def searched(image):
        evaluator.load(0, image)
        evaluator.scores(np.zeros(count, np.int32), edits)

    sides = {f"predict_edits ({model.plan(shape, pixels, exact=True).kind})": partial(model.predict_edits, edits=edits)}
    if search.precision != "exact":
        sides[f"a search's ({search.precision})"] = searched
    turns = []
    for image in images:
        time.sleep(0.1)  # plain's idle threads spin for a while
        ours = [measure(partial(side, image), 0, CLOCK).seconds / count for side in sides.values()]
        turns.append([measure(plain, SECONDS, CLOCK).seconds / batch, *ours])
    for side, seconds in zip(["plain ONNX Runtime", *sides], np.mean(turns, axis=0), strict=True):
        note = f"{count} candidates an image" if side in sides else f"batch {batch}"
        record(f"{name}: {pixels} pixel(s)", side, 1 / seconds, "images/s", baseline=side not in sides, note=note)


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
    record(group, "a clean run", 1 / measure(new_base, SECONDS).seconds, "images/s")
    rate = KEPT / measure(lambda: evaluator.scores(slots[:KEPT], edits[:KEPT]), SECONDS).seconds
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
        record(group, f"level {level}", MOVES / measure(screen, SECONDS).seconds, "images/s", note=note)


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

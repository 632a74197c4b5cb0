"""Where nodes run, what crosses the bus, and what cuDNN plans."""

from unittest import mock

import numpy as np
import pytest

import onepixel_fast as opf
from onepixel_fast.evaluate import checks
from onepixel_fast.evaluate.checks import random_edits
from onepixel_fast.evaluate.cone.rules import RULES
from onepixel_fast.evaluate.graph import simplify
from onepixel_fast.evaluate.paths import Simplified
from tests.evaluate import blocks, transformers
from tests.evaluate.reference import WHOLE_GRAPH, as_written, spy_on_rules
from tests.evaluate.test_screen import NARROWED, small_resnet
from tests.support.graphs import Net

BYTES_PER_CANDIDATE = 24  # one edit and its slot


def noise(model, count):
    return np.random.default_rng(0).integers(0, 256, (count, *model.image_shape), dtype=np.uint8)


def assert_only_edits_and_scores_cross(card, score, model, count=64):
    edits, slots = random_edits(model.image_shape, count, 1), np.zeros(count, np.int32)
    classes = score(slots, edits).shape[1]
    sent, returned, plans = card.sent, card.returned, card.plans
    score(slots, edits)
    # A run has one spare candidate, and sends a few shapes.
    assert 0 < card.sent - sent <= 2 * count * BYTES_PER_CANDIDATE, card.sent - sent
    assert (card.returned - returned, card.plans) == (pytest.approx(count * 4 * classes, rel=0.15), plans)


def loaded(evaluator, model):
    evaluator.load(0, noise(model, 1)[0])
    return evaluator


def wide(path):
    """A GPU's cone pays on it, without being timed."""
    net = Net(0, (48, 48, 3))
    return net.save(net.average_head(net.conv(net.same("Relu", net.conv(net.image, 64)), 64)), path)


@pytest.mark.parametrize("name", ["allconv", "nin", "vgg16"])
def test_the_bundled_networks_stay_on_the_card(card, name):
    model = opf.load_model(name, threads=1)
    with mock.patch("onepixel_fast.evaluate.planner.faster", return_value=True):  # kernels take no time here
        plan = model.plan(model.image_shape, 1, exact=True)
    assert (model.device, plan.kind, plan.fault, card.lines) == ("cuda", "cone", None, [])
    assert "Left to the CPU" not in plan.notes, plan.notes
    assert_only_edits_and_scores_cross(card, loaded(plan.evaluator(1), model).scores, model)


def test_every_rule_stays_on_the_card(card, tmp_path):
    """On graphs as they are written, at the newest opset. A few operators are reworded before they meet a rule."""
    net = Net(0, (40, 40, 3), batch=1, opset=24)
    x = net.conv(net.image, 4)
    every = [*blocks.BLOCKS, blocks.every_elementwise_operator, blocks.without_cuda_kernels]
    maps = [block(net, x) for block in every]
    heads = [net.average_head(each) for each in maps]
    heads.append(net.linear(net.op("Flatten", x.name), x.channels * x.height * x.width, 5))
    model = opf.load_model(net.save(net.op("Sum", *heads), tmp_path / "net.onnx"), threads=1)
    with pytest.MonkeyPatch.context() as patches:
        seen = spy_on_rules(patches)
        patches.setattr(simplify, "_folded", lambda classifier, *_: as_written(classifier.path))
        simplified = Simplified(model.classifier, model.image_shape, exact=True)
        cone = simplified.cone(simplified.rewrite(1, WHOLE_GRAPH), 1)
    assert set(RULES) - {node.op_type for node in seen} == {"Celu", "Mish", "Swish", "Gemm"}
    assert not simplified.stranded, simplified.stranded
    assert_only_edits_and_scores_cross(card, loaded(cone.evaluator(1), model).scores, model)
    (line,) = card.lines  # the untouched graph cannot be reworded
    assert all(name in line for name in ("Celu", "MaxPool", "Mean", "crosses")), line


def test_an_operator_that_stays_on_the_cpu_is_in_the_plan(card, tmp_path):
    net = Net(0)
    x = net.same("LpPool", net.conv(net.image, 4), kernel_shape=[1, 1])
    model = opf.load_model(net.save(net.average_head(x), tmp_path / "net.onnx"))
    assert "LpPool" in model.plan(model.image_shape, 1).notes["Left to the CPU"]


@pytest.mark.parametrize("kind", ["convolutional", "transformer"])
def test_a_screen_sends_only_edits_too(card, kind, tmp_path):
    path = tmp_path / "net.onnx"
    model = opf.load_model(small_resnet(path) if kind[0] == "c" else transformers.transformer(transformers.timm, path))
    with mock.patch("onepixel_fast.evaluate.planner._SCREEN_GAIN", 0.01):
        plan = model.plan(model.image_shape, 1, screened=True)
    assert (plan.fault, plan.no_screen, plan.notes.get("Left to the CPU")) == (None, None, None), plan.notes
    evaluator = loaded(plan.evaluator(1), model)
    assert_only_edits_and_scores_cross(card, lambda slots, edits: evaluator.screen(0, slots, edits), model)


def test_a_float16_model_gets_the_cone(card, tmp_path):
    NARROWED["float16"](wide(tmp_path / "float.onnx"), tmp_path / "half.onnx")
    model = opf.load_model(tmp_path / "half.onnx")
    with mock.patch.object(checks.Check, "sharpen", autospec=True, side_effect=checks.Check.sharpen) as sharpen:
        plan = model.plan(model.image_shape, 1)
    assert (model.device, plan.kind, plan.fault, sharpen.call_count) == ("cuda", "cone", None, 1), plan.notes


def test_cudnn_plans_nothing_once_it_has_seen_each_size(card, tmp_path):
    net = Net(0)
    model = opf.load_model(net.save(net.average_head(net.conv(net.image, 4)), tmp_path / "net.onnx"), threads=1)
    evaluator = loaded(model.plan(model.image_shape, 1).evaluator(1), model)
    images, first = noise(model, 2**13), card.plans
    for _ in range(2):
        before = card.plans
        for count in (1 + 2**power // 2 for power in range(14)):
            model.predict(images[:count])
            evaluator.scores(np.zeros(count, np.int32), random_edits(model.image_shape, count, 1 + count % 2 * 40))
    assert first < before == card.plans


def test_rewrites_are_checked_without_tf32_and_only_a_search_uses_it(card, tmp_path):
    model, used, check = opf.load_model(wide(tmp_path / "net.onnx")), [], checks.Check._checked_scores

    def watched(*arguments):
        before = card.full_products, card.tf32_products
        scores = check(*arguments)
        used.append((card.full_products > before[0], card.tf32_products > before[1]))
        return scores

    with mock.patch.object(checks.Check, "_checked_scores", watched):
        assert model.plan(model.image_shape, 1).precision == "TF32"
    assert set(used) == {(True, False)}
    for precision in "exact", "auto":
        before = card.tf32_products
        opf.attack(model, noise(model, 1), budget=20, precision=precision)
        assert (card.tf32_products > before) == (precision == "auto")


@pytest.mark.parametrize("strategy", ["de", "guided"])
def test_a_whole_attack_sends_under_100_bytes_an_evaluation(card, strategy):
    model = opf.load_model("allconv", threads=1)
    model.plan(model.image_shape, 1)
    before = card.sent
    evaluations = sum(each.evaluations for each in opf.attack(model, noise(model, 4), strategy=strategy, budget=4000))
    assert (card.sent - before) / evaluations < 100, (card.sent - before) / evaluations

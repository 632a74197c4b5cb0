import tempfile
from functools import partial

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from onepixel_fast import load_model
from onepixel_fast.evaluate.checks import random_edits
from onepixel_fast.evaluate.cone import costs, levels
from onepixel_fast.evaluate.cone.patch import Patch
from onepixel_fast.evaluate.cone.pool import Pool
from onepixel_fast.evaluate.cone.rules.convolution import blockwise, crosswise, gathering, scattering, winograd
from onepixel_fast.evaluate.paths import Simplified
from onepixel_fast.evaluate.plan import make_plan
from tests.evaluate import blocks, transformers
from tests.evaluate.reference import (
    assert_same_scores,
    awkward_edits,
    force_a_form,
    masked_scores,
    slow_scores,
    spy_on_rules,
)
from tests.support.graphs import Net

SLID = ("Conv", "MaxPool", "AveragePool")


def opened(path, rounded=False):
    model = load_model(path, device="cpu", threads=1)
    simplified = Simplified(model.classifier, model.image_shape, exact=True)
    simplified.may_round = rounded
    return model, simplified


def window_masks(seen):
    def at(region, y, x):
        return np.outer(region.reach[0][y], region.reach[1][x])

    slid = [rows for node, (rows, *_) in seen.items() if node.op_type in SLID and isinstance(rows, Patch)]
    return {rows.source: partial(at, rows.region) for rows in slid}


def assert_matches_the_masked_graph(model, simplified, rewritten, masks, gates=(), pixels=1, share=0.0):
    """Gives how far the screen is from the exact scores."""
    rng = np.random.default_rng(0)
    images, slots = rng.integers(0, 256, (2, *model.image_shape), dtype=np.uint8), np.arange(12, dtype=np.int32) % 2
    edits, evaluator = awkward_edits(rng, images, slots, pixels), simplified.cone(rewritten, 1).evaluator(2)
    edits[4, 0] = edits[4, -1]
    expected = np.empty((len(slots), 5))
    for slot, image in enumerate(images):
        evaluator.load(slot, image)
        expected[slots == slot] = masked_scores(simplified, masks, gates, image, edits[slots == slot])
    effect = abs(expected - evaluator.held_scores(slots)).max()
    assert effect > 0
    rounding = 3e-6 * (1 + abs(expected).max())
    np.testing.assert_allclose(evaluator.scores(slots, edits), expected, rtol=0, atol=rounding + share * effect)
    return abs(expected - slow_scores(model, images, slots, edits)).max() / effect


def screen_of(path, monkeypatch, sides, rounded=False):
    monkeypatch.setattr(levels, "SIDES", [sides])
    seen, (model, simplified) = spy_on_rules(monkeypatch), opened(path, rounded)
    (rewritten,) = simplified.screens()
    assert "at the head" in rewritten.stop
    return model, simplified, rewritten, window_masks(seen)


def operators(rewritten):
    return [node.op_type for node in rewritten.cone.graph]


@pytest.mark.parametrize("seed", range(16))
def test_random_graphs_match_the_masked_graph(seed, tmp_path, monkeypatch):
    if seed % 4 == 0:  # several edits get the whole union of their windows in this form, which a GPU takes
        monkeypatch.setitem(costs.COSTS, "cpu", costs.COSTS["cuda"])
    rng = np.random.default_rng(seed)
    net = Net(seed, (*rng.integers(14, 24, 2).tolist(), 3), nhwc=seed % 3 == 0)
    x = net.conv(net.conv(net.image, 4), 4, (5, 5))
    for block in rng.choice(blocks.BLOCKS, 3):
        x = block(net, x)
    screen = screen_of(net.save(net.average_head(x), tmp_path / "net.onnx"), monkeypatch, (2 + seed // 4 % 2,) * 6)
    assert assert_matches_the_masked_graph(*screen, pixels=1 if seed % 4 else 3) > 0.01


@pytest.mark.parametrize(
    "family", [gathering, scattering, crosswise, winograd, blockwise], ids=lambda each: each.__name__.split(".")[-1]
)
@pytest.mark.parametrize("seed", range(4))
def test_each_form_of_a_convolution(family, seed, tmp_path, monkeypatch):
    written = force_a_form(monkeypatch, family, seed)
    net = Net(seed, (30, 27, 3))
    x = net.same("Relu", net.conv(net.image, 16, (1, 1)))
    layer = {winograd: lambda net, x: net.conv(x, 16), blockwise: blocks.depthwise_conv}.get(family, blocks.conv)
    for _ in range(4):
        x = net.same("Tanh", layer(net, x))
    assert_matches_the_masked_graph(
        *screen_of(net.save(net.flat_head(x), tmp_path / "net.onnx"), monkeypatch, (1 + seed % 3, 3, 4))
    )
    assert len(written) == 4


def test_wide_layers_multiply_in_eight_bits_and_no_candidate_depends_on_another(tmp_path, monkeypatch):
    net = Net(0, (10, 10, 3))
    x = net.same("Relu", net.conv(net.same("Relu", net.conv(net.image, 384)), 384))
    x = net.same("Relu", net.conv(x, 768, (1, 1)))
    screen = screen_of(net.save(net.average_head(x), tmp_path / "net.onnx"), monkeypatch, (3,), rounded=True)
    model, simplified, rewritten, _ = screen
    assert operators(rewritten).count("QuantizeLinear") == 2
    assert_matches_the_masked_graph(*screen, share=0.1)
    evaluator, edits = simplified.cone(rewritten, 1).evaluator(1), random_edits(model.image_shape, 5, 1)
    slots = np.zeros(5, np.int32)
    np.testing.assert_allclose(evaluator.scores(slots, edits)[:1], evaluator.scores(slots[:1], edits[:1]), atol=1e-6)


def test_squeeze_and_excite_gates_stay_clean(tmp_path, monkeypatch):
    net = Net(0)
    x = blocks.squeeze_and_excite(net, net.conv(net.image, 8))
    x = blocks.squeeze_and_excite(net, net.conv(x, 8, group=8))
    screen = screen_of(net.save(net.average_head(x), tmp_path / "net.onnx"), monkeypatch, (3,))
    gates = {node.outputs[0] for node in screen[1]._model.graph if node.op_type == "Sigmoid"}
    assert len(gates) == 2
    assert "Sigmoid" not in operators(screen[2])
    assert_matches_the_masked_graph(*screen, gates)


def token_masks(graph, rows, columns, patch, side):
    """The class token, and the square of patches nearest to the pixel."""

    def nearest(pixel, count):
        return np.argsort(abs((np.arange(count) + 0.5) * patch - 0.5 - pixel))[:side]

    def at(y, x):
        square = np.zeros((rows, columns), bool)
        square[np.ix_(nearest(y, rows), nearest(x, columns))] = True
        return np.append(True, square)[:, None]

    products = [node for node in graph if node.op_type in ("MatMul", "Attention") and not node.inputs[1].const_value]
    return {node.outputs[0]: at for node in products if node.outputs[0].shape[-1] != rows * columns + 1}


@pytest.mark.parametrize("attention", transformers.STYLES, ids=lambda style: style.__name__)
@pytest.mark.parametrize(("side", "pixels", "averaged"), [(1, 1, False), (2, 3, True), (3, 2, False)])
def test_a_transformer_moves_only_the_tokens_near_the_edit(attention, side, pixels, averaged, tmp_path, monkeypatch):
    path = transformers.transformer(attention, tmp_path / "net.onnx", averaged=averaged)
    model, simplified, rewritten, _ = screen_of(path, monkeypatch, (side,))
    masks = token_masks(simplified._model.graph, transformers.ROWS, transformers.COLUMNS, transformers.PATCH, side)
    assert len(masks) == 2
    assert assert_matches_the_masked_graph(model, simplified, rewritten, masks, pixels=pixels) > 0.01


def small_resnet(path, shape=(64, 80, 3), channels=16):
    net = Net(0, shape)
    x = net.same("Relu", net.conv(net.image, channels))
    for _ in range(3):
        x = net.same("Relu", net.conv(x, channels, strides=[2, 2]))
        x = net.same("Relu", net.same("Add", x, net.conv(net.same("Relu", net.conv(x, channels)), channels).name))
    return net.save(net.op("Mul", net.average_head(x), 50.0), path)


@pytest.mark.parametrize("shape", [(64, 80, 3), (45, 99, 1)])
def test_windows_follow_the_strides_at_any_input_size(shape, tmp_path, monkeypatch):
    *_, masks = screen_of(small_resnet(tmp_path / "net.onnx", shape), monkeypatch, (2, 3, 5))
    last_of_each_size = {value.shape[2]: at for value, at in masks.items()}
    for (_, at), stride, side in zip(sorted(last_of_each_size.items()), (8, 4, 2), (2, 3, 5), strict=False):
        for y, x in [(8, 16), (21, 37), (30, 50)]:
            rows, columns = np.nonzero(at(y, x))
            assert len(rows) == side * side
            assert np.allclose([rows.mean(), columns.mean()], [y / stride, x / stride], atol=0.5)


def screened_plan(path):
    model = load_model(path, device="cpu", threads=2)
    return model, make_plan(model.classifier, model.image_shape, 1, screened=True)


def effects(evaluator, level, model, count=40):
    """Of some moves on one image: by the screen, and by the exact path."""
    image = np.random.default_rng(1).integers(0, 256, model.image_shape, dtype=np.uint8)
    edits, slots = random_edits(model.image_shape, count, 1), np.zeros(count, np.int32)
    edits[0, 0, 2:] = image[edits[0, 0, 0], edits[0, 0, 1]]
    evaluator.load(0, image)
    screened, exact = evaluator.screen(level, slots, edits), evaluator.scores(slots, edits)
    assert_same_scores(evaluator.held_scores(slots[:1]), model.scores(image[None]), 0.05)
    assert_same_scores(exact, slow_scores(model, image[None], slots, edits), 0.05)
    return (screened - screened[0]).ravel(), (exact - exact[0]).ravel()


@pytest.mark.parametrize("kind", ["cone", "dense"])
def test_one_clean_run_serves_the_exact_path_and_every_level(kind, tmp_path, monkeypatch):
    monkeypatch.setattr("onepixel_fast.evaluate.planner._SCREEN_GAIN", 0.5)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    write = small_resnet if kind == "cone" else partial(transformers.transformer, transformers.timm)
    model, plan = screened_plan(write(tmp_path / "net.onnx"))
    assert (plan.kind, plan.fault, plan.no_screen) == (kind, None, None)
    assert len(plan.screen_costs) == 2
    assert list(plan.screen_costs) == sorted(plan.screen_costs)
    assert plan.screen_costs[0] < plan.move_cost <= 1
    assert all(map(plan.screen.level, range(2)))
    runs, run = [], Pool._run
    monkeypatch.setattr(Pool, "_run", lambda *arguments: runs.append(run(*arguments)))
    evaluator = plan.evaluator(1)
    errors = [np.std(np.subtract(*effects(evaluator, level, model))) for level in range(2)]
    assert errors[0] > errors[1] > 0
    assert len(runs) == 1
    assert not list(scratch.iterdir())


def test_a_level_that_fails_to_open_is_reported_and_answered_exactly(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("onepixel_fast.evaluate.planner._SCREEN_GAIN", 0.5)
    model, plan = screened_plan(small_resnet(tmp_path / "net.onnx"))
    monkeypatch.setattr(Simplified, "cone", lambda *_: 1 / 0)
    assert np.array_equal(*effects(plan.evaluator(1), 1, model))
    assert "not in your model" in caplog.text


def test_there_is_no_screen_where_none_pays_and_the_plan_says_why(tmp_path):
    net = Net(0)
    _, plan = screened_plan(net.save(net.flat_head(net.conv(net.image, 4)), tmp_path / "net.onnx"))
    assert (plan.screen_costs, plan.fault) == ((), None)
    assert "save too little" in plan.no_screen
    function = load_model(lambda images: images.mean(axis=(1, 2)), image_shape=(4, 4, 3), scores="logits")
    assert "not an ONNX graph" in make_plan(function.classifier, function.image_shape, 1, screened=True).no_screen


class Calibration(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = list(np.random.default_rng(0).random((2, 1, 3, 64, 80), np.float32))

    def get_next(self):
        return {"x": self.left.pop()} if self.left else None


def static(**options):
    return lambda source, path: quantization.quantize_static(source, path, Calibration(), **options)


NARROWED = {
    "QDQ": static(per_channel=True),
    "QOperator": static(quant_format=quantization.QuantFormat.QOperator, activation_type=quantization.QuantType.QUInt8),
    "dynamic": partial(quantization.quantize_dynamic, weight_type=quantization.QuantType.QUInt8),
    "float16": lambda source, path: onnx.save(convert_float_to_float16(onnx.load(source)), path),
}


@pytest.mark.parametrize("form", NARROWED)
def test_a_narrowed_graph_is_screened_like_the_float_graph_that_it_came_from(form, tmp_path, monkeypatch):
    monkeypatch.setattr("onepixel_fast.evaluate.planner._SCREEN_GAIN", 0.5)
    source, path = small_resnet(tmp_path / "float.onnx"), tmp_path / "narrow.onnx"
    NARROWED[form](source, path)
    answers = []
    for model, plan in map(screened_plan, (source, path)):
        assert plan.fault is None
        evaluator, edits = plan.evaluator(1), random_edits(model.image_shape, 40, 1)
        image, slots = np.random.default_rng(1).integers(0, 256, model.image_shape, np.uint8), np.zeros(40, np.int32)
        evaluator.load(0, image)
        assert_same_scores(evaluator.held_scores(slots[:1]), model.scores(image[None]), 0.1)
        answers.append(evaluator.screen(0, slots, edits))
    assert abs(answers[1] - answers[0]).max() < 0.05 * np.ptp(answers[0])
    assert np.corrcoef(*((each - each.mean(axis=0)).ravel() for each in answers))[0, 1] > 0.9

"""The cone's products in 8 bits. They are forced, so these tests also run where the processor would not use them."""

import dataclasses
import json

import numpy as np
import pytest

import onepixel_fast as opf
from models_onnx import FOLDER
from onepixel_fast.evaluate import checks, paths
from onepixel_fast.evaluate.checks import random_edits
from onepixel_fast.evaluate.cone import costs
from onepixel_fast.evaluate.cone.products import BYTE_PRODUCT
from onepixel_fast.evaluate.cone.rules import convolution
from onepixel_fast.evaluate.cone.rules.convolution import crosswise, gathering, scattering
from tests.evaluate import blocks
from tests.evaluate.reference import WHOLE_GRAPH, assert_same_scores, awkward_edits, slow_scores
from tests.evaluate.test_cone_rules import HEADS, random_model
from tests.support.graphs import Net

IMAGES = np.load(FOLDER / "demo_images.npz")["images"]


@pytest.fixture
def dear_floats(monkeypatch):
    monkeypatch.setitem(costs.COSTS, "cpu", dataclasses.replace(costs.COSTS["cpu"], product=1e3))


@pytest.fixture(scope="module")
def allconv():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(paths, "multiplies_bytes_well", lambda: True)
        model = opf.load_model("allconv", threads=1)
        model.plan(model.image_shape, 1)
    return model


def assert_close_in_any_batch(model, end=WHOLE_GRAPH, pixels=1):
    """Gives the number of 8-bit products."""
    simplified = paths.Simplified(model.classifier, model.image_shape, exact=False)
    rewritten, rng = simplified.rewrite(pixels, end, rounded=True), np.random.default_rng(0)
    evaluator = simplified.cone(rewritten, pixels).evaluator(2)
    images, slots = rng.integers(0, 256, (2, *model.image_shape), dtype=np.uint8), np.arange(12, dtype=np.int32) % 2
    for slot, image in enumerate(images):
        evaluator.load(slot, image)
    edits = awkward_edits(rng, images, slots, pixels)
    edits[7, :, 2:] = images[slots[7], edits[7, :, 0], edits[7, :, 1]] ^ 1  # a faint edit among strong ones
    scores, expected = evaluator.scores(slots, edits), slow_scores(model, images, slots, edits)
    effects, rounding = abs(expected - evaluator.held_scores(slots)).max(axis=1), 3e-6 * (1 + abs(expected).max())
    assert rewritten.rounds
    assert effects.max() > 100 * rounding
    np.testing.assert_allclose(scores, expected, rtol=0, atol=0.06 * effects.max())
    assert abs(scores - expected)[6].max() <= rounding
    assert abs(scores - expected)[7].max() <= rounding + 0.25 * effects[7]
    alone = np.concatenate([evaluator.scores(slots[row : row + 1], edits[row : row + 1]) for row in range(len(slots))])
    np.testing.assert_allclose(alone, scores, rtol=0, atol=rounding)
    return sum(node.op_type == BYTE_PRODUCT for node in rewritten.cone.graph)


@pytest.mark.parametrize("family", [gathering, scattering, crosswise], ids=lambda each: each.__name__.split(".")[-1])
@pytest.mark.parametrize("seed", range(3))
def test_each_form_of_a_convolution(family, seed, tmp_path, monkeypatch, dear_floats):
    monkeypatch.setattr(convolution, "FORMS", [family.forms])
    net = Net(seed)
    x = net.same("Relu", net.conv(net.image, 16, (1, 1)))
    x = net.same("Relu", net.conv(x, 16, (3, 2 + seed), strides=[1 + seed % 2, 1 + seed // 2]))
    model = opf.load_model(net.save(net.average_head(net.conv(x, 8)), tmp_path / "net.onnx"))
    assert assert_close_in_any_batch(model, pixels=1 + 2 * seed) >= 4


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs(seed, tmp_path, dear_floats):
    rng = np.random.default_rng(seed)
    model = random_model(seed, rng.choice(blocks.BLOCKS, 3), tmp_path)
    assert_close_in_any_batch(model, WHOLE_GRAPH if seed % 3 else 1 + seed // 2, pixels=1 + seed % 4)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("batch", ["n", 1])
def test_fully_connected_layers_in_the_cone_and_past_its_end(head, batch, tmp_path, dear_floats):
    net = Net(0, (4, 6, 3), batch=batch)
    flat = net.op("Flatten", net.same("Relu", net.conv(net.image, 4)).name)
    hidden = net.op("Tanh", HEADS[head](net, flat, net.normal(96, 5, spread=0.1)))
    model = opf.load_model(net.save(net.linear(hidden, 5, 7), tmp_path / "net.onnx"))
    assert assert_close_in_any_batch(model, pixels=2) >= 1 + 4 + 1


@pytest.mark.parametrize("strategy", ["guided", "de"])
def test_a_run_searches_in_8_bits_says_so_and_shows_the_models_own_scores(allconv, strategy, tmp_path):
    results = opf.attack(allconv, IMAGES, strategy=strategy, budget=400, out=tmp_path)
    assert json.loads((tmp_path / "run.json").read_text())["fast_path"]["precision"] == "8-bit"
    assert "precision: 8-bit" in str(opf.load_results(tmp_path).summary())
    assert results.successes()
    for result in results:
        (row,) = allconv.predict(result.apply(IMAGES[result.index])[None])
        assert (result.status == "fooled") == (row.argmax() != result.label)
        assert result.label_probability == pytest.approx(row[result.label], rel=1e-4)


def test_exact_precision_custom_strategies_climbs_and_predict_edits_do_not_round(allconv):
    class Mine(opf.DE):
        pass

    for options in {"precision": "exact"}, {"strategy": Mine()}, {"pixels": 2}:
        assert opf.attack(allconv, IMAGES[:1], budget=5, **options).setup.fast_path.precision == "exact"
    edits = random_edits(allconv.image_shape, 8, 1)
    assert_same_scores(np.log(allconv.predict_edits(IMAGES[0], edits)), slow_scores(allconv, IMAGES, [0] * 8, edits))


@pytest.mark.parametrize(
    ("well", "allowed", "precision"), [(True, 0.25, "8-bit"), (False, 0.25, "exact"), (True, 0, "exact")]
)
def test_8_bits_need_the_processor_and_a_small_error(well, allowed, precision, tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "multiplies_bytes_well", lambda: well)
    monkeypatch.setattr(checks, "_BYTE_EFFECT_SHARE", allowed)
    net = Net(0, (16, 16, 3))
    x = net.same("Relu", net.conv(net.same("Relu", net.conv(net.image, 128)), 128))
    model = opf.load_model(net.save(net.average_head(net.conv(x, 128)), tmp_path / "net.onnx"), threads=1)
    plan = model.plan(model.image_shape, 1)
    assert (plan.kind, plan.precision, plan.fault) == ("cone", precision, None)
    assert (model.plan(model.image_shape, 1, exact=True) is plan) == (precision == "exact")

"""The graph that a GPU gets, run on the CPU against the untouched model."""

import dataclasses

import numpy as np
import pytest

from onepixel_fast import load_model
from onepixel_fast.evaluate.cone import costs
from onepixel_fast.evaluate.cone.derived import EDITS
from onepixel_fast.evaluate.cone.trace import SLOTS
from onepixel_fast.evaluate.lanes import Pace
from tests.evaluate import blocks, test_screen, transformers
from tests.evaluate.reference import assert_path_is_exact, assert_same_scores, awkward_edits, forced_cone, slow_scores
from tests.evaluate.test_cone_rules import assert_reaches_the_head, random_model
from tests.support.graphs import Net


@pytest.fixture(autouse=True)
def _as_for_a_gpu(monkeypatch):
    monkeypatch.setitem(costs.COSTS, "cpu", costs.COSTS["cuda"])


def assert_takes_only_edits(path):
    assert {value.name for value in path.cone.get_inputs()} - set(path.clean.shelves) == {EDITS, SLOTS}


@pytest.mark.parametrize("block", blocks.BLOCKS, ids=lambda block: block.__name__)
def test_each_block(block, tmp_path):
    seed = len(block.__name__)
    model = random_model(seed, [block, blocks.max_pool], tmp_path)
    cone, rewritten = forced_cone(model)
    assert_reaches_the_head(rewritten)
    assert_takes_only_edits(cone)
    for pixels in 1, 2, 7:
        assert_path_is_exact(dataclasses.replace(cone, pace=Pace(1, 8, pad=True)), model, seed, pixels)


def test_operators_with_no_cuda_kernel_are_reworded_to_the_same_effect(tmp_path):
    net = Net(0, opset=24)
    x = blocks.without_cuda_kernels(net, blocks.every_elementwise_operator(net, net.conv(net.image, 4)))
    model = load_model(net.save(net.average_head(x), tmp_path / "net.onnx"))
    cone, rewritten = forced_cone(model)
    assert rewritten.cone.opset_imports[""] == 21
    assert_path_is_exact(cone, model)


@pytest.mark.parametrize("name", ["allconv", "nin"])
def test_many_edits_go_to_the_painter_and_few_through_the_cone(name, monkeypatch):
    model, rng = load_model(name, threads=1), np.random.default_rng(0)
    plan, runs = model.plan(model.image_shape, 1), []
    assert (plan.kind, plan.fault) == ("cone", None)
    for session in plan.path.cone, plan.path.painter.cone:

        def run(names, feed, session=session, run=session.run):
            runs.append((session is plan.path.cone, feed[EDITS].shape[1]))
            return run(names, feed)

        monkeypatch.setattr(session, "run", run)
    images, slots = rng.integers(0, 256, (1, 32, 32, 3), dtype=np.uint8), np.zeros(9, np.int32)
    edits, evaluator = awkward_edits(rng, images, slots, 30), plan.evaluator(1)
    edits[7] = edits[7, 0]
    evaluator.load(0, images[0])
    assert_same_scores(evaluator.scores(slots, edits), slow_scores(model, images, slots, edits), 2e-4)
    assert set(runs) == {(True, 1), (False, 30)}


@pytest.mark.parametrize("pixels", [1, 3])
def test_a_screen_holds_its_gates(pixels, tmp_path, monkeypatch):
    net = Net(0)
    x = blocks.residual(net, blocks.squeeze_and_excite(net, net.conv(net.image, 8, strides=[2, 1])))
    screen = test_screen.screen_of(net.save(net.average_head(x), tmp_path / "net.onnx"), monkeypatch, (3,))
    gates = {node.outputs[0] for node in screen[1]._model.graph if node.op_type == "Sigmoid"}
    assert screen[2].indices == {}
    test_screen.assert_matches_the_masked_graph(*screen, gates, pixels)


@pytest.mark.parametrize(("side", "pixels", "averaged"), [(1, 1, False), (2, 3, True), (3, 2, False)])
def test_a_transformer_is_screened_as_on_a_cpu(side, pixels, averaged, tmp_path, monkeypatch):
    test_screen.test_a_transformer_moves_only_the_tokens_near_the_edit(
        transformers.STYLES[side % len(transformers.STYLES)], side, pixels, averaged, tmp_path, monkeypatch
    )

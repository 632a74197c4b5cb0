import dataclasses
import re
from types import SimpleNamespace
from unittest import mock

import numpy as np
import onnx
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

from onepixel_fast import attack, load_model
from onepixel_fast.evaluate import checks, planner
from onepixel_fast.evaluate.cone.pool import Pool
from onepixel_fast.evaluate.cone.rules import RULES
from onepixel_fast.evaluate.lanes import Pace
from onepixel_fast.strategies.de import DE
from tests.evaluate.reference import assert_path_is_exact, assert_same_scores, awkward_edits, forced_cone, slow_scores
from tests.support.graphs import Net, narrow_resnet
from tests.support.zoo_graphs import seeded_zoo_graph


def exact_plan(model, pixels=1):
    return model.plan(model.image_shape, pixels, exact=True)


def wide_net(**options):
    """Large enough that its cone is taken without being timed."""
    net = Net(0, (24, 20, 3), **options)
    return net, net.conv(net.same("Relu", net.conv(net.image, 32)), 32)


@pytest.mark.parametrize("name", ["allconv", "nin", "vgg16"])
def test_predict_edits_takes_the_cone_and_agrees_with_the_plain_model(name):
    model, rng = load_model(name), np.random.default_rng(0)
    images, slots = rng.integers(0, 256, (1, 32, 32, 3), dtype=np.uint8), np.zeros(9, np.int32)
    for pixels in range(1, 6) if name != "vgg16" else (1, 5):
        edits = awkward_edits(rng, images, slots, pixels)
        assert_same_scores(
            np.log(model.predict_edits(images[0], edits)), slow_scores(model, images, slots, edits), 2e-4
        )
    assert exact_plan(model).kind == "cone"


@pytest.mark.parametrize("pixels", [1, 3])
def test_on_a_cpu_scores_do_not_depend_on_batching_or_threads(pixels):
    model, rng = load_model("allconv", device="cpu"), np.random.default_rng(0)
    images, slots = rng.integers(0, 256, (2, 32, 32, 3), dtype=np.uint8), rng.integers(0, 2, 23, dtype=np.int32)
    edits, answers = awkward_edits(rng, images, slots, pixels), []
    for pace in Pace(1, 64), Pace(1, 1), Pace(3, 5), Pace(2, 8, pad=True):
        evaluator = dataclasses.replace(exact_plan(model, pixels).path, pace=pace).evaluator(2)
        for slot, image in enumerate(images):
            evaluator.load(slot, image)
        answers.append(evaluator.scores(slots, edits))
    assert all(np.array_equal(answer, answers[0]) for answer in answers)


@pytest.mark.parametrize(("batch", "opset"), [(1, 8), (16, 11), (1, 21)])
def test_a_fixed_batch_is_freed(batch, opset, tmp_path):
    net, x = wide_net(batch=batch, opset=opset)
    model = load_model(net.save(net.op("Softmax", net.flat_head(x)), tmp_path / "net.onnx"))
    plan = exact_plan(model)
    assert (plan.kind, plan.notes["Batch"]) == ("cone", f"freed from {batch}, with equal scores")
    assert_path_is_exact(plan.path, model)


def test_a_batch_that_would_be_freed_wrongly_stays_fixed(tmp_path):
    net, x = wide_net(batch=1)
    mixed = net.op("Add", x.name, net.op("ReduceMean", x.name, [0]))  # harmless only at a batch of 1
    model = load_model(net.save(net.flat_head(x._replace(name=mixed)), tmp_path / "net.onnx"))
    plan = exact_plan(model)
    assert (plan.kind, plan.path.pace.chunk) == ("dense", 1)
    assert "cannot be freed" in plan.reason
    assert plan.fault is None
    assert_path_is_exact(plan.path, model)


def test_a_batch_that_torch_flattens_to_restride_it_is_freed(tmp_path):
    """As the newer exporter writes the head of a ConvNeXt."""
    net, x = wide_net(batch=1)
    flat = net.op("Reshape", net.op("GlobalAveragePool", x.name), [-1])
    restrided = net.op("Gather", flat, np.arange(x.channels).reshape(1, -1, 1, 1))
    model = load_model(net.save(net.linear(net.op("Flatten", restrided), x.channels, 5), tmp_path / "net.onnx"))
    plan = exact_plan(model)
    assert (plan.kind, plan.fault) == ("cone", None)
    assert_path_is_exact(plan.path, model)


@pytest.mark.parametrize("fate", ["overwritten", "barely changed", "deleted"])
def test_a_file_that_changes_after_loading_does_not_change_the_model(fate, tmp_path):
    net, x = wide_net()
    path = net.save(net.flat_head(x), tmp_path / "net.onnx")
    model = load_model(path)
    if fate == "deleted":
        path.unlink()
    elif fate == "overwritten":
        net.save(net.average_head(x), path)
    else:  # too little for any probe to see
        net.save(net.op("Add", net.nodes[-1].output[0], 1e-6), path)
    plan = exact_plan(model)
    assert (plan.kind, plan.fault) == ("dense", None)
    assert "has changed" in plan.reason
    assert_path_is_exact(plan.path, model)


def test_side_files_that_are_linked_as_in_a_hugging_face_cache_get_a_cone(tmp_path):
    net, x = wide_net()
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshot"
    blobs.mkdir()
    snapshot.mkdir()
    graph = onnx.load(net.save(net.flat_head(x), tmp_path / "net.onnx"))
    onnx.save(graph, snapshot / "net.onnx", save_as_external_data=True, location="net.data")
    for number, file in enumerate(list(snapshot.iterdir())):
        file.symlink_to(file.rename(blobs / str(number)))
    model = load_model(snapshot / "net.onnx")
    assert exact_plan(model).kind == "cone"
    assert_path_is_exact(exact_plan(model).path, model)


def test_a_convolution_over_the_whole_map_runs_as_a_matrix_product(tmp_path):
    net, x = wide_net(batch=1)
    x = net.same("Relu", net.conv(x, 8, (x.height, x.width), auto_pad="VALID"))
    model = load_model(net.save(net.conv(x, 5, (1, 1)).name, tmp_path / "net.onnx", rank=4))
    cone, rewritten = forced_cone(model)
    assert [node.op_type for node in rewritten.cone.graph].count("Conv") == 0
    assert "at the head" in rewritten.stop
    assert_path_is_exact(cone, model)


def test_a_wrong_rule_is_caught_and_the_dense_path_serves(tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(RULES, "Relu", RULES["Identity"])
    net, x = wide_net()
    model = load_model(net.save(net.flat_head(x), tmp_path / "net.onnx"))
    plan = exact_plan(model)
    assert plan.kind == "dense"
    assert "other scores" in plan.reason
    assert "not in your model" in plan.fault
    assert plan.fault in caplog.text
    assert_path_is_exact(plan.path, model)


def test_a_wrong_rule_is_caught_where_its_error_is_tiny_beside_the_scores(tmp_path, monkeypatch):
    monkeypatch.setitem(RULES, "Relu", RULES["Identity"])
    net, x = wide_net()
    scores = net.op("Add", net.op("Mul", net.average_head(x), 0.02), np.arange(5.0) / 2)
    path = net.save(scores, tmp_path / "net.onnx")
    assert "other scores" in exact_plan(load_model(path)).fault
    monkeypatch.setattr(checks, "_same_effects", lambda *_: True)
    assert exact_plan(load_model(path)).fault is None


def test_a_float16_model_does_not_hide_a_wrong_rule_in_its_rounding(tmp_path, monkeypatch):
    net, x = wide_net()
    path = net.save(net.average_head(x), tmp_path / "net.onnx")
    onnx.save(convert_float_to_float16(onnx.load(path)), path)
    assert exact_plan(load_model(path)).kind == "cone"
    monkeypatch.setitem(RULES, "Relu", RULES["Identity"])
    assert "other scores" in exact_plan(load_model(path)).fault


@pytest.mark.parametrize("stage", ["pool", "scores"])
def test_when_memory_runs_out_the_untouched_model_serves(stage, tmp_path, monkeypatch, caplog):
    net, x = wide_net()
    model = load_model(net.save(net.flat_head(x), tmp_path / "net.onnx"))
    plan = exact_plan(model)
    monkeypatch.setattr(Pool, "__init__" if stage == "pool" else "_run", mock.Mock(side_effect=MemoryError))
    assert_path_is_exact(SimpleNamespace(shape=model.image_shape, evaluator=plan.evaluator), model)
    assert caplog.text.count("too full") == 1


def test_a_search_in_reduced_precision_is_given_a_clean_score_in_it(tmp_path, monkeypatch):
    net, x = wide_net()
    model, cleans = load_model(net.save(net.flat_head(x), tmp_path / "net.onnx")), []
    plan, images = dataclasses.replace(exact_plan(model), precision="TF32"), np.zeros((1, *model.image_shape), np.uint8)
    monkeypatch.setattr(model, "plan", lambda *_, **__: plan)
    monkeypatch.setattr("onepixel_fast.evaluate.cone.evaluator.decode", lambda raw, *_: raw * np.float64(1.01))
    monkeypatch.setattr(DE, "start", lambda self, task, start=DE.start: cleans.append(task.clean) or start(self, task))
    (result,) = attack(model, images, strategy="de", budget=10)
    np.testing.assert_allclose(cleans, 1.01 * model.scores(images), atol=1e-5)
    assert result.clean_probabilities[0] == pytest.approx(model.predict(images).max())


@pytest.mark.parametrize(("wins", "kind"), [(True, "cone"), (False, "dense")])
def test_a_marginal_cone_must_win_a_race(wins, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(planner, "faster", lambda cone, dense: wins)
    model = load_model(narrow_resnet(tmp_path / "net.onnx", blocks=3), device="cpu")
    plan = exact_plan(model)
    assert plan.kind == kind
    assert_path_is_exact(plan.path, model)


@pytest.mark.parametrize("ending", ["Softmax", "Sigmoid"])
def test_the_search_sees_changes_that_a_saturated_output_hides(ending, tmp_path):
    net, x = wide_net()
    logits = net.op(
        "Add", net.flat_head(x, 2 if ending == "Softmax" else 1), [0.0, 200.0] if ending == "Softmax" else 40.0
    )
    model = load_model(net.save(net.op(ending, logits), tmp_path / "net.onnx"))
    plan, rng = exact_plan(model), np.random.default_rng(0)
    images, slots = rng.integers(0, 256, (1, *model.image_shape), dtype=np.uint8), np.zeros(7, np.int32)
    evaluator, edits = plan.evaluator(1), awkward_edits(rng, images, slots, 1)
    evaluator.load(0, images[0])
    assert plan.kind == "cone"
    assert len(np.unique(np.diff(slow_scores(model, images, slots, edits)))) == 1
    assert len(np.unique(np.diff(evaluator.scores(slots, edits)))) == len(slots)


@pytest.mark.parametrize("outputs", [2, 5])
@pytest.mark.parametrize("multilabel", [True, False])
def test_several_sigmoids_get_the_cone(outputs, multilabel, tmp_path):
    net, x = wide_net()
    path = net.save(net.op("Sigmoid", net.flat_head(x, outputs)), tmp_path / "net.onnx")
    model = load_model(path, multilabel=multilabel)
    plan, image = exact_plan(model), np.zeros((1, *model.image_shape), np.uint8)
    assert (plan.kind, plan.reason, plan.fault) == ("cone", None, None)
    assert_path_is_exact(plan.path, model)
    np.testing.assert_allclose(plan.evaluator(1).held_scores(np.zeros(1, np.int32)), model.scores(image), atol=1e-4)


def test_tags_that_are_all_shifted_alike_fail_the_check(tmp_path, monkeypatch):
    monkeypatch.setattr("onepixel_fast.evaluate.cone.evaluator.decode", lambda raw, *_: raw + 0.5)
    net, x = wide_net()
    model = load_model(net.save(net.op("Sigmoid", net.flat_head(x)), tmp_path / "net.onnx"), multilabel=True)
    assert "other scores" in exact_plan(model).fault


def test_a_function_may_keep_or_spoil_the_images_it_is_given():
    weights = np.random.default_rng(0).normal(size=(5 * 9 * 3, 4)) / 500

    def spoiling(images):
        scores = images.reshape(len(images), -1) @ weights
        images[:] = 0
        return scores

    model = load_model(spoiling, image_shape=(5, 9, 3), scores="logits")
    assert_path_is_exact(exact_plan(model).path, model)


@pytest.mark.parametrize("name", ["bvlc_alexnet", "inception_v1", "shufflenet", "squeezenet"])
def test_model_zoo_graphs_get_a_cone(name, tmp_path):
    model = load_model(seeded_zoo_graph(name, tmp_path / "net.onnx"))
    cone, rewritten = forced_cone(model)
    assert re.search(r"about (9\d|100)%", rewritten.reach), rewritten.stop
    assert_path_is_exact(cone, model)

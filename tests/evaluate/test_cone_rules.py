import re

import numpy as np
import pytest

from onepixel_fast import load_model
from onepixel_fast.core.errors import InputError
from onepixel_fast.evaluate.cone import costs
from onepixel_fast.evaluate.cone.rules import RULES
from onepixel_fast.evaluate.cone.rules.convolution import crosswise, gathering, scattering, winograd
from onepixel_fast.evaluate.graph import simplify
from tests.evaluate import blocks
from tests.evaluate.reference import as_written, assert_path_is_exact, force_a_form, forced_cone, spy_on_rules
from tests.support.graphs import Net


def random_model(seed, chosen, folder):
    rng = np.random.default_rng(seed)
    shape = (*rng.integers(9, 18, 2).tolist(), int(rng.choice([1, 3])))
    net = Net(seed, shape, nhwc=seed % 3 == 0)
    x = net.conv(net.image, 4)
    for block in chosen:
        x = block(net, x)
    head = net.flat_head if seed % 2 else net.average_head
    return load_model(net.save(head(x), folder / "net.onnx"), mean=0.5, std=[0.3], bgr=seed % 4 == 1)


def assert_reaches_the_head(rewritten):
    """On a CPU a flattened map's Gemm is inside the cone. Only what follows a global average may be left."""
    reached, operators = map(int, re.match(r"(\d+) of (\d+)", rewritten.reach).groups())
    assert operators - reached <= 2, rewritten.stop
    on_cpu = costs.COSTS["cpu"].scatters
    assert re.search("at the head" if on_cpu else "at the head|Gemm", rewritten.stop), rewritten.stop


def test_every_rule_is_tested(tmp_path, monkeypatch):
    """On graphs as they are written, since simplifying replaces some operators, and not the same in every version."""
    seen = spy_on_rules(monkeypatch)
    monkeypatch.setattr(simplify, "_folded", lambda classifier, *_: as_written(classifier.path))
    for seed, block in enumerate([*blocks.BLOCKS, blocks.every_elementwise_operator]):
        net = Net(seed, batch=1, opset=24)
        x = block(net, net.conv(net.image, 4))
        flat = net.linear(net.op("Flatten", x.name), x.channels * x.height * x.width, 5)
        model = load_model(net.save(net.op("Add", flat, net.average_head(x)), tmp_path / "net.onnx"), device="cpu")
        assert_path_is_exact(forced_cone(model)[0], model, seed)
    assert {node.op_type for node in seen} == set(RULES)


@pytest.mark.parametrize("operator", ["Conv", "MaxPool", "AveragePool"])
@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize(("kernel", "strides"), [([1, 1], [3, 4]), ([2, 1], [6, 2])])
def test_same_padding_with_a_stride_above_the_kernel(operator, auto_pad, kernel, strides, tmp_path):
    net, window = Net(0, (12, 16, 3)), {"strides": strides, "auto_pad": auto_pad}
    x = net.conv(net.image, 16, (5, 5))
    x = net.conv(x, 4, kernel, **window) if operator == "Conv" else net.pool(operator, x, kernel, **window)
    try:
        model = load_model(net.save(net.flat_head(x), tmp_path / "net.onnx"), device="cpu")
    except InputError:
        pytest.skip("on this processor ONNX Runtime does not run such a pool")
    cone, rewritten = forced_cone(model)
    assert_reaches_the_head(rewritten)
    assert_path_is_exact(cone, model)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("block", blocks.BLOCKS, ids=lambda block: block.__name__)
def test_each_block(block, seed, tmp_path):
    model = random_model(seed + 7 * blocks.BLOCKS.index(block), [block], tmp_path)
    cone, rewritten = forced_cone(model)
    assert_reaches_the_head(rewritten)
    assert_path_is_exact(cone, model, seed, pixels=1 + seed)


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_with_the_cone_ending_anywhere(seed, tmp_path, monkeypatch):
    if seed % 5 == 0:  # the graph that a GPU would get
        monkeypatch.setitem(costs.COSTS, "cpu", costs.COSTS["cuda"])
    rng = np.random.default_rng(seed)
    model = random_model(seed, rng.choice(blocks.BLOCKS, 4), tmp_path)
    whole, rewritten = forced_cone(model)
    assert_reaches_the_head(rewritten)
    assert_path_is_exact(whole, model, seed, pixels=1 + seed % 5)
    assert_path_is_exact(forced_cone(model, end=int(rng.integers(12)))[0], model, seed)


@pytest.mark.parametrize("family", [gathering, scattering, crosswise, winograd], ids=lambda module: module.__name__)
@pytest.mark.parametrize("seed", range(6))
def test_each_form_of_a_convolution(family, seed, tmp_path, monkeypatch):
    written = force_a_form(monkeypatch, family, seed)
    net = Net(seed)
    x = net.same("Relu", net.conv(net.image, 16, (1, 1)))
    for _ in range(2):
        if family is winograd:
            kernel = blocks.pick(net, 3, 3, 4, 5)
            x = net.conv(x, 16, (kernel, kernel), pads=net.rng.integers(0, 3, 4).tolist())
        else:
            x = blocks.conv(net, x)
    model = load_model(net.save(net.flat_head(x), tmp_path / "net.onnx"), device="cpu")
    assert_path_is_exact(forced_cone(model)[0], model, seed)
    assert written


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
def test_ceil_mode_drops_a_last_window_that_starts_in_the_padding(pool, tmp_path):
    net = Net(0, (9, 11, 3), opset=13)
    x = net.pool(pool, net.conv(net.image, 4), [2, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1)
    model = load_model(net.save(net.average_head(net.conv(x, 4)), tmp_path / "net.onnx"))
    cone, rewritten = forced_cone(model)
    assert_reaches_the_head(rewritten)
    assert_path_is_exact(cone, model)


HEADS = {
    "Gemm": lambda net, flat, weights: net.op("Gemm", flat, weights),
    "scaled": lambda net, flat, weights: net.op("Gemm", flat, weights.T, net.normal(5), transB=1, alpha=0.5, beta=2.0),
    "MatMul": lambda net, flat, weights: net.op("MatMul", flat, weights),
    "two": lambda net, flat, weights: net.op("Max", net.op("MatMul", flat, weights), net.op("Gemm", flat, -weights)),
}


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (0, 3, 1, 2)])
@pytest.mark.parametrize(("batch", "pixels"), [("n", 1), (1, 4)])
def test_a_fully_connected_layer_multiplies_only_the_changed_lines(head, order, batch, pixels, tmp_path):
    net = Net(0, (13, 18, 3), batch=batch)
    x = net.pool("MaxPool", net.same("Relu", net.conv(net.image, 4)), [2, 2], strides=[2, 2])
    size = x.channels * x.height * x.width
    arranged = net.op("Transpose", x.name, perm=order)
    flat = net.op("Flatten", arranged) if batch == "n" else net.op("Reshape", arranged, [1, size])
    scores = HEADS[head](net, flat, net.normal(size, 5, spread=size**-0.5))
    model = load_model(net.save(scores, tmp_path / "net.onnx"), device="cpu")
    cone, rewritten = forced_cone(model)
    assert "at the head" in rewritten.stop
    assert not any(stored.width >= size for stored in rewritten.stored)  # no whole map is rebuilt
    assert_path_is_exact(cone, model, pixels=pixels)


def test_a_flattened_map_that_something_else_reads_goes_dense(tmp_path):
    net = Net(0)
    x = net.conv(net.image, 4)
    flat = net.op("Tanh", net.op("Flatten", x.name))
    model = load_model(net.save(net.linear(flat, 4 * x.height * x.width, 5), tmp_path / "net.onnx"))
    cone, rewritten = forced_cone(model)
    assert "merges or splits" in rewritten.stop
    assert_path_is_exact(cone, model)


def position_embedding(net, x):
    return net.same("Add", x, net.normal(1, x.channels, x.height, x.width))


def spatial_attention(net, x):
    weights = net.op("Softmax", net.op("Reshape", x.name, [0, x.channels, -1]), axis=2)
    return net.same("Mul", x, net.op("Reshape", weights, [0, x.channels, x.height, x.width]))


def instance_norm(net, x):
    return net.same("InstanceNormalization", x, net.normal(x.channels), net.normal(x.channels))


@pytest.mark.parametrize(
    ("block", "reason"),
    [
        (blocks.squeeze_and_excite, "depends on the whole image"),
        (position_embedding, "varies with position"),
        (spatial_attention, "merges or splits positions"),
        (instance_norm, "no rule"),
    ],
)
def test_the_cone_goes_dense_where_it_must_and_says_why(block, reason, tmp_path):
    model = random_model(1, [blocks.activation, block, blocks.residual], tmp_path)
    cone, rewritten = forced_cone(model)
    assert reason in rewritten.stop
    assert_path_is_exact(cone, model)

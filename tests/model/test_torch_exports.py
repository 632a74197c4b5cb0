"""The kinds of input and of score again, in the words of torch's own exporters."""

import pytest

from onepixel_fast import load_model
from tests.model.test_inputs import GREY, assert_answers_as, assert_is_the_network
from tests.model.test_outputs import assert_gives_the_confidences_of
from tests.support.exports import Network, pictures
from tests.support.torch_exports import Apply, export, network, tensor, torch

NET = network()


def behind(function, inner=NET):
    return Apply(inner, lambda net, x: net(function(x)))


NHWC = behind(lambda x: x.permute(0, 3, 1, 2))
KINDS = {
    "batch 16": (NET, {"shape": (16, 3, 9, 7), "open_axes": ()}),
    "batch open in name only": (Apply(NET, lambda net, x: net(x).reshape(1, -1)), {}),
    "no batch axis": (Apply(NET, lambda net, x: net(x[None])[0]), {"shape": (3, 9, 7), "open_axes": ()}),
    "all symbolic": (NET, {"open_axes": (0, 1, 2, 3)}),
    "nhwc, all symbolic": (NHWC, {"shape": (1, 9, 7, 3), "open_axes": (0, 1, 2, 3)}),
    "flat, reshaped inside": (behind(lambda x: x.reshape(-1, 3, 9, 7)), {"shape": (1, 189)}),
    "uint8": (behind(lambda x: x.float() / 255), {"dtype": torch.uint8}),
    "opset 9": (NET, {"opset_version": 9}),
    "the newer exporter, with a side file": (NET, {"open_axes": (), "dynamo": True, "external_data": True}),
}
ENDINGS = {
    "logits": lambda z: z,
    "softmax": lambda z: z.softmax(1),
    "log-softmax": lambda z: z.log_softmax(1),
    "softmax by hand": lambda z: z.exp() / z.exp().sum(1, keepdim=True),
    "mean of softmaxes": lambda z: (z.softmax(1) + (z + 1).softmax(1)) / 2,
    "softmax times a matrix": lambda z: z.softmax(1) @ torch.eye(4),
    "log of softmax": lambda z: (z.softmax(1) + 0).log(),
    "(n, K, 1, 1)": lambda z: z[..., None, None].softmax(1),
    "squeezed": lambda z: z.squeeze(),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_answers_as_the_network(kind, tmp_path):
    module, exporting = KINDS[kind]
    assert_is_the_network(load_model(export(module, tmp_path / "m.onnx", **exporting)), kind)


@pytest.mark.parametrize("shape", [(1, 9, 7), (1, 63)])
def test_grey_inputs_that_are_reshaped_late(shape, tmp_path):
    module = behind(lambda x: (x + 0).reshape(-1, 1, 9, 7), network(channels=1))
    assert_answers_as(load_model(export(module, tmp_path / "m.onnx", shape)), GREY, pictures(shape=(9, 7, 1)))


@pytest.mark.parametrize("form", ["graph", "function"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_twins_give_the_same_confidences(ending, form, tmp_path):
    module = Apply(NET, lambda net, x: ENDINGS[ending](net(x)))
    source = export(module, tmp_path / "m.onnx") if form == "graph" else lambda images: module(tensor(images))
    assert_gives_the_confidences_of(Network(), load_model(source))

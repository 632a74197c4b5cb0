"""Every kind of score gives the same probabilities, and its kind is decided once."""

import numpy as np
import pytest
import torch
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

from onepixel_fast import load_model
from onepixel_fast.classifiers.scores import decode
from onepixel_fast.core.errors import InputError
from tests.support.exports import Apply, assert_edits_agree, export, from_text, network, pictures, probabilities, tensor

NET, IMAGES = network(), pictures(6)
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


def ending_in(function, inner=NET):
    return Apply(inner, lambda net, x: function(net(x)))


def load_as(form, module, tmp_path, **options):
    source = export(module, tmp_path / "m.onnx") if form == "graph" else lambda images: module(tensor(images))
    return load_model(source, **options)


@pytest.mark.parametrize("form", ["graph", "function"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_twins_give_the_same_confidences(ending, form, tmp_path):
    model = load_as(form, ending_in(ENDINGS[ending]), tmp_path)
    for images in (IMAGES[:1], IMAGES):
        np.testing.assert_allclose(model.predict(images), probabilities(NET, images), atol=1e-4)
    assert_edits_agree(model, IMAGES[0])


@pytest.mark.parametrize("form", ["graph", "function"])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
@pytest.mark.parametrize("squash", [torch.clone, torch.sigmoid])
def test_one_output_matches_its_two_class_twin(form, shape, squash, tmp_path):
    net = network(classes=1)
    net[-1].weight.data *= 5
    net[-1].bias.data += 0.5 - net(tensor(IMAGES[:1]))[0]  # the first answer looks like a probability
    model = load_as(form, ending_in(lambda z: squash(z).reshape(shape), net), tmp_path)
    twin = ending_in(lambda z: torch.cat([0 * z, z], 1), net)
    for images in (IMAGES[:1], IMAGES):
        np.testing.assert_allclose(model.predict(images), probabilities(twin, images), atol=1e-4)
    assert_edits_agree(model, IMAGES[0])


@pytest.mark.parametrize("bias", [[0.3], [1.0, 0.0], [0.25, 0.75]])
def test_a_last_linear_layer_gives_logits_whatever_they_look_like(bias, tmp_path):
    layer = torch.nn.Linear(4, len(bias)).requires_grad_(False)
    layer.weight.zero_(), layer.bias.copy_(torch.tensor(bias))
    path = export(torch.nn.Sequential(NET, layer), tmp_path / "m.onnx")
    np.testing.assert_allclose(load_model(path).scores(IMAGES)[0, -len(bias) :], bias, atol=1e-6)
    stated = load_model(path, scores="probabilities").predict(IMAGES)
    np.testing.assert_allclose(stated[0, -len(bias) :], bias, atol=1e-6)


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("classes", [[0, 1], [0, 1, 2], ["ant", "bee", "cat"], [2, 9, 10]])
def test_scikit_learn(classes, zipmap, tmp_path):
    images = pictures(12, (4, 5, 1))
    rows = (images.reshape(12, -1) / 255).astype(np.float32)
    fitted = LogisticRegression().fit(rows, np.resize(classes, 12))
    graph = to_onnx(fitted, rows[:1], options={"zipmap": zipmap}, target_opset=17)
    (tmp_path / "m.onnx").write_bytes(graph.SerializeToString())
    model = load_model(tmp_path / "m.onnx")
    np.testing.assert_allclose(model.predict(images), fitted.predict_proba(rows), atol=1e-5)
    assert model.classes == (None if classes[0] == 0 else tuple(map(str, classes)))
    assert_edits_agree(model, images[0])


def test_softmax_keeps_its_old_meaning_in_an_old_opset(tmp_path):
    text = "g (float[1,3,9,7] x) => (float[1,3,1,1] y) { p = GlobalAveragePool(x) y = Softmax(p) }"
    model = load_model(from_text(text, tmp_path / "m.onnx", opset=9))
    np.testing.assert_allclose(model.predict(IMAGES), tensor(IMAGES).mean((2, 3)).softmax(1), atol=1e-5)
    assert_edits_agree(model, IMAGES[0])


def test_several_score_outputs_are_asked_about(tmp_path):
    module = ending_in(lambda z: (z.argmax(1), -z, z))
    path = export(module, tmp_path / "m.onnx", outputs=("label", "aux", "main"))
    with pytest.raises(InputError, match=r"'aux', 'main'.*output="):
        load_model(path)
    with pytest.raises(InputError, match=r"no output 'mian'.*'main'"):
        load_model(path, output="mian")
    with pytest.raises(InputError, match="returned labels"):
        load_model(path, output="label")
    np.testing.assert_allclose(load_model(path, output="main").predict(IMAGES), probabilities(NET, IMAGES), atol=1e-4)


def test_a_feature_map_is_not_scores(tmp_path):
    with pytest.raises(InputError, match=r"returned shape \(1, 6, 9, 7\)"):
        load_model(export(NET[:1], tmp_path / "m.onnx"))


@pytest.mark.parametrize("form", ["graph", "function"])
def test_logits_stated_as_probabilities_are_refused(form, tmp_path):
    with pytest.raises(InputError, match="scores='logits'"):
        load_as(form, NET, tmp_path, scores="probabilities").predict(IMAGES)


@pytest.mark.parametrize("form", ["graph", "function"])
def test_nan_is_passed_on_by_scores_and_refused_by_predict(form, tmp_path):
    model = load_as(form, ending_in(lambda z: z * torch.nan), tmp_path)
    assert np.isnan(model.scores(IMAGES)).all()
    with pytest.raises(InputError, match="NaN"):
        model.predict(IMAGES)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_zero_probability_is_finite_and_last(dtype):
    least = np.finfo(dtype).smallest_subnormal
    scores = decode(np.array([[1, least, 0], [np.inf, 0, 0]], dtype), 2, "probabilities")
    assert scores[0, 0] > scores[0, 1] > scores[0, 2] > -np.inf
    assert np.isnan(scores[1]).all()
    scores = decode(np.array([[0, -900, -np.inf], [np.inf, 0, 0], [-np.inf] * 3, [np.nan, 0, 0]], dtype), 4, "logits")
    assert scores[0, 0] > scores[0, 1] > scores[0, 2] > -np.inf
    assert np.isnan(scores[1:]).all()


def test_a_sigmoid_at_one_half_is_a_tie():
    assert np.ptp(decode(np.float32([0.5]), 1, "probabilities")) == 0

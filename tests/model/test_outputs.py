"""Every kind of score gives the same probabilities, and its kind is decided once."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax, softmax
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

from onepixel_fast import load_model
from onepixel_fast.classifiers.scores import decode
from onepixel_fast.core.errors import InputError
from tests.support.exports import Network, assert_edits_agree, from_text, pictures, probabilities, tensor

NET, IMAGES = Network(), pictures(6)
LOGITS, SOFTMAX = ("", lambda z: z), "p = Softmax(z)"
ENDINGS = {  # in a graph, and in a function
    "logits": LOGITS,
    "softmax": ("scores = Softmax(z)", lambda z: softmax(z, 1)),
    "log-softmax": ("scores = LogSoftmax(z)", lambda z: log_softmax(z, 1)),
    "softmax by hand": (
        "e = Exp(z) axis = Constant<value_ints=[1]>() s = ReduceSum(e, axis) scores = Div(e, s)",
        lambda z: np.exp(z) / np.exp(z).sum(1, keepdims=True),
    ),
    "mean of softmaxes": (
        f"{SOFTMAX} q = Softmax(z) two = Constant<value_float=2.0>() s = Add(p, q) scores = Div(s, two)",
        lambda z: (softmax(z, 1) + softmax(z + 1, 1)) / 2,
    ),
    "softmax times a matrix": (
        f"{SOFTMAX} eye = Constant<value=float[4,4] {{1,0,0,0,0,1,0,0,0,0,1,0,0,0,0,1}}>() scores = MatMul(p, eye)",
        lambda z: softmax(z, 1) @ np.eye(4),
    ),
    "log of softmax": (f"{SOFTMAX} scores = Log(p)", lambda z: np.log(softmax(z, 1))),
    "(n, K, 1, 1)": (
        "axes = Constant<value_ints=[2,3]>() u = Unsqueeze(z, axes) scores = Softmax<axis=1>(u)",
        lambda z: softmax(z, 1)[..., None, None],
    ),
    "squeezed": ("scores = Squeeze(z)", np.squeeze),
}


def load_as(form, ending, tmp_path, net=NET, **options):
    after, function = ending
    source = net.save(tmp_path / "m.onnx", after=after) if form == "graph" else lambda x: function(net(tensor(x)))
    return load_model(source, **options)


def assert_gives_the_confidences_of(twin, model):
    for images in (IMAGES[:1], IMAGES):
        np.testing.assert_allclose(model.predict(images), probabilities(twin, images), atol=1e-4)
    assert_edits_agree(model, IMAGES[0])


@pytest.mark.parametrize("form", ["graph", "function"])
@pytest.mark.parametrize("ending", ENDINGS)
def test_twins_give_the_same_confidences(ending, form, tmp_path):
    assert_gives_the_confidences_of(NET, load_as(form, ENDINGS[ending], tmp_path))


@pytest.mark.parametrize("form", ["graph", "function"])
@pytest.mark.parametrize("shape", [[-1], [-1, 1]])
@pytest.mark.parametrize(("operator", "squash"), [("Identity", np.copy), ("Sigmoid", expit)])
def test_one_output_matches_its_two_class_twin(form, shape, operator, squash, tmp_path):
    net = Network(classes=1)
    net.weights["w2"] *= 5
    net.weights["b2"] += 0.5 - net(tensor(IMAGES[:1]))[0]  # the first answer looks like a probability
    after = f"s = {operator}(z) shape = Constant<value_ints={shape}>() scores = Reshape(s, shape)"
    model = load_as(form, (after, lambda z: squash(z).reshape(shape)), tmp_path, net)
    assert_gives_the_confidences_of(lambda x: net(x) * [0, 1], model)


@pytest.mark.parametrize("bias", [[0.3], [1.0, 0.0], [0.25, 0.75]])
def test_a_last_linear_layer_gives_logits_whatever_they_look_like(bias, tmp_path):
    path = NET.save(tmp_path / "m.onnx", w2=np.zeros((len(bias), 8), np.float32), b2=np.float32(bias))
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
    np.testing.assert_allclose(model.predict(IMAGES), softmax(tensor(IMAGES).mean((2, 3)), 1), atol=1e-5)
    assert_edits_agree(model, IMAGES[0])


def test_several_score_outputs_are_asked_about(tmp_path):
    after = "label = ArgMax<axis=1, keepdims=0>(z) aux = Neg(z) main = Identity(z)"
    path = NET.save(tmp_path / "m.onnx", after=after, outputs="int64[n] label, float[n,4] aux, float[n,4] main")
    with pytest.raises(InputError, match=r"'aux', 'main'.*output="):
        load_model(path)
    with pytest.raises(InputError, match=r"no output 'mian'.*'main'"):
        load_model(path, output="mian")
    with pytest.raises(InputError, match="returned labels"):
        load_model(path, output="label")
    np.testing.assert_allclose(load_model(path, output="main").predict(IMAGES), probabilities(NET, IMAGES), atol=1e-4)


def test_a_feature_map_is_not_scores(tmp_path):
    with pytest.raises(InputError, match=r"returned shape \(1, 6, 9, 7\)"):
        load_model(NET.save(tmp_path / "m.onnx", outputs="float[] c0"))


@pytest.mark.parametrize("form", ["graph", "function"])
def test_logits_stated_as_probabilities_are_refused(form, tmp_path):
    with pytest.raises(InputError, match="scores='logits'"):
        load_as(form, LOGITS, tmp_path, scores="probabilities").predict(IMAGES)


@pytest.mark.parametrize("form", ["graph", "function"])
def test_nan_is_passed_on_by_scores_and_refused_by_predict(form, tmp_path):
    model = load_as(form, ("zero = Sub(z, z) scores = Div(zero, zero)", lambda z: z * np.nan), tmp_path)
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

"""One contract for graphs, modules and functions: answers repeat, stand alone, and are a classifier's."""

import numpy as np
import pytest
import torch
from torch import nn

import onepixel_fast as opf
from onepixel_fast.classifiers.graph_file import read_graph_file
from tests.support.exports import Apply, export, from_text, network, pictures, probabilities, tensor

NET, IMAGES = network(), pictures(12)
WEIGHTS = np.random.default_rng(0).normal(size=(189, 4)).astype(np.float32)
FORMS = ["graph", "module", "function"]


def load(source, **options):
    return opf.load_model(source, threads=1, **options)


def load_as(form, module, tmp_path, **options):
    if form == "graph":
        return load(export(module, tmp_path / "m.onnx"), **options)
    return load(module if form == "module" else lambda images: module(tensor(images)), **options)


def linear(tail, path, outputs="float[n,k] y", **weights):
    text = f"g (float[n,3,9,7] x) => ({outputs}) {{ f = Flatten(x) z = MatMul(f, w) {tail} }}"
    return from_text(text, path, **{"w": WEIGHTS} | weights)


@pytest.mark.parametrize("form", ["module", "function"])
def test_dropout_left_on_is_refused(form, tmp_path):
    module = Apply(NET, lambda net, x: nn.functional.dropout(net(x)))
    with pytest.raises(opf.InputError, match=r"different scores.*F\.dropout"):
        opf.attack(load_as(form, module, tmp_path), IMAGES, budget=5)


def test_noise_cannot_hide_in_large_logits(tmp_path):
    path = linear("r = RandomNormalLike<scale=0.05>(z) y = Add(z, r)", tmp_path / "m.onnx", w=WEIGHTS * 1000)
    with pytest.raises(opf.InputError, match="different scores"):
        load(path)
    rng = np.random.default_rng(0)
    with pytest.raises(opf.InputError, match="different scores"):
        opf.attack(lambda images: rng.normal([1e5, 0], 0.05, (len(images), 2)), IMAGES, budget=5)


def test_rounding_in_large_logits_is_not_batch_dependence(tmp_path):
    model = load(linear("y = Identity(z)", tmp_path / "m.onnx", w=WEIGHTS * 1000), scale=1)
    opf.attack(model, IMAGES, budget=2)
    assert not model.classifier.batch_dependent


def test_noise_that_only_an_edit_sets_off_is_no_success():
    rng = np.random.default_rng(0)

    def shaky(images):
        return rng.normal([2, 0], 3.0 * (images.max((1, 2, 3)) == 255)[:, None])

    with pytest.raises(opf.InputError, match="different scores"):
        opf.attack(shaky, IMAGES // 2, budget=200)


@pytest.mark.parametrize(
    ("tail", "random"),
    [
        ("y = Dropout(z, half, on)", True),
        ("y = Dropout(z, half, off)", False),
        ("y = Dropout(z)", False),
        ("y = If(on) <then_branch = a () => (t) { t = Bernoulli(z) }, else_branch = b () => (e) { e = Abs(z) }>", True),
    ],
)
def test_chance_is_found_in_the_graph(tail, random, tmp_path):
    path = linear(tail, tmp_path / "m.onnx", half=np.float32(0.5), on=True, off=False)
    assert read_graph_file(path).draws_random_numbers == random
    assert random or not load(path).classifier.may_be_random


@pytest.mark.parametrize("form", [*FORMS, "graph of batch 1"])
def test_scaling_by_the_batch_s_range_is_cured(form, tmp_path):
    module, images = Apply(NET, lambda net, x: net((x - x.min()) / (x.max() - x.min() + 1e-6))), IMAGES[:6]
    fixed = form == "graph of batch 1"
    model = load(export(module, tmp_path / "m.onnx", open_axes=())) if fixed else load_as(form, module, tmp_path)
    results = opf.attack(model, images, budget=30, pixels=2, strategy="random")
    assert results.successes()
    for result in results.successes():
        assert probabilities(module, result.apply(images[result.index])[None]).argmax() != result.label
    alone = [probabilities(module, image[None])[0] for image in images]
    np.testing.assert_allclose(model.predict(images), alone, atol=1e-4)
    edits = [[[0, 0, 0, 0, 0]], [[0, 0, 255, 255, 255]]]
    apart = [model.predict_edits(images[0], [candidate])[0] for candidate in edits]
    np.testing.assert_allclose(model.predict_edits(images[0], edits), apart, atol=1e-4)


def test_batch_dependence_that_no_probe_shows_is_found_on_the_images(tmp_path, caplog):
    def mixing(net, x):
        return net(x) + (x[:, 0, 0, 0] == 77 / 255).float().sum() * torch.arange(4)

    model, images = load(export(Apply(NET, mixing), tmp_path / "m.onnx")), IMAGES[:3].copy()
    stale, images[0, 0, 0, 0] = model.plan(model.image_shape, 1), 77
    assert not model.classifier.batch_dependent
    opf.attack(model, images, budget=3)
    assert (model.batch_size, "one image at a time" in caplog.text) == (1, True)
    assert model.plan(model.image_shape, 1) is not stale


def test_a_function_around_a_net_in_training_gets_one_image_at_a_time(caplog):
    net, sizes = nn.Sequential(nn.BatchNorm2d(3), network()).train(), []
    opf.attack(lambda images: sizes.append(len(images)) or net(tensor(images)), IMAGES[:4], budget=10)
    assert (set(sizes[1:]), "training mode" in caplog.text) == ({1}, True)


@pytest.mark.parametrize("form", ["graph", "function"])
@pytest.mark.parametrize(
    ("ending", "kind"), [(nn.functional.normalize, "an embedding"), (lambda z: z[:, :1] + 40, "a regression")]
)
def test_embeddings_and_regressions_are_not_classes_unless_said_or_shown(form, ending, kind, tmp_path):
    module = Apply(NET, lambda net, x: ending(net(x)))
    model = load_as(form, module, tmp_path)
    answers = model.predict(IMAGES).argmax(1)
    for labels in (None, answers ^ 1):
        with pytest.raises(opf.InputError, match=f"{kind}.*scores="):
            opf.attack(model, IMAGES, labels, budget=2)
    with pytest.raises(opf.InputError, match=kind):
        opf.vulnerability_map(model, IMAGES[0])
    assert len(opf.attack(model, IMAGES, answers, budget=2)) == 12
    assert len(opf.attack(load_as(form, module, tmp_path, scores="logits"), IMAGES, budget=2)) == 12


def test_a_confident_lone_logit_of_both_signs_is_a_classifier():
    brightness = IMAGES.mean((1, 2, 3))
    middle = np.median(brightness)
    assert len(opf.attack(lambda x: np.sign(x.mean((1, 2, 3)) - middle) * 30.5, IMAGES, budget=2)) == 12


def test_a_graph_whose_scores_all_tie_is_refused(tmp_path):
    model = load(linear("y = Softmax(z)", tmp_path / "m.onnx", w=WEIGHTS * 0))
    with pytest.raises(opf.InputError, match="all tie"):
        opf.attack(model, IMAGES, budget=2)
    with pytest.raises(opf.InputError, match="all tie"):
        opf.vulnerability_map(model, IMAGES[0])
    assert "all tie" in dict(opf.inspect_model(model, IMAGES))["Cannot be attacked"]


@pytest.mark.parametrize("form", FORMS)
def test_class_numbers_as_floats_are_labels(form, tmp_path):
    module = Apply(NET, lambda net, x: net(x).argmax(1).float() + 2)
    with pytest.raises(opf.InputError, match="returned labels"):
        load_as(form, module, tmp_path).predict(IMAGES)


def test_sigmoids_are_tags_in_a_module_and_are_asked_about_in_a_function(caplog):
    module = Apply(NET, lambda net, x: net(x).sigmoid())
    np.testing.assert_allclose(load(module).predict(IMAGES), module(tensor(IMAGES)), atol=1e-4)
    opf.attack(lambda images: module(tensor(images)), IMAGES, budget=2)
    assert "multilabel=True" in caplog.text


def test_first_logits_that_nearly_sum_to_one_are_not_taken_for_probabilities():
    def function(images):
        return np.where(images[:, 0, 0, :1] == IMAGES[0, 0, 0, 0], [0.3, 0.71], [3.0, -1.0])

    model = load(function)
    assert model.scores(IMAGES[:1]).tolist() == [[0.3, 0.71]]
    assert np.isfinite(model.predict(IMAGES)).all()


def test_batch_size_caps_a_graph_s_calls(tmp_path):
    model = load(export(NET, tmp_path / "m.onnx"), batch_size=3)
    assert model.classifier.batch_size(model.image_shape) == 3 >= model.plan(model.image_shape, 1).path.pace.chunk

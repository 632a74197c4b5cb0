"""One contract for graphs, modules and functions: answers repeat, stand alone, and are a classifier's."""

from functools import partial

import numpy as np
import pytest
from scipy.special import expit

import onepixel_fast as opf
from onepixel_fast.classifiers.graph_file import read_graph_file
from tests.support.exports import Network, from_text, pictures, probabilities, tensor

NET, IMAGES = Network(), pictures(12)
WEIGHTS = np.random.default_rng(0).normal(size=(189, 4)).astype(np.float32)
FORMS = ["graph", "function"]  # modules are in test_torch_modules.py


def load(source, **options):
    return opf.load_model(source, threads=1, **options)


def load_as(form, after, ending, tmp_path, **options):
    """The network, with the same ending as a graph's text and as a function."""
    source = NET.save(tmp_path / "m.onnx", after=after) if form == "graph" else lambda x: ending(NET(tensor(x)))
    return load(source, **options)


def linear(tail, path, outputs="float[n,k] y", **weights):
    text = f"g (float[n,3,9,7] x) => ({outputs}) {{ f = Flatten(x) z = MatMul(f, w) {tail} }}"
    return from_text(text, path, **{"w": WEIGHTS} | weights)


def test_dropout_left_on_is_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(opf.InputError, match=r"different scores.*F\.dropout"):
        opf.attack(lambda images: NET(tensor(images)) * rng.choice([0, 2], (len(images), 4)), IMAGES, budget=5)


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


def scaled_by_its_range(net, x):
    return net((x - x.min()) / (x.max() - x.min() + 1e-6))


@pytest.mark.parametrize("batch", ["n", 1, None])
def test_scaling_by_the_batch_s_range_is_cured(batch, tmp_path):
    before = """low = ReduceMin(image) high = ReduceMax(image) span = Sub(high, low) wider = Add(span, tiny)
        above = Sub(image, low) x = Div(above, wider)"""
    if batch:
        assert_is_cured(
            load(NET.save(tmp_path / "m.onnx", before, image=f"float[{batch},3,9,7]", tiny=np.float32(1e-6)))
        )
    else:
        assert_is_cured(load(lambda images: scaled_by_its_range(NET, tensor(images))))


def assert_is_cured(model):
    module, images = partial(scaled_by_its_range, NET), IMAGES[:6]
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
    after = """corner = Slice(image, starts, ends, axes) gap = Sub(corner, level) far = Abs(gap) hit = Less(far, tiny)
        ones = Cast<to=1>(hit) hits = ReduceSum<keepdims=0>(ones) shift = Mul(hits, ramp) scores = Add(z, shift)"""
    corner = {"starts": [0, 0, 0], "ends": [1, 1, 1], "axes": [1, 2, 3]}
    numbers = {"level": np.float32(77 / 255), "tiny": np.float32(1e-4), "ramp": np.float32([0, 1, 2, 3])}
    model, images = load(NET.save(tmp_path / "m.onnx", after=after, **corner, **numbers)), IMAGES[:3].copy()
    stale, images[0, 0, 0, 0] = model.plan(model.image_shape, 1), 77
    assert not model.classifier.batch_dependent
    opf.attack(model, images, budget=3)
    assert (model.batch_size, "one image at a time" in caplog.text) == (1, True)
    assert model.plan(model.image_shape, 1) is not stale


def test_a_function_around_a_net_in_training_gets_one_image_at_a_time(caplog):
    def in_training(images):
        sizes.append(len(x := tensor(images)))
        return NET((x - x.mean((0, 2, 3), keepdims=True)) / x.std((0, 2, 3), keepdims=True))

    sizes = []
    opf.attack(in_training, IMAGES[:4], budget=10)
    assert (set(sizes[1:]), "training mode" in caplog.text) == ({1}, True)


NOT_CLASSES = {
    "an embedding": ("scores = LpNormalization(z)", lambda z: z / np.linalg.norm(z, axis=1, keepdims=True)),
    "a regression": (
        "at = Constant<value_ints=[0]>() far = Constant<value_float=40.0>() "
        "y = Gather<axis=1>(z, at) scores = Add(y, far)",
        lambda z: z[:, :1] + 40,
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", NOT_CLASSES)
def test_embeddings_and_regressions_are_not_classes_unless_said_or_shown(form, kind, tmp_path):
    model = load_as(form, *NOT_CLASSES[kind], tmp_path)
    answers = model.predict(IMAGES).argmax(1)
    for labels in (None, answers ^ 1):
        with pytest.raises(opf.InputError, match=f"{kind}.*scores="):
            opf.attack(model, IMAGES, labels, budget=2)
    with pytest.raises(opf.InputError, match=kind):
        opf.vulnerability_map(model, IMAGES[0])
    assert len(opf.attack(model, IMAGES, answers, budget=2)) == 12
    assert len(opf.attack(load_as(form, *NOT_CLASSES[kind], tmp_path, scores="logits"), IMAGES, budget=2)) == 12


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
    after = "a = ArgMax<axis=1, keepdims=0>(z) f = Cast<to=1>(a) two = Constant<value_float=2.0>() scores = Add(f, two)"
    with pytest.raises(opf.InputError, match="returned labels"):
        load_as(form, after, lambda z: z.argmax(1) + 2.0, tmp_path).predict(IMAGES)


def test_sigmoids_are_asked_about_in_a_function(caplog):
    opf.attack(lambda images: expit(NET(tensor(images))), IMAGES, budget=2)
    assert "multilabel=True" in caplog.text


def test_first_logits_that_nearly_sum_to_one_are_not_taken_for_probabilities():
    def function(images):
        return np.where(images[:, 0, 0, :1] == IMAGES[0, 0, 0, 0], [0.3, 0.71], [3.0, -1.0])

    model = load(function)
    assert model.scores(IMAGES[:1]).tolist() == [[0.3, 0.71]]
    assert np.isfinite(model.predict(IMAGES)).all()


def test_batch_size_caps_a_graph_s_calls(tmp_path):
    model = load(NET.save(tmp_path / "m.onnx"), batch_size=3)
    assert model.classifier.batch_size(model.image_shape) == 3 >= model.plan(model.image_shape, 1).path.pace.chunk

"""Every rule through every feature, against the truth of trying all 256 levels of each pixel of small grey images."""

import functools
import json

import numpy as np
import pytest

import onepixel_fast as opf
from onepixel_fast.core.rules import MultiLabel, Threshold
from onepixel_fast.strategies import STRATEGIES
from tests.support.graphs import Net
from tests.support.inputs import save_linear
from tests.support.rule_references import EXAMPLES, fooled, right
from tests.support.runs import onepixel

SHAPE = (6, 2, 1)
IMAGES = (np.random.default_rng(0).integers(0, 60, (12, *SHAPE)) + 17 * np.arange(12).reshape(-1, 1, 1, 1)).astype("u1")


class Subject:
    def __init__(self, name, folder):
        self.rule, classes = EXAMPLES[name]
        self.weights = np.random.default_rng(3).normal(size=(*SHAPE, classes)) * 0.2 + np.linspace(-1, 2, classes)
        self.bias = -self.weights.sum(axis=(0, 1, 2)) / 2
        self.path = save_linear(folder / "model.onnx", self.weights, self.bias)
        self.options, self.flags = {"top": getattr(self.rule, "top", 1)}, ["--top", getattr(self.rule, "top", 1)]
        loading = {}
        if isinstance(self.rule, Threshold):
            loading, self.flags = {"threshold": 0.2}, ["--threshold", 0.2]
        elif isinstance(self.rule, MultiLabel):
            loading = {"threshold": self.rule.thresholds, "multilabel": True}
            self.flags = ["--multilabel", "--threshold", ",".join(map(str, self.rule.thresholds))]
        self.model = opf.load_model(self.path, threads=1, device="cpu", **loading)

    def scores(self, images):
        return np.tensordot(images / 255, self.weights, 3) + self.bias

    def attack(self, images=IMAGES, labels=None, **options):
        return opf.attack(self.model, images, labels, **self.options, **options)

    @functools.cache  # noqa: B019 - it lives as long as the tests
    def weak_pixels(self, index, target):
        image, weak = IMAGES[index], np.zeros(SHAPE[:2], bool)
        clean = self.scores(image)
        for at in np.ndindex(weak.shape):
            edited = image[None].repeat(256, axis=0)
            edited[:, *at, 0] = range(256)
            weak[at] = any(
                fooled(self.rule, row, clean, self.rule.answer(clean), target) for row in self.scores(edited)
            )
        return weak

    def assert_true(self, result):
        clean, after = self.scores(IMAGES[result.index]), self.scores(result.apply(IMAGES[result.index]))
        assert fooled(self.rule, after, clean, result.truth, result.target) == (result.status == "fooled")


@pytest.fixture(scope="module", params=EXAMPLES)
def subject(request, tmp_path_factory):
    return Subject(request.param, tmp_path_factory.mktemp("rule"))


@pytest.mark.parametrize("target", [None, "all"])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_finds_what_can_be_found_and_nothing_else(subject, strategy, target):
    search = opf.DE(population=100, generations=10) if strategy == "de" else strategy
    results = [r for r in subject.attack(strategy=search, target=target, budget=1100) if r.status != "skipped"]
    possible = [subject.weak_pixels(result.index, result.target).any() for result in results]
    found = [result.status == "fooled" for result in results]
    assert 0 < sum(possible) < len(possible)
    for result in results:
        subject.assert_true(result)
    assert found == possible if strategy in ("guided", "screened") else sum(found) >= 0.85 * sum(possible)


@pytest.mark.parametrize("strategy", ["guided", "random"])
def test_fewest_keeps_to_the_mask_and_finds_one_pixel_where_one_will_do(subject, strategy):
    mask = np.ones(SHAPE[:2], bool)
    mask[0] = False
    for result in subject.attack(strategy=strategy, pixels=4, fewest=True, mask=mask, budget=1500):
        subject.assert_true(result)
        assert result.edits[:, 0].all()
        one_will_do = (subject.weak_pixels(result.index, None) & mask).any()
        assert (result.status == "fooled" and len(result.edits) == 1) == one_will_do


def test_given_labels_decide_which_images_are_attacked(subject):
    labels = [subject.rule.answer(row) for row in subject.scores(IMAGES[::-1])]
    given = [set(label) for label in labels] if isinstance(subject.rule, MultiLabel) else labels
    for result, label in zip(subject.attack(labels=given, target=1, budget=50), labels, strict=True):
        assert result.truth == label
        if result.status != "skipped":
            assert (result.status != "misclassified") == right(
                subject.rule, subject.scores(IMAGES[result.index]), label, 1
            )


def test_a_map_shows_exactly_the_weak_pixels(subject):
    for index in range(0, 12, 3):
        found = opf.vulnerability_map(subject.model, IMAGES[index], all_levels=True, **subject.options)
        assert np.array_equal(found.weak, subject.weak_pixels(index, None))
        assert ("No one-pixel attack exists" in found.summary()) == (not found.weak.any())


def test_the_command_gives_pythons_results_and_they_resume_verify_gate_and_report(subject, tmp_path):
    np.save(tmp_path / "images.npy", IMAGES)
    expected, run = subject.attack(budget=100), tmp_path / "run"
    command = ["attack", subject.path, tmp_path / "images.npy", "--out", run, "--budget", 100, *subject.flags]
    assert onepixel(*command, "--limit", 5).exit_code == 0
    gates = [onepixel(*command, "--fail-above", expected.summary().success_rate + step) for step in (0, -0.01)]
    assert [gate.exit_code for gate in gates] == [0, 1]
    assert [(r.status, r.edits.tolist()) for r in opf.load_results(run)] == [
        (r.status, r.edits.tolist()) for r in expected
    ]
    assert opf.verify_run(run).passed
    manifest, reading = json.loads((run / "run.json").read_text()), f"{subject.rule.words()}, from logits"
    assert (manifest["reading"], manifest["fast_path"]["cone"]) == (reading, False)
    for text in (gates[0].stdout, (run / "report.html").read_text()):
        assert reading in text
        assert "no cone (it would save nothing" in text
    if subject.rule.describe() != {"name": "classes", "top": 1}:
        assert "rule" in onepixel(*command[:7]).stderr


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    net = Net(0, (24, 24, 3))
    x = net.same("Relu", net.conv(net.same("Relu", net.conv(net.image, 32)), 32))
    logits = net.op("Add", net.average_head(x), [4.0, 4, 4, -4, 30])
    return net.save(net.op("Sigmoid", logits), tmp_path_factory.mktemp("tagger") / "tagger.onnx")


def test_several_sigmoids_are_tags_and_keep_the_cone(tagger):
    images = np.random.default_rng(0).integers(0, 256, (2, 24, 24, 3), dtype=np.uint8)
    model, as_classes = opf.load_model(tagger, threads=1), opf.load_model(tagger, threads=1, multilabel=False)
    probabilities = model.predict(images)
    assert (probabilities[:, :3] > 0.7).all()
    np.testing.assert_allclose(as_classes.predict(images), probabilities / probabilities.sum(1, keepdims=True), 1e-5)
    results = opf.attack(model, images, budget=20)
    assert (results[0].label, results[0].tags, results.setup.fast_path.cone) == (None, (0, 1, 2, 4), True)
    assert opf.attack(as_classes, images, [0, 1], budget=20, check_accuracy=False)[0].tags is None
    with pytest.raises(opf.InputError, match="multilabel"):
        opf.attack(model, images, [0, 1])


@pytest.mark.parametrize(
    ("loading", "top", "message"),
    [
        ({"threshold": 0.2}, 1, "needs two classes"),
        ({"threshold": 1.5}, 1, "above 0 and below 1"),
        ({"threshold": [0.2, 0.3], "multilabel": True}, 1, "2 thresholds"),
        ({"multilabel": True}, 2, "top ranks classes"),
        ({}, 3, "give a smaller one"),
    ],
)
def test_a_rule_that_does_not_fit_the_model_is_refused(loading, top, message):
    with pytest.raises(opf.InputError, match=message):
        opf.attack(opf.load_model(lambda x: x[:, :3, 0, 0] / 9.0, **loading), IMAGES, top=top, budget=5)

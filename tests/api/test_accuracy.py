import re
import shlex

import numpy as np
import pytest
from scipy.stats import binom

import onepixel_fast as opf
from onepixel_fast.api import accuracy
from onepixel_fast.api.job import cases_for
from onepixel_fast.classifiers.onnx_classifier import OnnxClassifier
from onepixel_fast.cli.options import ModelOptions
from onepixel_fast.core.rates import Rate
from onepixel_fast.model.presets import as_options, presets
from tests.support.inputs import brightest_channel, save_brightest_channel, tinted

LABELS = np.arange(60) % 3
IMAGES = tinted(LABELS, lead=40)


def test_wrong_preprocessing_stops_the_run_and_names_the_cure(tmp_path):
    trained_on_bgr = save_brightest_channel(tmp_path / "bgr.onnx", order=(2, 1, 0))
    with pytest.raises(opf.InputError, match=r"(?s)accuracy is 33.3%.*near chance.*--bgr \(.*100.0%.*check_accuracy"):
        opf.attack(trained_on_bgr, IMAGES, LABELS, limit=3, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert opf.attack(opf.load_model(trained_on_bgr, bgr=True), IMAGES, LABELS, budget=1).summary().misclassified == 0


def test_wrong_labels_stop_the_run_unless_told_to_go_on(model):
    shifted = (LABELS + 1) % 3
    with pytest.raises(opf.InputError, match="class order"):
        opf.attack(model, IMAGES, shifted)
    assert opf.attack(model, IMAGES, shifted, check_accuracy=False).summary().misclassified == 60


def test_a_handful_of_images_or_a_function_is_never_stopped(model):
    shifted = (LABELS + 1) % 3
    assert opf.attack(model, IMAGES[:19], shifted[:19]).summary().misclassified == 19
    seen = []
    results = opf.attack(lambda images: seen.append(len(images)) or brightest_channel(images), IMAGES, shifted)
    assert (results.summary().misclassified, sum(seen)) == (60, 2 * 60 + 4)


def test_a_hard_first_class_does_not_stop_a_sorted_input(model):
    labels = np.repeat([0, 1, 2], 1000)
    cases = cases_for(model, tinted(np.maximum(labels, 1)), labels).first(500)
    assert 0 < accuracy.refuse_near_chance(model, cases).images <= accuracy.MOST_IMAGES


@pytest.mark.parametrize("classes", [2, 3, 10, 100, 1000])
def test_the_rule_rarely_stops_a_weak_model_and_rarely_misses_a_blind_one(classes):
    def chance_of_stop(true_accuracy, images):
        stops = [
            right for right in range(images + 1) if accuracy.is_near_chance(Rate(right, images), images, 1 / classes)
        ]
        return binom.pmf(stops, images, true_accuracy).sum()

    half_way = (1 + 1 / classes) / 2
    assert all(chance_of_stop(half_way, images) < 0.01 for images in (5, 20, 50, 200))
    assert chance_of_stop(1 / classes, 200) > 0.95


@pytest.mark.parametrize("preset", [*presets(3).values(), presets(1)["MNIST"]])
def test_a_preset_s_options_load_that_preset(model_file, preset):
    words = shlex.split(as_options(preset))
    options = ModelOptions(scale=words[1], mean=words[3], std=words[5], bgr="--bgr" in words, device="cpu")
    assert options.load(str(model_file)).preprocessing == preset


def test_better_preprocessing_is_named_at_any_accuracy(tmp_path, caplog):
    labels = np.resize([1] * 9 + [0], 150)  # swapping red and blue loses only the red tenth
    path = save_brightest_channel(tmp_path / "bgr.onnx", order=(2, 1, 0))
    opf.attack(path, tinted(labels, lead=40), labels, limit=1, budget=1)
    assert re.search(r"(?s)accuracy is 90.0%.*--bgr \(.*100.0%", caplog.text)


@pytest.mark.parametrize(("wrong", "most"), [(0, 64), (40, 200 + 8 * 40)])
def test_a_model_that_is_fed_rightly_gets_no_advice_and_pays_little(wrong, most, model, monkeypatch, caplog):
    labels, scored, scores = np.arange(200) % 3, [], OnnxClassifier.scores
    images = tinted(np.where(np.arange(200) < wrong, 1, labels), lead=40)
    monkeypatch.setattr(OnnxClassifier, "scores", lambda self, batch: scored.append(len(batch)) or scores(self, batch))
    accuracy.check_sample(model, cases_for(model, images, labels))
    assert (caplog.text, sum(scored) <= most) == ("", True)


def test_the_paired_test_is_the_sign_test():
    for gains, losses in np.ndindex(30, 12):
        assert accuracy._beyond_luck(gains, losses) == (binom.cdf(losses, gains + losses, 0.5) < 0.01)

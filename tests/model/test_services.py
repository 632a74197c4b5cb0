"""Functions that reveal only their top scores or a label, cap their calls, or fail half way."""

import numpy as np
import pytest
from scipy.special import softmax

import onepixel_fast as opf
from tests.support.exports import pictures

NAMES = ["owl", "cat", "Yak", "dog", "ant", "bee"]
IMAGES = pictures(8, (4, 4, 3))
WEIGHTS = np.random.default_rng(0).normal(size=(48, 6)) / 255


def truth(images):
    return softmax((images.reshape(len(images), -1) - 128.0) @ WEIGHTS, axis=1)


def top_few(count, keys=NAMES):
    return lambda images: [{keys[at]: row[at] for at in np.argsort(-row)[:count]} for row in truth(images)]


SERVICES = {
    "top 1 by index": (top_few(1, range(6)), 6, "top score"),
    "top 3 by name": (top_few(3), NAMES, "top 3 scores"),
    "index": (lambda images: truth(images).argmax(1), 6, "only its label"),
    "index as a float": (lambda images: truth(images).argmax(1) * 1.0, NAMES, "only its label"),
    "name": (lambda images: [NAMES[at].upper() for at in truth(images).argmax(1)], NAMES, "only its label"),
}


@pytest.mark.parametrize("target", [None, 2])
@pytest.mark.parametrize("service", SERVICES)
def test_every_success_is_true_and_the_run_says_what_was_revealed(service, target, tmp_path):
    function, classes, words = SERVICES[service]
    model, labels = opf.load_model(function, classes=classes), truth(IMAGES).argmax(1)
    results = opf.attack(model, IMAGES, labels, target=target, pixels=3, budget=200, out=tmp_path)
    assert (results.summary().misclassified, bool(results.successes())) == (0, True)
    for result in results.successes():
        answer = truth(result.apply(IMAGES[result.index])[None]).argmax()
        assert result.label != answer == result.predicted == (answer if target is None else target)
    assert words in (tmp_path / "run.json").read_text()
    assert opf.verify_run(tmp_path, function).passed


def test_top_k_needs_k_revealed_classes():
    model = opf.load_model(top_few(2), classes=NAMES)
    successes = opf.attack(model, IMAGES, top=2, pixels=4, budget=300).successes()
    assert successes
    for result in successes:
        assert result.label not in np.argsort(-truth(result.apply(IMAGES[result.index])[None])[0])[:2]
    with pytest.raises(opf.InputError, match="top is 3, but the model revealed only its first 2"):
        opf.attack(model, IMAGES, top=3)


def test_revealed_probabilities_are_kept_and_the_other_of_two_follows():
    found, full = opf.load_model(top_few(2), classes=NAMES).predict(IMAGES), truth(IMAGES)
    np.testing.assert_allclose(found.max(1), full.max(1))
    model = opf.load_model(lambda images: [{"yes": 0.3}] * len(images), classes=["no", "yes"], threshold=0.2)
    np.testing.assert_allclose(model.predict(IMAGES[:1]), [[0.7, 0.3]])


def test_tags_that_are_left_out_must_be_known_to_be_absent():
    def predict(answer):
        return opf.load_model(lambda images: [answer], classes=4, multilabel=True).predict(IMAGES[:1])[0]

    assert (predict({0: 0.9, 2: 0.4}) > 0.5).tolist() == [True, False, False, False]
    with pytest.raises(opf.InputError, match="may be present too"):
        predict({0: 0.9, 2: 0.6})


@pytest.mark.parametrize("classes", [None, ["1", "2", "3", "4", "5", "6"]])
def test_classes_that_start_at_one_stay_themselves(classes):
    model = opf.load_model(top_few(6, range(1, 7)), classes=classes)
    assert opf.attack(model, IMAGES, truth(IMAGES).argmax(1) + 1, budget=2).summary().misclassified == 0


@pytest.mark.parametrize(
    ("answer", "options", "message"),
    [
        ("cat", {}, "labels.*classes="),
        ({"cat": 0.6, "dog": 0.2}, {}, "top scores.*classes="),
        ("fox", {"classes": NAMES}, "'fox', which is not among"),
        (6, {"classes": 6}, "6, which is not among"),
        (None, {"classes": 6}, "not a class"),
        ({"cat": "high"}, {"classes": NAMES}, "holds 'high'"),
        ({"cat": 60.0}, {"classes": NAMES}, "not probabilities"),
        ({"cat": 0.5, 1: 0.2}, {"classes": NAMES}, "twice"),
        ([("cat", 0.5)], {"classes": NAMES}, "not an array"),
        (1, {"classes": 2, "threshold": 0.2}, "only labels"),
        (1, {"classes": 1}, "classes"),
        (1, {"classes": 2.5}, "classes"),
        (1, {"batch_size": 0}, "batch_size"),
    ],
)
def test_answers_that_cannot_be_used(answer, options, message):
    with pytest.raises(opf.InputError, match=message):
        opf.attack(opf.load_model(lambda images: [answer] * len(images), **options), IMAGES, budget=2)


@pytest.mark.parametrize("cap", [1, 2, 7])
def test_batch_size_caps_every_call(cap, tmp_path):
    sizes = []
    model = opf.load_model(lambda images: sizes.append(len(images)) or truth(images)[:, 0], batch_size=cap)
    for _ in range(2):
        opf.attack(model, IMAGES, strategy="de", budget=50, out=tmp_path)
    opf.verify_run(tmp_path, model)
    opf.vulnerability_map(model, IMAGES[0])
    assert max(sizes) == cap


def test_a_failure_keeps_finished_images_and_the_same_call_resumes(tmp_path):
    asked, fails_after = [], [np.inf]

    def service(images):
        asked.append(len(images))
        if sum(asked) > fails_after[0]:
            raise ConnectionError("quota")
        return top_few(3)(images)

    def attack(out):
        results = opf.attack(opf.load_model(service, classes=NAMES, batch_size=8), IMAGES, budget=100, out=out)
        return [(result.status, result.queries, result.edits.tolist()) for result in results]

    whole, cost = attack(None), sum(asked)
    fails_after[0], asked[:] = cost * 3 // 4, []
    with pytest.raises(ConnectionError, match="quota"):
        attack(tmp_path)
    assert 0 < len(opf.load_results(tmp_path)) < len(IMAGES)
    fails_after[0], asked[:] = np.inf, []
    assert attack(tmp_path) == whole
    assert sum(asked) < cost

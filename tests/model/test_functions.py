import numpy as np
import pytest

from onepixel_fast import load_model
from onepixel_fast.core.errors import InputError
from tests.support.exports import pictures


def replying(*answers):
    remaining = iter(answers)
    return load_model(lambda images: next(remaining))


def test_it_is_called_on_nothing_but_the_images_asked_for():
    seen = []
    model = load_model(lambda images: seen.append(len(images)) or images.mean((1, 2)), image_shape=(9, 7, 3))
    model.describe()
    assert seen == []
    model.predict(pictures(5))
    model.predict_edits(pictures(1)[0], [[[0, 0, 1, 2, 3]], [[1, 1, 1, 2, 3]]])
    assert (model.class_count(pictures()), sum(seen)) == (3, 7)


def test_it_may_change_its_input_and_reuse_its_output():
    buffer = np.zeros((5, 3))

    def careless(images):
        buffer[:] = images.mean((1, 2))
        images[:] = 0
        return buffer

    model, images = load_model(careless), pictures(5)
    first = model.scores(images)
    model.scores(images[::-1])
    np.testing.assert_array_equal(first, pictures(5).mean((1, 2)))
    np.testing.assert_array_equal(images, pictures(5))


def test_logits_stay_logits_when_they_later_look_like_probabilities():
    model = replying([[3, -1]], [[0.25, 0.75]])
    model.predict(pictures(1))
    assert model.scores(pictures(1)).tolist() == [[0.25, 0.75]]


@pytest.mark.parametrize("later", [[[3.0, -1.0]], [[0.9, 0.9]]])
def test_answers_that_contradict_the_first_are_refused(later):
    model = replying([[0.25, 0.75]], later)
    model.predict(pictures(1))
    with pytest.raises(InputError, match="scores="):
        model.predict(pictures(1))


def test_the_number_of_classes_may_not_change():
    model = replying([[3, 1]], [[3, 1, 2]])
    model.predict(pictures(1))
    with pytest.raises(InputError, match="2 scores an image, then 3"):
        model.predict(pictures(1))


@pytest.mark.parametrize(
    ("answer", "message"),
    [(None, "NoneType"), (["cat", "dog"], "not an array"), ([1, 0], "labels"), (np.ones((3, 4)), r"shape \(3, 4\)")],
)
def test_answers_that_are_not_scores(answer, message):
    with pytest.raises(InputError, match=message):
        replying(answer).predict(pictures(2))


@pytest.mark.parametrize("option", [{"mean": 0.5}, {"scale": 1}, {"bgr": True}, {"output": "y"}])
def test_options_that_cannot_apply_are_not_ignored(option):
    with pytest.raises(InputError, match="inside it"):
        load_model(np.mean, **option)


@pytest.mark.parametrize("device", ["cuda", "tpu"])
def test_a_function_is_not_sent_to_a_device(device):
    with pytest.raises(InputError, match="Leave out device"):
        load_model(lambda images: images.mean((1, 2)), device=device)
